// Package attempt carries the running attempt from the engine to package plugin, which
// may not import it.
package attempt

import "context"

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
