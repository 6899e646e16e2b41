// Package slot empties, copies and measures records of any type.
package slot

import (
	"errors"
	"reflect"
)

// ErrNotFilled keeps a sender from sending an earlier record again.
var ErrNotFilled = errors.New("the reader called Emit without Next, or after a Flush or Reject that abandoned its slot")

// reusable mirrors plugin.Reusable, which this package lies beneath.
type reusable[T any] interface {
	Recycle()
	CopyFrom(src *T)
}

// Reusable reports whether T keeps its buffers, and so must be copied deeply.
func Reusable[T any]() bool {
	_, ok := any((*T)(nil)).(reusable[T])
	return ok
}

// Emptier returns the func that readies a slot for the next record. It is found once, and not
// for each record.
func Emptier[T any]() func(*T) {
	if !Reusable[T]() {
		return func(p *T) { *p = *new(T) }
	}
	method, _ := reflect.TypeFor[*T]().MethodByName("Recycle")
	return method.Func.Interface().(func(*T))
}

// Copy makes *dst a copy of *src that recycling either one cannot change.
func Copy[T any](dst, src *T) {
	if r, ok := any(dst).(reusable[T]); ok {
		r.CopyFrom(src)
		return
	}
	*dst = *src
}

// Clone returns copies of records, as by [Copy].
func Clone[T any](records []T) []T {
	copies := make([]T, len(records))
	for i := range records {
		Copy(&copies[i], &records[i])
	}
	return copies
}
