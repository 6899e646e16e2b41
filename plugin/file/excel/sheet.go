package excel

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
)

const (
	maxRows     = 1 << 20
	maxColumns  = 1 << 14
	maxRowBytes = 64 << 20
)

// A row holds the cells of a sheet's row that are not empty.
type row struct {
	number int64
	cells  []cell
	text   []byte // which values refer to
	// kept marks a row that is a record even though it shows nothing.
	kept bool
}

type cell struct {
	column int // from 0
	value  plugin.Value
	// fault says why the cell has no meaning.
	fault error
	// isError: the value is Excel's word for a formula's failure, such as #N/A.
	isError bool
}

// shows reports whether the cell has more than white space.
func (c cell) shows() bool {
	return c.value.Kind() != plugin.KindText || len(bytes.TrimSpace(c.value.Bytes())) > 0
}

// A sheetReader reads the rows of one sheet.
type sheetReader struct {
	book    *workbook
	name    string
	scanner xmlScanner
	number  int64
	done    bool
}

func (w *workbook) openSheet(sheet sheetEntry) (*sheetReader, error) {
	r, err := w.open(sheet.part, maxSheetBytes)
	if err != nil {
		return nil, err
	}
	return &sheetReader{book: w, name: sheet.Name, scanner: xmlScanner{r: r}}, nil
}

// next reads the next row that is not blank into r, and reports whether there was one.
func (s *sheetReader) next(r *row) (bool, error) {
	for !s.done {
		err := s.scanner.within()
		switch {
		case err != nil:
		case s.scanner.opens("row"):
			if err = s.readRow(r); err == nil && (r.kept || slices.ContainsFunc(r.cells, cell.shows)) {
				return true, nil
			}
		case s.scanner.closes("sheetData"):
			s.done = true
			if _, err = io.Copy(io.Discard, s.scanner.r); err == nil {
				err = s.book.strings.verify()
			}
		}
		if err != nil {
			return false, fmt.Errorf("sheet %q row %d: %w", s.name, s.number, err)
		}
	}
	return false, nil
}

func (s *sheetReader) readRow(r *row) (err error) {
	x := &s.scanner
	s.number++
	for name, value, ok := x.attribute(); ok; name, value, ok = x.attribute() {
		if string(name) == "r" {
			if s.number, err = strconv.ParseInt(string(value), 10, 64); err != nil {
				return errXML
			}
		}
	}
	r.number, r.cells, r.text, r.kept = s.number, r.cells[:0], r.text[:0], false
	for column := -1; !x.closes("row"); {
		if err := x.within(); err != nil {
			return err
		}
		if !x.opens("c") {
			continue
		}
		// Excel never writes a cell without any attribute, so the writer marks a row with one.
		r.kept = r.kept || string(x.attributes) == "/"
		if column, err = s.readCell(r, column+1); err != nil {
			return err
		}
	}
	return nil
}

// readCell adds a cell to r, and returns its column, which is at least next.
func (s *sheetReader) readCell(r *row, next int) (column int, err error) {
	x, column := &s.scanner, next
	var style numberStyle
	var typeName [len("inlineStr")]byte
	cellType := typeName[:0]
	for name, value, ok := x.attribute(); ok; name, value, ok = x.attribute() {
		switch string(name) {
		case "r":
			column = columnOf(value)
		case "t":
			cellType = append(cellType, value...)
		case "s":
			if i, err := strconv.Atoi(string(value)); err == nil && i >= 0 && i < len(s.book.styles) {
				style = s.book.styles[i]
			}
		}
	}
	if column < next || column >= maxColumns {
		return 0, fmt.Errorf("%w: a cell is out of place", errXML)
	}
	var hasFormula, hasValue bool
	for x.text = x.text[:0]; !x.closes("c") && err == nil; {
		switch err = x.within(); {
		case err != nil:
		case x.opens("f"):
			hasFormula = true
		case x.opens("v"):
			x.text, hasValue = x.text[:0], true
			err = x.readText()
		case x.opens("is"):
			cellType, hasValue = append(cellType[:0], "inlineStr"...), true
			err = x.readString("is")
		}
	}
	hasValue = hasValue && (len(x.text) > 0 || string(cellType) == "str" || string(cellType) == "inlineStr")
	// Libraries that calculate nothing store a zero, and ask Excel to do it on opening.
	hasValue = hasValue && (!hasFormula || !s.book.uncalculated || string(x.text) != "0")
	switch {
	case err != nil:
	case hasValue:
		err = s.addCell(r, column, cellType, style)
	case hasFormula:
		r.cells = append(r.cells, cell{column: column, fault: errNoResult})
	}
	return column, err
}

var errNoResult = errors.New("the cell's formula has no stored result; open the workbook in a spreadsheet program and save it")

// addCell gives the text of the cell that was just scanned its meaning.
func (s *sheetReader) addCell(r *row, column int, cellType []byte, style numberStyle) (err error) {
	start, text := len(r.text), s.scanner.text
	switch string(cellType) {
	case "s":
		i, parseErr := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 31)
		if parseErr != nil {
			return errXML
		}
		r.text, err = s.book.strings.appendString(r.text, int(i))
	case "str":
		r.text = append(r.text, decodeEscapes(text)...)
	case "inlineStr":
		r.text = append(r.text, text...)
	default:
		r.text = append(r.text, bytes.TrimSpace(text)...)
	}
	switch text = r.text[start:]; {
	case err != nil:
		return err
	case len(r.text) > maxRowBytes:
		return fmt.Errorf("it has more than %d bytes", maxRowBytes)
	case !utf8.Valid(text):
		return fmt.Errorf("%w: it is not UTF-8", errXML)
	}
	c := cell{column: column, value: plugin.Text(text), isError: string(cellType) == "e"}
	switch string(cellType) {
	case "", "n":
		c.value, c.fault = style.number(text, s.book.date1904)
	case "b":
		c.value = plugin.Bool(string(text) == "1" || string(text) == "true")
	case "d":
		c.value = isoMoment(text, style)
	default:
		if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok && style.bytes {
			if decoded, err := hex.AppendDecode(r.text, digits); err == nil {
				c.value, r.text = plugin.Bytes(decoded[len(r.text):]), decoded
			}
		}
	}
	r.cells = append(r.cells, c)
	return nil
}

// isoMoment reads a date as strict workbooks store it.
func isoMoment(text []byte, style numberStyle) plugin.Value {
	text = bytes.TrimSuffix(bytes.TrimPrefix(text, []byte("T")), []byte("Z"))
	if style.date && !style.clock {
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte(".000")), []byte("T00:00:00"))
	}
	for kind := plugin.KindDate; kind <= plugin.KindInstant; kind++ {
		if v, ok := plugin.Parse(kind, text); ok {
			return v
		}
	}
	return plugin.Text(text)
}

// columnOf returns the column of a reference such as "AB12", or -1.
func columnOf(reference []byte) int {
	column := 0
	for _, c := range reference {
		if c|0x20-'a' >= 26 || column > maxColumns {
			break
		}
		column = column*26 + int(c|0x20-'a') + 1
	}
	return column - 1
}

// columnLetters returns "A" for 0 and "AA" for 26.
func columnLetters(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return columnLetters(column/26-1) + columnLetters(column%26)
}
