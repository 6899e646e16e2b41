package file

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// lookupCharset returns nil for UTF-8. IANA's names come first, as in Java: the web's
// take ISO-8859-1 to mean windows-1252.
func lookupCharset(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	charset, _ := ianaindex.IANA.Encoding(name)
	if charset == nil {
		charset, _ = htmlindex.Get(strings.ReplaceAll(name, "_", "-"))
	}
	switch charset {
	case nil, encoding.Replacement:
		return nil, fmt.Errorf("unknown encoding %q; use a name such as UTF-8, GBK, GB18030, Big5, Shift_JIS, UTF-16LE or windows-1252", name)
	case unicode.UTF8:
		return nil, nil
	default:
		return charset, nil
	}
}

// lookupOutputCharset is lookupCharset for text that is written in pieces, of which only the
// first may have a byte-order mark. It reports whether that one needs it.
func lookupOutputCharset(name string) (charset encoding.Encoding, marked bool, err error) {
	if charset, err = lookupCharset(name); charset == nil {
		return nil, false, err
	}
	if encoded, _ := charset.NewEncoder().String("a"); encoded == "\xFE\xFF\x00a" {
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), true, nil
	}
	return charset, false, nil
}

// findCharset returns the text of r, without the byte-order mark of UTF-8, and its
// encoding. A mark outranks the one that was declared.
func findCharset(r io.Reader, declared encoding.Encoding) (io.Reader, encoding.Encoding, error) {
	head, err := io.ReadAll(io.LimitReader(r, int64(len(byteOrderMark))))
	switch {
	case err != nil, string(head) == byteOrderMark:
		return r, nil, err
	case bytes.HasPrefix(head, []byte{0xFF, 0xFE}), bytes.HasPrefix(head, []byte{0xFE, 0xFF}):
		declared = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	}
	return io.MultiReader(bytes.NewReader(head), r), declared, nil
}

func decodeText(r io.Reader, charset encoding.Encoding) io.Reader {
	if charset == nil {
		return r
	}
	// The decoder asks for 4 KiB at a time.
	return transform.NewReader(bufio.NewReaderSize(r, 32<<10), newStrictDecoder(charset))
}

// standsAlone reports whether each byte of marks is, in charset, that character and never a
// part of another, so that it can be found without decoding.
func standsAlone(marks string, charset encoding.Encoding) bool {
	single, isSingle := charset.(*charmap.Charmap)
	chinese := charset == simplifiedchinese.GBK || charset == simplifiedchinese.GB18030
	return charset == nil || !strings.ContainsFunc(marks, func(r rune) bool {
		if isSingle {
			return r >= utf8.RuneSelf || single.DecodeByte(byte(r)) != r
		}
		// Their later bytes are digits, or lie from '@' up.
		return !chinese || r >= '@' || r >= '0' && r <= '9'
	})
}

// A strictDecoder spoils each U+FFFD that its decoder puts for bytes that it does not
// know, so that the damage cannot pass for text.
type strictDecoder struct {
	transform.Transformer
	// genuine holds the spellings of U+FFFD itself, in an encoding that has it.
	genuine [][]byte
}

const replacement = string(utf8.RuneError)

func newStrictDecoder(charset encoding.Encoding) strictDecoder {
	d := strictDecoder{Transformer: charset.NewDecoder()}
	switch spelt, err := charset.NewEncoder().String(replacement); {
	case err != nil:
	case strings.Contains(spelt, "\xFF"): // UTF-16, whose byte order only the file knows
		d.genuine = [][]byte{{0xFF, 0xFD}, {0xFD, 0xFF}}
	default:
		d.genuine = [][]byte{[]byte(spelt)}
	}
	return d
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	found := bytes.Count(dst[:nDst], []byte(replacement))
	if found == 0 {
		return nDst, nSrc, err
	}
	for _, spelling := range d.genuine {
		found -= bytes.Count(src[:nSrc], spelling)
	}
	for rest := dst[:nDst]; found > 0; {
		i := bytes.Index(rest, []byte(replacement))
		if i < 0 {
			break
		}
		rest = rest[i+copy(rest[i:], "\xFF\xFF\xFF"):]
	}
	return nDst, nSrc, err
}
