package excel

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Limits on the unpacked size of a workbook's parts.
const (
	maxSheetBytes   = 16 << 30
	maxStringsBytes = 4<<30 - 1
	maxOtherBytes   = 64 << 20
)

// A workbook is an open file.
type workbook struct {
	source   driver.ReaderAtCloser
	parts    map[string]*zip.File // by name in lower case
	sheets   []sheetEntry
	date1904 bool
	// uncalculated: the stored results of formulas may be stand-ins.
	uncalculated bool
	styles       []numberStyle
	strings      sharedStrings
}

type sheetEntry struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

func (s sheetEntry) hidden() bool { return s.State != "" && s.State != "visible" }

func openWorkbook(ctx context.Context, in *driver.Input) (*workbook, error) {
	source, size, err := in.OpenAt(ctx)
	if err != nil {
		return nil, err
	}
	w := &workbook{source: source}
	if err := w.load(size); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *workbook) close() error { return errors.Join(w.strings.close(), w.source.Close()) }

func (w *workbook) load(size int64) error {
	archive, err := zip.NewReader(&windowedReader{r: w.source, size: size}, size)
	if errors.Is(err, zip.ErrFormat) {
		return whatElse(w.source)
	}
	if err != nil {
		return err
	}
	w.parts = map[string]*zip.File{}
	for _, part := range archive.File {
		w.parts[strings.ToLower(strings.TrimLeft(strings.ReplaceAll(part.Name, `\`, "/"), "/"))] = part
	}
	top, err := w.relations("")
	main := top.ofType("officeDocument")
	if errors.Is(err, fs.ErrNotExist) || err == nil && path.Ext(main) != ".xml" {
		return errors.New("it is a zip file but no .xlsx workbook; if it is .ods or .xlsb, save it as .xlsx")
	}
	if err != nil {
		return err
	}
	return w.loadBook(main)
}

// whatElse says what a file is that is no zip archive.
func whatElse(r io.ReaderAt) error {
	start, err := io.ReadAll(io.NewSectionReader(r, 0, 4))
	switch {
	case err != nil:
		return err
	case len(start) == 0:
		return errors.New("it is empty")
	case string(start) == "\xd0\xcf\x11\xe0":
		return errors.New("it is an .xls workbook, or one with a password; save it as .xlsx without one")
	case strings.HasPrefix(string(start), "PK"):
		return errors.New("the workbook is cut short or still being written")
	default:
		return errors.New(`it is no .xlsx workbook; if it is text under that name, set "format"`)
	}
}

func (w *workbook) loadBook(name string) error {
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []sheetEntry `xml:"sheets>sheet"`
	}
	if err := w.decode(name, &book); err != nil {
		return err
	}
	related, err := w.relations(name)
	if err != nil {
		return err
	}
	w.date1904, w.uncalculated = book.Properties.Date1904, book.Calculation.OnLoad
	worksheets := map[string]string{}
	for _, r := range related {
		if path.Base(r.Type) == "worksheet" { // and not a chart
			worksheets[r.ID] = r.Target
		}
	}
	for _, sheet := range book.Sheets {
		if sheet.part = worksheets[sheet.ID]; sheet.part != "" {
			w.sheets = append(w.sheets, sheet)
		}
	}
	if part := related.ofType("sharedStrings"); part != "" {
		w.strings.open = func() (io.Reader, error) { return w.open(part, maxStringsBytes) }
	}
	if part := related.ofType("styles"); part != "" {
		var sheet styleSheet
		err = w.decode(part, &sheet)
		w.styles = sheet.numberStyles()
	}
	return err
}

type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type relations []relation

// relations returns the parts that a part refers to, under their full names.
func (w *workbook) relations(part string) (relations, error) {
	dir, name := path.Split(part)
	var list struct {
		Relations relations `xml:"Relationship"`
	}
	err := w.decode(dir+"_rels/"+name+".rels", &list)
	for i := range list.Relations {
		r := &list.Relations[i]
		if target, absolute := strings.CutPrefix(r.Target, "/"); absolute {
			r.Target = target
		} else {
			r.Target = path.Join(dir, target)
		}
	}
	return list.Relations, err
}

// ofType goes by the type's last word, which the strict and the transitional format share.
func (list relations) ofType(name string) (target string) {
	if i := slices.IndexFunc(list, func(r relation) bool { return path.Base(r.Type) == name }); i >= 0 {
		return list[i].Target
	}
	return ""
}

// open reads a part, which holds nothing but memory. The archive checks its size and checksum.
func (w *workbook) open(name string, limit uint64) (io.Reader, error) {
	part := w.parts[strings.ToLower(name)]
	switch {
	case part == nil:
		return nil, fmt.Errorf("the workbook's part %s: %w", name, fs.ErrNotExist)
	case part.UncompressedSize64 > limit:
		return nil, fmt.Errorf("the workbook's part %s unpacks to %d bytes, and the limit is %d", name, part.UncompressedSize64, limit)
	}
	return part.Open()
}

func (w *workbook) decode(name string, v any) error {
	r, err := w.open(name, maxOtherBytes)
	if err != nil {
		return err
	}
	if err = xml.NewDecoder(r).Decode(v); err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	if err != nil {
		return fmt.Errorf("the workbook's part %s: %w", name, err)
	}
	return nil
}

// A windowedReader serves the archive's small reads from a few large ones, since each may
// be a request to a server. It has a window for the sheet and one for the shared strings,
// which are read side by side, and is not safe for concurrent use.
type windowedReader struct {
	r       io.ReaderAt
	size    int64
	windows [2]window // the one used last comes first
}

type window struct {
	offset int64
	data   []byte
}

func (w *window) holds(offset int64) bool {
	return offset >= w.offset && offset < w.offset+int64(len(w.data))
}

func (r *windowedReader) ReadAt(p []byte, offset int64) (n int, err error) {
	const windowBytes = 1 << 20
	for w := &r.windows[0]; n < len(p); {
		at := offset + int64(n)
		if at < 0 || at >= r.size {
			return n, io.EOF
		}
		if !w.holds(at) {
			r.windows[0], r.windows[1] = r.windows[1], r.windows[0]
		}
		if !w.holds(at) {
			size := int(min(windowBytes, r.size-at))
			w.offset, w.data = at, slices.Grow(w.data[:0], size)
			if _, err := io.ReadFull(io.NewSectionReader(r.r, at, int64(size)), w.data[:size]); err != nil {
				return n, err
			}
			w.data = w.data[:size]
		}
		n += copy(p[n:], w.data[at-w.offset:])
	}
	return n, nil
}
