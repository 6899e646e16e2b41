package plugin

import (
	"context"
)

// A Reader is the configuration of a source of records.
type Reader[T any] interface {
	// Open connects and validates, and changes nothing outside. If it fails, it has
	// released what it took.
	Open(ctx context.Context, env Env) (Source[T], error)
}

// A Source is an opened [Reader]. Only Read is required.
type Source[T any] struct {
	// Tables describes the records. It may be empty for a host's own type.
	Tables []Table

	// Repeatable promises that a split can be read again from its start. Without it no
	// task is retried or resumed.
	Repeatable bool

	// Split divides the source into parts that hold each record exactly once, in source
	// order. want is only advice, and usually the job's channel count. Nil means one split a table.
	Split func(ctx context.Context, want int) ([]Split, error)

	// CheapSplits says that one more split costs little, as a byte range does and another scan
	// of a table does not, and that Split keeps a smallest size of its own. It may then be
	// asked for many times the job's channels.
	CheapSplits bool

	// Read sends the records of task.Split, and returns out's errors as they are.
	// It is called once per attempt, concurrently for different tasks.
	Read func(ctx context.Context, task Task, out Sender[T]) error

	// Locate renders a position of [Sender.Mark] for people, as in "orders.csv line 7".
	// It is called only for rejects, possibly concurrently. Nil names the record by its
	// table, key and number.
	Locate func(task Task, position int64) string

	// Cursor, called after Split, returns where the next run of an incremental source
	// starts. It becomes [Env.Cursor] once this run has succeeded.
	Cursor func() []byte

	// Release is called when all tasks have committed, before the sink's Post. It lets go
	// of a snapshot or lock that the sink's last statements would wait for.
	Release func(ctx context.Context) error

	Lifecycle
}

// A Split describes one part of a source. It is stored in plans, so it holds no secret.
type Split struct {
	// Table is an index into [Source.Tables].
	Table int `json:"table,omitempty"`
	// Data is the reader's own description of the part: a key range, a byte range.
	Data []byte `json:"data,omitempty"`
	// Label names the part in errors and logs.
	Label string `json:"label,omitempty"`
	// Resource names the server behind the part. Tasks are dealt so that each group
	// spreads its load over the resources.
	Resource string `json:"resource,omitempty"`
	// Records estimates the part's size, for progress. Zero means unknown.
	Records int64 `json:"records,omitempty"`
}

// A Sender takes the records of one attempt. It is not safe for concurrent use.
// After a method has failed, Read must return that error.
type Sender[T any] interface {
	// Send sends a copy of rec, and blocks while the channel is full. Unless T is
	// [Reusable] the copy is shallow, so leave what rec refers to unchanged afterwards.
	Send(rec T) error

	// Next returns the next slot, emptied, to be filled in place; Emit sends it.
	// Any other call in between, except Mark, abandons the record.
	Next() *T
	Emit() error

	// Reject reports input that cannot become a record; raw is copied. Wrap cause in
	// [BadRecord] to name the column. It fails once the job's error limit is passed.
	Reject(raw []byte, cause error) error

	// Mark sets the position of the next record or reject, for [Source.Locate].
	// Positions start at 1 and otherwise count up by one.
	Mark(position int64)

	// Flush hands over a partial batch, for sources that trickle.
	Flush() error
}

// Reusable is implemented by the pointer to a record type that keeps its buffers from
// batch to batch, as [Record] does. Slots of any other type are zeroed.
type Reusable[T any] interface {
	// Recycle empties the record and keeps its buffers.
	Recycle()
	// CopyFrom makes the record a deep copy of src.
	CopyFrom(src *T)
}

// Sized is implemented by a record type, or its pointer, that knows its size for byte
// limits. The size of any other type is estimated from its fields.
type Sized interface {
	ByteSize() int
}

// ReaderFunc is a [Reader] with one split, which is never read twice.
type ReaderFunc[T any] func(ctx context.Context, task Task, out Sender[T]) error

// Open implements [Reader].
func (f ReaderFunc[T]) Open(context.Context, Env) (Source[T], error) {
	return Source[T]{Read: f}, nil
}
