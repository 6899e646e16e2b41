// Package chars cuts, pads and masks UTF-8 text by code points, and allocates nothing.
package chars

import (
	"encoding/binary"
	"encoding/hex"
	"hash"
	"unicode/utf8"
)

// MaxPadding is the most characters that a text is padded to.
const MaxPadding = 1 << 24

// Split cuts text after n characters, and says how many were missing if it is shorter.
func Split(text []byte, n int) (head, tail []byte, missing int) {
	i := 0
	for n >= 8 && len(text)-i >= 8 && binary.LittleEndian.Uint64(text[i:])&0x8080808080808080 == 0 {
		i, n = i+8, n-8
	}
	for ; i < len(text); i++ {
		if utf8.RuneStart(text[i]) {
			if n == 0 {
				break
			}
			n--
		}
	}
	return text[:i], text[i:], n
}

// Count returns the number of characters. [utf8.RuneCount] allocates for long text.
func Count(text []byte) int {
	_, _, missing := Split(text, len(text))
	return len(text) - missing
}

// AppendPadded appends text as exactly length characters: its first ones, or else all of it
// after or before copies of pad, which is not empty. The last copy is cut to fit.
func AppendPadded(dst, text []byte, length int, pad []byte, left bool) []byte {
	text, _, missing := Split(text, length)
	if !left {
		dst, text = append(dst, text...), nil
	}
	for missing > 0 {
		var part []byte
		part, _, missing = Split(pad, missing)
		dst = append(dst, part...)
	}
	return append(dst, text...)
}

// AppendMasked appends text with a mask in place of each character but the first and last
// few. Where those would be all of it, all of it is masked.
func AppendMasked(dst, text []byte, first, last int, mask []byte) []byte {
	count := Count(text)
	if first >= count || last >= count-first {
		first, last = 0, 0
	}
	head, rest, _ := Split(text, first)
	_, tail, _ := Split(rest, count-first-last)
	dst = append(dst, head...)
	for range count - first - last {
		dst = append(dst, mask...)
	}
	return append(dst, tail...)
}

// AppendDigest appends the hash of data in lower-case hex.
func AppendDigest(dst []byte, h hash.Hash, data []byte) []byte {
	h.Reset()
	h.Write(data)
	start := len(dst)
	dst = h.Sum(dst)
	end := len(dst)
	dst = hex.AppendEncode(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}
