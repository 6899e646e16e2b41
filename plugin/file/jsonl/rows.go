package jsonl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

const (
	maxRowBytes = 64 << 20
	bufferBytes = 256 << 10
)

var errLongRow = fmt.Errorf(`a row has more than %d MiB; a quote or bracket may be unclosed, or the rows lie within a member that "root" should name`, maxRowBytes>>20)

// A rowFunc takes the text of a row and its line. With a fault, text is no row but can be
// passed over. It is lent text.
type rowFunc func(text []byte, line int64, fault error) error

// A rowFinder finds the rows in a text, which has one value on each line or else is a
// sequence of values laid out in any way.
type rowFinder struct {
	ctx context.Context
	r   io.Reader // nil once buf holds all that is left
	buf []byte
	at  int
	// line is that of buf[at].
	line int64

	root []string
	take rowFunc
	// reached says that the root was found in the current top-level value.
	reached bool
}

// findRows passes the rows of part to take, and leaves in buf what it read them into.
// An error of its own names the line.
func findRows(ctx context.Context, in *driver.Input, part driver.Range, root []string, buf *[]byte, take rowFunc) error {
	r, err := in.OpenText(ctx, part)
	if err != nil {
		return err
	}
	defer r.Close()
	f := &rowFinder{ctx: ctx, r: r, buf: (*buf)[:0], line: 1, root: root, take: take}
	err = f.read(part.Start > 0) // only lines are split
	*buf = f.buf
	if fault, ok := errors.AsType[layoutError](err); ok {
		return &driver.LineError{Line: f.line, Err: fault.error}
	}
	return err
}

// read finds all rows, in whichever layout the text has unless it is known to have lines.
func (f *rowFinder) read(lines bool) (err error) {
	if !lines {
		if lines, err = f.hasLines(); err != nil {
			return err
		}
	}
	if lines {
		return f.readLines()
	}
	return f.readSequence()
}

// A layoutError is a fault after which no further row can be found.
type layoutError struct{ error }

// fill reads on, keeping what lies after at, and reports whether there was more.
func (f *rowFinder) fill() (bool, error) {
	if f.r == nil {
		return false, nil
	}
	if f.ctx.Err() != nil {
		return false, context.Cause(f.ctx)
	}
	if f.at > 0 {
		f.buf, f.at = f.buf[:copy(f.buf, f.buf[f.at:])], 0
	}
	if len(f.buf) > maxRowBytes {
		return false, layoutError{errLongRow}
	}
	if len(f.buf) == cap(f.buf) {
		f.buf = slices.Grow(f.buf, min(max(len(f.buf), bufferBytes), maxRowBytes+1-len(f.buf)))
	}
	n, err := io.ReadAtLeast(f.r, f.buf[len(f.buf):cap(f.buf)], 1)
	if f.buf = f.buf[:len(f.buf)+n]; err == io.EOF { // a wrapped EOF is a broken connection
		f.r, err = nil, nil
	}
	return n > 0, err
}

// peek returns the next byte after white space, and 0 at the end.
func (f *rowFinder) peek() (byte, error) {
	for {
		for ; f.at < len(f.buf); f.at++ {
			switch c := f.buf[f.at]; {
			case c == '\n':
				f.line++
			case c == 0:
				return '?', nil // not the end
			case !isSpace(c) && c != '\x1e' && c != '\x1a':
				return c, nil
			}
		}
		if more, err := f.fill(); !more {
			return 0, err
		}
	}
}

// find returns the distance from at to the first byte after from that index finds, or to the end.
func (f *rowFinder) find(from int, index func([]byte) int) (int, error) {
	for {
		if i := index(f.buf[f.at+from:]); i >= 0 {
			return from + i, nil
		}
		from = len(f.buf) - f.at
		if more, err := f.fill(); !more {
			return from, err
		}
	}
}

func indexLineEnd(text []byte) int { return bytes.IndexByte(text, '\n') }

// hasLines tells the layout by the first value, without consuming it. Text that starts with
// a broken value is taken for lines, so that the others can still be read.
func (f *rowFinder) hasLines() (bool, error) {
	c, err := f.peek()
	if c != '{' {
		return c != '[', err
	}
	// A document around its rows may be of any size, and a broken line has no end.
	const enough = 1 << 20
	var frame framer
	var length int
	for closed, more := false, true; !closed; {
		if !more || length >= enough {
			return startsWithLine(f.buf[f.at:], len(f.root) > 0), nil
		}
		var n int
		n, closed = frame.scan(f.buf[f.at+length : min(f.at+enough, len(f.buf))])
		if length += n; !closed {
			if more, err = f.fill(); err != nil {
				return false, err
			}
			more = more || f.at+length < len(f.buf)
		}
	}
	if value := f.buf[f.at:][:length]; indexLineEnd(value) >= 0 {
		return startsWithLine(value, false), nil
	}
	end, err := f.find(length, func(text []byte) int { return bytes.IndexAny(text, "\n{") })
	return f.at+end == len(f.buf) || f.buf[f.at+end] == '\n', err
}

