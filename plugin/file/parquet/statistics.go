package parquet

import (
	"encoding/binary"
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
	decimalOrder // 16 bytes of big-endian two's complement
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

// widen takes in the values of plain.
func (b *bounds) widen(plain []byte, width int, o order) {
	if len(plain) == 0 {
		return
	}
	var least, greatest []byte
	if width == 4 || width == 8 {
		least, greatest = extremeNumbers(plain, width, o)
	} else {
		least, greatest = extremeStrings(plain, width, o)
	}
	// A NaN ranks beyond the infinities.
	b.unordered = b.unordered || o == floatOrder && (math.IsNaN(floatOf(least)) || math.IsNaN(floatOf(greatest)))
	// One byte too many is enough to tell later that a bound is too long.
	if !b.seen || o.less(least, b.least) {
		b.least = append(b.least[:0], least[:min(len(least), maxBoundBytes+1)]...)
	}
	if !b.seen || o.less(b.greatest, greatest) {
		b.greatest = append(b.greatest[:0], greatest[:min(len(greatest), maxBoundBytes+1)]...)
	}
	b.seen = true
}

func extremeNumbers(plain []byte, width int, o order) (least, greatest []byte) {
	var lowAt, highAt int
	low, high := uint64(math.MaxUint64), uint64(0)
	for at := 0; at < len(plain); at += width {
		rank := o.rank(plain[at : at+width])
		if rank < low {
			low, lowAt = rank, at
		}
		if rank > high {
			high, highAt = rank, at
		}
	}
	return plain[lowAt:][:width], plain[highAt:][:width]
}

// rank maps a number of 4 or 8 bytes to one that sorts as it does, without a sign.
func (o order) rank(raw []byte) uint64 {
	const sign = 1 << 63
	n := unsigned(raw) << (64 - 8*len(raw))
	if o == floatOrder {
		return n ^ (uint64(int64(n)>>63) | sign)
	}
	if o == signedOrder {
		return n ^ sign
	}
	return n
}

// extremeStrings compares whole values only where their first eight bytes do not tell.
func extremeStrings(plain []byte, width int, o order) (least, greatest []byte) {
	var sign uint64
	if o == decimalOrder {
		sign = 1 << 63
	}
	low, high := uint64(math.MaxUint64), uint64(0)
	for len(plain) > 0 {
		size := width
		if width == 0 {
			size, plain = int(binary.LittleEndian.Uint32(plain)), plain[4:]
		}
		start := leading(plain, size) ^ sign
		if start <= low && (start < low || least == nil || o.lessString(plain[:size], least)) {
			low, least = start, plain[:size]
		}
		if start >= high && (start > high || greatest == nil || o.lessString(greatest, plain[:size])) {
			high, greatest = start, plain[:size]
		}
		plain = plain[size:]
	}
	return least, greatest
}

// leading returns the first eight of size bytes, filled up with zeros.
func leading(b []byte, size int) uint64 {
	if len(b) < 8 {
		var word [8]byte
		copy(word[:], b)
		b = word[:]
	}
	return binary.BigEndian.Uint64(b) &^ (math.MaxUint64 >> uint(8*size))
}

func (o order) less(a, b []byte) bool {
	if o < byteOrder {
		return o.rank(a) < o.rank(b)
	}
	return o.lessString(a, b)
}

func (o order) lessString(a, b []byte) bool {
	if o == decimalOrder {
		x, y := int64(binary.BigEndian.Uint64(a)), int64(binary.BigEndian.Uint64(b))
		return x < y || x == y && binary.BigEndian.Uint64(a[8:]) < binary.BigEndian.Uint64(b[8:])
	}
	return string(a) < string(b)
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
