package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// spelling is the part of the dialect that quotes names.
func spelling() *sqlcore.Dialect { return &sqlcore.Dialect{Quote: sqlcore.DoubleQuote} }

func dialect(logger *slog.Logger, hasPageRanges func() bool) sqlcore.Dialect {
	return sqlcore.Dialect{
		System:       system,
		Quote:        sqlcore.DoubleQuote,
		Fold:         sqlcore.LowerASCII,
		Placeholder:  func(n int) string { return "$" + strconv.Itoa(n) },
		Offset:       func(n int64) string { return "LIMIT 1 OFFSET " + strconv.FormatInt(n, 10) },
		CreateSchema: createSchema,
		AfterSession: []string{useUTF8},
		ZoneName:     "current_setting('TimeZone')",
		ZoneOffset:   func(unix int64) string { return fmt.Sprintf("extract(timezone FROM to_timestamp(%d))::int", unix) },

		ColumnType:       columnType,
		MissingTypes:     missingTypes,
		CheckName:        checkName,
		TransactionalDDL: true,
		KeyAfterLoad:     true,
		MayCreate:        mayCreate,
		CreateLike:       createLike,

		Modes:   []database.Mode{database.Upsert, database.InsertIgnore},
		Insert:  insert,
		Receive: receive,
		Special: special,
		Check:   checkPrivileges,
		AfterLoad: func(ctx context.Context, c sqlcore.Conn, loads []*sqlcore.Load) error {
			return advanceSequences(ctx, c, loads, logger)
		},

		Begin:          begin,
		LoaderUndoes:   true,
		Together:       together,
		TogetherChecks: true,
		Lock:           lock,
		Outcome:        outcome,
		Evict:          evict,
		Probe:          probe,
		Blocker:        blocker,
		Uncommitted:    uncommitted,

		// Only the highest keys take a B-tree's fast path, so equal tasks do not end together.
		TasksPerChannel: 4,

		Snapshot: exportSnapshot,
		Sample:   func(share float64) string { return fmt.Sprintf("TABLESAMPLE SYSTEM (%g)", 100*share) },
		Pages: func(t *sqlcore.Table, n int) []string {
			if t.Pages == 0 || t.Restricted || !hasPageRanges() { // a grant on columns does not cover ctid
				return nil
			}
			return pageRanges(t.Pages, n)
		},
	}
}

// quoteText returns a string constant, whatever standard_conforming_strings is.
func quoteText(text string) string {
	return "E'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `'`, `''`) + "'"
}

func checkName(name string) error {
	const longest = 63
	if len(name) > longest || strings.ContainsRune(name, 0) {
		return fmt.Errorf("PostgreSQL would cut the name %q, since it allows %d bytes and no NUL; give the writer another", name, longest)
	}
	return nil
}

// createSchema avoids IF NOT EXISTS, which needs the privilege even if the schema is there.
func createSchema(name string) string {
	quoted := sqlcore.DoubleQuote(name)
	return "DO " + quoteText("BEGIN IF to_regnamespace("+quoteText(quoted)+") IS NULL THEN CREATE SCHEMA "+quoted+"; END IF; END")
}

func createLike(_ context.Context, _ sqlcore.Conn, name sqlcore.Name, load *sqlcore.Load, durable bool) ([]string, error) {
	d, written, persistence := spelling(), load.Names(), "UNLOGGED "
	if durable {
		persistence = ""
	}
	var changes []string
	for _, c := range load.Table.Columns {
		if !slices.Contains(written, c.Name) {
			changes = append(changes, "DROP COLUMN "+d.Quote(c.Name)+" CASCADE")
		} else if c.FillsNull {
			changes = append(changes, "ALTER COLUMN "+d.Quote(c.Name)+" DROP NOT NULL")
		}
	}
	for _, key := range load.KeysToCheck() {
		changes = append(changes, "ADD UNIQUE ("+d.QuoteAll(key)+")")
	}
	statements := []string{"CREATE " + persistence + "TABLE " + d.QuoteName(name) + " (LIKE " + d.QuoteName(load.Table.Name) + " INCLUDING CONSTRAINTS)"}
	if len(changes) > 0 {
		statements = append(statements, "ALTER TABLE "+d.QuoteName(name)+" "+strings.Join(changes, ", "))
	}
	return statements, nil
}

func insert(load *sqlcore.Load, rows string) string {
	d := spelling()
	statement := "INSERT " + d.Into(load) + " OVERRIDING SYSTEM VALUE " + rows
	if len(load.Key) > 0 {
		statement += " " + d.OnConflict(load)
	}
	return statement
}

// receive has numbers and booleans reach a bit string as such, not as their decimal digits.
func receive(from, to plugin.Column) plugin.Column {
	if isBitString(to.Type) && (from.Kind == plugin.KindBool || from.Kind == plugin.KindInt || from.Kind == plugin.KindUint) {
		to.Kind = plugin.KindUint
	}
	return to
}

// together makes one statement of several, since foreign keys are checked at its end.
func together(statements []string) []string {
	for i, statement := range statements {
		statements[i] = fmt.Sprintf("s%d AS (%s)", i, statement)
	}
	return []string{"WITH " + strings.Join(statements, ",\n") + " SELECT"}
}

func lock(names []sqlcore.Name) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = spelling().QuoteName(name)
	}
	return "LOCK TABLE " + strings.Join(quoted, ", ") + " IN SHARE ROW EXCLUSIVE MODE"
}

// pageRanges leaves the last range open, since the table may have grown.
func pageRanges(pages int64, n int) []string {
	ranges := make([]string, n)
	for i := range int64(n) {
		ranges[i] = fmt.Sprintf("ctid >= '(%d,0)'", pages*i/int64(n))
		if i < int64(n-1) {
			ranges[i] += fmt.Sprintf(" AND ctid < '(%d,0)'", pages*(i+1)/int64(n))
		}
	}
	return ranges
}
