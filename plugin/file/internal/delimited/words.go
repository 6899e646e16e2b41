package delimited

import "encoding/binary"

// Fields are too short for a call of bytes.IndexByte to pay, so these funcs look at text a
// word of eight bytes at a time.

const (
	everyByte = 0x0101010101010101
	lowBits   = 0x7f * everyByte
	topBits   = 0x80 * everyByte

	blockSize = 64
)

// places returns a bit for each byte of block, the first lowest, that is set where it is c.
func places(block *[blockSize]byte, c byte) uint64 {
	pattern := uint64(c) * everyByte
	at := func(i int) uint64 {
		w := binary.LittleEndian.Uint64(block[i:]) ^ pattern
		same := ^(w&lowBits + lowBits | w) & topBits
		return same * 0x0002040810204081 >> 56 << i // gathers the eight top bits
	}
	return at(0) | at(8) | at(16) | at(24) | at(32) | at(40) | at(48) | at(56)
}

// suspects has a top bit set if w holds an ASCII byte that is up to CR, or is that of x or y.
func suspects(w, x, y uint64) uint64 {
	return ((w ^ x - everyByte) | (w ^ y - everyByte) | (w - ('\r'+1)*everyByte)) &^ w
}
