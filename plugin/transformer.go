package plugin

import (
	"context"
	"errors"
)

// A Transformer changes or filters records between the reader and the channel.
type Transformer[T any] interface {
	// Transform changes rec in place, and must not keep it. [ErrSkip] filters the record
	// out, a [BadRecord] rejects it, and any other error fails the task.
	// Calls for different tasks overlap, unless the transformer came from a [Binder].
	Transform(ctx context.Context, rec *T) error
}

// TransformerFunc is a [Transformer] in one func.
type TransformerFunc[T any] func(ctx context.Context, rec *T) error

// Transform implements [Transformer].
func (f TransformerFunc[T]) Transform(ctx context.Context, rec *T) error { return f(ctx, rec) }

// A Binder is a [Transformer] that needs the schema, changes it, or keeps state.
// The engine calls it for each table during init, before anything is changed.
type Binder[T any] func(env Env, table Table) (Binding[T], error)

// A Binding is a [Binder] bound to one table.
type Binding[T any] struct {
	// Table describes the records as they leave. It must not share a changed Schema or
	// Key with the table that came in.
	Table Table
	// New returns the transformer of one attempt, whose calls never overlap.
	New func() Transformer[T]
}

// Transform fails: only the transformers of a [Binding] see records.
func (Binder[T]) Transform(context.Context, *T) error {
	return errors.New("a plugin.Binder was called unbound; list it in Job.Transformers without wrapping it")
}
