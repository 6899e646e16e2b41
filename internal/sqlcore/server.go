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
)

// A server is one database, with the connections that a run keeps to it.
type server struct {
	*Database
	session []string
	// missingTypes holds the types of the source that tables cannot be created with.
	missingTypes []string

	// troubled says that a connection has been lost, so the database may have restarted.
	troubled atomic.Bool
	// opened and closed count connections.
	opened, closed atomic.Int64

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

// acquire returns a connection, which the caller releases or discards.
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

	c, err := s.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s.Label, err)
	}
	for _, statement := range s.session {
		if _, err := c.Exec(ctx, statement); err != nil {
			s.discard(c)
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
	if err == nil && s.Borrowed == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idle = append(s.idle, idleConn{c, time.Now()})
		return
	}
	s.discard(c)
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

func (s *server) closeIdle() {
	s.mu.Lock()
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()
	for _, c := range idle {
		s.discard(c)
	}
}

func (s *server) close() error {
	s.closeIdle()
	if s.Close == nil {
		return nil
	}
	return s.Close()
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
