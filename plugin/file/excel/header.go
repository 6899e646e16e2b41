package excel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// maxTitleRows is how many rows may stand above a header that is found unasked.
const maxTitleRows = 10

// A table is the rows of a sheet below its header.
type table struct {
	*sheetReader
	// names has the header's name for each column of the sheet, or "" where it gives none.
	names []string
	// columnNames has a distinct name for each column, also for those beyond the header.
	columnNames []string
	// titles counts the rows above the header that were passed over unasked.
	titles int
	// ahead holds rows that were read in looking for the header.
	ahead []*row
	spare row
}

// openTable finds the table on the chosen sheet, or else on the only visible one that has
// rows below a header.
func (f Format) openTable(book *workbook) (*table, error) {
	var names, filled []string
	chosen := &table{sheetReader: &sheetReader{done: true}}
	for _, sheet := range book.sheets {
		names = append(names, strconv.Quote(sheet.Name))
		if f.Sheet == "" && sheet.hidden() || f.Sheet != "" && !strings.EqualFold(sheet.Name, f.Sheet) {
			continue
		}
		t, err := f.readTop(book, sheet)
		if err != nil {
			return nil, err
		}
		if f.Sheet != "" || f.addax {
			return t, f.takeHeader(t)
		}
		if len(t.ahead) > 1 {
			filled = append(filled, strconv.Quote(sheet.Name))
		}
		if len(t.ahead) > len(chosen.ahead) {
			chosen = t
		}
	}
	switch {
	case f.Sheet != "":
		return nil, fmt.Errorf("it has no sheet %q; its sheets are %s", f.Sheet, strings.Join(names, ", "))
	case len(filled) > 1:
		return nil, fmt.Errorf(`the sheets %s all have rows; choose one with "excel": {"sheet": %s}`, strings.Join(filled, ", "), filled[0])
	}
	return chosen, f.takeHeader(chosen)
}

// next returns the next row, which lasts until the one after it, and nil at the end.
func (t *table) next() (*row, error) {
	if len(t.ahead) > 0 {
		r := t.ahead[0]
		t.ahead = t.ahead[1:]
		return r, nil
	}
	if ok, err := t.sheetReader.next(&t.spare); !ok {
		return nil, err
	}
	return &t.spare, nil
}

// readTop opens a sheet, and reads as many rows as finding the header may take.
func (f Format) readTop(book *workbook, sheet sheetEntry) (_ *table, err error) {
	t := new(table)
	if t.sheetReader, err = book.openSheet(sheet); err != nil {
		return nil, err
	}
	for skipped := 0; len(t.ahead) <= maxTitleRows; {
		r := new(row)
		if ok, err := t.sheetReader.next(r); !ok {
			return t, err
		}
		// Addax counts the rows that have something in them.
		if skipped++; f.addax && skipped > f.SkipRows || !f.addax && r.number > int64(f.SkipRows) {
			t.ahead = append(t.ahead, r)
		}
	}
	return t, nil
}

func (f Format) takeHeader(t *table) error {
	if f.headless() || len(t.ahead) == 0 {
		return nil
	}
	if f.SkipRows == 0 && f.Header == HeaderExpected {
		if err := t.skipTitles(); err != nil {
			return err
		}
	}
	header := t.ahead[0]
	t.ahead = t.ahead[1:]
	for _, c := range header.cells {
		if c.fault != nil {
			return fmt.Errorf("%s: %w", t.place(header, c), c.fault)
		}
		if !c.shows() {
			continue
		}
		t.names = append(t.names, make([]string, c.column-len(t.names))...)
		t.names = append(t.names, strings.TrimSpace(c.value.String()))
	}
	return nil
}

// skipTitles passes over lone cells above a row of names, and refuses a first row that may
// as well be something other than the header.
func (t *table) skipTitles() error {
	first := slices.IndexFunc(t.ahead, func(r *row) bool { return r.width() != 1 })
	if first > 0 && t.ahead[first].width() > 1 && t.ahead[first].allText() {
		if !t.startsTable(first) {
			return t.errTwoHeaders(t.ahead[0], t.ahead[first])
		}
		t.titles, t.ahead, first = first, t.ahead[first:], 0
	}
	header := t.ahead[0]
	if !slices.ContainsFunc(header.cells, func(c cell) bool { return c.value.Kind() == plugin.KindText }) {
		return fmt.Errorf(`sheet %q row %d has no text, so it looks like data; set "header" in "excel" to false if it is, and to true if it names the columns`, t.name, header.number)
	}
	for _, r := range t.ahead[1:] {
		// A header may have numbers too, such as years.
		mayBeHeader := r.allText() || header.width() == 1 && r == t.ahead[max(first, 0)]
		if mayBeHeader && r.width() > header.width() && r.last() > header.last() {
			return t.errTwoHeaders(header, r)
		}
	}
	return nil
}

// startsTable reports whether a row of text is set off as a header is: by a blank row above
// it, or by other values than text below. Otherwise it may be a list's entry with a remark.
func (t *table) startsTable(i int) bool {
	return t.ahead[i].number > t.ahead[i-1].number+1 || slices.ContainsFunc(t.ahead[i+1:], func(r *row) bool { return !r.allText() })
}

func (t *table) errTwoHeaders(first, later *row) error {
	return fmt.Errorf(`sheet %q row %d is wider than row %d, so either may be the header; set "skipRows": %d in "excel" if it is the later one, and "header": true if it is the first`, t.name, later.number, first.number, later.number-1)
}

func (t *table) place(r *row, c cell) string {
	return fmt.Sprintf("sheet %q cell %s%d", t.name, columnLetters(c.column), r.number)
}

// nameOf returns the name of a column of the sheet.
func (t *table) nameOf(column int) string {
	if column >= len(t.columnNames) {
		t.columnNames = infer.ColumnNames(slices.Concat(t.names, make([]string, max(2*column+1-len(t.names), 0))))
	}
	return t.columnNames[column]
}

// width counts the cells that show something.
func (r *row) width() (n int) {
	for _, c := range r.cells {
		if c.shows() {
			n++
		}
	}
	return n
}

// last returns the last column that shows something.
func (r *row) last() int {
	for _, c := range slices.Backward(r.cells) {
		if c.shows() {
			return c.column
		}
	}
	return -1
}

func (r *row) allText() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return c.value.Kind() != plugin.KindText })
}
