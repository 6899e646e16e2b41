package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

var errSharedSessions = errors.New("a pooler such as PgBouncer gives each transaction another session, so session statements " +
	"would miss the job's rows and reach other clients; use session pooling, a direct connection, or ALTER ROLE ... SET")

// checkOwnSessions fails if connections share the server's sessions between transactions.
func checkOwnSessions(ctx context.Context, connect func(context.Context) (sqlcore.Conn, error)) error {
	first, err := connect(ctx)
	if err != nil {
		return err
	}
	defer first.Close()
	before, err := backend(ctx, first)
	if err != nil || before == int64(first.(*conn).pg.PID()) { // a pooler announces a number of its own
		return err
	}
	second, err := connect(ctx)
	if err != nil {
		return err
	}
	defer second.Close()
	// A pooler lends the session that was used last, which the second then gets, or each in
	// turn, so that the first's changes. Its other clients may hide that now and then.
	const rounds = 8
	for range rounds {
		for _, c := range []sqlcore.Conn{first, first, second} {
			pid, err := backend(ctx, c)
			if err != nil {
				return err
			}
			if (pid == before) != (c == first) {
				return errSharedSessions
			}
		}
	}
	return nil
}

// backend returns the server process that answers c.
func backend(ctx context.Context, c sqlcore.Conn) (pid int64, err error) {
	err = c.Query(ctx, "SELECT pg_backend_pid()", nil, func(row []plugin.Value) error {
		pid = row[0].Int()
		return nil
	})
	return pid, err
}

// fromPooler reports whether e is PgBouncer's own. It has one code for everything, and no source file.
func fromPooler(e *pgconn.PgError) bool { return e.Code == "08P01" && e.File == "" }

// poolerIsBusy reports whether e turns a new connection away only for now.
func poolerIsBusy(e *pgconn.PgError) bool {
	says := func(words string) bool { return strings.Contains(e.Message, words) }
	return fromPooler(e) && (says("no more connections") || says("cannot connect") || says("login has been failing"))
}
