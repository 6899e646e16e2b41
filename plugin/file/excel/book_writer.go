package excel

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"

	"github.com/sluice-etl/sluice/plugin"
)

// The cell styles of a workbook that is written.
const (
	plainStyle = iota
	headerStyle
	// quotedStyle keeps text such as "=1+1" text even when someone edits the cell.
	quotedStyle
	dateStyle
	timeStyle
	fineTimeStyle
	timestampStyle
	fineTimestampStyle
	bytesStyle
	// firstScaleStyle shows no decimals, and each of the next maxScale shows one more.
	firstScaleStyle

	maxScale = 30
)

const (
	declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas     = "http://schemas.openxmlformats.org/"
	mainSpace   = schemas + "spreadsheetml/2006/main"
	relSpace    = schemas + "officeDocument/2006/relationships"
	mediaType   = "application/vnd.openxmlformats-officedocument.spreadsheetml."

	contentTypes = `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + mediaType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + mediaType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + mediaType + `worksheet+xml"/></Types>`
	relationsStart = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	topRelations   = relationsStart +
		`<Relationship Id="rId1" Type="` + relSpace + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`
	bookRelations = relationsStart +
		`<Relationship Id="rId1" Type="` + relSpace + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relSpace + `/styles" Target="styles.xml"/></Relationships>`
	bookTemplate = `<workbook xmlns="` + mainSpace + `" xmlns:r="` + relSpace + `"><bookViews><workbookView/></bookViews>` +
		`<sheets><sheet name="%s" sheetId="1" r:id="rId1"/></sheets></workbook>`
	stylesTemplate = `<styleSheet xmlns="` + mainSpace + `"><numFmts count="%d">%s</numFmts>` +
		`<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="%d">%s</cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
	frozenHeader = `<sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>`
)

func stylesXML() string {
	const style, firstCustomFormat = `<xf numFmtId="%d" fontId="%d" fillId="0" borderId="0" xfId="0"%s/>`, 164
	codes := []string{`yyyy\-mm\-dd`, `hh:mm:ss`, `hh:mm:ss.000`, `yyyy\-mm\-dd\ hh:mm:ss`, `yyyy\-mm\-dd\ hh:mm:ss.000`, bytesFormat, "0"}
	for scale := range maxScale {
		codes = append(codes, "0.0"+strings.Repeat("0", scale))
	}
	var formats, styles strings.Builder
	fmt.Fprintf(&styles, style+style+style, 0, 0, "", 0, 1, ` applyFont="1"`, 0, 0, ` quotePrefix="1"`)
	for i, code := range codes {
		fmt.Fprintf(&formats, `<numFmt numFmtId="%d" formatCode="%s"/>`, firstCustomFormat+i, code)
		fmt.Fprintf(&styles, style, firstCustomFormat+i, 0, ` applyNumberFormat="1"`)
	}
	return fmt.Sprintf(stylesTemplate, len(codes), formats.String(), dateStyle+len(codes), styles.String())
}

// sheetStart makes the columns wide enough, since Excel shows a date that does not fit as ####.
func (l *layout) sheetStart() string {
	var start strings.Builder
	start.WriteString(`<worksheet xmlns="` + mainSpace + `">`)
	if !l.headless() {
		start.WriteString(frozenHeader)
	}
	if len(l.schema) > 0 {
		start.WriteString("<cols>")
		for i, c := range l.schema {
			width := 18
			if c.Kind == plugin.KindTimestamp || c.Kind == plugin.KindInstant {
				width = 26
			}
			fmt.Fprintf(&start, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, width)
		}
		start.WriteString("</cols>")
	}
	return start.String() + "<sheetData>"
}

// A bookWriter takes the rows of a workbook's one sheet, and numbers them.
type bookWriter struct {
	out     *bufio.Writer
	archive *zip.Writer
	sheet   io.Writer
	row     int64
	number  []byte
	buf     []byte
}

func (l *layout) startBook(w io.Writer) (_ *bookWriter, err error) {
	b := &bookWriter{out: bufio.NewWriterSize(w, 256<<10)}
	b.archive = zip.NewWriter(b.out)
	// The sheet is packed by one goroutine, and higher levels gain little on its XML.
	b.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 2) })
	for _, part := range [...]struct{ name, content string }{
		{"[Content_Types].xml", contentTypes},
		{"_rels/.rels", topRelations},
		{"xl/workbook.xml", fmt.Sprintf(bookTemplate, appendEscaped(nil, []byte(l.Sheet)))},
		{"xl/_rels/workbook.xml.rels", bookRelations},
		{"xl/styles.xml", stylesXML()},
		{"xl/worksheets/sheet1.xml", l.sheetStart()},
	} {
		// Excel dates its parts so too, and the same rows then give the same bytes.
		header := &zip.FileHeader{Name: part.name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		if b.sheet, err = b.archive.CreateHeader(header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(b.sheet, declaration+part.content); err != nil {
			return nil, err
		}
	}
	_, err = b.Write(l.header)
	return b, err
}

func (b *bookWriter) Write(rows []byte) (int, error) {
	b.buf = b.buf[:0]
	// Each piece but the first is a row, from its number on.
	first := true
	for piece := range bytes.SplitSeq(rows, []byte{nextRowMark}) {
		if !first {
			if b.row++; b.row > maxRows {
				return 0, errTooManyRows
			}
			b.number = strconv.AppendInt(b.number[:0], b.row, 10)
		}
		for text := range bytes.SplitSeq(piece, []byte{sameRowMark}) {
			if !first {
				b.buf = append(b.buf, b.number...)
			}
			b.buf, first = append(b.buf, text...), false
		}
	}
	_, err := b.sheet.Write(b.buf)
	return len(rows), err
}

func (b *bookWriter) finish() error {
	if _, err := io.WriteString(b.sheet, "</sheetData></worksheet>"); err != nil {
		return err
	}
	if err := b.archive.Close(); err != nil {
		return err
	}
	return b.out.Flush()
}
