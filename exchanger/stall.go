package exchanger

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// A StallError says that a plugin has not moved for the job's stall timeout.
// It is transient: a new connection may do better.
type StallError struct {
	// Side is "reader" or "writer".
	Side string
	Idle time.Duration
	// Detail is what the plugin could tell of the cause, such as who holds a lock.
	Detail string
}

func (e *StallError) Error() string {
	text := fmt.Sprintf("stalled: the %s has not moved for %v", e.Side, e.Idle)
	if e.Detail != "" {
		text += " (" + e.Detail + ")"
	}
	return text + "; if such waits are normal, raise the stall timeout"
}

// Is makes a stall match [plugin.ErrTransient].
func (e *StallError) Is(target error) bool { return target == plugin.ErrTransient }

// A pulse holds the time at which a plugin last moved, or zero while it is the engine that
// waits: for the other side, a limiter or the end of a pause.
type pulse struct{ last atomic.Int64 }

func (p *pulse) beat() { p.last.Store(time.Now().UnixNano()) }
func (p *pulse) rest() { p.last.Store(0) }

// watch fails the attempt when either side stalls. It sleeps until one could have.
func (x *exchange[T]) watch(ctx context.Context, fail context.CancelCauseFunc) {
	timer := time.NewTimer(x.StallTimeout)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		// In a pause a plugin may be waiting for a lock that a held task has.
		if i := slices.IndexFunc(x.Limiters, (*channel.Limiter).Paused); i >= 0 {
			_ = x.Limiters[i].WaitResumed(ctx) // the next round notices the end of ctx
			timer.Reset(x.StallTimeout)
			continue
		}
		writerLeft, err := x.check(ctx, "writer", &x.writing, x.Sink.Lifecycle)
		if err != nil {
			fail(err)
			return
		}
		readerLeft, err := x.check(ctx, "reader", &x.reading, x.Source.Lifecycle)
		if err != nil {
			fail(err)
			return
		}
		timer.Reset(min(readerLeft, writerLeft))
	}
}

// check returns how long one side has left, or the error of its stall.
func (x *exchange[T]) check(ctx context.Context, side string, p *pulse, life plugin.Lifecycle) (time.Duration, error) {
	last := p.last.Load()
	if last == 0 {
		return x.StallTimeout, nil
	}
	if left := x.StallTimeout - time.Since(time.Unix(0, last)); left > 0 {
		return left, nil
	}
	activity := guard.Probe(ctx, life, x.Task, x.StallTimeout)
	if activity.Working || p.last.Load() != last {
		return x.StallTimeout, nil
	}
	return 0, &StallError{Side: side, Idle: x.StallTimeout, Detail: activity.Detail}
}
