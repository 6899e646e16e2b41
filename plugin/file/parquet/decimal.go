package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sluice-etl/sluice/plugin"
)

const (
	// maxDecimalDigits bounds the decimals that are read, at PostgreSQL's largest precision.
	maxDecimalDigits = 1000
	// maxPrecision is that of the widest DECIMAL written. Spark refuses a wider one, and
	// DuckDB reads it as a double.
	maxPrecision = 38
)

// decimalDecoder reads unscaled numbers: integers, or else big-endian two's complement.
func decimalDecoder(isInteger bool, scale int, spelt *[]byte) valueDecoder {
	var wide, modulus big.Int
	return func(raw []byte) (plugin.Value, error) {
		text, start := *spelt, len(*spelt)
		switch {
		case isInteger:
			text = strconv.AppendInt(text, signed(raw), 10)
		case len(raw) > maxDecimalDigits/2:
			return plugin.Value{}, fmt.Errorf("it has more than %d digits", maxDecimalDigits)
		default:
			if n, ok := narrow(raw); ok {
				text = strconv.AppendInt(text, n, 10)
				break
			}
			if wide.SetBytes(raw); raw[0] >= 0x80 {
				wide.Sub(&wide, modulus.Lsh(modulus.SetInt64(1), uint(8*len(raw))))
			}
			text = wide.Append(text, 10)
		}
		*spelt = placePoint(text, start, scale)
		return plugin.Decimal((*spelt)[start:]), nil
	}
}

// narrow returns a big-endian number if it fits 64 bits.
func narrow(raw []byte) (n int64, ok bool) {
	if len(raw) == 16 {
		n = int64(binary.BigEndian.Uint64(raw[8:]))
		return n, int64(binary.BigEndian.Uint64(raw)) == n>>63
	}
	if len(raw) > 0 && raw[0] >= 0x80 {
		n = -1
	}
	for _, b := range raw {
		if n<<8>>8 != n {
			return 0, false
		}
		n = n<<8 | int64(b)
	}
	return n, true
}

// placePoint divides the integer that text has from start on by ten to the power of scale.
func placePoint(text []byte, start, scale int) []byte {
	if scale == 0 {
		return text
	}
	if text[start] == '-' {
		start++
	}
	for len(text)-start <= scale {
		text = slices.Insert(text, start, '0')
	}
	return slices.Insert(text, len(text)-scale, '.')
}

var errNotFinite = errors.New("a Parquet DECIMAL has no NaN or infinity; write the column as text")

// unscaled returns a plain decimal of at most maxPrecision digits, and at most scale
// after the point, times ten to the power of scale, in two's complement.
func unscaled(text []byte, scale int) (high, low uint64, err error) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	push := func(digit byte) {
		carry, product := bits.Mul64(low, 10)
		var overflow uint64
		low, overflow = bits.Add64(product, uint64(digit), 0)
		high = high*10 + carry + overflow
	}
	for i, c := range digits {
		switch {
		case c == '.':
			scale -= len(digits) - i - 1
		case c-'0' > 9:
			return 0, 0, errNotFinite
		default:
			push(c - '0')
		}
	}
	for range scale {
		push(0)
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return high, low, nil
}

// decimalEncoder stores decimals in width bytes: as an integer, or in 16 big-endian ones.
func decimalEncoder(width, scale int) valueEncoder {
	return func(dst []byte, v plugin.Value) ([]byte, error) {
		high, low, err := unscaled(v.Bytes(), scale)
		if width == 16 {
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low), err
		}
		return appendInteger(dst, width, low), err
	}
}
