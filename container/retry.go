package container

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// Retry says how a task is tried again after a transient error. That happens only where
// it cannot double a record: the source is repeatable, and the target has rolled back,
// is idempotent, or was not written to. From its third attempt on a task runs alone.
type Retry struct {
	// Attempts counts the first too. Zero means six, and one means no retry.
	Attempts int
	// Delay is the wait after the first failure. Each later wait is twice the last, up to
	// a minute or Delay itself, and each is up to a quarter longer, at random.
	// Zero means half a second.
	Delay time.Duration
}

func (r Retry) wait(ctx context.Context, failures int) error {
	delay := r.Delay
	for range min(failures-1, 64) {
		delay = min(2*delay, max(r.Delay, time.Minute))
	}
	return guard.Sleep(ctx, delay+rand.N(delay/4+1))
}

// do calls f, which is harmless to repeat, until it has no transient error.
func (r Retry) do(ctx context.Context, f func() error) error {
	for attempt := 1; ; attempt++ {
		err := guard.Call(f)
		if !errors.Is(err, plugin.ErrTransient) || attempt >= r.Attempts || r.wait(ctx, attempt) != nil {
			return err
		}
	}
}
