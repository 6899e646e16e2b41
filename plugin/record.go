package plugin

import (
	"slices"
	"strings"
	"unsafe"
)

// A Record is a row with a schema, for connectors that learn their columns at run time.
// It holds one pointer-free cell per column and one byte buffer, both reused when its
// batch is recycled, so a warm pipeline allocates nothing.
//
// Assigning a Record shares its buffers; [Record.CopyFrom] does not.
type Record struct {
	schema Schema
	cells  []cell
	buf    []byte
}

// A cell is a Value at rest: for a kind held as bytes, bits is the offset into buf.
type cell struct {
	head head
	bits uint64
}

// NewRecord returns a record that holds copies of values, and NULL in any further columns.
func NewRecord(schema Schema, values ...Value) Record {
	var r Record
	r.Reset(schema)
	for i, v := range values {
		r.Set(i, v)
	}
	return r
}

// Reset makes r a row of NULLs with the given schema.
func (r *Record) Reset(schema Schema) {
	r.schema = schema
	r.cells = slices.Grow(r.cells[:0], len(schema))[:len(schema)]
	clear(r.cells)
	r.buf = r.buf[:0]
}

// Schema returns the columns of r.
func (r *Record) Schema() Schema { return r.schema }

// Len returns the number of columns.
func (r *Record) Len() int { return len(r.cells) }

// Get returns the value of column i. It stays valid until r is reset, recycled or
// copied over, even if the column is set again.
func (r *Record) Get(i int) Value {
	c := r.cells[i]
	if c.head.kind() < KindDecimal {
		return Value{head: c.head, bits: c.bits}
	}
	rest := r.buf[c.bits:]
	return Value{head: c.head, data: unsafe.String(unsafe.SliceData(rest), c.head.length())}
}

// Set stores a copy of v in column i.
func (r *Record) Set(i int, v Value) {
	if len(v.data) > 0 {
		v.bits = uint64(len(r.buf))
		r.buf = append(r.buf, v.data...)
	}
	r.cells[i] = cell{v.head, v.bits}
}

// Lookup returns the value of the column called name, as [Schema.Index] finds it.
func (r *Record) Lookup(name string) (v Value, ok bool) {
	i := r.schema.Index(name)
	if i < 0 {
		return Value{}, false
	}
	return r.Get(i), true
}

// Reshape gives r another schema without moving its bytes: the new column i takes the
// value of the old column from[i], or NULL if that is negative.
func (r *Record) Reshape(schema Schema, from []int) {
	old := len(r.cells)
	cells := slices.Grow(r.cells, len(schema))
	before, after := cells[:old], cells[old:old+len(schema)]
	for i, source := range from[:len(after)] {
		if after[i] = (cell{}); source >= 0 {
			after[i] = before[source]
		}
	}
	r.schema, r.cells = schema, append(cells[:0], after...)
}

// Extend gives r a schema whose first columns stand for those that r has. Any further
// ones are NULL.
func (r *Record) Extend(schema Schema) {
	for range schema[len(r.cells):] {
		r.cells = append(r.cells, cell{})
	}
	r.schema = schema
}

// CopyFrom makes r a deep copy of src.
func (r *Record) CopyFrom(src *Record) {
	r.schema = src.schema
	r.cells = append(r.cells[:0], src.cells...)
	r.buf = append(r.buf[:0], src.buf...)
}

// Recycle empties r. It keeps the buffers, unless one large value has left them far
// larger than the last row needed.
func (r *Record) Recycle() {
	const alwaysKept = 4 << 10
	if cap(r.buf) > alwaysKept && cap(r.buf) > 4*len(r.buf) {
		r.buf = nil
	}
	r.schema, r.cells, r.buf = nil, r.cells[:0], r.buf[:0]
}

// ByteSize implements [Sized]: eight bytes a column, and the bytes that r holds.
func (r *Record) ByteSize() int { return 8*len(r.cells) + len(r.buf) }

// Equal reports whether r and other hold equal values, as go-cmp asks.
func (r Record) Equal(other Record) bool {
	if r.Len() != other.Len() {
		return false
	}
	for i := range r.cells {
		if !r.Get(i).Equal(other.Get(i)) {
			return false
		}
	}
	return true
}

// String renders r for people, as in "id=7 name=Ada".
func (r Record) String() string {
	fields := make([]string, r.Len())
	for i := range fields {
		fields[i] = r.schema[i].Name + "=" + r.Get(i).String()
	}
	return strings.Join(fields, " ")
}

// MarshalJSON renders r as an object, with its values as [Value.AppendJSON] does.
func (r Record) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i := range r.cells {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(Text(r.schema[i].Name).AppendJSON(out), ':')
		out = r.Get(i).AppendJSON(out)
	}
	return append(out, '}'), nil
}
