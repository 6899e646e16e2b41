// Package state stores what a job needs in order to resume, and its incremental cursor.
//
// [Dir] keeps it in a directory. A [Store] only keeps named values under a lock; what
// they mean, and their format version, is the engine's business.
package state

import (
	"context"
	"errors"
)

// ErrLocked is wrapped by a [Store.Lock] whose key a live run holds.
var ErrLocked = errors.New("another run of this job holds its state")

// A Store keeps the state of any number of jobs, each under a key.
type Store interface {
	// Lock takes the key, which is any text, or fails with [ErrLocked] without waiting.
	// A lock ends with the process that holds it.
	Lock(ctx context.Context, key string) (Journal, error)
}

// A Journal is the values of one locked key. Their names are at most 64 lower-case
// letters, digits and hyphens. Calls never overlap.
type Journal interface {
	// Get returns the value called name, or nil if there is none.
	Get(ctx context.Context, name string) ([]byte, error)

	// Put stores a value that is not empty. Whenever the machine stops, the old value or
	// the new one is there whole, and the new one once Put has returned.
	Put(ctx context.Context, name string, value []byte) error

	// Names lists the values whose names start with prefix, in any order.
	Names(ctx context.Context, prefix string) ([]string, error)

	// Delete removes the values whose names start with prefix.
	Delete(ctx context.Context, prefix string) error

	// Unlock releases the key.
	Unlock(ctx context.Context) error
}
