package sqlite

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A link is the way to a database: SQLite in this package, or a host's pool. Its values
// are as stored: NULL, integer, real, text or blob.
type link interface {
	Exec(ctx context.Context, statements ...string) (int64, error)
	Close() error

	rows(ctx context.Context, query string, args []plugin.Value, each func([]plugin.Value) error) error
	// columns returns the name and the declared type of each column of a query.
	columns(ctx context.Context, query string) (names, types []string, err error)
	prepare(ctx context.Context, text string) (statement, error)
	// breaksDeferredKey reports whether the transaction could not commit now, if it can tell.
	breaksDeferredKey() bool
}

// A statement stores rows.
type statement interface {
	// bind copies a stored value to the argument with that index, counting from 0.
	bind(index int, v plugin.Value) error
	run(ctx context.Context) error
	close()
}

// conn implements [sqlcore.Conn].
type conn struct {
	link
	logger  *slog.Logger
	writing bool
}

func (c conn) Query(ctx context.Context, query string, args []plugin.Value, each func([]plugin.Value) error) error {
	return c.rows(ctx, query, args, each)
}

func (c conn) Describe(ctx context.Context, query string) (plugin.Schema, error) {
	names, types, err := c.columns(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, sqlcore.ErrNoColumns
	}
	schema := make(plugin.Schema, len(names))
	for i, name := range names {
		schema[i] = describeColumn(name, types[i]).Column
	}
	if slices.Contains(types, "") {
		return schema, c.inferKinds(ctx, query, schema)
	}
	return schema, nil
}

// inferKinds gives expressions, which have no declared type, the kind of their first values.
func (c conn) inferKinds(ctx context.Context, query string, schema plugin.Schema) error {
	const sampled = 1000
	seen := make([]uint, len(schema)) // a bit for each kind
	err := c.rows(ctx, fmt.Sprintf("SELECT * FROM (%s\n) LIMIT %d", query, sampled), nil, func(row []plugin.Value) error {
		for i, v := range row {
			seen[i] |= 1 << v.Kind()
		}
		return nil
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, plugin.ErrTransient) {
		return nil // a PRAGMA is no subquery; any other fault will show when it is read
	}
	for i := range schema {
		if schema[i].Type != "" {
			continue
		}
		switch seen[i] &^ (1 << plugin.KindNull) {
		case 1 << plugin.KindInt:
			schema[i].Kind = plugin.KindInt
		case 1 << plugin.KindFloat64, 1<<plugin.KindFloat64 | 1<<plugin.KindInt:
			schema[i].Kind = plugin.KindFloat64
		case 1 << plugin.KindText:
			schema[i].Kind = plugin.KindText
		case 1 << plugin.KindBytes:
			schema[i].Kind = plugin.KindBytes
		}
	}
	return err
}

func (c conn) Read(ctx context.Context, scan sqlcore.Scan, out plugin.Sender[plugin.Record]) error {
	var k codec
	return c.rows(ctx, scan.Query, scan.Args, func(row []plugin.Value) error {
		if len(row) != len(scan.Schema) {
			return fmt.Errorf("the number of columns has %w", plugin.ErrChanged)
		}
		rec := out.Next()
		rec.Reset(scan.Schema)
		for i, stored := range row {
			v, err := k.decode(&scan.Schema[i], stored)
			if err != nil {
				return out.Reject(fmt.Appendf(nil, "%q", row), err)
			}
			rec.Set(i, v)
		}
		return out.Emit()
	})
}

// SQLite's result codes, which every driver passes on.
const (
	codeBusy       = 5
	codeLocked     = 6
	codeTooBig     = 18
	codeConstraint = 19
	codeMismatch   = 20
)

func classify(code int, err error) error {
	switch code & 0xff {
	case codeBusy, codeLocked:
		return plugin.Transient(err)
	case codeTooBig, codeConstraint, codeMismatch:
		return plugin.BadRecord("", err)
	default:
		return err
	}
}
