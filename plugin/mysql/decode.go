package mysql

import (
	"bytes"
	"database/sql"
	"math"
	"strconv"

	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

const zeroTimestamp = "0000-00-00 00:00:00"

func (q *query) decoder(c plugin.Column, sent *sql.ColumnType) stdsql.Decoder {
	cast := q.cast(c)
	switch _, scale, _ := sent.DecimalSize(); {
	case cast == asUnixTime:
		return decodeUnixTime
	case c.Kind == plugin.KindInstant:
		return instantDecoder(q.zone.offset)
	case parseType(c.Type).base == "bit" && cast == "":
		return bitDecoder(c.Kind)
	case c.Kind == plugin.KindFloat64 && scale <= maxScale:
		return fixedDoubleDecoder(int(scale))
	default:
		return stdsql.Decode(c.Kind)
	}
}

// instantDecoder reads a TIMESTAMP in a session whose zone has a fixed offset.
func instantDecoder(offset int64) stdsql.Decoder {
	return func(src any) plugin.Value {
		text, _ := src.([]byte)
		v, ok := plugin.Parse(plugin.KindTimestamp, text)
		if !ok {
			return plugin.Native(zeroTimestamp)
		}
		seconds, nanos := v.Unix()
		return plugin.UnixInstant(seconds-offset, nanos)
	}
}

// decodeUnixTime reads an integer or, for a column with fractions, a decimal.
func decodeUnixTime(src any) plugin.Value {
	seconds, _ := src.(int64)
	var nanos int64
	if text, ok := src.([]byte); ok {
		whole, fraction, _ := bytes.Cut(text, []byte("."))
		for _, digit := range whole {
			seconds = 10*seconds + int64(digit-'0')
		}
		for i := range 9 {
			if nanos *= 10; i < len(fraction) {
				nanos += int64(fraction[i] - '0')
			}
		}
	}
	if seconds == 0 && nanos == 0 {
		return plugin.Native(zeroTimestamp)
	}
	return plugin.UnixInstant(seconds, nanos)
}

func bitDecoder(kind plugin.Kind) stdsql.Decoder {
	return func(src any) plugin.Value {
		var n uint64
		bigEndian, _ := src.([]byte)
		for _, b := range bigEndian {
			n = n<<8 | uint64(b)
		}
		if kind == plugin.KindBool && n <= 1 {
			return plugin.Bool(n == 1)
		}
		return plugin.Uint(n)
	}
}

// fixedDoubleDecoder reads a DOUBLE(M,D) as the server shows it. The server's rounding
// stores 1.14 as 1.1400000000000001, and stores that again when it is given 1.14.
func fixedDoubleDecoder(scale int) stdsql.Decoder {
	steps := math.Pow10(scale)
	return func(src any) plugin.Value {
		f, _ := src.(float64)
		// An expression has a scale too, but is not rounded to it.
		if whole := math.Floor(f); whole+math.RoundToEven((f-whole)*steps)/steps == f {
			f = roundFloat(f, scale, 64)
		}
		return plugin.Float64(f)
	}
}

// roundFloat returns the float of that width which is nearest to f at scale decimals.
func roundFloat(f float64, scale, bits int) float64 {
	var buf [64]byte
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], f, 'f', scale, 64)), bits) // it is a float's own text
	return rounded
}

// nullingZeros makes NULL of the zero dates that decode gives, and counts them.
func nullingZeros(decode stdsql.Decoder, count *int64) stdsql.Decoder {
	return func(src any) plugin.Value {
		v := decode(src)
		if v.Kind() == plugin.KindNative && bytes.HasPrefix(v.Bytes(), []byte("0000-00-00")) {
			*count++
			return plugin.Value{}
		}
		return v
	}
}
