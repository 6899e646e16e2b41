package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
)

// A shape is how the first lines of a file look under one delimiter.
type shape struct {
	delimiter string
	spaced    bool  // a space follows each delimiter of the first record
	torn      bool  // a field of the first record has a quote that it does not start with
	widths    []int // of each record that is not blank; 0 for a malformed one
	lines     []int64
}

const (
	shapeBytes   = 64 << 10
	shapeRecords = 100
)

func shapeOf(head []byte, d delimited.Dialect) shape {
	sh := shape{delimiter: d.Delimiter}
	var s delimited.Scanner
	s.Reset(bytes.NewReader(head), d)
	for len(sh.widths) < shapeRecords && s.Scan() == nil {
		first := len(sh.widths) == 0
		if cut := len(head) == shapeBytes && s.Offset() == shapeBytes; cut && !first {
			break
		}
		if len(bytes.TrimSpace(s.Raw)) == 0 {
			continue
		}
		if first && !d.TrimLeft && len(s.Fields) > 1 && !slices.ContainsFunc(s.Fields[1:], func(f delimited.Field) bool {
			return f.Quoted || !bytes.HasPrefix(s.Spelling(f), []byte{' '})
		}) {
			d.TrimLeft = true
			sh = shapeOf(head, d)
			sh.spaced = true
			return sh
		}
		sh.torn = sh.torn || first && slices.ContainsFunc(s.Fields, func(f delimited.Field) bool {
			return !f.Quoted && d.Quote != 0 && bytes.IndexByte(s.Spelling(f), d.Quote) >= 0
		})
		width := len(s.Fields)
		if s.Stray >= 0 {
			width = 0
		}
		sh.widths, sh.lines = append(sh.widths, width), append(sh.lines, s.Line)
	}
	return sh
}

// agreement is the share of records that have the first one's width, if that is over 1.
func (sh shape) agreement() float64 {
	if len(sh.widths) == 0 || sh.widths[0] < 2 {
		return 0
	}
	agreeing := float64(count(sh.widths, sh.widths[0]))
	if sh.torn {
		agreeing -= 0.5
	}
	return agreeing / float64(len(sh.widths))
}

// table returns the first record of a wider table that lies below the first one, or 0.
func (sh shape) table() int {
	for i, width := range sh.widths {
		below := sh.widths[i:]
		if n := count(below, width); width > max(sh.widths[0], 1) && n > 1 && 2*n > len(below) && (sh.widths[0] == 1 || !slices.Contains(below, sh.widths[0])) {
			return i
		}
	}
	return 0
}

func count(widths []int, width int) (n int) {
	for _, w := range widths {
		if w == width {
			n++
		}
	}
	return n
}

// settleDialect looks at the lines ahead of s, and sets its delimiter if c has none. It
// refuses to guess between two, and to take a title for the header.
func (c Format) settleDialect(s *delimited.Scanner, skipped int64) error {
	head, err := s.Peek(shapeBytes)
	if err != nil || c.DataX != nil || c.written != nil {
		return err
	}
	candidates := []string{s.Delimiter}
	if c.Delimiter == "" && skipped == int64(c.SkipLines) {
		candidates = strings.Split(usualDelimiters, "")
	}
	shapes := make([]shape, len(candidates))
	for i, delimiter := range candidates {
		d := s.Dialect
		d.Delimiter = delimiter
		shapes[i] = shapeOf(head, d)
	}
	slices.SortStableFunc(shapes, func(a, b shape) int { return cmp.Compare(b.agreement(), a.agreement()) })
	best := shapes[0]
	for _, sh := range shapes {
		if i := sh.table(); i > 0 && (sh.delimiter == best.delimiter || best.agreement() < 0.5) {
			return errorAt(skipped+sh.lines[0], `it has %d fields, but the lines from %d on have %d; if those above are a title, set "skipLines": %d, and otherwise check "delimiter"`,
				sh.widths[0], skipped+sh.lines[i], sh.widths[i], skipped+sh.lines[i]-1)
		}
	}
	if len(shapes) > 1 && best.agreement() > 0 && best.agreement() == shapes[1].agreement() {
		return errorAt(skipped+best.lines[0], `both %q and %q could separate the fields; set "delimiter"`, best.delimiter, shapes[1].delimiter)
	}
	s.Delimiter = best.delimiter
	s.TrimLeft = s.TrimLeft || best.spaced && c.Header != HeaderAbsent
	return nil
}
