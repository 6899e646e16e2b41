package plugin

import (
	"fmt"
	"math"
	"time"
	"unsafe"
)

// A Value is one field of a [Record]. The zero Value is NULL.
//
// A Value owns no memory: it refers to the bytes that it was made from, or to the record
// that it came from, and is valid until they change. [Record.Set] copies it.
//
// An accessor such as [Value.Int] panics on a value of another kind.
type Value struct {
	// Four words at most, so that the compiler keeps a Value in registers.
	head head
	bits uint64 // a scalar; seconds since 1970 for dates, timestamps and instants
	data string
}

// A head packs a value's kind into its low byte. Above that lies the length of a kind
// held as bytes, or else an offset in minutes (16 bits) and nanoseconds (the top 32).
type head uint64

func (h head) kind() Kind    { return Kind(h) }
func (h head) length() int   { return int(h >> 8) }
func (h head) offset() int64 { return int64(int16(h>>8)) * 60 }
func (h head) nanos() int64  { return int64(h >> 32) }

const secondsPerDay = 24 * 60 * 60

// Bool returns a value of [KindBool].
func Bool(b bool) Value {
	v := Value{head: head(KindBool)}
	if b {
		v.bits = 1
	}
	return v
}

// Int returns a value of [KindInt].
func Int(n int64) Value { return Value{head: head(KindInt), bits: uint64(n)} }

// Uint returns a value of [KindUint].
func Uint(n uint64) Value { return Value{head: head(KindUint), bits: n} }

// Float32 returns a value of [KindFloat32].
func Float32(f float32) Value {
	return Value{head: head(KindFloat32), bits: math.Float64bits(float64(f))}
}

// Float64 returns a value of [KindFloat64].
func Float64(f float64) Value { return Value{head: head(KindFloat64), bits: math.Float64bits(f)} }

// Date returns the calendar day that t shows in its own zone.
func Date(t time.Time) Value {
	seconds, _ := Timestamp(t).Unix()
	return UnixDate(floorDiv(seconds, secondsPerDay))
}

// UnixDate returns the day that lies days after 1970-01-01.
func UnixDate(days int64) Value {
	return Value{head: head(KindDate), bits: uint64(days * secondsPerDay)}
}

// TimeOfDay returns the value of [KindTime] that lies d after midnight.
func TimeOfDay(d time.Duration) Value { return Value{head: head(KindTime), bits: uint64(d)} }

// Timestamp returns the wall-clock reading that t shows in its own zone.
func Timestamp(t time.Time) Value {
	_, offset := t.Zone()
	return UnixTimestamp(t.Unix()+int64(offset), int64(t.Nanosecond()))
}

// UnixTimestamp returns the wall-clock reading that lies so long after 1970-01-01 00:00.
// nanos may be negative, or more than a second.
func UnixTimestamp(seconds, nanos int64) Value { return moment(KindTimestamp, seconds, nanos) }

// Instant returns the point in time t, with its offset if that is whole minutes.
func Instant(t time.Time) Value {
	_, offset := t.Zone()
	return UnixInstant(t.Unix(), int64(t.Nanosecond())).withOffset(int64(offset))
}

// UnixInstant returns the point in time that [time.Unix] would, at offset zero.
func UnixInstant(seconds, nanos int64) Value { return moment(KindInstant, seconds, nanos) }

func moment(kind Kind, seconds, nanos int64) Value {
	carry := floorDiv(nanos, 1e9)
	return Value{head: head(kind) | head(nanos-carry*1e9)<<32, bits: uint64(seconds + carry)}
}

func (v Value) withOffset(seconds int64) Value {
	v.head &^= 0xffff << 8
	if seconds%60 == 0 {
		v.head |= head(uint16(seconds/60)) << 8
	}
	return v
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// Decimal returns the exact number that digits spell. They must be in plain form, such as
// "-12.50" or "0.5", or be "NaN", "Infinity" or "-Infinity"; [Parse] checks other text.
func Decimal[S string | []byte](digits S) Value { return held(KindDecimal, digits) }

// Text returns a value of [KindText]. The caller vouches that s is UTF-8.
func Text[S string | []byte](s S) Value { return held(KindText, s) }

// Bytes returns a value of [KindBytes]. A nil b is empty, not NULL.
func Bytes(b []byte) Value { return held(KindBytes, b) }

// UUID returns a value of [KindUUID].
func UUID(id *[16]byte) Value { return held(KindUUID, id[:]) }

// JSON returns a value of [KindJSON]. The caller vouches that text is valid JSON.
func JSON[S string | []byte](text S) Value { return held(KindJSON, text) }

// Native returns a value of [KindNative], from the text that its own system prints.
func Native[S string | []byte](text S) Value { return held(KindNative, text) }

func held[S string | []byte](kind Kind, s S) Value {
	// A slice header begins with a string header, so this borrows either without a copy.
	return Value{head: head(kind) | head(len(s))<<8, data: *(*string)(unsafe.Pointer(&s))}
}

// Kind returns the kind of v.
func (v Value) Kind() Kind { return v.head.kind() }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.head == 0 }

// Bool returns the content of a [KindBool].
func (v Value) Bool() bool { return v.scalar(KindBool, KindBool) != 0 }

// Int returns the content of a [KindInt].
func (v Value) Int() int64 { return int64(v.scalar(KindInt, KindInt)) }

// Uint returns the content of a [KindUint].
func (v Value) Uint() uint64 { return v.scalar(KindUint, KindUint) }

// Float returns the content of a [KindFloat32] or [KindFloat64].
func (v Value) Float() float64 { return math.Float64frombits(v.scalar(KindFloat32, KindFloat64)) }

// Duration returns the time since midnight of a [KindTime].
func (v Value) Duration() time.Duration { return time.Duration(v.scalar(KindTime, KindTime)) }

// Unix returns the time since 1970 of a [KindDate], [KindTimestamp] or [KindInstant].
// nanos is less than a second and not negative.
func (v Value) Unix() (seconds, nanos int64) {
	if v.Kind() == KindTime {
		panic(kindError(KindTime))
	}
	return int64(v.scalar(KindDate, KindInstant)), v.head.nanos()
}

// Time returns a [KindInstant] at its own offset, and a [KindDate] or [KindTimestamp] as
// the time that shows the same reading in UTC.
func (v Value) Time() time.Time {
	t := time.Unix(v.Unix()).UTC()
	if offset := v.head.offset(); offset != 0 {
		return t.In(time.FixedZone("", int(offset)))
	}
	return t
}

// Bytes lends the content of a kind that is held as bytes. It must not be changed.
func (v Value) Bytes() []byte {
	v.scalar(KindDecimal, KindNative)
	return unsafe.Slice(unsafe.StringData(v.data), len(v.data))
}

// Equal reports whether v and w have the same kind and content. NULL equals NULL and NaN
// equals NaN; instants are equal whatever their offsets; "1.0" and "1.00" differ.
func (v Value) Equal(w Value) bool {
	if v.Kind() == KindInstant && w.Kind() == KindInstant {
		return v.withOffset(0) == w.withOffset(0)
	}
	if k := v.Kind(); k == w.Kind() && (k == KindFloat32 || k == KindFloat64) && math.IsNaN(v.Float()) {
		return math.IsNaN(w.Float())
	}
	return v == w
}

func (v Value) scalar(first, last Kind) uint64 {
	if v.Kind()-first > last-first {
		panic(kindError(v.Kind()))
	}
	return v.bits
}

type kindError Kind

func (e kindError) Error() string {
	return fmt.Sprintf("plugin: wrong accessor for a Value of kind %s", Kind(e))
}