// startsWithLine judges the start of an object that does not end on its line, or not soon:
// it is laid out on several lines only if it is JSON for as far as it can be seen.
func startsWithLine(start []byte, hasRoot bool) bool {
	if indexLineEnd(start) < 0 {
		return !hasRoot
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(start), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := d.SkipValue()
	firstLine := trimLine(start[:indexLineEnd(start)])
	return err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && len(firstLine) > len("{")
}

func (f *rowFinder) readLines() error {
	for ; ; f.line++ {
		length, err := f.find(0, indexLineEnd)
		if err != nil {
			return err
		}
		if text := trimLine(f.buf[f.at:][:length]); len(text) > 0 {
			if err := f.readLine(text); err != nil {
				return err
			}
		}
		if f.at += length + 1; f.at > len(f.buf) {
			return nil
		}
	}
}

func (f *rowFinder) readLine(text []byte) error {
	if len(f.root) == 0 {
		return f.take(text, f.line, nil)
	}
	// A broken line gives no rows at all, so that it can be mended and loaded again.
	var s scanner
	for s.open(text, '{'); s.more(); {
		s.readName()
		s.readValue(new(token))
	}
	if s.err != nil {
		return f.take(text, f.line, s.err)
	}
	line := rowFinder{buf: text, line: f.line, root: f.root, take: f.take}
	if err := line.walk(f.root, true); err != nil || line.reached {
		return err
	}
	return f.take(text, f.line, f.missingRoot())
}

func (f *rowFinder) missingRoot() error {
	return fmt.Errorf("it has no member %q to take a row from", strings.Join(f.root, "."))
}

func (f *rowFinder) readSequence() error {
	for {
		c, err := f.peek()
		if c == 0 {
			return err
		}
		if c == ',' {
			f.at++
			continue
		}
		line := f.line
		f.reached = false
		if err := f.walk(f.root, true); err != nil {
			return err
		}
		if !f.reached {
			if err := f.take(nil, line, f.missingRoot()); err != nil {
				return err
			}
		}
	}
}

// walk consumes a value, and passes on the rows that lie at path within it. If spread is
// set, an array stands for each of its elements.
func (f *rowFinder) walk(path []string, spread bool) error {
	c, err := f.peek()
	f.reached = f.reached || len(path) == 0
	switch {
	case err != nil:
		return err
	case c == '[' && spread:
		return f.items(']', func() error { return f.walk(path, false) })
	case c == '{' && len(path) > 0:
		return f.items('}', func() error { return f.member(path) })
	}
	line := f.line
	text, err := f.value()
	if err != nil || len(path) > 0 {
		return err
	}
	return f.take(text, line, nil)
}

// items consumes an array or an object, and calls item at the start of each in it.
func (f *rowFinder) items(closer byte, item func() error) error {
	f.at++
	for {
		c, err := f.peek()
		if err == nil && c != closer {
			if err = item(); err == nil {
				c, err = f.peek()
			}
		}
		switch {
		case err != nil:
			return err
		case c == closer:
			f.at++
			return nil
		case c != ',':
			return f.unexpected(`"," or "` + string(closer) + `"`)
		}
		f.at++
	}
}

func (f *rowFinder) member(path []string) error {
	quoted, err := f.value()
	if err != nil {
		return err
	}
	name, nameErr := jsontext.AppendUnquote(nil, quoted)
	if c, err := f.peek(); err != nil {
		return err
	} else if c != ':' || nameErr != nil {
		return f.unexpected(`a name in double quotes and ":"`)
	}
	f.at++
	if string(name) == path[0] {
		return f.walk(path[1:], true)
	}
	_, err = f.value()
	return err
}

// value consumes a value, unchecked.
func (f *rowFinder) value() ([]byte, error) {
	c, err := f.peek()
	if err != nil {
		return nil, err
	}
	var frame framer
	closed := false
	end := func(text []byte) (n int) {
		if n, closed = frame.scan(text); closed {
			return n
		}
		return -1
	}
	if c != '{' && c != '[' && c != '"' {
		closed, end = true, func(text []byte) int { return bytes.IndexAny(text, " \t\r\n,:]}") }
	}
	length, err := f.find(0, end)
	switch {
	case err != nil:
		return nil, err
	case !closed:
		return nil, layoutError{errors.New("the value that starts here has no end: a quote or bracket is unclosed, or the file is cut short")}
	case length == 0:
		return nil, f.unexpected("a value")
	}
	text := f.buf[f.at:][:length]
	f.at += length
	f.line += int64(bytes.Count(text, []byte{'\n'}))
	return text, nil
}

func (f *rowFinder) unexpected(wanted string) error {
	if f.at == len(f.buf) {
		return layoutError{fmt.Errorf("the file ends where %s should follow; is it cut short?", wanted)}
	}
	return layoutError{fmt.Errorf("it is not JSON: %s should come before %.20q", wanted, f.buf[f.at:])}
}
