package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

// A valueEncoder appends a value of its column's kind in the plain encoding, except that
// a boolean takes a whole byte.
type valueEncoder func(dst []byte, v plugin.Value) ([]byte, error)

// A storage says how one column is kept.
type storage struct {
	element format.SchemaElement
	// target is what values are converted to before they are encoded.
	target plugin.Column
	encode valueEncoder
	order  order
}

// store chooses the storage of a column. unit is that of times and timestamps, or zero to
// follow the column.
func store(c plugin.Column, unit time.Duration) storage {
	s := storage{target: plugin.Column{Name: c.Name, Kind: c.Kind, NotNull: c.NotNull, Override: c.Override}}
	s.element.Name = c.Name
	s.element.RepetitionType.Set(format.Optional)
	if c.NotNull {
		s.element.RepetitionType.Set(format.Required)
	}
	if unit == 0 {
		unit = time.Microsecond
		if c.Resolution%time.Microsecond != 0 {
			unit = time.Nanosecond
		}
	}
	switch c.Kind {
	case plugin.KindBool:
		s.as(format.Boolean, byteOrder, encodeBool)
	case plugin.KindInt, plugin.KindUint:
		s.asInteger(c)
	case plugin.KindFloat32:
		s.as(format.Float, floatOrder, encodeFloat32)
	case plugin.KindFloat64:
		s.as(format.Double, floatOrder, encodeFloat64)
	case plugin.KindDecimal:
		s.asDecimal(c)
	case plugin.KindDate:
		s.as(format.Int32, signedOrder, encodeDate)
		s.annotate(new(format.DateType), deprecated.Date)
	case plugin.KindTime:
		s.asTime(unit)
	case plugin.KindTimestamp, plugin.KindInstant:
		s.asTimestamp(unit)
	case plugin.KindBytes:
		s.as(format.ByteArray, byteOrder, encodeByteArray)
	case plugin.KindUUID:
		s.as(format.FixedLenByteArray, byteOrder, func(dst []byte, v plugin.Value) ([]byte, error) { return append(dst, v.Bytes()...), nil })
		s.element.LogicalType.Value = new(format.UUIDType)
	case plugin.KindJSON:
		s.as(format.ByteArray, byteOrder, encodeByteArray)
		s.annotate(new(format.JsonType), deprecated.Json)
	default:
		s.target.Kind = plugin.KindText
		s.asText()
	}
	return s
}

func (s *storage) as(physical format.Type, order order, encode valueEncoder) {
	s.element.Type.Set(physical)
	if physical == format.FixedLenByteArray {
		s.element.TypeLength.Set(16)
	}
	s.order, s.encode = order, encode
}

// annotate gives the logical type, and its older spelling for older readers.
func (s *storage) annotate(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	s.element.LogicalType.Value = logical
	s.element.ConvertedType.Set(converted)
}

func (s *storage) asText() {
	s.as(format.ByteArray, byteOrder, encodeByteArray)
	s.annotate(new(format.StringType), deprecated.UTF8)
}

func (s *storage) asInteger(c plugin.Column) {
	step := 3 // 8<<step bits
	if c.Bits > 0 {
		step = min(bits.Len(uint(c.Bits-1)/8), step)
	}
	physical, width := format.Int32, 4
	if s.target.Bits = 8 << step; s.target.Bits == 64 {
		physical, width = format.Int64, 8
	}
	logical := &format.IntType{BitWidth: int8(s.target.Bits), IsSigned: c.Kind == plugin.KindInt}
	if logical.IsSigned {
		s.as(physical, signedOrder, func(dst []byte, v plugin.Value) ([]byte, error) {
			return appendInteger(dst, width, uint64(v.Int())), nil
		})
		s.annotate(logical, deprecated.Int8+deprecated.ConvertedType(step))
	} else {
		s.as(physical, unsignedOrder, func(dst []byte, v plugin.Value) ([]byte, error) { return appendInteger(dst, width, v.Uint()), nil })
		s.annotate(logical, deprecated.Uint8+deprecated.ConvertedType(step))
	}
}

// maxInferredScale leaves a decimal whose precision is unknown ten digits before the point.
const maxInferredScale = maxPrecision - 10

