package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

func (s *server) dialect() sqlcore.Dialect {
	return sqlcore.Dialect{
		System:      system,
		Quote:       quote,
		FoldColumn:  strings.ToLower,
		Placeholder: func(int) string { return "?" },
		Offset:      func(n int64) string { return fmt.Sprintf("LIMIT 1 OFFSET %d", n) },
		ZoneName:    "IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)",
		ZoneOffset:  offsetAt,

		AfterSession: []string{essentials},

		// A table is found to be missing before it is created, so there has been a connection.
		ColumnType:   func(c plugin.Column, key bool) string { return s.facts.Load().columnType(c, key) },
		Fit:          fit,
		TableOptions: tableOptions,
		CheckName:    checkName,
		MayCreate:    mayCreate,
		CreateLike:   createLike,

		Modes: []database.Mode{database.Upsert, database.Replace, database.InsertIgnore},
		Insert: func(load *sqlcore.Load, rows string) string {
			return copiesRows + insertHead(load) + rows + insertTail(load)
		},
		Receive:  receive,
		Special:  special,
		Check:    checkPrivileges,
		Begin:    begin,
		Together: together,
		Evict:    evict,
		Probe:    probe,
		Blocker:  blocker,

		Uncommitted: uncommitted,
	}
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// spelling is the part of the dialect that building a statement needs.
var spelling = sqlcore.Dialect{Quote: quote}

const (
	startTransaction = "START TRANSACTION"

	// copiesRows marks a statement that moves staged rows, for [conn.Exec].
	copiesRows = "/* staged rows */ "
)

func begin(tag string, _ bool) []string {
	if tag == "" {
		return []string{startTransaction}
	}
	return []string{label(tag), startTransaction}
}

func together(statements []string) []string {
	return slices.Concat(
		[]string{"SET @sluice_checks = @@foreign_key_checks, foreign_key_checks = 0"},
		statements,
		[]string{"SET foreign_key_checks = @sluice_checks"})
}

// insertHead and insertTail go around the rows of a statement that stores them.
func insertHead(load *sqlcore.Load) string {
	if load.Mode == database.Replace {
		return "REPLACE " + spelling.Into(load) + " "
	}
	return "INSERT " + spelling.Into(load) + " "
}

// wrongKey is an expression that fails, with erSubqueryNo1Row.
const wrongKey = "(SELECT 1 UNION ALL SELECT 2)"

func insertTail(load *sqlcore.Load) string {
	const onDuplicate = " ON DUPLICATE KEY UPDATE "
	stored := func(name string) string { return spelling.QuoteName(load.Table.Name) + "." + quote(name) }
	if load.Mode == database.InsertIgnore {
		first := stored(load.Columns[0].Name)
		return onDuplicate + first + " = " + first
	}
	if load.Mode != database.Upsert || len(load.Key) == 0 {
		return ""
	}
	// The server would update the row that has any of the new row's unique values. If that
	// row has another key, it is another row, which must not be overwritten.
	same := make([]string, len(load.Key))
	for i, name := range load.Key {
		same[i] = stored(name) + " <=> VALUES(" + quote(name) + ")"
		if at := slices.Index(load.Names(), name); len(load.Unique) > 0 && load.Distinct && tellsSpellingsApart(load.Columns[at]) {
			const spelt = "CAST(CONVERT(%s USING utf8mb4) AS BINARY)"
			same[i] = fmt.Sprintf(spelt+" <=> "+spelt, stored(name), "VALUES("+quote(name)+")")
		}
	}
	assignments := make([]string, len(load.Columns))
	for i, c := range load.Columns {
		assignments[i] = stored(c.Name) + " = VALUES(" + quote(c.Name) + ")"
	}
	first := stored(load.Key[0])
	guard := first + " = IF(" + strings.Join(same, " AND ") + " OR " + wrongKey + ", " + first + ", " + first + ")"
	return onDuplicate + guard + ", " + strings.Join(assignments, ", ")
}

// tellsSpellingsApart reports whether "a" and "A" are two keys at the source of a column,
// whatever they are to the column's own collation.
func tellsSpellingsApart(c sqlcore.Column) bool {
	switch {
	case c.Kind != plugin.KindText || c.From.Kind != plugin.KindText || c.From.System == "":
		return false
	case c.From.System == system:
		collation := parseType(c.From.Type).collation
		return collation != "" && !strings.HasSuffix(collation, "_ci")
	default:
		return c.From.Type != "citext"
	}
}

// checkPrivileges prepares the statements of each load, which has the server check the
// user's rights and runs nothing.
func checkPrivileges(ctx context.Context, c sqlcore.Conn, loads []*sqlcore.Load) error {
	for _, load := range loads {
		if t := load.Table; t.View && t.NoRollback != "" {
			// MySQL refuses, through a view, the marker that tells how far a failed INSERT got.
			return fmt.Errorf("%s cannot undo a failed write, since %s; name the table under it", t.Name, t.NoRollback)
		}
		statements := []string{insertHead(load) + "VALUES (?" + strings.Repeat(", ?", len(load.Columns)-1) + ")" + insertTail(load)}
		switch load.Mode {
		case database.InsertIgnore:
			statements[0] = strings.TrimSuffix(statements[0], insertTail(load))
		case database.Refresh:
			if load.Table.View {
				return fmt.Errorf("%s is a view, so refresh cannot see what depends on its rows; name the table under it", load.Table.Name)
			}
			statements = append(statements, "DELETE FROM "+spelling.QuoteName(load.Table.Name))
		}
		for _, statement := range statements {
			if err := tryPrepare(ctx, c, statement); err != nil {
				return fmt.Errorf("table %s: %w", load.Table.Name, err)
			}
		}
	}
	return nil
}

func mayCreate(ctx context.Context, c sqlcore.Conn, beside sqlcore.Name) (bool, error) {
	beside.Table = "sluice_probe"
	err := tryPrepare(ctx, c, "CREATE TABLE IF NOT EXISTS "+spelling.QuoteName(beside)+" (n int PRIMARY KEY)")
	if n := number(err); n == erDBAccessDenied || n == erTableAccessDenied {
		return false, nil
	}
	return err == nil, err
}

func tryPrepare(ctx context.Context, c sqlcore.Conn, statement string) error {
	stmt, err := c.(*conn).std.Statement(ctx, statement)
	if err != nil {
		return err
	}
	return stmt.Close()
}

func createLike(_ context.Context, _ sqlcore.Conn, name sqlcore.Name, load *sqlcore.Load, _ bool) ([]string, error) {
	create, like := "CREATE TABLE "+spelling.QuoteName(name), spelling.QuoteName(load.Table.Name)
	if load.Table.View {
		return []string{create + " AS SELECT " + spelling.QuoteAll(load.Names()) + " FROM " + like + " LIMIT 0"}, nil
	}
	return []string{create + " LIKE " + like}, nil
}
