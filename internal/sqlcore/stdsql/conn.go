// Package stdsql is the part of a [sqlcore.Conn] that is the same for every
// database/sql driver.
package stdsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"

	"github.com/sluice-etl/sluice/plugin"
)

// A Conn is one connection of a pool.
type Conn struct {
	// Classify marks the driver's errors as [sqlcore.Conn] demands. Nil means [Classify].
	Classify func(error) error
	// Prepare has every query prepared, even one without arguments.
	Prepare bool
	// Spoiled says that the session is no longer as the pool gave it, so that Close ends
	// the connection instead of handing it back.
	Spoiled bool

	conn *sql.Conn
	tx   *sql.Tx
}

// Take takes a connection from pool into c.
func (c *Conn) Take(ctx context.Context, pool *sql.DB) (err error) {
	c.conn, err = pool.Conn(ctx)
	return c.fault(err)
}

// Raw returns the connection itself.
func (c *Conn) Raw() *sql.Conn { return c.conn }

// A session is a connection or its transaction.
type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func (c *Conn) session() session {
	if c.tx != nil {
		return c.tx
	}
	return c.conn
}

// Exec implements [sqlcore.Conn]. BEGIN, and the COMMIT or ROLLBACK that follows it, are
// left to the driver, since not every database spells them so.
func (c *Conn) Exec(ctx context.Context, statements ...string) (changed int64, err error) {
	for _, statement := range statements {
		switch tx := c.tx; {
		case statement == "BEGIN":
			// The transaction outlives this call, and so must its context.
			c.tx, err = c.conn.BeginTx(context.WithoutCancel(ctx), nil)
		case statement == "COMMIT" && tx != nil:
			if c.tx, err = nil, tx.Commit(); err != nil {
				c.Spoiled = true
				return 0, c.commitFault(err)
			}
		case statement == "ROLLBACK" && tx != nil:
			c.tx, err = nil, tx.Rollback()
			c.Spoiled = c.Spoiled || err != nil
		default:
			if changed, err = c.ExecArgs(ctx, statement); err != nil {
				return 0, err
			}
		}
		if err != nil {
			return 0, c.fault(err)
		}
	}
	return changed, nil
}

// ExecArgs runs one statement, and returns how many rows it changed if the driver knows.
func (c *Conn) ExecArgs(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := c.session().ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, c.fault(err)
	}
	changed, _ := result.RowsAffected() // some drivers fail here for DDL
	return changed, nil
}

// Statement prepares a statement, which the caller closes.
func (c *Conn) Statement(ctx context.Context, statement string) (*sql.Stmt, error) {
	stmt, err := c.session().PrepareContext(ctx, statement)
	return stmt, c.queryFault(err)
}

// Close implements [sqlcore.Conn].
func (c *Conn) Close() error {
	if c.tx != nil && c.tx.Rollback() != nil {
		c.Spoiled = true
	}
	if c.Spoiled {
		// This is database/sql's way to have a connection closed.
		_ = c.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	if err := c.conn.Close(); !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}

// commitFault takes the outcome of a commit to be unknown unless its rows were refused,
// since each driver has its own errors for a connection that is gone.
func (c *Conn) commitFault(err error) error {
	err = c.fault(err)
	if plugin.IsBadRecord(err) {
		return err
	}
	return plugin.Transient(err)
}

func (c *Conn) fault(err error) error {
	switch {
	case err == nil:
		return nil
	case c.Classify != nil:
		return c.Classify(err)
	default:
		return Classify(err)
	}
}

// Classify marks what any driver's errors can tell: that the connection was lost and, if
// they have a method SQLState, what the SQL standard says of that state.
func Classify(err error) error {
	var (
		server  interface{ SQLState() string }
		network *net.OpError
		lookup  *net.DNSError
	)
	switch {
	case errors.Is(err, context.Canceled), errors.As(err, &lookup) && lookup.IsNotFound:
		return err
	case errors.As(err, &server):
		return ClassifyState(server.SQLState(), err)
	case errors.As(err, &network) && network.Op != "remote error", // that one is a TLS alert
		errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return plugin.Transient(err)
	default:
		return err
	}
}

// ClassifyState marks err by the class of its SQLSTATE.
func ClassifyState(state string, err error) error {
	switch state[:min(len(state), 2)] {
	case "08", "40": // connection exception, transaction rollback
		return plugin.Transient(err)
	case "22", "23", "44": // data exception, integrity constraint, check option
		return plugin.BadRecord("", err)
	default:
		return err
	}
}