func (s *storage) asDecimal(c plugin.Column) {
	scale := max(c.Scale, 0)
	precision := max(c.Precision-min(c.Scale, 0), scale)
	if c.Precision == 0 && c.Override != "" && scale <= maxInferredScale {
		precision = maxPrecision
	} else if c.Precision == 0 || precision > maxPrecision {
		s.asText()
		return
	}
	switch {
	case precision <= 9:
		s.as(format.Int32, signedOrder, decimalEncoder(4, scale))
	case precision <= 18:
		s.as(format.Int64, signedOrder, decimalEncoder(8, scale))
	default:
		s.as(format.FixedLenByteArray, decimalOrder, decimalEncoder(16, scale))
	}
	s.target.Precision, s.target.Scale = precision, scale
	s.annotate(&format.DecimalType{Precision: int32(precision), Scale: int32(scale)}, deprecated.Decimal)
	s.element.Precision.Set(int32(precision))
	s.element.Scale.Set(int32(scale))
}

// decimalAsText reports whether the column is of decimals that no DECIMAL holds.
func (s *storage) decimalAsText() bool {
	return s.target.Kind == plugin.KindDecimal && s.target.Precision == 0
}

func (s *storage) asTime(unit time.Duration) {
	physical, width := format.Int64, 8
	if unit == time.Millisecond {
		physical, width = format.Int32, 4
	}
	s.as(physical, signedOrder, func(dst []byte, v plugin.Value) ([]byte, error) {
		if v.Duration()%unit != 0 {
			return dst, errFraction
		}
		return appendInteger(dst, width, uint64(v.Duration()/unit)), nil
	})
	s.annotateTimed(&format.TimeType{Unit: timeUnit(unit)}, unit, deprecated.TimeMillis, deprecated.TimeMicros)
}

// annotateTimed is annotate for a type with a unit. Nanoseconds have no older spelling.
func (s *storage) annotateTimed(logical format.LogicalTypeValue, unit time.Duration, millis, micros deprecated.ConvertedType) {
	switch unit {
	case time.Millisecond:
		s.annotate(logical, millis)
	case time.Microsecond:
		s.annotate(logical, micros)
	default:
		s.element.LogicalType.Value = logical
	}
}

var (
	errFraction = errors.New(`part of a second would be lost; set "parquet": {"timeUnit": "ns"} on the writer`)
	errNanos    = errors.New(`nanosecond timestamps reach only from 1677 to 2262; set "parquet": {"timeUnit": "us"} on the writer`)
	errRange    = errors.New("it is out of range")
)

func (s *storage) asTimestamp(unit time.Duration) {
	perSecond, step, outside := int64(time.Second/unit), uint32(unit), errRange
	if unit == time.Nanosecond {
		outside = errNanos
	}
	first, last := math.MinInt64/perSecond-1, math.MaxInt64/perSecond
	s.as(format.Int64, signedOrder, func(dst []byte, v plugin.Value) ([]byte, error) {
		seconds, nanos := v.Unix()
		n := seconds*perSecond + int64(uint32(nanos)/step)
		switch {
		case uint32(nanos)%step != 0:
			return dst, errFraction
		case seconds < first || seconds > last || (n < 0) != (seconds < 0):
			return dst, outside
		}
		return binary.LittleEndian.AppendUint64(dst, uint64(n)), nil
	})
	logical := &format.TimestampType{IsAdjustedToUTC: s.target.Kind == plugin.KindInstant, Unit: timeUnit(unit)}
	s.annotateTimed(logical, unit, deprecated.TimestampMillis, deprecated.TimestampMicros)
}

func appendInteger(dst []byte, width int, n uint64) []byte {
	if width == 4 {
		return binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return binary.LittleEndian.AppendUint64(dst, n)
}

func encodeBool(dst []byte, v plugin.Value) ([]byte, error) {
	var b byte
	if v.Bool() {
		b = 1
	}
	return append(dst, b), nil
}

func encodeFloat32(dst []byte, v plugin.Value) ([]byte, error) {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
}

func encodeFloat64(dst []byte, v plugin.Value) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), nil
}

func encodeDate(dst []byte, v plugin.Value) ([]byte, error) {
	seconds, _ := v.Unix()
	days := seconds / (24 * 60 * 60)
	if days >= math.MaxInt32 || days <= -math.MaxInt32 {
		return dst, errRange
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(days)), nil
}

func encodeByteArray(dst []byte, v plugin.Value) ([]byte, error) {
	const most = maxPageBytes / 2
	b := v.Bytes()
	if len(b) > most {
		return dst, fmt.Errorf("it has %d bytes, and the limit is %d", len(b), most)
	}
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(b))), b...), nil
}
