package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

const (
	foreignKeyViolation = "23503"
	uniqueViolation     = "23505"
	checkViolation      = "23514"
)

// A screener finds bad rows a batch at a time. The server reports only the first, so once rows
// have broken a sort of constraint, each batch is first tested against those by a query.
// What that misses, the server still refuses.
type screener struct {
	sqlcore.Loader
	conn *conn
	load *sqlcore.Load

	// known is how many of the connection's violations rules covers.
	known int

	rules   []rule
	query   string
	arrays  *columnArrays
	indexes []int // in the batch, of the rows in arrays
}

// A rule is a constraint, with the condition under which a row of u breaks it.
type rule struct {
	broken string
	cause  error
}

func (s *screener) Write(ctx context.Context, batch *sqlcore.Batch) error {
	if s.known < len(s.met()) {
		if err := s.prepare(ctx); err != nil {
			return err
		}
	}
	if len(s.rules) > 0 {
		if err := s.screen(ctx, batch); err != nil {
			return err
		}
	}
	err := s.Loader.Write(ctx, batch)
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && !slices.Contains(s.met(), server.Code) {
		if s.conn.violations == nil {
			s.conn.violations = map[sqlcore.Name][]string{}
		}
		s.conn.violations[s.load.Table.Name] = append(s.met(), server.Code)
	}
	return err
}

// met returns the codes of the violations so far.
func (s *screener) met() []string { return s.conn.violations[s.load.Table.Name] }

func (s *screener) screen(ctx context.Context, batch *sqlcore.Batch) error {
	s.indexes = s.indexes[:0]
	for i, row := range batch.Rows() {
		if _, err := s.arrays.add(row); err == nil {
			s.indexes = append(s.indexes, i)
		}
	}
	result := s.arrays.send(ctx, s.conn, s.query)
	for result.NextRow() {
		n, _ := strconv.Atoi(string(result.Values()[0]))
		broken, _ := strconv.Atoi(string(result.Values()[1]))
		batch.Reject(s.indexes[n-1], s.rules[broken].cause)
	}
	_, err := result.Close()
	return classifyWrite(ctx, err)
}

func (s *screener) prepare(ctx context.Context) (err error) {
	d, table := spelling(), s.load.Table
	s.known, s.rules, s.arrays = len(s.met()), nil, newColumnArrays(s.load.Columns)
	if slices.Contains(s.met(), checkViolation) {
		err = s.addChecks(ctx)
	}
	if slices.Contains(s.met(), foreignKeyViolation) && err == nil {
		err = s.addForeignKeys(ctx)
	}
	var keys [][]string
	if slices.Contains(s.met(), uniqueViolation) && len(s.load.Key) == 0 {
		keys = s.load.WrittenKeys()
	}
	for _, key := range keys {
		s.add(exists(table.Name, key, key), key, "duplicate key value violates the unique constraint on (%s)", strings.Join(key, ", "))
	}

	var columns, cases []string
	for i, c := range s.load.Columns {
		columns = append(columns, s.arrays.value(i)+" AS "+d.Quote(c.Name))
	}
	for i, r := range s.rules {
		cases = append(cases, fmt.Sprintf("WHEN %s THEN %d", r.broken, i))
	}
	s.query = fmt.Sprintf(`WITH judged AS MATERIALIZED (SELECT *, CASE %s END AS sluice_rule FROM (SELECT %s, n AS sluice_row FROM %s) u)
		SELECT sluice_row, sluice_rule FROM judged WHERE sluice_rule IS NOT NULL`, strings.Join(cases, " "), strings.Join(columns, ", "), s.arrays.source())
	// With two keys, which rows of a batch repeat one would depend on which repeat the other.
	if len(keys) == 1 {
		s.query += fmt.Sprintf(` UNION ALL SELECT sluice_row, %d FROM (SELECT sluice_row, row_number() OVER (PARTITION BY %s ORDER BY sluice_row) AS nth
			FROM judged u WHERE sluice_rule IS NULL AND %s) repeats WHERE nth > 1`, len(s.rules)-1, d.QuoteAll(keys[0]), present(keys[0]))
	}
	return err
}

func (s *screener) add(broken string, columns []string, format string, args ...any) {
	column := ""
	if len(columns) == 1 {
		column = columns[0]
	}
	s.rules = append(s.rules, rule{broken, plugin.BadRecord(column, fmt.Errorf(format, args...))})
}

func (s *screener) addChecks(ctx context.Context) error {
	type check struct {
		Name, Condition string
		Columns         []string
	}
	checks, err := queryJSON[check](ctx, s.conn, `
		SELECT json_build_object('Name', conname, 'Condition', pg_get_expr(conbin, conrelid), 'Columns', `+namesOf("conrelid", "conkey")+`)
		FROM pg_constraint c WHERE contype = 'c' AND conrelid = ($1::json #>> '{}')::regclass AND 0 < ALL (conkey)
			AND to_json(c) ->> 'conenforced' IS DISTINCT FROM 'false'
			AND NOT EXISTS (SELECT FROM pg_attribute JOIN pg_collation o ON o.oid = attcollation
				WHERE attrelid = conrelid AND attnum = ANY (conkey) AND collname <> 'default')
		ORDER BY conname`, spelling().QuoteName(s.load.Table.Name))
	for _, c := range checks {
		if s.load.Writes(c.Columns) {
			s.add("NOT ("+c.Condition+")", c.Columns, "the row violates check constraint %q", c.Name)
		}
	}
	return err
}

func (s *screener) addForeignKeys(ctx context.Context) error {
	for _, k := range s.load.Table.ForeignKeys {
		if k.Indirect || k.Child == k.Parent || k.Child != s.load.Table.Name || !s.load.Writes(k.Columns) {
			continue
		}
		visible, err := queryJSON[bool](ctx, s.conn, `
			SELECT to_json(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid))
			FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1::json ->> 'schema' AND relname = $1::json ->> 'table'`, k.Parent)
		if err != nil {
			return err
		}
		if slices.Contains(visible, true) {
			s.add(present(k.Columns)+" AND NOT "+exists(k.Parent, k.ParentColumns, k.Columns), k.Columns,
				"the row violates the foreign key on (%s): table %s has no such key", strings.Join(k.Columns, ", "), k.Parent)
		}
	}
	return nil
}

// exists returns the condition that table has a row whose columns equal those of u.
// OFFSET keeps the planner from reading the whole table into a hash for each batch.
func exists(table sqlcore.Name, its, ours []string) string {
	d, terms := spelling(), make([]string, len(its))
	for i := range its {
		terms[i] = "t." + d.Quote(its[i]) + " = u." + d.Quote(ours[i])
	}
	return "EXISTS (SELECT FROM " + d.QuoteName(table) + " t WHERE " + strings.Join(terms, " AND ") + " OFFSET 0)"
}

func present(columns []string) string { return "num_nulls(" + spelling().QuoteAll(columns) + ") = 0" }
