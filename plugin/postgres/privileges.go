package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin/database"
)

func mayCreate(ctx context.Context, c sqlcore.Conn, beside sqlcore.Name) (bool, error) {
	may, err := queryJSON[bool](ctx, c, `SELECT to_json(coalesce(
		(SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = coalesce(nullif($1::json #>> '{}', ''), current_schema())),
		has_database_privilege(current_database(), 'CREATE')))`, beside.Schema)
	return err == nil && may[0], err
}

// A grant is a privilege on a column, or on a table or a sequence if Column is empty.
type grant struct {
	Object    string `json:"object"`
	Column    string `json:"col"`
	Privilege string `json:"privilege"`
	Sequence  bool   `json:"sequence"`
}

// lacking returns the grants that the user does not have.
func lacking(ctx context.Context, c sqlcore.Conn, grants []grant) ([]grant, error) {
	if len(grants) == 0 {
		return nil, nil
	}
	return queryJSON[grant](ctx, c, `
		SELECT to_json(g) FROM json_to_recordset($1::json) g (object text, col text, privilege text, sequence bool)
		WHERE NOT CASE WHEN sequence THEN has_sequence_privilege(object, privilege)
			WHEN col = '' THEN has_table_privilege(object, privilege)
			ELSE has_column_privilege(object, col, privilege) END`, grants)
}

func checkPrivileges(ctx context.Context, c sqlcore.Conn, loads []*sqlcore.Load) error {
	var needed []grant
	for _, load := range loads {
		table, written := spelling().QuoteName(load.Table.Name), load.Names()
		if load.Mode == database.Refresh {
			needed = append(needed, grant{Object: table, Privilege: "DELETE"}, grant{Object: table, Privilege: "SELECT"})
		}
		for _, column := range load.Table.Columns {
			need := func(privilege string) { needed = append(needed, grant{table, column.Name, privilege, false}) }
			if !slices.Contains(written, column.Name) {
				continue
			}
			if need("INSERT"); load.Mode == database.Upsert && len(load.Key) > 0 {
				if need("SELECT"); !slices.Contains(load.Key, column.Name) {
					need("UPDATE")
				}
			}
		}
	}
	missing, err := lacking(ctx, c, needed)
	if len(missing) > 0 {
		return fmt.Errorf("table %s: permission denied: this user needs %s on it", missing[0].Object, missing[0].Privilege)
	}
	return err
}

// advanceSequences moves the sequence of each column that was written past its values.
// It never moves one back.
func advanceSequences(ctx context.Context, c sqlcore.Conn, loads []*sqlcore.Load, logger *slog.Logger) error {
	var needed []grant
	for _, load := range loads {
		for _, column := range load.Columns {
			if column.Sequence != "" {
				needed = append(needed, grant{column.Sequence, "", "SELECT", true}, grant{column.Sequence, "", "UPDATE", true},
					grant{spelling().QuoteName(load.Table.Name), column.Name, "SELECT", false})
			}
		}
	}
	missing, err := lacking(ctx, c, needed)
	if err != nil {
		return err
	}
	var statements []string
	for grants := range slices.Chunk(needed, 3) {
		sequence, table, column := grants[0].Object, grants[2].Object, grants[2].Column
		if slices.ContainsFunc(grants, func(g grant) bool { return slices.Contains(missing, g) }) {
			logger.Warn("a sequence was not moved past the loaded values; that takes SELECT and UPDATE on it, and SELECT on its column",
				"sequence", sequence, "table", table, "column", column)
			continue
		}
		statements = append(statements, strings.NewReplacer("@name", quoteText(sequence), "@sequence", sequence, "@table", table, "@column", sqlcore.DoubleQuote(column)).Replace(`
			SELECT setval(seqrelid, reached) FROM pg_sequence, @sequence s, LATERAL (SELECT (CASE WHEN seqincrement > 0
				THEN (SELECT max(t.@column) FROM @table t WHERE t.@column <= seqmax)
				ELSE (SELECT min(t.@column) FROM @table t WHERE t.@column >= seqmin) END)::int8) m (reached)
			WHERE seqrelid = @name::regclass
				AND (sign(reached::numeric - s.last_value) = sign(seqincrement) OR reached = s.last_value AND NOT s.is_called)`))
	}
	if len(statements) > 0 {
		_, err = c.Exec(ctx, statements...)
	}
	return err
}
