package plugin

import (
	"context"
	"log/slog"

	"github.com/sluice-etl/sluice/internal/attempt"
)

// Env is what a plugin may know of the run that opens it.
type Env struct {
	// RunID names the run with 16 lower-case letters and digits. It survives retry and
	// resume, so it can name staging tables and files.
	RunID string

	// Logger is never nil.
	Logger *slog.Logger

	// Formats holds the job's time zone and date patterns.
	Formats Formats

	// Channels is the most tasks that run at once.
	Channels int

	// Durable says that the run can outlive this Open: it may be resumed, or its tasks
	// run in other processes. Splits must then hold without this Open's connections, and
	// [Sink.Settle] must know of other processes' commits or else be nil.
	Durable bool

	// Joining says that this side was prepared under an earlier Open. Prepare and Split
	// are not called again, and what they did is already in the target.
	Joining bool

	// Memo is what this side's [Lifecycle.Memo] returned when the run was planned.
	Memo []byte

	// Stateful says that the job keeps state between runs, as [Source.Cursor] needs.
	Stateful bool

	// Cursor is the [Source.Cursor] of the last run that succeeded, or nil.
	Cursor []byte

	// Verifying says that nothing will be written: the run only compares the source with
	// [Sink.ReadBack]. Of a sink's [Lifecycle] only Close is called.
	Verifying bool
}

// A Task is one split of one table, read, transformed and written: the unit of retry
// and resume.
type Task struct {
	// ID counts from 0 in source order, and survives retry and resume.
	ID    int   `json:"id"`
	Split Split `json:"split"`

	// Stage holds the task back until those of all lower stages have committed.
	Stage int `json:"stage,omitempty"`

	// Attempt counts from 1 in each process.
	Attempt int `json:"-"`

	// Stream lets a sink that promises Streams send the whole attempt through one bulk
	// statement, and so report a [BadRecord] from a later Write or from Commit. The engine
	// then rolls back and repeats the task without Stream, to find the record.
	Stream bool `json:"-"`

	// Idempotent tells the reader that the sink promises so: a record that an earlier
	// run may have delivered can be sent again.
	Idempotent bool `json:"-"`
}

// NoTask is the ID of the task for which [Lifecycle.Probe] is called outside any.
const NoTask = -1

// Lifecycle holds the steps that a [Source] or a [Sink] takes once per run, in the order
// in which they are called. Nil ones are skipped.
type Lifecycle struct {
	// Prepare makes the first changes outside, such as creating or emptying a table.
	// The whole job has been validated by then.
	Prepare func(ctx context.Context) error

	// Memo, called after a source's Split or a sink's Prepare, returns what later Opens of
	// this run need to know, as [Env.Memo]. It is stored in the plan, so it holds no secret.
	// An Open that finds the world changed since returns an error that wraps [ErrChanged].
	Memo func() ([]byte, error)

	// Probe is called, while a call for task is still running, when it has not moved for
	// the job's stall timeout. Nil means that the task has stalled. It is also called, with
	// the ID [NoTask], when Prepare, Split or Post has taken that long; with nil they may
	// take any time.
	Probe func(ctx context.Context, task Task) (Activity, error)

	// Post publishes, after every task has committed. It gets their receipts in source
	// order. After a crash it is called again, so it must bear repeating. A sink marks
	// an error that follows the publishing with [Published].
	Post func(ctx context.Context, receipts []Receipt) error

	// Cleanup removes what the run kept for itself, such as staging, once the run is over
	// for good: cause is nil if it has published. It is not called for a run that can resume.
	// It may follow a Prepare that failed halfway, or an Open that is Joining a run which
	// crashed before it had a memo. It gets a live context even after cancellation.
	Cleanup func(ctx context.Context, cause error) error

	// Close releases what Open took. It is always called, last, with a live context.
	Close func(ctx context.Context) error
}

// A Receipt is what one [Tx.Commit] returned.
type Receipt struct {
	Task int
	// Table is the task's [Split.Table].
	Table int
	Data  []byte
}

// An Activity is the answer of [Lifecycle.Probe].
type Activity struct {
	// Working says that the wait is legitimate: the server is busy with the request, or
	// the source is idle by nature.
	Working bool
	// Detail goes into the stall error, as in "blocked by process 4711".
	Detail string
}

// Count adds n to a named count in the job's report, such as "rounded". ctx comes from
// Read, Transform, Begin, Write or Commit, and the count is dropped if that attempt
// fails. Count takes a lock: call it per batch, not per record.
func Count(ctx context.Context, name string, n int64) {
	if a := attempt.From(ctx); a != nil && n != 0 {
		a.Count(name, n)
	}
}

// LedgerEntry returns the engine's account of the attempt whose Commit got ctx: a short
// line of text. A sink that keeps a ledger stores it in the same transaction and returns
// it from [Sink.Settle], so that the report is whole even if this process dies.
func LedgerEntry(ctx context.Context) []byte {
	if a := attempt.From(ctx); a != nil {
		return a.LedgerEntry()
	}
	return nil
}
