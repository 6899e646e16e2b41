package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A session is labelled by holding a named lock, which any other session can look up.
const (
	takeLabel = "DO GET_LOCK(@sluice_label := "
	dropLabel = "DO RELEASE_LOCK(@sluice_label)"
)

func label(tag string) string { return takeLabel + lockName(tag) + ", 0)" }

func lockName(tag string) string { return "'sluice." + tag + "'" }

// evict is [sqlcore.Dialect.Evict].
func evict(ctx context.Context, other sqlcore.Conn, tag string) error {
	c := other.(*conn)
	if err := c.restore(ctx); err != nil {
		return err
	}
	var session int64
	err := c.ask(ctx, "SELECT NULLIF(IS_USED_LOCK("+lockName(tag)+"), CONNECTION_ID())", nil, func(row []plugin.Value) error {
		session = integer(row[0])
		return nil
	})
	if err != nil || session == 0 {
		return err
	}
	_, err = c.run(ctx, fmt.Sprintf("KILL CONNECTION %d", session))
	if n := number(err); n == erNoSuchThread || n == erKillDenied {
		return nil // it is gone, or else its locks will be waited for
	}
	return err
}

// A process is what the server says of a session. Its id is zero if there is none.
type process struct {
	id             int64
	command, state string
}

// process looks up the session whose id an expression gives.
func (c *conn) process(ctx context.Context, id string) (p process, err error) {
	err = c.ask(ctx, "SELECT id, command, IFNULL(state, '') FROM information_schema.processlist WHERE id = "+id, nil, func(row []plugin.Value) error {
		p = process{integer(row[0]), row[1].String(), strings.ToLower(row[2].String())}
		return nil
	})
	return p, err
}

// probe is [sqlcore.Dialect.Probe].
func probe(ctx context.Context, other sqlcore.Conn, tag string) (plugin.Activity, error) {
	c := other.(*conn)
	p, err := c.process(ctx, "IS_USED_LOCK("+lockName(tag)+")")
	switch {
	case err != nil:
		return plugin.Activity{}, err
	case p.id == 0:
		return plugin.Activity{Detail: "the server knows nothing of its connection"}, nil
	case p.command == "Sleep":
		return plugin.Activity{Detail: fmt.Sprintf("the server sees connection %d as idle", p.id)}, nil
	case strings.HasSuffix(p.state, " net") || strings.HasSuffix(p.state, " client"):
		return plugin.Activity{Detail: fmt.Sprintf("the server is waiting for the network on connection %d (%s)", p.id, p.state)}, nil
	}
	if wait := c.lockWait(ctx, p); wait != "" {
		return plugin.Activity{Detail: wait}, nil
	}
	return plugin.Activity{Working: true, Detail: p.state}, nil
}

// blocker is [sqlcore.Dialect.Blocker].
func blocker(ctx context.Context, other, busy sqlcore.Conn) (string, error) {
	c := other.(*conn)
	p, err := c.process(ctx, strconv.FormatInt(busy.(*conn).id, 10))
	if err != nil || p.id == 0 {
		return "", err
	}
	return c.lockWait(ctx, p), nil
}

// lockWait describes the lock that a session waits for, if any.
func (c *conn) lockWait(ctx context.Context, p process) string {
	if strings.HasPrefix(p.state, "waiting for") && strings.HasSuffix(p.state, "lock") {
		return fmt.Sprintf("connection %d is %s%s", p.id, p.state, c.oldestTransaction(ctx, p.id))
	}
	if holder := c.rowLockHolder(ctx, p.id); holder != "" {
		return fmt.Sprintf("connection %d is blocked by connection %s", p.id, holder)
	}
	return ""
}

// rowLockHolder returns the connection for whose row lock a session waits.
func (c *conn) rowLockHolder(ctx context.Context, session int64) string {
	waits := "performance_schema.data_lock_waits w ON w.requesting_engine_transaction_id = t.trx_id " +
		"LEFT JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_engine_transaction_id"
	if c.mariaDB {
		waits = "information_schema.innodb_lock_waits w ON w.requesting_trx_id = t.trx_id " +
			"LEFT JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_trx_id"
	}
	return c.hint(ctx, fmt.Sprintf("SELECT IFNULL(b.trx_mysql_thread_id, 'unknown') FROM information_schema.innodb_trx t LEFT JOIN %s "+
		"WHERE t.trx_mysql_thread_id = %d AND t.trx_state = 'LOCK WAIT'", waits, session))
}

// oldestTransaction names the likely holder of a table's lock, which servers do not tell.
func (c *conn) oldestTransaction(ctx context.Context, session int64) string {
	return c.hint(ctx, fmt.Sprintf("SELECT CONCAT('; the oldest open transaction is on connection ', trx_mysql_thread_id) "+
		"FROM information_schema.innodb_trx WHERE trx_mysql_thread_id <> %d ORDER BY trx_started LIMIT 1", session))
}

// hint returns a query's value, or nothing: the user may lack the PROCESS privilege.
func (c *conn) hint(ctx context.Context, query string) (value string) {
	_ = c.ask(ctx, query, nil, func(row []plugin.Value) error {
		value = row[0].String()
		return nil
	})
	return value
}
