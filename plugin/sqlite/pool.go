package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// A poolLink is a connection of a host's pool, with whichever driver that has.
type poolLink struct {
	stdsql.Conn
	// begun says that a transaction may be open.
	begun bool
}

func borrow(ctx context.Context, pool *sql.DB) (link, error) {
	l := &poolLink{Conn: stdsql.Conn{Classify: classifyMessage}}
	if err := l.Take(ctx, pool); err != nil {
		return nil, err
	}
	return l, nil
}

// classifyMessage goes by SQLite's own words, since each driver has its own type of error.
func classifyMessage(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "is locked"):
		return classify(codeBusy, err)
	case strings.Contains(text, "constraint failed"), strings.Contains(text, "datatype mismatch"):
		return classify(codeConstraint, err)
	default:
		return err
	}
}

func (l *poolLink) Exec(ctx context.Context, statements ...string) (changed int64, err error) {
	for _, statement := range statements {
		l.begun = l.begun || strings.HasPrefix(statement, "BEGIN")
		if changed, err = l.ExecArgs(ctx, statement); err != nil {
			return 0, err
		}
		l.begun = l.begun && statement != "COMMIT" && statement != "ROLLBACK"
	}
	return changed, nil
}

// Close hands the connection back, since ending it would lose a database in memory.
func (l *poolLink) Close() error {
	if l.begun {
		_, _ = l.ExecArgs(context.Background(), "ROLLBACK")
	}
	l.Spoiled = false
	return l.Conn.Close()
}

func (*poolLink) breaksDeferredKey() bool { return false }

func (l *poolLink) columns(ctx context.Context, query string) (names, types []string, err error) {
	return l.describe(ctx, query, nil)
}

func (l *poolLink) describe(ctx context.Context, query string, args []any) (names, types []string, err error) {
	result, err := l.Open(ctx, "SELECT * FROM ("+query+"\n) LIMIT 0", args...)
	if err != nil {
		return nil, nil, err
	}
	defer result.Close()
	for _, t := range result.Types {
		names, types = append(names, t.Name()), append(types, t.DatabaseTypeName())
	}
	return names, types, result.Skip()
}

func (l *poolLink) rows(ctx context.Context, query string, values []plugin.Value, each func([]plugin.Value) error) error {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = stdsql.Arg(v)
	}
	names, _, err := l.describe(ctx, query, args)
	if err != nil {
		return err
	}
	// Drivers turn text into times and booleans, going by its declared type or its looks.
	// So text comes behind a letter, and beside its storage class.
	var aliases, columns []string
	decoders := make([]stdsql.Decoder, 2*len(names))
	for i := range names {
		aliases = append(aliases, fmt.Sprint("c", i))
		columns = append(columns, fmt.Sprintf("typeof(c%[1]d) = 'text', CASE typeof(c%[1]d) WHEN 'text' THEN 't' || c%[1]d ELSE c%[1]d END", i))
		decoders[2*i], decoders[2*i+1] = stdsql.Decode(plugin.KindInt), stdsql.Decode(plugin.KindBytes)
	}
	result, err := l.Open(ctx, fmt.Sprintf("WITH sluice_rows (%s) AS (%s\n) SELECT %s FROM sluice_rows", strings.Join(aliases, ", "), query, strings.Join(columns, ", ")), args...)
	if err != nil {
		return err
	}
	defer result.Close()
	row := make([]plugin.Value, len(names))
	return result.Each(decoders, func(pairs []plugin.Value) error {
		for i := range row {
			if row[i] = pairs[2*i+1]; pairs[2*i].Int() == 1 {
				row[i] = plugin.Text(row[i].Bytes()[1:])
			}
		}
		return each(row)
	})
}

func (l *poolLink) prepare(ctx context.Context, text string) (statement, error) {
	stmt, err := l.Statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return &poolStatement{link: l, stmt: stmt}, nil
}

type poolStatement struct {
	link *poolLink
	stmt *sql.Stmt
	args []any
}

func (s *poolStatement) bind(index int, v plugin.Value) error {
	s.args = append(s.args[:index], stdsql.Arg(v))
	return nil
}

func (s *poolStatement) run(ctx context.Context) error {
	_, err := s.stmt.ExecContext(ctx, s.args...)
	if err == nil {
		return nil
	}
	classified := classifyMessage(err)
	if plugin.IsBadRecord(classified) {
		if _, refused := s.link.ExecArgs(ctx, "BEGIN"); refused == nil {
			return err // ON CONFLICT ROLLBACK has undone the whole transaction
		}
	}
	return classified
}

func (s *poolStatement) close() { _ = s.stmt.Close() }
