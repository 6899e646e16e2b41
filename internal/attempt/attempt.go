// Package attempt holds what the engine's packages and package plugin, which may not import
// them, share about an attempt and keep from their users.
package attempt

import (
	"context"
	"errors"
)

// ErrUnlocated is wrapped by the error of a streamed attempt that met a bad record.
// The same task without Stream finds it.
var ErrUnlocated = errors.New("a streamed write met a bad record")

// A Handle is the engine's side of plugin.Count and plugin.LedgerEntry.
type Handle interface {
	Count(name string, n int64)
	LedgerEntry() []byte
}

type key struct{}

// With returns a context that carries h.
func With(ctx context.Context, h Handle) context.Context {
	return context.WithValue(ctx, key{}, h)
}

// From returns the attempt that ctx belongs to, or nil.
func From(ctx context.Context) Handle {
	h, _ := ctx.Value(key{}).(Handle)
	return h
}
