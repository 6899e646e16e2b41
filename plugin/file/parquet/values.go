package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/format"
)

var errShortPage = errors.New("a page holds fewer values than it declares")

// values are the decoded contents of a page or a dictionary, each as the bytes that the
// plain encoding gives it. A boolean takes a whole byte.
type values struct {
	data  []byte
	count int
	// width is the size of every value, or 0 if value i lies between bounds[i]+gap and
	// bounds[i+1]. The gap skips a length, so that plain byte arrays need no copy.
	width  int
	bounds []uint32
	gap    uint32

	own                []byte // holds data, unless that lies in the page
	integers, prefixes []int64
}

func (v *values) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width:][:v.width]
	}
	return v.data[v.bounds[i]+v.gap : v.bounds[i+1]]
}

// decode reads count values of a leaf from src, to which they may refer.
func (v *values) decode(l *leaf, encoding format.Encoding, src []byte, count int) (err error) {
	v.data, v.count, v.width, v.gap = src, count, l.width, 0
	switch {
	case count == 0:
		return nil
	case l.physical == format.Boolean:
		err = v.decodeBooleans(encoding, src)
	case encoding == format.Plain:
		if v.decodePlain(l.width, src, count); v.count < count {
			return errShortPage
		}
	case encoding == format.ByteStreamSplit && v.width > 0:
		if len(src) != count*v.width { // which says where each stream starts
			return errors.New("a page is damaged: its size is not that of its values")
		}
		v.own, err = new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(v.own[:0], src, v.width)
		v.data = v.own
	default:
		err = v.decodeDeltas(l.physical, encoding, src)
	}
	return err
}

// decodePlain reads as many plain values as src holds whole, but no more than most, and
// returns the rest of src. It wipes their lengths, so that data is UTF-8 only if each value is.
func (v *values) decodePlain(width int, src []byte, most int) (rest []byte) {
	if v.width, v.gap = width, 0; width > 0 {
		v.count = min(most, len(src)/width)
		v.data = src[:v.count*width]
		return src[len(v.data):]
	}
	v.bounds, v.gap = resize(v.bounds, min(most, len(src)/4)+1), 4
	bounds, count, at := v.bounds, 0, 0
	for ; count < most && at+4 <= len(src); count++ {
		length := src[at : at+4]
		end := uint64(at) + 4 + uint64(binary.LittleEndian.Uint32(length))
		if end > uint64(len(src)) {
			break
		}
		binary.LittleEndian.PutUint32(length, 0)
		bounds[count], at = uint32(at), int(end)
	}
	bounds[count], v.count, v.data = uint32(at), count, src[:at]
	return src[at:]
}

func (v *values) decodeBooleans(encoding format.Encoding, src []byte) error {
	v.own = resize(v.own, v.count)
	v.data = v.own
	switch encoding {
	case format.Plain:
		return unpack(v.own, src, 1)
	case format.RLE:
		runs, _, err := cutSized(src)
		if err != nil {
			return err
		}
		return decodeRuns(v.own, runs, 1)
	default:
		return fmt.Errorf("booleans cannot be in the encoding %s", encoding)
	}
}

// cutSized splits off the bytes that follow a length of four bytes.
func cutSized(src []byte) (sized, rest []byte, err error) {
	if len(src) < 4 || int64(binary.LittleEndian.Uint32(src)) > int64(len(src)-4) {
		return nil, nil, errShortPage
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], nil
}

// decodeRuns fills dst from the hybrid of repeated and bit-packed runs. The library's
// decoder allocates whatever a run claims, up to 8 GB for five damaged bytes.
func decodeRuns[T uint8 | uint32](dst []T, src []byte, width int) error {
	for len(dst) > 0 {
		header, n := binary.Uvarint(src)
		if n <= 0 || header >= 1<<32 {
			return errShortPage
		}
		src = src[n:]
		count, size := header>>1, uint64(width+7)/8
		packed := header&1 == 1
		if packed {
			count, size = 8*count, count*uint64(width)
		}
		// Some writers leave out the padding of the last run.
		run, bits := dst[:min(count, uint64(len(dst)))], src[:min(size, uint64(len(src)))]
		dst, src = dst[len(run):], src[len(bits):]
		if packed {
			if err := unpack(run, bits, width); err != nil {
				return err
			}
			continue
		}
		var word [4]byte
		if uint64(copy(word[:], bits)) < size {
			return errShortPage
		}
		value := uint64(binary.LittleEndian.Uint32(word[:]))
		if value>>width != 0 {
			return errors.New("a page is damaged: a run is wider than it may be")
		}
		for i := range run {
			run[i] = T(value)
		}
	}
	return nil
}

// unpack fills dst with numbers of width bits, packed from the lowest bit up.
func unpack[T uint8 | uint32](dst []T, src []byte, width int) error {
	if int64(len(dst))*int64(width) > 8*int64(len(src)) {
		return errShortPage
	}
	var word uint64
	mask := uint64(1)<<width - 1
	held, at := 0, 0
	for i := range dst {
		for ; held < width; held += 8 {
			word |= uint64(src[at]) << (held & 63)
			at++
		}
		dst[i] = T(word & mask)
		word >>= width & 63
		held -= width
	}
	return nil
}
