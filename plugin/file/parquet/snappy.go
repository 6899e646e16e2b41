package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
)

// snappyBlockBytes is how much Google's Snappy packs at a time, with no reference to the rest.
const snappyBlockBytes = 64 << 10

// snappyBlocks unpacks a Snappy page a block at a time, which no library does.
type snappyBlocks struct {
	packed []byte
	edges  []int // of the blocks in packed
	next   int
	left   int // bytes to unpack
}

// find looks for the blocks of packed, and reports whether it is made of such.
func (s *snappyBlocks) find(unpacked int) bool {
	size, at := binary.Uvarint(s.packed)
	s.edges, s.next, s.left = append(s.edges[:0], at), 0, 0
	if size != uint64(unpacked) || unpacked < snappyBlockBytes {
		return false
	}
	for left := unpacked; left > 0; left -= snappyBlockBytes {
		if at = snappyBlockEnd(s.packed, at, min(left, snappyBlockBytes)); at < 0 {
			return false
		}
		s.edges = append(s.edges, at)
	}
	if at == len(s.packed) {
		s.left = unpacked
	}
	return s.left > 0
}

// snappyBlockEnd passes over the elements that make size bytes. It returns -1 if the last
// makes more, or if one copies what came before the first.
func snappyBlockEnd(src []byte, at, size int) int {
	made := 0
	for made < size && at < len(src) {
		var word uint32 // the tag, and the three bytes after it
		if at+4 <= len(src) {
			word = binary.LittleEndian.Uint32(src[at:])
		} else {
			var last [4]byte
			copy(last[:], src[at:])
			word = binary.LittleEndian.Uint32(last[:])
		}
		// The sorts of element come in no order, so masks choose among them, and not branches.
		sort, length, offset := int(word&3), int(word>>2&63)+1, int(word>>8&0xffff)
		isLiteral, isShortCopy := (sort-1)>>8, ((sort^1)-1)>>8
		step := sort + 1 + length&isLiteral
		length ^= (length ^ (int(word>>2&7) + 4)) & isShortCopy
		offset ^= (offset ^ (int(word&0xe0)<<3 | offset&0xff)) & isShortCopy
		if extra := step - 61; extra > 0 { // a literal whose length follows the tag
			length = int(word>>8)&(1<<(8*min(extra, 3))-1) + 1
			if step = 1 + extra + length; extra > 3 {
				return -1
			}
		}
		if sort == 3 || offset&^isLiteral > made {
			return -1
		}
		at, made = at+step, made+length
	}
	if made != size || at > len(src) {
		return -1
	}
	return at
}

// appendNext appends a block, of which one must be left.
func (s *snappyBlocks) appendNext(dst []byte) ([]byte, error) {
	// The library wants the size in front, where it replaces bytes that are done with.
	var buf [binary.MaxVarintLen32]byte
	size := min(s.left, snappyBlockBytes)
	head := binary.AppendUvarint(buf[:0], uint64(size))
	block := s.packed[s.edges[s.next]-len(head) : s.edges[s.next+1]]
	copy(block, head)
	s.next, s.left = s.next+1, s.left-size
	dst = slices.Grow(dst, size)[:len(dst)+size]
	_, err := s2.Decode(dst[len(dst)-size:], block)
	return dst, err
}
