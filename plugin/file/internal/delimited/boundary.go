package delimited

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// lookAhead is how much text the two readings of [Cutter.Boundary] get to agree in.
// A glance is enough for most files.
const (
	glance    = 32 << 10
	lookAhead = 512 << 10
)

// A sipper keeps a [bufio.Reader] from filling more of its buffer than is looked at.
type sipper struct{ io.Reader }

func (s sipper) Read(p []byte) (int, error) { return s.Reader.Read(p[:min(len(p), 2*glance)]) }

// A Cutter finds where records start in the middle of one file.
type Cutter struct {
	Dialect
	text            *bufio.Reader
	outside, inside Scanner
	// Every line end from clearFrom to clearTo is known to end a record.
	clearFrom, clearTo int64
}

// Boundary reads r, which starts at offset, and returns how many bytes lie before a place
// where a record starts for certain, unless the file has a fault that ends a [Scanner]
// before that place. It may find none.
//
// After a line feed, a scanner is either between records or inside quotes. Nothing nearby
// may tell which, so both readings are followed until they end a record at the same byte.
func (c *Cutter) Boundary(r io.Reader, offset int64) (skipped int64, found bool, err error) {
	if c.LineEnd != "" {
		return 0, false, nil
	}
	if c.text == nil {
		c.text = bufio.NewReaderSize(nil, lookAhead)
	}
	c.text.Reset(sipper{r})
	first, err := skipLine(c.text)
	if at := offset + first; err != nil || c.Quote == 0 || c.clearFrom <= at && at <= c.clearTo {
		return first, err == nil, unlessEOF(err)
	}
	skipped, err = skipLinesThatCannotClose(c.text, c.Dialect)
	if skipped > int64(c.MaxRecord) || err != nil {
		// Had a quote been open, it would have stayed so for too long, or for good.
		c.clearFrom, c.clearTo = offset+first, offset+first+skipped
		return first, true, unlessEOF(err)
	}
	for _, size := range [...]int{glance, lookAhead} {
		window, err := c.text.Peek(size)
		if unlessEOF(err) != nil {
			return 0, false, err
		}
		if agreed, found := c.agree(window); found {
			return first + skipped + agreed, true, nil
		}
	}
	return 0, false, nil
}

// skipLine steps over a line feed that no backslash can have escaped.
func skipLine(text *bufio.Reader) (skipped int64, err error) {
	for {
		line, err := text.ReadSlice('\n')
		skipped += int64(len(line))
		if err == nil && len(line) > 1 && line[len(line)-2] != '\\' || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return skipped, err
		}
	}
}

// skipLinesThatCannotClose steps over whole lines while their quotes come in pairs, which
// stand for themselves in a quoted field. It stops once it is past the size of a record.
func skipLinesThatCannotClose(text *bufio.Reader, d Dialect) (skipped int64, err error) {
	for size := glance; skipped <= int64(d.MaxRecord); {
		window, err := text.Peek(size)
		if unlessEOF(err) != nil {
			return skipped, err
		}
		closing := closingQuote(window, d)
		if closing == len(window)-1 && err == nil {
			closing++ // Its twin may lie just beyond the window, and its line is looked at again.
		}
		if closing == len(window) && err != nil {
			return skipped + int64(closing), err
		}
		n, _ := text.Discard(bytes.LastIndexByte(window[:closing], '\n') + 1)
		if skipped += int64(n); closing < len(window) || n == 0 && size == lookAhead {
			break
		}
		if n == 0 {
			size = lookAhead
		}
	}
	return skipped, nil
}

// closingQuote returns the index of the first quote that could end a field, or len(text).
func closingQuote(text []byte, d Dialect) int {
	for p := 0; ; p += 2 {
		i := bytes.IndexByte(text[p:], d.Quote)
		if i < 0 {
			return len(text)
		}
		if p += i; d.Backslash || p+1 == len(text) || text[p+1] != d.Quote {
			return p
		}
	}
}

// agree returns the first place at which a record ends both if text starts a record and if
// it starts inside quotes.
func (c *Cutter) agree(text []byte) (int64, bool) {
	d, outside, inside := c.Dialect, &c.outside, &c.inside
	// The second reading gets an opening quote, and a byte that keeps it from pairing up.
	opening := []byte{d.Quote, '\n'}
	d.MaxRecord = len(text) + len(opening)
	outside.Reset(bytes.NewReader(text), d)
	inside.Reset(io.MultiReader(bytes.NewReader(opening), bytes.NewReader(text)), d)
	for {
		a, b := outside.Offset(), inside.Offset()-int64(len(opening))
		behind := outside
		if a == b {
			// The window's end may have cut a record short.
			return a, a < int64(len(text))
		} else if b < a {
			behind = inside
		}
		if behind.Scan() != nil {
			return 0, false
		}
	}
}

func unlessEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		return nil
	}
	return err
}
