package slot

import (
	"reflect"
	"time"
)

// sized mirrors plugin.Sized.
type sized interface{ ByteSize() int }

// A Sizer measures records: by their own method, else by what their fields hold.
type Sizer[T any] struct {
	fixed    int
	variable func(*T) int
}

// NewSizer studies T once, so that measuring a record costs little.
func NewSizer[T any]() Sizer[T] {
	t := reflect.TypeFor[T]()
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[sized]()):
		method, _ := reflect.PointerTo(t).MethodByName("ByteSize") // found once, and not for each record
		return Sizer[T]{variable: method.Func.Interface().(func(*T) int)}
	case t.Implements(reflect.TypeFor[sized]()):
		return Sizer[T]{variable: func(p *T) int { return any(*p).(sized).ByteSize() }}
	}
	s := Sizer[T]{fixed: int(t.Size())}
	if held := planFor(t); held != nil {
		s.variable = func(p *T) int { return held(reflect.ValueOf(p).Elem()) }
	}
	return s
}

// Size returns the bytes of *p.
func (s *Sizer[T]) Size(p *T) int {
	if s.variable == nil {
		return s.fixed
	}
	return s.fixed + s.variable(p)
}

// Flat reports whether every T has the same size, and so refers to nothing worth freeing.
func (s *Sizer[T]) Flat() bool { return s.variable == nil }

// planFor returns a func for the bytes that a value of type t refers to, or nil if it
// refers to none. It spares the common fields the walk.
func planFor(t reflect.Type) func(reflect.Value) int {
	switch {
	case flat(t):
		return nil
	case t.Kind() == reflect.String:
		return reflect.Value.Len
	case t.Kind() != reflect.Struct:
		return func(v reflect.Value) int {
			w := walk{pointersLeft: maxPointers}
			return w.held(v)
		}
	}
	type field struct {
		index int
		held  func(reflect.Value) int
	}
	var fields []field
	for i := range t.NumField() {
		if held := planFor(t.Field(i).Type); held != nil {
			fields = append(fields, field{i, held})
		}
	}
	return func(v reflect.Value) (n int) {
		for _, f := range fields {
			n += f.held(v.Field(f.index))
		}
		return n
	}
}

func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return false
	case reflect.Array:
		return flat(t.Elem())
	case reflect.Struct:
		if t == reflect.TypeFor[time.Time]() {
			return true // its zone is shared
		}
		for i := range t.NumField() {
			if !flat(t.Field(i).Type) {
				return false
			}
		}
	}
	return true
}

// maxPointers ends the walk through a cycle, or through a large graph that records share.
const maxPointers = 256

type walk struct{ pointersLeft int }

func (w *walk) held(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Struct:
		if v.Type() != reflect.TypeFor[time.Time]() {
			for i := range v.NumField() {
				n += w.held(v.Field(i))
			}
		}
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() && w.follow() {
			return w.whole(v.Elem())
		}
	case reflect.Array:
		return w.elements(v)
	case reflect.Slice:
		if w.follow() {
			n = w.elements(v)
		}
		n += v.Len() * int(v.Type().Elem().Size())
	case reflect.Map:
		// Maps of other packages' unexported fields may be in use elsewhere.
		if v.CanInterface() && w.follow() {
			for entry := v.MapRange(); entry.Next(); {
				n += w.whole(entry.Key()) + w.whole(entry.Value())
			}
		}
	}
	return n
}

func (w *walk) follow() bool {
	w.pointersLeft--
	return w.pointersLeft >= 0
}

func (w *walk) whole(v reflect.Value) int { return int(v.Type().Size()) + w.held(v) }

func (w *walk) elements(v reflect.Value) (n int) {
	if v.Type().Elem().Kind() <= reflect.Complex128 {
		return 0
	}
	for i := range v.Len() {
		n += w.held(v.Index(i))
	}
	return n
}
