package slot

import (
	"reflect"
	"slices"
	"time"
	"unsafe"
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
	if parts := partsOf(t, 0, nil); parts != nil {
		s.variable = func(p *T) int { return parts.held(unsafe.Pointer(p), reflect.ValueOf(p)) }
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

// A part is a field of a record, or the record itself, that refers to memory.
type part struct {
	offset uintptr
	// The common ones are measured at their addresses: a string, or a pointer to so many
	// bytes that may be a string. The others are walked, from the field at index.
	isString bool
	pointee  int
	index    []int
}

type parts []part

func partsOf(t reflect.Type, offset uintptr, index []int) (all parts) {
	switch {
	case flat(t):
		return nil
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			all = append(all, partsOf(f.Type, offset+f.Offset, slices.Concat(index, f.Index))...)
		}
		return all
	case t.Kind() == reflect.Pointer && (t.Elem().Kind() == reflect.String || flat(t.Elem())):
		return parts{{offset, t.Elem().Kind() == reflect.String, int(t.Elem().Size()), index}}
	default:
		return parts{{offset, t.Kind() == reflect.String, 0, index}}
	}
}

// held returns the bytes that a record refers to, given its address in both forms.
func (all parts) held(address unsafe.Pointer, pointer reflect.Value) (n int) {
	for i := range all {
		p := &all[i]
		at := unsafe.Add(address, p.offset)
		if p.pointee > 0 {
			if at = *(*unsafe.Pointer)(at); at == nil {
				continue
			}
			n += p.pointee
		}
		if p.isString {
			n += len(*(*string)(at))
		} else if p.pointee == 0 {
			v, w := pointer.Elem(), walk{pointersLeft: maxPointers}
			for _, field := range p.index {
				v = v.Field(field)
			}
			n += w.held(v)
		}
	}
	return n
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
