package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// zeroDatesCount names the count of zero dates that were read as NULL.
const zeroDatesCount = "zero dates"

func (c *conn) zeroAsNull() bool {
	return !c.server.writing && c.server.address != nil && c.server.address.ZeroAsNull
}

func (c *conn) Describe(ctx context.Context, query string) (plugin.Schema, error) {
	if err := c.restore(ctx); err != nil {
		return nil, err
	}
	// A statement is run more than once, so it must change nothing.
	if !regexp.MustCompile(`(?is)^(\s|\(|/\*.*?\*/|(--|#)[^\n]*\n)*(select|with|table|values|show)\b`).MatchString(query) {
		return nil, errors.New("a query must be a SELECT or a SHOW")
	}
	result, query, err := c.openEmpty(ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	if len(result.Types) == 0 {
		return nil, sqlcore.ErrNoColumns
	}
	if err := result.Skip(); err != nil {
		return nil, err
	}
	schema := schemaOf(result.Types)
	return schema, c.findCharsets(ctx, query, nil, schema)
}

// openEmpty starts a query so that it gives no rows, and returns how it spelt that. No one
// spelling suits a query with a limit of its own, a WITH clause and columns of the same name;
// a SHOW can only be run.
func (c *conn) openEmpty(ctx context.Context, query string) (result *stdsql.Result, spelt string, err error) {
	spelt = query + "\nLIMIT 0"
	if result, err = c.std.Open(ctx, spelt); number(err) != erParse {
		return result, spelt, err
	}
	spelt = "(" + query + "\n) LIMIT 0"
	if result, err = c.std.Open(ctx, spelt); err == nil || errors.Is(err, plugin.ErrTransient) {
		return result, spelt, err
	}
	result, err = c.std.Open(ctx, query)
	return result, query, err
}

func (c *conn) Read(ctx context.Context, scan sqlcore.Scan, out plugin.Sender[plugin.Record]) error {
	if scan.Tag != "" {
		if _, err := c.Exec(ctx, label(scan.Tag)); err != nil {
			return err
		}
		// The label must outlast the restoring that comes before the query.
		c.undo = nil
		defer func() { c.undo = append(c.undo, dropLabel) }()
	}
	q, err := c.newQuery(ctx, scan.Query, scan.Args, scan.Schema)
	if err != nil {
		return err
	}
	result, err := q.open(ctx)
	if err != nil {
		return err
	}
	defer result.Close()
	if err := q.check(schemaOf(result.Types)); err != nil {
		return err
	}
	decoders := q.decoders(result)
	var zeros int64
	mapped := &mappedSender{Sender: out}
	for i, column := range scan.Schema {
		if mayLackMapping(column) {
			decoders[i], out = mapped.decoder(column), mapped
		}
		if c.zeroAsNull() && isMoment(column.Kind) {
			decoders[i] = nullingZeros(decoders[i], &zeros)
		}
	}
	err = result.Send(scan.Schema, decoders, out)
	plugin.Count(ctx, zeroDatesCount, zeros)
	if err != nil {
		return err
	}
	return c.checkWhole(ctx, scan.Query)
}

// checkWhole fails if the server has cut a value, or the last result, at one of its own
// limits. It only warns of that.
func (c *conn) checkWhole(ctx context.Context, query string) error {
	var listed int64
	err := c.ask(ctx, "SHOW WARNINGS", nil, func(row []plugin.Value) error {
		switch listed++; integer(row[1]) {
		case erCutValueGroupConcat, erPacketOverflowed, erResultIncomplete:
			return fmt.Errorf("the server has cut the result short, so raise its limit or change the query: %s", row[2])
		default:
			return nil
		}
	})
	if err != nil || !c.mariaDB || !regexp.MustCompile(`(?i)\bwith\s+recursive\b`).MatchString(query) {
		return err
	}
	all, err := c.countWarnings(ctx)
	if err == nil && all > listed {
		err = fmt.Errorf("the query gave %d warnings, and those that the server does not list may say that it stopped at max_recursive_iterations; "+
			"mend their cause, or put SET max_error_count = 65535 in session", all)
	}
	return err
}

func (c *conn) Query(ctx context.Context, text string, args []plugin.Value, each func(row []plugin.Value) error) error {
	q, err := c.newQuery(ctx, text, args, nil)
	if err != nil {
		return err
	}
	result, err := q.open(ctx)
	if err != nil {
		return err
	}
	defer result.Close()
	// Only the result tells whether the query should have been sent in another form.
	lacksMappings := c.server.lacksMappings.Load()
	if q.schema = schemaOf(result.Types); !q.needsCasts() && !lacksMappings {
		return result.Each(q.decoders(result), each)
	}
	if err := result.Skip(); err != nil {
		return err
	}
	if lacksMappings {
		if err := c.findCharsets(ctx, text, q.args, q.schema); err != nil {
			return err
		}
	}
	exact, err := q.open(ctx)
	if err != nil {
		return err
	}
	defer exact.Close()
	return exact.Each(q.decoders(exact), refusingUnmapped(q.schema, each))
}

// A query is a statement that is about to be sent. It is prepared, since the text protocol
// rounds FLOAT.
type query struct {
	*conn
	text   string
	args   []any
	schema plugin.Schema
	// zone is the session's, if that matters.
	zone zone
}

func (c *conn) newQuery(ctx context.Context, text string, args []plugin.Value, schema plugin.Schema) (*query, error) {
	if err := c.restore(ctx); err != nil {
		return nil, err
	}
	q := &query{conn: c, text: text, schema: schema}
	if schema == nil || hasInstant(schema) || slices.ContainsFunc(args, func(v plugin.Value) bool { return v.Kind() == plugin.KindInstant }) {
		var err error
		if q.zone, err = c.zone(ctx); err == nil {
			err = q.avoidCopy(ctx)
		}
		if err == nil {
			args, err = c.localize(ctx, &q.zone, args)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, v := range args {
		q.args = append(q.args, argument(v))
	}
	return q, nil
}

func argument(v plugin.Value) any {
	switch v.Kind() {
	case plugin.KindUint:
		return v.Uint()
	case plugin.KindDate, plugin.KindTimestamp: // the driver would move a time.Time to the pool's zone
		return v.String()
	default:
		return stdsql.Arg(v)
	}
}

// check makes sure that a result's columns still hold what the schema says.
func (q *query) check(got plugin.Schema) error {
	if len(got) != len(q.schema) {
		return fmt.Errorf("the result has %d columns, and had %d when the job began", len(got), len(q.schema))
	}
	for i, want := range q.schema {
		got := got[i]
		if q.cast(want) == "" && want.Kind != plugin.KindNull && family(want) != family(got) {
			return fmt.Errorf("column %q is now of type %s, and was of type %s when the job began", want.Name, got.Type, want.Type)
		}
	}
	return nil
}

// family says how a column's values are sent.
func family(c plugin.Column) string {
	switch {
	case parseType(c.Type).base == "bit":
		return "bit"
	case c.Kind == plugin.KindInt, c.Kind == plugin.KindUint:
		return "integer"
	case c.Kind > plugin.KindDecimal:
		return "string"
	default:
		return c.Kind.String()
	}
}

func (q *query) decoders(result *stdsql.Result) []stdsql.Decoder {
	decoders := make([]stdsql.Decoder, len(q.schema))
	for i, c := range q.schema {
		decoders[i] = q.decoder(c, result.Types[i])
	}
	return decoders
}
