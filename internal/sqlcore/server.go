package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A server is one database, with the connections that a run keeps to it.
type server struct {
	*Database
	session []string
	// missingTypes holds the types of the source that tables cannot be created with.
	missingTypes []string

	// troubled says that a connection has been lost, so the database may have restarted.
	troubled atomic.Bool

	mu   sync.Mutex
	idle []idleConn
	// lent holds the connections that with has lent.
	lent []Conn
}

type idleConn struct {
	Conn
	since time.Time
}

// A connection that has been idle for trustedIdle is tested before it is used.
const (
	trustedIdle = time.Second
	pingTimeout = 5 * time.Second
)

// acquire returns a connection, which the caller releases or closes.
func (s *server) acquire(ctx context.Context) (Conn, error) {
	s.mu.Lock()
	var last idleConn
	if n := len(s.idle); n > 0 {
		last, s.idle = s.idle[n-1], s.idle[:n-1]
	}
	s.mu.Unlock()
	if last.Conn != nil {
		if time.Since(last.since) < trustedIdle || alive(ctx, last.Conn) {
			return last.Conn, nil
		}
		s.release(last.Conn, plugin.ErrTransient)
	}

	c, err := s.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s.Label, err)
	}
	for _, statement := range s.session {
		if _, err := c.Exec(ctx, statement); err != nil {
			_ = c.Close()
			return nil, fmt.Errorf("session statement %s: %w", excerpt(statement), fatal(err))
		}
	}
	return c, nil
}

func alive(ctx context.Context, c Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return c.Query(ctx, "SELECT 1", nil, func([]plugin.Value) error { return nil }) == nil
}

// release keeps c for later, unless its last call ended in err.
func (s *server) release(c Conn, err error) {
	if err == nil && !s.Borrowed {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idle = append(s.idle, idleConn{c, time.Now()})
		return
	}
	_ = c.Close()
	if errors.Is(err, plugin.ErrTransient) {
		s.troubled.Store(true)
		s.closeIdle() // what broke one has probably broken all
	}
}

// with lends a connection to use.
func (s *server) with(ctx context.Context, use func(Conn) error) error {
	c, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	err = errUnfinished
	s.mu.Lock()
	s.lent = append(s.lent, c)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.lent = slices.DeleteFunc(s.lent, func(other Conn) bool { return other == c })
		s.mu.Unlock()
		s.release(c, err)
	}()
	err = use(c)
	return err
}

var errUnfinished = errors.New("the connection was left in mid-call")

// mostTablesAtOnce bounds the locks that one transaction of DDL holds.
const mostTablesAtOnce = 200

// exec runs statements of DDL, many to a transaction if the database can.
func (s *server) exec(ctx context.Context, statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	return s.with(ctx, func(c Conn) error {
		for some := range slices.Chunk(statements, mostTablesAtOnce) {
			if _, err := c.Exec(ctx, s.atomically(some)...); err != nil {
				return fatal(err)
			}
		}
		return nil
	})
}

func (s *server) atomically(statements []string) []string {
	if !s.TransactionalDDL {
		return statements
	}
	return slices.Concat(s.begin("", true), statements, []string{"COMMIT"})
}

func (s *server) begin(tag string, stream bool) []string {
	if s.Begin == nil {
		return []string{"BEGIN"}
	}
	return s.Begin(tag, stream)
}

func (s *server) probe(ctx context.Context, tag string) (activity plugin.Activity, err error) {
	if s.Probe == nil {
		return activity, nil
	}
	err = s.with(ctx, func(c Conn) error {
		activity, err = s.Probe(ctx, c, tag)
		return err
	})
	return activity, err
}

// probe is the [plugin.Lifecycle.Probe] of a step outside any task. Only a wait for a lock is a stall there.
func (all shards) probe(ctx context.Context) plugin.Activity {
	for _, s := range all.servers() {
		s.mu.Lock()
		lent := slices.Clone(s.lent)
		s.mu.Unlock()
		if s.Blocker == nil {
			continue
		}
		for _, busy := range lent {
			var blocker string
			_ = s.with(ctx, func(c Conn) (err error) { // a step is not ended for want of an answer
				blocker, err = s.Blocker(ctx, c, busy)
				return err
			})
			if blocker != "" {
				return plugin.Activity{Detail: blocker}
			}
		}
	}
	return plugin.Activity{Working: true}
}

