package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

// A valueDecoder gives stored bytes their meaning. Its result may refer to them.
type valueDecoder func(raw []byte) (plugin.Value, error)

// interpret returns what a leaf's values are, and a decoder that appends to spelt the text
// that it makes. An annotation that is unknown, or does not suit the physical type, is
// ignored, as the format asks.
func (l *leaf) interpret(spelt *[]byte) (plugin.Column, valueDecoder) {
	e, physical, width := l.element, l.physical, l.width
	isInteger := physical == format.Int32 || physical == format.Int64
	isBinary := physical == format.ByteArray || physical == format.FixedLenByteArray
	switch t := logicalType(e).(type) {
	case *format.StringType, *format.EnumType:
		if isBinary && l.decimalText {
			return parsed(plugin.KindDecimal, errors.New("it is not a number"))
		}
		if isBinary && !l.raw {
			return parsed(plugin.KindText, errors.New(`it is not UTF-8 text; declare the column as bytes in "types"`))
		}
	case *format.NullType:
		_, decode := unannotated(physical)
		return plugin.Column{}, decode
	case *format.JsonType:
		if isBinary {
			return parsed(plugin.KindJSON, errors.New("it is not JSON"))
		}
	case *format.UUIDType:
		if width == 16 {
			return infallible(plugin.Column{Kind: plugin.KindUUID}, func(raw []byte) plugin.Value { return plugin.UUID((*[16]byte)(raw)) })
		}
	case *format.DecimalType:
		if (isInteger || isBinary) && t.Scale >= 0 && t.Scale <= maxDecimalDigits {
			return plugin.Column{Kind: plugin.KindDecimal, Precision: int(t.Precision), Scale: int(t.Scale)}, decimalDecoder(isInteger, int(t.Scale), spelt)
		}
	case *format.IntType:
		if isInteger {
			return integers(t)
		}
	case *format.DateType:
		if physical == format.Int32 {
			return plugin.Column{Kind: plugin.KindDate}, decodeDate
		}
	case *format.TimeType:
		if isInteger && t.Unit.Value != nil {
			return times(t.Unit.Value.Duration())
		}
	case *format.TimestampType:
		if physical == format.Int64 && t.Unit.Value != nil {
			return timestamps(t.Unit.Value.Duration(), t.IsAdjustedToUTC)
		}
	case *format.Float16Type:
		if width == 2 {
			return infallible(plugin.Column{Kind: plugin.KindFloat32}, decodeFloat16)
		}
	}
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval && width == 12 {
		return infallible(plugin.Column{Kind: plugin.KindText}, decodeInterval)
	}
	return unannotated(physical)
}

func unannotated(physical format.Type) (plugin.Column, valueDecoder) {
	switch physical {
	case format.Boolean:
		return plugin.Column{Kind: plugin.KindBool}, func(raw []byte) (plugin.Value, error) { return plugin.Bool(raw[0] != 0), nil }
	case format.Int32:
		return integers(&format.IntType{BitWidth: 32, IsSigned: true})
	case format.Int64:
		return integers(&format.IntType{BitWidth: 64, IsSigned: true})
	case format.Int96:
		return infallible(plugin.Column{Kind: plugin.KindTimestamp}, decodeInt96)
	case format.Float:
		return plugin.Column{Kind: plugin.KindFloat32}, func(raw []byte) (plugin.Value, error) {
			return plugin.Float32(math.Float32frombits(binary.LittleEndian.Uint32(raw))), nil
		}
	case format.Double:
		return plugin.Column{Kind: plugin.KindFloat64}, func(raw []byte) (plugin.Value, error) {
			return plugin.Float64(math.Float64frombits(binary.LittleEndian.Uint64(raw))), nil
		}
	default:
		return infallible(plugin.Column{Kind: plugin.KindBytes}, plugin.Bytes)
	}
}

// logicalType returns a leaf's annotation, which old writers give as a converted type.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	switch t := e.ConvertedType.V; t {
	case deprecated.UTF8, deprecated.Enum:
		return new(format.StringType)
	case deprecated.Json:
		return new(format.JsonType)
	case deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return new(format.DateType)
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: timeUnit(time.Millisecond)}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: timeUnit(time.Microsecond)}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: timeUnit(time.Millisecond)}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: timeUnit(time.Microsecond)}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (t - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (t - deprecated.Int8), IsSigned: true}
	default:
		return nil
	}
}

