package stdsql

import (
	"database/sql/driver"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
)

// A Decoder turns what a driver gave, other than nil, into a value that may refer to it.
type Decoder func(src any) plugin.Value

// Decode returns the decoder of a column that is expected to hold the given kind. It never
// changes a value to fit: one that is of another kind stays so, and text that does not
// spell the kind is [plugin.Native].
func Decode(kind plugin.Kind) Decoder {
	return func(src any) plugin.Value { return decode(kind, src) }
}

func decode(kind plugin.Kind, src any) plugin.Value {
	switch src := src.(type) {
	case nil:
		return plugin.Value{}
	case []byte:
		return decodeBytes(kind, src)
	case string:
		return decodeBytes(kind, plugin.Text(src).Bytes())
	case int64:
		if kind == plugin.KindUint && src >= 0 {
			return plugin.Uint(uint64(src))
		}
		if kind == plugin.KindBool && uint64(src) <= 1 {
			return plugin.Bool(src == 1)
		}
		return plugin.Int(src)
	case uint64:
		return plugin.Uint(src)
	case float32:
		return plugin.Float32(src)
	case float64:
		if kind == plugin.KindFloat32 && (float64(float32(src)) == src || math.IsNaN(src)) {
			return plugin.Float32(float32(src))
		}
		return plugin.Float64(src)
	case bool:
		return plugin.Bool(src)
	case time.Time:
		return decodeTime(kind, src)
	}
	if standard, err := driver.DefaultParameterConverter.ConvertValue(src); err == nil && driver.IsValue(standard) {
		return decode(kind, standard)
	}
	return decodeBytes(kind, fmt.Append(nil, src))
}

func decodeBytes(kind plugin.Kind, b []byte) plugin.Value {
	switch kind {
	case plugin.KindBytes:
		return plugin.Bytes(b)
	case plugin.KindNull:
		kind = plugin.KindText
	}
	if v, ok := plugin.Parse(kind, b); ok {
		return v
	}
	if !utf8.Valid(b) {
		return plugin.Bytes(b)
	}
	return plugin.Native(b)
}

func decodeTime(kind plugin.Kind, t time.Time) plugin.Value {
	hour, minute, second := t.Clock()
	clock := time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond())
	switch {
	case kind == plugin.KindDate && clock == 0:
		return plugin.Date(t)
	case kind == plugin.KindDate, kind == plugin.KindTimestamp:
		return plugin.Timestamp(t)
	case kind == plugin.KindTime:
		return plugin.TimeOfDay(clock)
	default:
		return plugin.Instant(t)
	}
}

// Arg returns v as an argument of a statement, which shares no memory with v.
// What database/sql has no type for, it passes as text.
func Arg(v plugin.Value) any {
	switch v.Kind() {
	case plugin.KindNull:
		return nil
	case plugin.KindBool:
		return v.Bool()
	case plugin.KindInt:
		return v.Int()
	case plugin.KindUint:
		if v.Uint() <= math.MaxInt64 {
			return int64(v.Uint())
		}
	case plugin.KindFloat32, plugin.KindFloat64:
		return v.Float()
	case plugin.KindDate, plugin.KindTimestamp, plugin.KindInstant:
		return v.Time()
	case plugin.KindBytes:
		return append([]byte{}, v.Bytes()...)
	}
	return v.String()
}
