package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// poolPatience is how long a host's pool may be full of others' connections.
const poolPatience = time.Minute

// FullPool returns the error of a wait for a pool that has lent all its connections.
func FullPool(size int) error {
	return plugin.Transient(fmt.Errorf("all %d connections of the pool are in use; let it have more, "+
		"since the reader, the writer and a state store each hold their own", size))
}

// connect waits for a host's pool as long as this side of the job has connections to give back.
func (s *server) connect(ctx context.Context) (Conn, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if s.Borrowed != nil {
		done := make(chan struct{})
		defer func() { stop(nil); <-done }()
		go func() {
			defer close(done)
			for closed := s.closed.Load(); guard.Sleep(waiting, poolPatience) == nil; closed = s.closed.Load() {
				if pool := s.Borrowed.Stats(); s.opened.Load() == closed && pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections {
					stop(FullPool(pool.MaxOpenConnections))
				}
			}
		}()
	}
	c, err := s.Connect(waiting)
	if err == nil {
		s.opened.Add(1)
	} else if cause := context.Cause(waiting); errors.Is(cause, plugin.ErrTransient) && ctx.Err() == nil {
		err = cause
	}
	return c, err
}

func (s *server) discard(c Conn) {
	_ = c.Close()
	s.closed.Add(1)
}
