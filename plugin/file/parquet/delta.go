package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
)

var errDeltas = errors.New("a page in a delta encoding is damaged")

func (v *values) decodeDeltas(physical format.Type, encoding format.Encoding, src []byte) (err error) {
	v.own, v.prefixes = v.own[:0], v.prefixes[:0]
	switch {
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		// DuckDB counts the deltas of an INT32 in 64 bits. The low ones are right either way.
		_, err = cutDeltas(&v.integers, src, v.count)
		for _, n := range v.integers {
			v.own = appendInteger(v.own, v.width, uint64(n))
		}
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		err = v.joinStrings(src)
	case encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		if src, err = cutDeltas(&v.prefixes, src, v.count); err == nil {
			err = v.joinStrings(src)
		}
	default:
		return fmt.Errorf("the encoding %s is not supported for %s", encoding, physical)
	}
	v.data = v.own
	return err
}

// joinStrings reads lengths and then as many bytes for each value, which starts with its
// prefix of the one before, if there are prefixes. The library's decoder makes values of
// any size, and wrong ones of a page that is padded.
func (v *values) joinStrings(src []byte) error {
	src, err := cutDeltas(&v.integers, src, v.count)
	if err != nil {
		return err
	}
	v.bounds = resize(v.bounds, v.count+1)
	v.bounds[0] = 0
	var last, read, total int64
	for i, n := range v.integers {
		prefix, suffix := int64(0), int64(int32(n))
		if len(v.prefixes) > 0 {
			prefix = int64(int32(v.prefixes[i]))
		}
		if read += suffix; min(prefix, suffix) < 0 || prefix > last || read > int64(len(src)) {
			return errDeltas
		}
		if last = prefix + suffix; v.width > 0 && last != int64(v.width) {
			return errDeltas
		}
		if total += last; total > maxPageBytes {
			return fmt.Errorf("the values of a page have more than %d bytes", maxPageBytes)
		}
		v.bounds[i+1] = uint32(total)
	}
	v.own = slices.Grow(v.own, int(total))
	var before []byte
	for i, n := range v.integers {
		value, suffix := v.own[v.bounds[i]:v.bounds[i+1]], int(int32(n))
		prefix := copy(value[:len(value)-suffix], before)
		before, src = value, src[copy(value[prefix:], src):]
	}
	v.own = v.own[:total]
	return nil
}

// cutDeltas decodes the count integers at the start of src.
func cutDeltas(dst *[]int64, src []byte, count int) (rest []byte, err error) {
	rest, ok := skipDeltas(src, uint64(count))
	if *dst = (*dst)[:0]; !ok {
		return nil, errDeltas
	}
	if *dst, err = new(delta.BinaryPackedEncoding).DecodeInt64(*dst, src); err != nil {
		return nil, fmt.Errorf("%w: %v", errDeltas, err) //nolint:errorlint // its EOF is not the file's
	}
	return rest, nil
}

// skipDeltas returns what follows count integers, if they are all there. The library does
// not tell where they end, and makes up those that are missing.
func skipDeltas(src []byte, count uint64) (rest []byte, ok bool) {
	ok = true
	next := func() uint64 {
		number, n := binary.Uvarint(src)
		src, ok = src[max(n, 0):], ok && n > 0
		return number
	}
	blockSize, miniblocks, total, _ := next(), next(), next(), next()
	if !ok || total != count || blockSize > maxPageValues || miniblocks == 0 || miniblocks > blockSize {
		return nil, false
	}
	each := blockSize / miniblocks
	for left := count - 1; left > 0; {
		if next(); !ok || uint64(len(src)) < miniblocks {
			return nil, false
		}
		widths := src[:miniblocks]
		src = src[miniblocks:]
		for i := 0; i < len(widths) && left > 0; i++ {
			// Some writers leave out the padding of the last miniblock.
			width, n := uint64(widths[i]), min(each, left)
			if width > 64 || n*width > 8*uint64(len(src)) {
				return nil, false
			}
			src, left = src[min(each*width/8, uint64(len(src))):], left-n
		}
	}
	return src, true
}
