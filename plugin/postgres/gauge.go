package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A gauge asks the server which values it would round. Only the server reads the text of a
// native type, and it fits what is inside, as in interval(0) or numeric(4,1)[], without a word.
type gauge struct {
	sqlcore.Loader
	conn *conn

	query   string
	columns []int // of the load, that the query tests
	arrays  *columnArrays
	row     []plugin.Value
	indexes []int // in the batch, of the rows in arrays
}

// limits says how a native type can round.
type limits struct {
	// Own says that a database defines it, so another's type of that name may differ.
	Own bool
	// Declared says that it has a length or a precision, and Nested that a part of it has.
	Declared, Nested bool
	// Clock says that it holds times, which end at microseconds.
	Clock bool
}

// limitsQuery gives the limits of each type, from its parts: the type under a domain, an
// array's elements, a range's bounds and a record's fields.
const limitsQuery = `
	SELECT (
		WITH RECURSIVE parts (part, modifier, outermost) AS (
			SELECT atttypid, atttypmod, true
			UNION
			SELECT inside.* FROM parts JOIN pg_type t ON t.oid = part, LATERAL (
				SELECT typbasetype, typtypmod, outermost WHERE typtype = 'd'
				UNION ALL SELECT typelem, modifier, outermost AND (SELECT typtype = 'b' FROM pg_type WHERE oid = t.typelem) WHERE typelem <> 0 AND typlen = -1 AND typtype = 'b'
				UNION ALL SELECT rngsubtype, -1, false FROM pg_range r WHERE t.oid IN (rngtypid, (to_json(r) ->> 'rngmultitypid')::oid)
				UNION ALL SELECT f.atttypid, f.atttypmod, false FROM pg_attribute f WHERE f.attrelid = typrelid AND f.attnum > 0 AND NOT f.attisdropped) inside)
		SELECT json_build_object('Own', atttypid >= 16384, 'Clock', bool_or(clock),
			'Declared', bool_or(outermost AND modifier >= 0 AND (clock OR part IN ('numeric'::regtype, 'varchar'::regtype))),
			'Nested', bool_or(part = 'money'::regtype OR NOT outermost AND modifier >= 0 AND (clock OR part = 'numeric'::regtype)))
		FROM parts, LATERAL (SELECT part = ANY ('{time,timetz,timestamp,timestamptz,interval}'::regtype[])) c (clock))
	FROM json_array_elements_text($1::json -> 'Columns') WITH ORDINALITY u (name, n)
		JOIN pg_attribute ON attrelid = ($1::json ->> 'Table')::regclass AND attname = name ORDER BY n`

// newGauge returns nil if no column of load needs one.
func newGauge(ctx context.Context, c *conn, load *sqlcore.Load) (*gauge, error) {
	var native []int
	var names []string
	for i, column := range load.Columns {
		if column.Kind == plugin.KindNative {
			native, names = append(native, i), append(names, column.Name)
		}
	}
	if native == nil {
		return nil, nil
	}
	found, err := queryJSON[limits](ctx, c, limitsQuery, struct {
		Table   string
		Columns []string
	}{spelling().QuoteName(load.Table.Name), names})
	if err != nil {
		return nil, err
	}
	if len(found) != len(native) {
		return nil, fmt.Errorf("the columns of table %s have %w", load.Table.Name, plugin.ErrChanged)
	}
	g := &gauge{conn: c}
	var tested []sqlcore.Column
	var conditions []string
	for i, l := range found {
		column := load.Columns[native[i]]
		if condition := l.rounds(column, fmt.Sprint("c", len(tested))); condition != "" {
			g.columns, tested, conditions = append(g.columns, native[i]), append(tested, column), append(conditions, condition)
		}
	}
	if tested == nil {
		return nil, nil
	}
	g.arrays, g.row = newColumnArrays(tested), make([]plugin.Value, len(tested))
	g.query = "SELECT n, tested FROM " + g.arrays.source() + ", unnest(ARRAY[" + strings.Join(conditions, ", ") + "]) WITH ORDINALITY r (rounds, tested) WHERE rounds"
	return g, nil
}

// rounds returns the condition under which a column changes text, or nothing if it cannot.
func (l limits) rounds(c sqlcore.Column, text string) string {
	same := c.From.System == system && c.From.Type == c.Type
	if same && !l.Own {
		return ""
	}
	stored, terms := text+"::"+c.Type, []string(nil)
	if l.Declared {
		terms = append(terms, stored+"::"+c.Base+" <> "+text+"::"+c.Base)
	}
	if l.Nested { // there is no such type without the precision, so the decimals are compared
		const decimals = "ARRAY(SELECT regexp_matches(%s, '[.][0-9]*[1-9]', 'g'))"
		terms = append(terms, fmt.Sprintf(decimals+" <> "+decimals, stored+"::text", text))
	}
	if l.Clock && !same {
		terms = append(terms, text+" ~ ':[0-9]{2}[.][0-9]{6,}[1-9]'")
	}
	if c.Base == "real[]" {
		terms = append(terms, stored+"::text::float8[] <> "+text+"::float8[]")
	}
	return strings.Join(terms, " OR ")
}

func (g *gauge) Write(ctx context.Context, batch *sqlcore.Batch) error {
	g.indexes = g.indexes[:0]
	for i, row := range batch.Rows() {
		for j, column := range g.columns {
			g.row[j] = row[column]
		}
		if _, err := g.arrays.add(g.row); err == nil {
			g.indexes = append(g.indexes, i)
		}
	}
	var rounded []int // a row's index for each value
	result := g.arrays.send(ctx, g.conn, g.query)
	for result.NextRow() {
		n, _ := strconv.Atoi(string(result.Values()[0]))
		if batch.MayRound() {
			rounded = append(rounded, g.indexes[n-1])
			continue
		}
		tested, _ := strconv.Atoi(string(result.Values()[1]))
		c := g.arrays.columns[tested-1]
		batch.Reject(g.indexes[n-1], plugin.BadRecord(c.Name, fmt.Errorf("the value does not fit %s: PostgreSQL would round or cut it", c.Type)))
	}
	if _, err := result.Close(); err != nil {
		err = classifyWrite(ctx, err)
		if bad, ok := errors.AsType[*plugin.RecordError](err); ok && len(g.columns) == 1 {
			bad.Column = g.arrays.columns[0].Name
		}
		return err
	}
	err := g.Loader.Write(ctx, batch)
	batch.CountRounded(rounded)
	return err
}
