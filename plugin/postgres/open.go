package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice-etl/sluice/internal/pgurl"
	"github.com/sluice-etl/sluice/internal/sqlcore"
)

const (
	oldestVersion = 12
	// From this version on, a range of pages is read without scanning the others.
	pageRangeVersion = 14
)

// useUTF8 is the one setting that is made for a whole session. PgBouncer keeps it for each client.
const useUTF8 = "SET client_encoding = 'UTF8'"

func open(_ context.Context, at sqlcore.Endpoint[*pgxpool.Pool]) (*sqlcore.Database, error) {
	var config *pgconn.Config
	var connect func(context.Context) (*conn, error)
	if at.Pool != nil {
		config = &at.Pool.Config().ConnConfig.Config
		connect = func(ctx context.Context) (*conn, error) { return take(ctx, at.Pool) }
	} else {
		parsed, err := pgurl.Parse(at.URL, at.Username, string(at.Password))
		if err != nil {
			return nil, err
		}
		config = &parsed.Config
		connect = func(ctx context.Context) (*conn, error) { return dial(ctx, config.Copy()) }
	}

	var version atomic.Int64
	db := &sqlcore.Database{
		Dialect: dialect(at.Logger, func() bool { return version.Load() >= pageRangeVersion }),
		Label:   net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database,
	}
	db.Connect = func(ctx context.Context) (sqlcore.Conn, error) {
		c, err := connect(ctx)
		if err != nil {
			return nil, classifyConnect(ctx, err)
		}
		var major int64
		_, _ = fmt.Sscanf(c.pg.ParameterStatus("server_version"), "%d", &major)
		if version.Store(major); major < oldestVersion {
			err = fmt.Errorf("the server has version %d, and %d is the oldest that is supported", major, oldestVersion)
		} else if c.pg.ParameterStatus("client_encoding") != "UTF8" {
			_, err = c.Exec(ctx, useUTF8)
		}
		if err != nil {
			_ = c.Close()
			return nil, err
		}
		return c, nil
	}
	db.CheckSessions = func(ctx context.Context) error { return checkOwnSessions(ctx, db.Connect) }
	return db, nil
}

func take(ctx context.Context, pool *pgxpool.Pool) (*conn, error) {
	waiting, stop := context.WithTimeout(ctx, cmp.Or(pool.Config().ConnConfig.ConnectTimeout, pgurl.ConnectTimeout))
	defer stop()
	lent, err := pool.Acquire(waiting)
	if stat := pool.Stat(); err != nil && waiting.Err() != nil && ctx.Err() == nil && stat.AcquiredConns() == stat.MaxConns() {
		return nil, sqlcore.FullPool(int(stat.MaxConns()))
	} else if err != nil {
		return nil, err
	}
	pg := lent.Hijack().PgConn()
	socket := pg.Conn()
	c := &conn{hangUp: func() { _ = socket.Close() }}
	if c.pg, err = rebuild(ctx, pg, c.inbox.frontend); err != nil {
		c.hangUp()
		return nil, err
	}
	return c, nil
}

// rebuild returns the session of pg with another frontend.
func rebuild(ctx context.Context, pg *pgconn.PgConn, frontend pgconn.BuildFrontendFunc) (*pgconn.PgConn, error) {
	if err := pg.SyncConn(ctx); err != nil {
		return nil, err
	}
	parts, err := pg.Hijack()
	if err != nil {
		return nil, err
	}
	parts.Config = parts.Config.Copy()
	parts.Config.BuildFrontend = frontend
	return pgconn.Construct(parts)
}

func dial(ctx context.Context, config *pgconn.Config) (*conn, error) {
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "sluice"
	}
	// pgconn opens one more socket to cancel a query. hangUp ends that too.
	life, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	c := &conn{hangUp: hangUp}
	config.BuildFrontend = c.inbox.frontend
	dialSocket := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		socket, err := dialSocket(ctx, network, address)
		if err == nil {
			context.AfterFunc(life, func() { _ = socket.Close() })
		}
		return socket, err
	}
	var err error
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		hangUp()
		return nil, err
	}
	return c, nil
}
