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

	rules   []*rule
	query   string
	arrays  *columnArrays
	indexes []int // in the batch, of the rows in arrays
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

func (s *screener) prepare(ctx context.Context) error {
	s.known, s.rules, s.arrays = len(s.met()), nil, newColumnArrays(s.load.Columns)
	var keys []*rule
	for _, sort := range []struct {
		code string
		find func(context.Context, *conn, *sqlcore.Load) ([]*rule, error)
	}{{checkViolation, checkRules}, {foreignKeyViolation, foreignKeyRules}, {uniqueViolation, uniqueRules}} {
		if !slices.Contains(s.met(), sort.code) || sort.code == uniqueViolation && len(s.load.Key) > 0 {
			continue
		}
		found, err := sort.find(ctx, s.conn, s.load)
		if err != nil {
			return err
		}
		if s.rules = append(s.rules, found...); sort.code == uniqueViolation {
			keys = found
		}
	}

	d := spelling()
	var columns, cases []string
	for i, c := range s.load.Columns {
		// The constraints see a value padded and scaled as it is stored.
		columns = append(columns, s.arrays.value(i)+"::"+c.Type+" AS "+d.Quote(c.Name))
	}
	for i, r := range s.rules {
		cases = append(cases, fmt.Sprintf("WHEN %s THEN %d", r.Broken, i))
	}
	s.query = fmt.Sprintf(`WITH judged AS MATERIALIZED (SELECT *, CASE %s END AS sluice_rule FROM (SELECT %s, n AS sluice_row FROM %s) u)
		SELECT sluice_row, sluice_rule FROM judged WHERE sluice_rule IS NOT NULL`, strings.Join(cases, " "), strings.Join(columns, ", "), s.arrays.source())
	// With two keys, which rows of a batch repeat one would depend on which repeat the other.
	if len(keys) == 1 {
		s.query += fmt.Sprintf(` UNION ALL SELECT sluice_row, %d FROM (SELECT sluice_row, row_number() OVER (PARTITION BY %s ORDER BY sluice_row) AS nth
			FROM judged u WHERE sluice_rule IS NULL AND %s) repeats WHERE nth > 1`, len(s.rules)-1, d.QuoteAll(keys[0].Columns), present(keys[0].Columns))
	}
	return nil
}
