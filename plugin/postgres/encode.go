package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// The binary format counts from 2000-01-01.
const (
	secondsPerDay = 24 * 60 * 60
	epochDays     = 10957
	epochSeconds  = epochDays * secondsPerDay
)

var (
	errNUL      = errors.New("the text holds a NUL character, which PostgreSQL cannot store")
	errRange    = errors.New("the value is out of PostgreSQL's range")
	errLongName = errors.New("the text is longer than the 63 bytes of the type name")
	errLongChar = errors.New(`the text is longer than the one byte of the type "char"`)
)

// checkText refuses what the server would refuse without naming the row, or would cut.
func checkText(c *sqlcore.Column, text []byte) error {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return errNUL
	case len(text) > 63 && c.Base == "name":
		return errLongName
	case len(text) > 1 && c.Base == `"char"` && (len(text) != len(`\377`) || text[0] != '\\'):
		return errLongChar
	default:
		return nil
	}
}

// appendField appends a value with its length, as COPY and arrays hold it. That of a native
// column is its text.
func appendField(dst []byte, c *sqlcore.Column, v plugin.Value) (_ []byte, err error) {
	be := binary.BigEndian
	if v.IsNull() {
		return be.AppendUint32(dst, math.MaxUint32), nil
	}
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	switch c.Kind {
	case plugin.KindBool:
		if dst = append(dst, 0); v.Bool() {
			dst[start] = 1
		}
	case plugin.KindInt:
		switch c.Bits {
		case 16:
			dst = be.AppendUint16(dst, uint16(v.Int()))
		case 32:
			dst = be.AppendUint32(dst, uint32(v.Int()))
		default:
			dst = be.AppendUint64(dst, uint64(v.Int()))
		}
	case plugin.KindFloat32:
		dst = be.AppendUint32(dst, math.Float32bits(float32(v.Float())))
	case plugin.KindFloat64:
		dst = be.AppendUint64(dst, math.Float64bits(v.Float()))
	case plugin.KindDecimal:
		dst, err = appendNumeric(dst, v.Bytes())
	case plugin.KindTime:
		dst = be.AppendUint64(dst, uint64(v.Duration().Microseconds()))
	case plugin.KindDate:
		var days int64
		days, err = encodeMoment(v, math.MaxInt32)
		dst = be.AppendUint32(dst, uint32(days))
	case plugin.KindTimestamp, plugin.KindInstant:
		var micros int64
		micros, err = encodeMoment(v, math.MaxInt64)
		dst = be.AppendUint64(dst, uint64(micros))
	case plugin.KindBytes, plugin.KindUUID:
		dst = append(dst, v.Bytes()...)
	case plugin.KindJSON:
		if c.Base == "jsonb" {
			dst = append(dst, 1) // the version of its format
		}
		dst = append(dst, v.Bytes()...)
	default:
		dst = appendColumnText(dst, c, v)
		err = checkText(c, dst[start:])
	}
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, err
}

// encodeMoment returns the days of a date, or the microseconds of a timestamp or instant.
// endless is the number that stands for infinity.
func encodeMoment(v plugin.Value, endless int64) (int64, error) {
	if v.Kind() == plugin.KindNative {
		if v.Bytes()[0] == '-' {
			return ^endless, nil
		}
		return endless, nil
	}
	seconds, nanos := v.Unix()
	seconds -= epochSeconds
	n, most := seconds, endless/1e6
	if v.Kind() == plugin.KindDate {
		n, most = seconds/secondsPerDay, endless
	}
	switch {
	case n >= most || n <= -most:
		return 0, errRange
	case v.Kind() == plugin.KindDate:
		return n, nil
	default:
		return seconds*1e6 + nanos/1e3, nil
	}
}
