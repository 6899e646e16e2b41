// Package idle hands large buffers from a finished task to the next.
package idle

import (
	"sync"
	"weak"
)

// A List holds values until they are taken or the collector runs. Unlike a [sync.Pool], it
// never hides one from a goroutine on another processor, so no more are made than are used
// at once. The zero List is empty.
type List[T any] struct {
	mu     sync.Mutex
	values []weak.Pointer[T]
}

// Put adds v, which the caller no longer uses.
func (l *List[T]) Put(v *T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, weak.Make(v))
}

// Take removes a value, and returns nil if there is none.
func (l *List[T]) Take() (v *T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for last := len(l.values) - 1; v == nil && last >= 0; last-- {
		v, l.values = l.values[last].Value(), l.values[:last]
	}
	return v
}
