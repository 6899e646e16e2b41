// Package chars cuts, pads, masks and recases UTF-8 text by code points, and allocates nothing.
package chars

import (
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// MaxPadding is the most characters that a text is padded to.
const MaxPadding = 1 << 24

const highBits = 0x8080808080808080

// Split cuts text after n characters, and says how many were missing if it is shorter.
func Split(text []byte, n int) (head, tail []byte, missing int) {
	i := 0
	for ; n >= 8 && len(text)-i >= 8; i += 8 {
		n -= 8 - continuations(binary.LittleEndian.Uint64(text[i:]))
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

// continuations counts those of eight bytes that start no character.
func continuations(word uint64) int { return bits.OnesCount64(word &^ (word << 1) & highBits) }

// Count returns the number of characters. [utf8.RuneCount] allocates for long text.
func Count(text []byte) int {
	n, i := len(text), 0
	for ; len(text)-i >= 8; i += 8 {
		n -= continuations(binary.LittleEndian.Uint64(text[i:]))
	}
	if rest := len(text) - i; i > 0 {
		return n - continuations(binary.LittleEndian.Uint64(text[len(text)-8:])>>(64-8*rest))
	}
	for _, c := range text {
		if !utf8.RuneStart(c) {
			n--
		}
	}
	return n
}

// AppendPadded appends text as exactly length characters: its first ones, or else all of it
// after or before copies of pad, which is not empty. The last copy is cut to fit.
func AppendPadded(dst, text []byte, length int, pad []byte, left bool) []byte {
	text, _, missing := Split(text, length)
	if !left {
		dst, text = append(dst, text...), nil
	}
	return append(appendRepeated(dst, pad, missing), text...)
}

// appendRepeated appends n characters from as many copies of text as that takes.
func appendRepeated(dst, text []byte, n int) []byte {
	if len(text) == 1 {
		start, word := len(dst), uint64(text[0])*0x0101010101010101
		for i := 0; i < n; i += 8 {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
		return dst[:start+n]
	}
	for n > 0 {
		var part []byte
		part, _, n = Split(text, n)
		dst = append(dst, part...)
	}
	return dst
}

// AppendMasked appends text with a mask in place of each character but the first and last
// few. Where those would be all of it, all of it is masked.
func AppendMasked(dst, text []byte, first, last int, mask []byte) []byte {
	count := Count(text)
	if first >= count || last >= count-first {
		first, last = 0, 0
	}
	head, tail := text[:first], text[len(text)-last:]
	if count < len(text) {
		head, _, _ = Split(text, first)
		_, tail, _ = Split(text, count-last)
	}
	return append(appendRepeated(append(dst, head...), mask, count-first-last), tail...)
}

// AppendCased appends text in upper or lower case, character by character.
func AppendCased(dst, text []byte, upper bool) []byte {
	const ones = highBits >> 7
	first, change := byte('A'), unicode.ToLower
	if upper {
		first, change = 'a', unicode.ToUpper
	}
	// Added to an ASCII byte, these set its high bit if it is from the first letter on, and past the last.
	from, past := ones*uint64(0x80-first), ones*uint64(0x80-first-26)
	for i := 0; i < len(text); {
		// The last word overlaps the one before it.
		if at := min(i, len(text)-8); at >= 0 {
			if word := binary.LittleEndian.Uint64(text[at:]); word&highBits == 0 {
				word ^= (word + from) &^ (word + past) & highBits >> 2
				dst, i = binary.LittleEndian.AppendUint64(dst[:len(dst)-(i-at)], word), at+8
				continue
			}
		}
		r, size := utf8.DecodeRune(text[i:])
		dst, i = utf8.AppendRune(dst, change(r)), i+size
	}
	return dst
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