func timeUnit(unit time.Duration) format.TimeUnit {
	switch unit {
	case time.Millisecond:
		return format.TimeUnit{Value: new(format.MilliSeconds)}
	case time.Microsecond:
		return format.TimeUnit{Value: new(format.MicroSeconds)}
	default:
		return format.TimeUnit{Value: new(format.NanoSeconds)}
	}
}

func infallible(column plugin.Column, decode func([]byte) plugin.Value) (plugin.Column, valueDecoder) {
	return column, func(raw []byte) (plugin.Value, error) { return decode(raw), nil }
}

func parsed(kind plugin.Kind, otherwise error) (plugin.Column, valueDecoder) {
	return plugin.Column{Kind: kind}, func(raw []byte) (plugin.Value, error) {
		if v, ok := plugin.Parse(kind, raw); ok {
			return v, nil
		}
		return plugin.Bytes(raw), otherwise
	}
}

// signed reads an INT32 or an INT64.
func signed(raw []byte) int64 {
	if len(raw) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(raw)))
	}
	return int64(binary.LittleEndian.Uint64(raw))
}

func unsigned(raw []byte) uint64 {
	if len(raw) == 4 {
		return uint64(binary.LittleEndian.Uint32(raw))
	}
	return binary.LittleEndian.Uint64(raw)
}

func integers(t *format.IntType) (plugin.Column, valueDecoder) {
	bits := min(max(int(t.BitWidth), 8), 64)
	if t.IsSigned {
		return plugin.Column{Kind: plugin.KindInt, Bits: bits}, func(raw []byte) (plugin.Value, error) { return plugin.Int(signed(raw)), nil }
	}
	return plugin.Column{Kind: plugin.KindUint, Bits: bits}, func(raw []byte) (plugin.Value, error) { return plugin.Uint(unsigned(raw)), nil }
}

// infinity spells what DuckDB and PostgreSQL's exporters store as the largest number.
func infinity(n int64) plugin.Value {
	if n < 0 {
		return plugin.Text("-infinity")
	}
	return plugin.Text("infinity")
}

func decodeDate(raw []byte) (plugin.Value, error) {
	days := signed(raw)
	if days >= math.MaxInt32 || days <= -math.MaxInt32 {
		return infinity(days), nil
	}
	return plugin.UnixDate(days), nil
}

func times(unit time.Duration) (plugin.Column, valueDecoder) {
	most := int64(24 * time.Hour / unit)
	return plugin.Column{Kind: plugin.KindTime, Resolution: unit}, func(raw []byte) (plugin.Value, error) {
		n := signed(raw)
		if n < 0 || n > most {
			return plugin.Value{}, fmt.Errorf("%d times %s is no time of day", n, unit)
		}
		return plugin.TimeOfDay(time.Duration(n) * unit), nil
	}
}

func timestamps(unit time.Duration, instants bool) (plugin.Column, valueDecoder) {
	column, perSecond := plugin.Column{Kind: plugin.KindTimestamp, Resolution: unit}, int64(time.Second/unit)
	if instants {
		column.Kind = plugin.KindInstant
	}
	return column, func(raw []byte) (plugin.Value, error) {
		switch n := signed(raw); {
		case unit != time.Nanosecond && (n == math.MaxInt64 || n <= -math.MaxInt64):
			return infinity(n), nil
		case instants:
			return plugin.UnixInstant(n/perSecond, n%perSecond*int64(unit)), nil
		default:
			return plugin.UnixTimestamp(n/perSecond, n%perSecond*int64(unit)), nil
		}
	}
}

// decodeInt96 reads Hive's and Impala's timestamp: nanoseconds, then a Julian day.
func decodeInt96(raw []byte) plugin.Value {
	const julian1970, secondsPerDay = 2440588, 24 * 60 * 60
	return plugin.UnixTimestamp((signed(raw[8:])-julian1970)*secondsPerDay, signed(raw[:8]))
}

func decodeFloat16(raw []byte) plugin.Value {
	half := binary.LittleEndian.Uint16(raw)
	exponent, fraction := int(half>>10&0x1f), float64(half&0x3ff)
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		f = math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		f = math.NaN()
	}
	return plugin.Float32(float32(math.Copysign(f, float64(int16(half)))))
}

// decodeInterval spells months, days and milliseconds in ISO 8601.
func decodeInterval(raw []byte) plugin.Value {
	millis := unsigned(raw[8:])
	return plugin.Text(fmt.Sprintf("P%dM%dDT%d.%03dS", unsigned(raw[:4]), unsigned(raw[4:8]), millis/1000, millis%1000))
}
