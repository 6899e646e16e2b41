// Package exchanger runs one attempt at one task: it collects a reader's records into
// batches, transforms them, carries them through a channel, and has a writer store them.
//
// A host that runs a container.Job meets this package through [Buffer], [Counts], [Reject]
// and the errors. An [Exchanger] by itself moves one split between plugins that are already
// open, with no lifecycle, retry or state.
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

// ErrOutcomeUnknown is wrapped by the error of a commit whose answer was lost, and about
// which the target could not be asked.
var ErrOutcomeUnknown = errors.New("outcome unknown: the commit may or may not have taken effect")

// An Exchanger runs attempts one after another, and recycles its batches between them.
// The zero value works. Its fields must not change once it has run.
type Exchanger[T any] struct {
	Buffer Buffer
	// Limiters all pace the attempts.
	Limiters []*channel.Limiter
	// StallTimeout is how long a plugin may go without moving. Zero means for ever.
	StallTimeout time.Duration

	pool *pool[T]
}

// An Attempt is one try at a task. It needs a Source and a Sink, and runs once.
type Attempt[T any] struct {
	Task         plugin.Task
	Source       plugin.Source[T]
	Transformers []plugin.Transformer[T]
	Sink         plugin.Sink[T]

	// Table describes the records as they reach the sink.
	Table plugin.Table

	// Alone says that no other attempt can run meanwhile, so there is none to deadlock with.
	Alone bool

	// Reject is called for each reject, by the reading and the writing side at once, and its
	// error fails the attempt. describe is costly, and works until Reject returns.
	// Nil fails the attempt at the first reject.
	Reject func(describe func() Reject) error

	// BeforeCommit, if set, is called when all is written; its error fails the attempt.
	BeforeCommit func(ctx context.Context) error

	tally      tally
	receipts   [][]byte
	repeatable bool
}

// Counts returns the counts so far, also while the attempt runs. Written is only what was
// committed.
func (a *Attempt[T]) Counts() Counts { return a.tally.snapshot() }

// Receipts returns one receipt for each commit of an attempt that has ended.
func (a *Attempt[T]) Receipts() [][]byte { return a.receipts }

// Repeatable reports whether, after this attempt has failed, another is possible and would
// double no record.
func (a *Attempt[T]) Repeatable() bool { return a.repeatable }

// exchange is the state that the two sides of a running attempt share.
type exchange[T any] struct {
	*Exchanger[T]
	*Attempt[T]
	queue            *channel.MemoryChannel[*batch[T]]
	reading, writing pulse
}

// Run reads on a new goroutine and writes on this one. When it returns, the attempt has
// committed or rolled back, and no goroutine is left. The error is the first that either
// side met; a plugin's panic is one too.
func (e *Exchanger[T]) Run(ctx context.Context, a *Attempt[T]) error {
	if e.pool == nil {
		e.pool = newPool[T](e.Buffer)
	}
	w := &receiver[T]{exchange: &exchange[T]{Exchanger: e, Attempt: a, queue: channel.New[*batch[T]](e.pool.queue)}}
	err := w.run(attempt.With(ctx, &a.tally))
	if w.lost != nil {
		err = w.settle(ctx, err)
	}
	undone := !w.wrote || a.Sink.Rollback || a.Sink.Idempotent
	a.repeatable = err != nil && !errors.Is(err, ErrOutcomeUnknown) && (!w.reads || a.Source.Repeatable && undone)
	return err
}

// run starts the reader and the stall watch, receives, and ends them and the transaction.
func (r *receiver[T]) run(ctx context.Context) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	var watcher, reader sync.WaitGroup
	defer watcher.Wait()
	defer fail(nil)
	if r.StallTimeout > 0 {
		watcher.Go(func() { r.watch(ctx, fail) })
	}
	defer func() { // so that it is done even if the writer ends this goroutine
		if err != nil {
			fail(err)
		}
		reader.Wait()
		if err != nil && r.lost == nil {
			err = context.Cause(ctx)
		}
		err = r.rollback(ctx, err)
	}()

	err = guard.ErrExited
	return guard.Call(func() error {
		if err := r.begin(ctx); err != nil {
			return err
		}
		r.reads = true
		reader.Go(func() { r.read(ctx, fail) })
		return r.receive(ctx)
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