func (s *server) closeIdle() {
	s.mu.Lock()
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()
	for _, c := range idle {
		_ = c.Close()
	}
}

func (s *server) close() error {
	s.closeIdle()
	if s.Close == nil {
		return nil
	}
	return s.Close()
}

// A shard is a [database.Shard] whose database has been reached.
type shard struct {
	*server
	table, query string
}

type shards []shard

// openShards connects to each shard, as login says. Those of one database share a server.
func openShards[Pool comparable](ctx context.Context, driver Driver[Pool], login Endpoint[Pool], session []string, configs []database.Shard[Pool]) (shards, error) {
	var opened shards
	servers := map[Endpoint[Pool]]*server{}
	for _, config := range configs {
		at := login
		at.URL, at.Pool = config.URL, config.Pool
		if servers[at] == nil {
			s, err := reach(ctx, driver, at, config.Fallbacks, session)
			if err != nil {
				return nil, errors.Join(err, opened.close())
			}
			servers[at] = s
		}
		opened = append(opened, shard{servers[at], config.Table, config.Query})
	}
	return opened, nil
}

// reach returns the server at an endpoint, or else at the first fallback that answers.
func reach[Pool comparable](ctx context.Context, driver Driver[Pool], at Endpoint[Pool], fallbacks, session []string) (*server, error) {
	var noPool Pool
	if (at.URL == "") == (at.Pool == noPool) {
		return nil, errors.New("a database needs either a URL or a Pool")
	}
	var failures []error
	for _, at.URL = range append([]string{at.URL}, fallbacks...) {
		db, err := driver(ctx, at)
		if err == nil {
			s := &server{Database: db}
			if err = s.start(ctx, session); err == nil {
				return s, nil
			}
			_ = s.close()
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// start makes the first connection.
func (s *server) start(ctx context.Context, session []string) error {
	if len(session) > 0 {
		s.session = slices.Concat(session, s.AfterSession)
		if s.CheckSessions != nil {
			if err := s.CheckSessions(ctx); err != nil {
				return fmt.Errorf("connect to %s: %w", s.Label, err)
			}
		}
	}
	return s.with(ctx, func(Conn) error { return nil })
}

// servers returns each server once, in order.
func (all shards) servers() []*server {
	var servers []*server
	for _, s := range all {
		if !slices.Contains(servers, s.server) {
			servers = append(servers, s.server)
		}
	}
	return servers
}

func (all shards) close() error {
	var errs []error
	for _, s := range all.servers() {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// withShards returns a config's own database, if it names one, and then its shards.
func withShards[Pool comparable](own database.Shard[Pool], more []database.Shard[Pool]) []database.Shard[Pool] {
	var noPool Pool
	if own.URL == "" && own.Pool == noPool && len(more) > 0 {
		return more
	}
	return append([]database.Shard[Pool]{own}, more...)
}

// fatal takes the mark of a bad record off the error of a statement that has no records.
func fatal(err error) error {
	if bad, ok := errors.AsType[*plugin.RecordError](err); ok {
		return unmarked{err.Error(), fatal(bad.Err)}
	}
	return err
}

// An unmarked error has the words of a bad record, and wraps only the driver's own error.
type unmarked struct {
	text  string
	cause error
}

func (e unmarked) Error() string { return e.text }
func (e unmarked) Unwrap() error { return e.cause }

// count returns the one integer that a query gives.
func count(ctx context.Context, c Conn, query string, args ...plugin.Value) (n int64, err error) {
	err = c.Query(ctx, query, args, func(row []plugin.Value) error {
		v, ok := plugin.Parse(plugin.KindInt, row[0].AppendTo(nil))
		if !ok {
			return fmt.Errorf("%s gave %s, not a count", excerpt(query), row[0])
		}
		n = v.Int()
		return nil
	})
	return n, err
}
