package plugin

import (
	"context"
	"time"
)

// A Writer is the configuration of a target for records.
type Writer[T any] interface {
	// Open connects and checks that the target can take tables, of which there is at
	// least one. It changes nothing outside. If it fails, it has released what it took.
	Open(ctx context.Context, env Env, tables []Table) (Sink[T], error)
}

// A Sink is an opened [Writer]. Only Begin is required.
type Sink[T any] struct {
	Promises

	// Begin starts the transaction of one attempt. It is called concurrently for
	// different tasks, also for those that turn out to have no records.
	Begin func(ctx context.Context, task Task) (Tx[T], error)

	// Settle asks the target whether an attempt at task has committed, waiting for a
	// commit that is still in flight. It is called when the answer to a commit was lost
	// and, in a durable run, before each task that another process may have begun.
	// A sink that cannot tell returns an error. A staged sink that publishes only the
	// receipts that it is given may always answer no; an idempotent one is never asked.
	Settle func(ctx context.Context, task Task) (Settlement, error)

	// Order says when a table's tasks may run; nil lets all run at once. It is called
	// after Prepare, which an earlier Open may have run, or instead of it in a dry run.
	Order func(table int) Order

	// ReadBack reads the target for verification: one table for each that Open was
	// given, in that order, with the columns that theirs are written to, in their order.
	ReadBack Reader[T]
	// Rounds says that the sink converts with [Conversion.Round], so verification must too.
	Rounds bool
	// Zone, if set, is the [Formats.Zone] with which it converts, whatever the job's.
	Zone *time.Location

	Lifecycle
}

// Promises tell the engine how a sink behaves, and so what it may do after an error.
// The zero value promises nothing.
type Promises struct {
	// AtomicWrites: a Write that returns a [BadRecord] has stored nothing and leaves the
	// transaction usable. The engine then narrows the batch down to its bad records.
	AtomicWrites bool

	// Rollback: an attempt that does not commit leaves nothing, so it may be retried.
	Rollback bool

	// Idempotent: a record written twice is stored once. An attempt may be retried
	// whatever became of it. While other tasks may run, or if the source cannot be read
	// twice, the engine commits every few batches or seconds and calls Begin again.
	Idempotent bool

	// AutoCommit: a batch is in the target once Write has returned, so it counts as
	// written even if the attempt fails later.
	AutoCommit bool

	// Staged: committed records stay invisible until Post publishes them.
	Staged bool

	// Streams: the sink can make use of [Task.Stream].
	Streams bool

	// TasksPerChannel is how many short tasks, begun in source order, suit the sink better than
	// one long one. It gets them if the job has several channels and a source with
	// [Source.CheapSplits]. Zero means one.
	TasksPerChannel int
}

// An Order places the tasks of one table among the others.
type Order struct {
	// Level holds the table back until those of all lower levels have committed,
	// as foreign keys demand.
	Level int
	// Serial runs the table's tasks one at a time, in source order.
	Serial bool
}

// A Tx is the transaction of one attempt. Its calls never overlap. It ends with a Commit
// that succeeds or else with a Rollback, which follows a failed Commit too.
type Tx[T any] interface {
	// Write stores batch in order. The slice and all that it refers to are lent,
	// read-only, until Write returns; copy what you keep.
	//
	// A writer that knows which records are bad stores the others and returns
	// [BadRecords]. One that knows only that some are returns a [BadRecord].
	Write(ctx context.Context, batch []T) error

	// Commit makes the writes last. Post receives the receipt, which is stored with the
	// job's state. A [Transient] error means that the outcome is unknown; any other,
	// that nothing was committed. Cancelling the job does not cancel ctx at once.
	Commit(ctx context.Context) (receipt []byte, err error)

	// Rollback undoes the writes as far as it can, and releases the transaction.
	// It gets a live context even after cancellation.
	Rollback(ctx context.Context) error
}

// A Settlement is the answer of [Sink.Settle].
type Settlement struct {
	Committed bool
	// Receipt is what Commit returned, or would have.
	Receipt []byte
	// Entry is the [LedgerEntry] that was stored with the commit. Without one, the report
	// lacks the counts of a task whose process died just after committing it.
	Entry []byte
}

// WriterFunc is a [Writer] that cannot roll back: a batch counts as written when the
// func has returned. The batch is lent as in [Tx]; calls for different tasks overlap.
type WriterFunc[T any] func(ctx context.Context, batch []T) error

// Open implements [Writer].
func (f WriterFunc[T]) Open(context.Context, Env, []Table) (Sink[T], error) {
	return Sink[T]{
		Promises: Promises{AutoCommit: true},
		Begin:    func(context.Context, Task) (Tx[T], error) { return funcTx[T](f), nil },
	}, nil
}

type funcTx[T any] WriterFunc[T]

func (f funcTx[T]) Write(ctx context.Context, batch []T) error { return f(ctx, batch) }
func (funcTx[T]) Commit(context.Context) ([]byte, error)       { return nil, nil }
func (funcTx[T]) Rollback(context.Context) error               { return nil }
