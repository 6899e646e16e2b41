// Package exchanger runs one attempt at one task: it collects a reader's records into
// batches, transforms them, carries them through a channel, and has a writer store them.
//
// Hosts meet this package through [Buffer], [Counts] and [Reject]; package container
// does the rest.
package exchanger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/internal/attempt"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

var (
	// ErrOutcomeUnknown is wrapped by the error of a commit whose answer was lost.
	ErrOutcomeUnknown = errors.New("outcome unknown: the commit may or may not have taken effect")

	// ErrUnlocated is wrapped by the error of a streamed attempt that met a bad record.
	// The same task without [plugin.Task.Stream] finds it.
	ErrUnlocated = errors.New("a streamed write met a bad record")
)

// An Attempt is one try at a task, with all that it needs.
type Attempt[T any] struct {
	Task         plugin.Task
	Source       plugin.Source[T]
	Transformers []plugin.Transformer[T]
	Sink         plugin.Sink[T]

	// Table describes the records as they reach the sink.
	Table plugin.Table

	// Alone says that no other attempt can run meanwhile, so there is none to deadlock with.
	Alone bool

	// Limiters all pace the attempt.
	Limiters []*channel.Limiter

	// StallTimeout is how long a plugin may go without moving. Zero means for ever.
	StallTimeout time.Duration

	// Tally receives the attempt's counts and rejects. It must be new.
	Tally *Tally

	// BeforeCommit, if set, is called when all is written; its error fails the attempt.
	BeforeCommit func(ctx context.Context) error
}

// An Outcome is what became of an [Attempt], whether it failed or not.
type Outcome struct {
	// Receipts holds one receipt per commit.
	Receipts [][]byte
	// LostCommit is the error of a commit that may have taken effect all the same.
	LostCommit error
	// Repeatable says that another attempt is possible and would double no record,
	// unless that commit did take effect.
	Repeatable bool
}

// An Exchanger runs attempts one after another, and recycles its batches between them.
type Exchanger[T any] struct {
	pool *pool[T]
}

// New returns an exchanger with the given sizes.
func New[T any](buffer Buffer) *Exchanger[T] {
	return &Exchanger[T]{newPool[T](buffer)}
}

// exchange is the state that the two sides of a running attempt share.
type exchange[T any] struct {
	Attempt[T]
	pool             *pool[T]
	queue            *channel.MemoryChannel[*batch[T]]
	reading, writing pulse
}

// Run reads on a new goroutine and writes on this one. When it returns, the attempt has
// committed or rolled back, and no goroutine is left. The error is the first that either
// side met; a plugin's panic is one too.
func (e *Exchanger[T]) Run(ctx context.Context, a Attempt[T]) (outcome Outcome, err error) {
	ctx, fail := context.WithCancelCause(attempt.With(ctx, handle{a.Tally}))
	var watcher, reader sync.WaitGroup
	defer watcher.Wait()
	defer fail(nil)

	x := &exchange[T]{Attempt: a, pool: e.pool, queue: channel.New[*batch[T]](e.pool.queue)}
	if a.StallTimeout > 0 {
		watcher.Go(func() { x.watch(ctx, fail) })
	}
	w, started := receiver[T]{exchange: x}, false
	defer func() { // so that it is done even if the writer ends this goroutine
		if err != nil {
			fail(err)
		}
		reader.Wait()
		if err != nil && w.lost == nil {
			err = context.Cause(ctx)
		}
		err = w.rollback(ctx, err)
		undone := !w.wrote || a.Sink.Rollback || a.Sink.Idempotent
		outcome = Outcome{Receipts: w.receipts, LostCommit: w.lost, Repeatable: !started || a.Source.Repeatable && undone}
	}()

	err = guard.ErrExited
	return outcome, guard.Call(func() error {
		if err := w.begin(ctx); err != nil {
			return err
		}
		started = true
		reader.Go(func() { x.read(ctx, fail) })
		return w.receive(ctx)
	})
}

// read is the reader's goroutine. However that ends, the writer learns of it.
func (x *exchange[T]) read(ctx context.Context, fail context.CancelCauseFunc) {
	err := guard.ErrExited
	defer func() {
		if err != nil {
			fail(fmt.Errorf("read: %w", err))
		}
		x.queue.Close(err)
	}()
	err = guard.Call(func() error { return x.send(ctx) })
}
