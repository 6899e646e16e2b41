// Package opener makes a reader or a writer of one func, as a wrapper of another needs.
package opener

import (
	"context"

	"github.com/sluice-etl/sluice/plugin"
)

// Reader is the Open method of a [plugin.Reader].
type Reader[T any] func(context.Context, plugin.Env) (plugin.Source[T], error)

// Open implements [plugin.Reader].
func (f Reader[T]) Open(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
	return f(ctx, env)
}

// Writer is the Open method of a [plugin.Writer].
type Writer[T any] func(context.Context, plugin.Env, []plugin.Table) (plugin.Sink[T], error)

// Open implements [plugin.Writer].
func (f Writer[T]) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
	return f(ctx, env, tables)
}
