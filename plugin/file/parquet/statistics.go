package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// An order is how the format sorts a column's values.
type order uint8

const (
	signedOrder order = iota
	unsignedOrder
	floatOrder
	byteOrder
	decimalOrder // big-endian two's complement
)

// maxBoundBytes keeps long values out of the footer.
const maxBoundBytes = 256

// bounds are the least and the greatest value of a chunk, by which readers skip it.
type bounds struct {
	least, greatest []byte
	seen            bool
	// unordered: there is a NaN, which some readers sort last and others nowhere.
	unordered bool
}

// plainValues yields the values in plain, without their lengths if width is 0.
func plainValues(plain []byte, width int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(plain) > 0 {
			size := width
			if width == 0 {
				size, plain = int(binary.LittleEndian.Uint32(plain)), plain[4:]
			}
			if !yield(plain[:size]) {
				return
			}
			plain = plain[size:]
		}
	}
}

// widen takes in the values of plain.
func (b *bounds) widen(plain []byte, width int, o order) {
	least, greatest, seen := b.least, b.greatest, b.seen
	for v := range plainValues(plain, width) {
		switch {
		case o == floatOrder && math.IsNaN(floatOf(v)):
			b.unordered = true
		case !seen:
			least, greatest, seen = v, v, true
		case o.less(v, least):
			least = v
		case o.less(greatest, v):
			greatest = v
		}
	}
	// One byte too many is enough to tell later that a bound is too long.
	b.least = append(b.least[:0], least[:min(len(least), maxBoundBytes+1)]...)
	b.greatest = append(b.greatest[:0], greatest[:min(len(greatest), maxBoundBytes+1)]...)
	b.seen = seen
}

func (o order) less(a, b []byte) bool {
	switch {
	case o == byteOrder || len(a) == 1:
		return string(a) < string(b)
	case o == signedOrder:
		return signed(a) < signed(b)
	case o == unsignedOrder:
		return unsigned(a) < unsigned(b)
	case o == floatOrder:
		return floatOf(a) < floatOf(b)
	default:
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) < 0
	}
}

func floatOf(raw []byte) float64 {
	if len(raw) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(raw))
}

// take returns the chunk's statistics, and starts afresh.
func (b *bounds) take(nulls int64, o order) format.Statistics {
	stats := format.Statistics{NullCount: nulls}
	if b.seen && !b.unordered && max(len(b.least), len(b.greatest)) <= maxBoundBytes {
		stats.MinValue, stats.MaxValue = append([]byte{}, b.least...), append([]byte{}, b.greatest...)
		// The format wants a zero to be -0 as the lower bound and +0 as the upper.
		if o == floatOrder && floatOf(b.least) == 0 {
			stats.MinValue[len(b.least)-1] = 0x80
		}
		if o == floatOrder && floatOf(b.greatest) == 0 {
			stats.MaxValue[len(b.greatest)-1] = 0
		}
	}
	b.seen, b.unordered = false, false
	return stats
}
