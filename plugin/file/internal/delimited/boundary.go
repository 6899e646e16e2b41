package delimited

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// lookAhead is how much text the two readings of Boundary get to agree in.
const lookAhead = 512 << 10

// Boundary reads r, which starts anywhere in a file, and returns how many bytes lie before
// a place where a record starts for certain, unless the file has a fault that ends a
// [Scanner] before that place. It may find none.
//
// After a line feed, a scanner is either between records or inside quotes. Nothing nearby
// may tell which, so both readings are followed until they end a record at the same byte.
func Boundary(r io.Reader, d Dialect) (skipped int64, found bool, err error) {
	if d.LineEnd != "" {
		return 0, false, nil
	}
	text := bufio.NewReaderSize(r, lookAhead)
	first, err := skipLine(text)
	if err != nil || d.Quote == 0 {
		return first, err == nil, unlessEOF(err)
	}
	skipped, err = skipLinesThatCannotClose(text, d)
	if skipped > int64(d.MaxRecord) || err != nil {
		// Had a quote been open, it would have stayed so for too long, or for good.
		return first, true, unlessEOF(err)
	}
	window, err := text.Peek(lookAhead)
	if unlessEOF(err) != nil {
		return 0, false, err
	}
	agreed, found := agree(window, d)
	return first + skipped + agreed, found, nil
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
	for skipped <= int64(d.MaxRecord) {
		window, err := text.Peek(lookAhead)
		if unlessEOF(err) != nil {
			return skipped, err
		}
		closing := closingQuote(window, d)
		if closing == len(window)-1 && err == nil {
			closing++ // Its twin may lie just beyond the window, and its line is looked at again.
		}
		if closing == len(window) && err != nil {
			return skipped, err
		}
		n, _ := text.Discard(bytes.LastIndexByte(window[:closing], '\n') + 1)
		if skipped += int64(n); closing < len(window) || n == 0 {
			break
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
func agree(text []byte, d Dialect) (int64, bool) {
	// The second reading gets an opening quote, and a byte that keeps it from pairing up.
	opening := []byte{d.Quote, '\n'}
	d.MaxRecord = len(text) + len(opening)
	var outside, inside Scanner
	outside.Reset(bytes.NewReader(text), d)
	inside.Reset(io.MultiReader(bytes.NewReader(opening), bytes.NewReader(text)), d)
	for {
		a, b := outside.Offset(), inside.Offset()-int64(len(opening))
		behind := &outside
		if a == b {
			// The window's end may have cut a record short.
			return a, a < int64(len(text))
		} else if b < a {
			behind = &inside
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
