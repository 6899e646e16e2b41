package excel

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func TestConformance(t *testing.T) {
	Conform(t, Format{}, nil, (*testing.T).TempDir, new(plugin.Text(strings.Repeat("😀", maxCellLength/2+1))))
}

func TestMemoryIsFlat(t *testing.T) { FlatMemory(t, Format{}, 12_000) }

func TestOrdersRoundTrip(t *testing.T) {
	RoundTrip(t, Format{}, nil, t.TempDir()+"/orders.xlsx", 10_000)
}

func BenchmarkOrders(b *testing.B) { Benchmark(b, Format{}) }

// book has another library write rows, from the cell at start.
func book(t *testing.T, start string, rows [][]any, edits ...func(*excelize.File) error) string {
	t.Helper()
	f, path := excelize.NewFile(), t.TempDir()+"/a.xlsx"
	column, number, err := excelize.SplitCellName(start)
	assert.NoError(t, err)
	for i, row := range rows {
		assert.NoError(t, f.SetSheetRow("Sheet1", fmt.Sprint(column, number+i), &row))
	}
	for _, edit := range edits {
		assert.NoError(t, edit(f))
	}
	assert.NoError(t, errors.Join(f.SaveAs(path), f.Close()))
	return path
}

func formatted(cell, code string) func(*excelize.File) error {
	return func(f *excelize.File) error {
		style, err := f.NewStyle(&excelize.Style{CustomNumFmt: &code})
		return errors.Join(err, f.SetCellStyle("Sheet1", cell, cell, style))
	}
}

func TestCellsKeepTheirTypes(t *testing.T) {
	at := time.Date(2024, 3, 5, 10, 0, 1, 250e6, time.UTC)
	got := ReadFile(t, book(t, "A1", [][]any{
		{"int", "float", "code", "bool", "at", "mixed", "iso"},
		{1, 0.1 + 0.2, "00501", true, at, 1, "2024-03-05"},
		{int64(9007199254740993), 2, "12", nil, at.Truncate(24 * time.Hour), " n/a", "2024-03-06"},
	}, formatted("E3", "yyyy-mm-dd")), Format{})
	assert.Equal(t, got.Kinds(), "int:int float:float64 code:text bool:bool at:timestamp mixed:text iso:date")
	assert.Equal(t, got.Rows(), []string{
		"int=1 float=0.3 code=00501 bool=true at=2024-03-05 10:00:01.25 mixed=1 iso=2024-03-05",
		"int=9007199254740993 float=2 code=12 bool=NULL at=2024-03-05 00:00:00 mixed= n/a iso=2024-03-06",
	})
}

func TestAFormatSaysWhatANumberIs(t *testing.T) {
	for _, c := range []struct {
		code, raw, want string
		date1904        bool
	}{
		{code: "General", raw: "1.1000000000000001", want: "1.1"},
		{code: "General", raw: "1.2E+5", want: "120000"},
		{code: "General", raw: "123456789012345678901.5", want: "123456789012345678901.5"},
		{code: `#,##0.00 "days";[Red]\-0`, raw: "45356", want: "45356"},
		{code: `[$kr-414]\ 0.00_s`, raw: "3.5", want: "3.5"},
		{code: "0.00E+00", raw: "3", want: "3"},
		{code: "00000", raw: "501", want: "00501"},
		{code: `[$-804]yyyy"年"m"月"d"日";@`, raw: "45356", want: "2024-03-05"},
		{code: "dd/mm/yy", raw: "45356.5", want: "2024-03-05 12:00:00"},
		{code: "dd/mm/yy", raw: "43894", date1904: true, want: "2024-03-05"},
		{code: "d-mmm h:mm", raw: "45356.999999999993", want: "2024-03-06 00:00:00"},
		{code: "mmm", raw: "59", want: "1900-02-28"},
		{code: "mmm", raw: "61", want: "1900-03-01"},
		{code: "h:mm AM/PM", raw: "0.75", want: "18:00:00"},
		{code: "[h]:mm", raw: "1.5", want: "36:00:00"},
		{code: "[h]:mm", raw: "-1.5", date1904: true, want: "-36:00:00"},
		{code: "h:mm", raw: "-0.0625", date1904: true, want: "-01:30:00"},
		{code: "yyyy-mm-dd", raw: "20240305", want: "20240305"},
	} {
		v, err := styleOfCode(c.code).number([]byte(c.raw), c.date1904)
		assert.NoError(t, err)
		assert.Equal(t, v.String(), c.want)
	}
	_, err := builtInStyle(14).number([]byte("60"), false)
	assert.Mentions(t, err, "29 February 1900")
	_, err = builtInStyle(14).number([]byte("-18260"), false)
	assert.Mentions(t, err, "before the workbook's first day")
}

func TestTheTableIsFoundOrTheDoubtIsNamed(t *testing.T) {
	table := [][]any{{"id", " name "}, {1, "a"}, nil, {" ", ""}, {2, "b"}}
	want := []string{"id=1 name=a", "id=2 name=b"}
	assert.Equal(t, ReadFile(t, book(t, "C4", table), Format{}).Rows(), want)
	assert.Equal(t, ReadFile(t, book(t, "A1", append([][]any{{"Orders"}, {"March"}, nil}, table...)), Format{}).Rows(), want)

	doubtful := book(t, "A1", [][]any{{"Printed", "today"}, {"id", "name", "more"}, {1, "a", 2}})
	assert.Mentions(t, ReadFile(t, doubtful, Format{}).Err, `"skipRows": 1`)
	assert.Equal(t, ReadFile(t, doubtful, Format{SkipRows: 1}).Rows(), []string{"id=1 name=a more=2"})

	years := book(t, "A1", [][]any{{"Sales"}, nil, {"region", 2023, 2024}, {"north", 1, 2}})
	assert.Mentions(t, ReadFile(t, years, Format{}).Err, `"skipRows": 2`)
	assert.Equal(t, ReadFile(t, years, Format{SkipRows: 2}).Rows(), []string{"region=north 2023=1 2024=2"})

	bare := book(t, "A1", [][]any{{1, nil, 2}})
	assert.Mentions(t, ReadFile(t, bare, Format{}).Err, `"header"`)
	assert.Equal(t, ReadFile(t, bare, Format{Header: HeaderAbsent}).Rows(), []string{"column1=1 column2=NULL column3=2"})
	assert.Equal(t, ReadFile(t, book(t, "A1", [][]any{{nil, "n", "n"}, {0, 1, 2}}), Format{}).Rows(), []string{"column1=0 n=1 n_2=2"})
}

func TestAListWithARemarkBesideItIsNoTitle(t *testing.T) {
	list := book(t, "A1", [][]any{{"name"}, {"Ada"}, {"Bo", "has left"}, {"Cy"}})
	assert.Mentions(t, ReadFile(t, list, Format{}).Err, `"skipRows": 2`, `"header": true`)
	assert.Equal(t, len(ReadFile(t, list, Format{Header: HeaderPresent}).Records), 3)
	assert.Mentions(t, ReadFile(t, book(t, "A1", [][]any{{nil, nil, "Staff"}, {"name", "town"}, {"Ada", "Ulm"}}), Format{}).Err, `"skipRows": 1`)

	assert.Equal(t, ReadFile(t, book(t, "A1", [][]any{{"Staff"}, nil, {"name", "town"}, {"Ada", "Ulm"}}), Format{}).Rows(), []string{"name=Ada town=Ulm"})
	assert.Equal(t, ReadFile(t, book(t, "A1", [][]any{{"Staff"}, {"name", "age"}, {"Ada", 36}}), Format{}).Rows(), []string{"name=Ada age=36"})
}

func TestSheetsAreChosen(t *testing.T) {
	path := book(t, "A1", nil, func(f *excelize.File) (err error) {
		for _, name := range []string{"Hidden", "Orders", "Totals"} {
			_, added := f.NewSheet(name)
			err = errors.Join(err, added, f.SetSheetCol(name, "A1", &[]string{"from", name}))
		}
		return errors.Join(err, f.SetSheetVisible("Hidden", false))
	})
	assert.Mentions(t, ReadFile(t, path, Format{}).Err, `the sheets "Orders", "Totals" all have rows`)
	covered := book(t, "A1", [][]any{{"Exported today"}}, func(f *excelize.File) error {
		_, err := f.NewSheet("Data")
		return errors.Join(err, f.SetSheetCol("Data", "A1", &[]any{"id", 7}))
	})
	assert.Equal(t, ReadFile(t, covered, Format{}).Rows(), []string{"id=7"})
	assert.Equal(t, ReadWith(t, file.Factories(Extension()), "filereader", fmt.Sprintf(`{"path": %q, "excel": {"sheet": "totals"}}`, path)).Rows(), []string{"from=Totals"})
	assert.Mentions(t, ReadFile(t, path, Format{Sheet: "Order"}).Err, `"Sheet1", "Hidden", "Orders", "Totals"`)
}

// raw returns a workbook with this sheet data and these shared strings.
func raw(t *testing.T, sheet, shared string, settings ...string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range map[string]string{
		"_rels/.rels":                topRelations,
		"xl/workbook.xml":            strings.Replace(fmt.Sprintf(bookTemplate, "S"), "</sheets>", "</sheets>"+strings.Join(settings, ""), 1),
		"xl/_rels/workbook.xml.rels": strings.NewReplacer("/styles", "/sharedStrings", "styles.xml", "/xl/Strings.xml").Replace(bookRelations),
		"xl/strings.xml":             "<sst>" + shared + "</sst>",
		"xl/worksheets/sheet1.xml":   "<x:worksheet><x:sheetData>" + sheet + "</x:sheetData></x:worksheet>",
	} {
		part, err := w.Create(name)
		assert.NoError(t, err)
		_, err = io.WriteString(part, content)
		assert.NoError(t, err)
	}
	assert.NoError(t, w.Close())
	return Save(t, "a.xlsx", archive.String())
}

func TestFormulasRichTextAndOtherProgramsXML(t *testing.T) {
	path := raw(t, `<x:row><x:c t='s'><x:v>1</x:v></x:c></x:row>
		<row r="2"><c r="A2" note="a>b"><f>1&lt;2</f><v>3</v></c></row>
		<row><c t="str"><f>A</f><v>_x0009_&#x41;<![CDATA[<b>]]></v></c></row><!-- <row><c><v>0</v></c></row> -->
		<row><c t="e"><v>#N/A</v></c></row>
		<row><c t="d"><v>2024-03-05T10:00:00Z</v></c></row>
		<row><c><f>1+1</f><v/></c></row>
		<row><c r="D7"><v>1</v></c></row>`, `<si/><si><r><rPr><b/></rPr><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>`)
	got := Read(t, file.NewReader(file.ReaderConfig{Path: path, Format: Format{}, SampleRows: 4}), 1)
	assert.Equal(t, got.Rows(), []string{"東京=3", "東京=\tA<b>", "東京=#N/A", "東京=2024-03-05 10:00:00"})
	assert.Mentions(t, got.Rejects, "a.xlsx row 6", "no stored result", "cell D7 lies outside the table")
}

func TestAZeroThatOnlyStandsInForAFormulasResultIsRejected(t *testing.T) {
	const sheet = `<row><c t="s"><v>0</v></c></row><row><c><v>0</v></c></row><row><c><f>1+1</f><v>2</v></c></row><row><c><f>A2</f><v>0</v></c></row>`
	assert.Equal(t, ReadFile(t, raw(t, sheet, "<si><t>n</t></si>"), Format{}).Rows(), []string{"n=0", "n=2", "n=0"})
	got := ReadFile(t, raw(t, sheet, "<si><t>n</t></si>", `<calcPr fullCalcOnLoad="1"/>`), Format{})
	assert.Equal(t, got.Rows(), []string{"n=0", "n=2"})
	assert.Mentions(t, got.Rejects, "row 4", "no stored result")
}

func TestSharedStringsBeyondMemoryWaitOnDisk(t *testing.T) {
	var table sharedStrings
	defer table.close()
	text := func(i int) []byte { return bytes.Repeat(fmt.Append(nil, i), i%5000) }
	for i := range 4000 {
		assert.NoError(t, table.add(text(i)))
	}
	assert.Equal(t, table.spilled > 0 && len(table.tail) > 0, true)
	for i := range 4000 {
		got, err := table.appendString([]byte("x"), i)
		assert.NoError(t, err)
		assert.Equal(t, bytes.Equal(got[1:], text(i)), true)
	}
}

func TestWhatIsNoWorkbookIsNamed(t *testing.T) {
	whole := Load(t, raw(t, "", ""))
	for path, want := range map[string]string{
		Save(t, "a.xlsx", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"): ".xls workbook, or one with a password",
		Save(t, "a.xlsx", "id,name\n"):                        `set "format"`,
		Save(t, "a.xlsx", whole[:len(whole)-30]):              "cut short",
		raw(t, "", ""):                                        "is empty",
		raw(t, `<row><c t="s"><v>4</v></c></row>`, ""):        "string 4 of 0",
		raw(t, `<row><c r="XFE1"><v>4</v></c></row>`, ""):     "out of place",
		raw(t, "<row><c><v>"+strings.Repeat("1", 2<<20), ""):  "more than 1048576 bytes",
	} {
		assert.Mentions(t, ReadFile(t, path, Format{}).Err, "a.xlsx", want)
	}
}

func TestAnotherLibrarySeesRealValuesOrExactText(t *testing.T) {
	const number, text = excelize.CellTypeUnset, excelize.CellTypeInlineString
	for _, c := range []struct {
		kind        plugin.Kind
		value, show string
		cell        excelize.CellType
		round       bool
	}{
		{kind: plugin.KindInt, value: "-999999999999999", cell: number},
		{kind: plugin.KindInt, value: "9007199254740993", cell: text},
		{kind: plugin.KindDecimal, value: "12.50", cell: number},
		{kind: plugin.KindDecimal, value: "123456789012345678.91", cell: text},
		{kind: plugin.KindFloat64, value: "NaN", cell: text},
		{kind: plugin.KindBool, value: "true", show: "TRUE", cell: excelize.CellTypeBool},
		{kind: plugin.KindDate, value: "9999-12-31", cell: number},
		{kind: plugin.KindDate, value: "1900-02-28", cell: text},
		{kind: plugin.KindTime, value: "23:59:59", cell: number},
		{kind: plugin.KindTimestamp, value: "2024-03-05 10:00:01", cell: number},
		{kind: plugin.KindTimestamp, value: "2024-01-02 03:04:05.678901", cell: text},
		{kind: plugin.KindInstant, value: "2024-03-05T10:00:00+08:00", cell: text},
		{kind: plugin.KindInstant, value: "2024-03-05T10:00:00.0001+08:00", show: "2024-03-05 02:00:00", cell: number, round: true},
		{kind: plugin.KindText, value: "=HYPERLINK(\"x\")", cell: text},
		{kind: plugin.KindText, value: " a\r\nb\t<&> \x00_x0041_ 😀", cell: text},
	} {
		schema := plugin.Schema{{Name: "v", Kind: c.kind}}
		rec := plugin.NewRecord(schema, Value(t, c.kind, c.value))
		path, _ := WriteFile(t, Format{Sheet: "R&D", Round: c.round}, Source(schema, rec), 1)
		f, err := excelize.OpenFile(path)
		assert.NoError(t, err)
		shown, err1 := f.GetCellValue("R&D", "A2")
		cell, err2 := f.GetCellType("R&D", "A2")
		formula, err3 := f.GetCellFormula("R&D", "A2")
		assert.NoError(t, errors.Join(err1, err2, err3, f.Close()))
		if c.show == "" {
			c.show = c.value
		}
		assert.Equal(t, []any{shown, cell, formula}, []any{c.show, c.cell, ""})
		if back := ReadFile(t, path, Format{}); !c.round {
			assert.Equal(t, back.Rows(), []string{"v=" + strings.Replace(c.value, "12.50", "12.5", 1)})
		}
	}
}

func TestTextFromCSVBecomesRealValuesOnlyUnchanged(t *testing.T) {
	csv := Save(t, "a.csv", "n,f,b\n1,0.41902539234357306,TRUE\n2,1e-05,FALSE\n00501,+1,yes\n")
	path, _ := WriteFile(t, Format{}, file.NewReader(file.ReaderConfig{Path: csv, SampleRows: 2}), 1)
	got := Read(t, file.NewReader(file.ReaderConfig{Path: path, Format: Format{}, SampleRows: 2}), 1)
	assert.Equal(t, got.Records, []plugin.Record{
		plugin.NewRecord(got.Schema, plugin.Int(1), plugin.Float64(0.41902539234357306), plugin.Bool(true)),
		plugin.NewRecord(got.Schema, plugin.Int(2), plugin.Float64(1e-05), plugin.Bool(false)),
		plugin.NewRecord(got.Schema, plugin.Text("00501"), plugin.Text("+1"), plugin.Text("yes")),
	})
}

func TestBytesAndTextThatLooksLikeThemStayApart(t *testing.T) {
	schema := plugin.Schema{{Name: "text", Kind: plugin.KindText}, {Name: "bytes", Kind: plugin.KindBytes}}
	want := []plugin.Record{
		plugin.NewRecord(schema, plugin.Text(`\x00ff`), plugin.Bytes([]byte{0, 0xff})),
		plugin.NewRecord(schema, plugin.Text(`\x`), plugin.Bytes(nil)),
		plugin.NewRecord(schema, plugin.Text(`\x41`), plugin.Bytes([]byte("A"))),
	}
	path, _ := WriteFile(t, Format{}, Source(schema, want...), 1)
	got := ReadFile(t, path, Format{})
	assert.Equal(t, got.Kinds(), "text:text bytes:bytes")
	assert.Equal(t, got.Records, want)
	swapped := map[string]plugin.Type{"text": {Kind: plugin.KindBytes}, "bytes": {Kind: plugin.KindText}}
	got = Read(t, file.NewReader(file.ReaderConfig{Path: path, Format: Format{}, Types: swapped}), 1)
	assert.Equal(t, got.Records[2], plugin.NewRecord(schema, plugin.Bytes([]byte("A")), plugin.Text(`\x41`)))
}

func TestRowsThatShowNothingSurvive(t *testing.T) {
	schema := plugin.Schema{{Name: "v", Kind: plugin.KindText}}
	records := []plugin.Record{plugin.NewRecord(schema), plugin.NewRecord(schema, plugin.Text("")), plugin.NewRecord(schema, plugin.Text(" ")), plugin.NewRecord(schema)}
	path, _ := WriteFile(t, Format{}, Source(schema, records...), 2)
	assert.Equal(t, ReadFile(t, path, Format{}).Records, records)
}

func TestASheetIsNeverCutShort(t *testing.T) {
	schema := plugin.Schema{{Name: "v", Kind: plugin.KindInt}}
	source := stream.WithSchema(stream.Generate(maxRows, func(_ int64, rec *plugin.Record) { rec.Reset(schema) }), schema)
	err := Copy(t, source, file.NewWriter(file.WriterConfig{Path: t.TempDir() + "/a.xlsx", Format: Format{}}), 2).Err
	assert.Mentions(t, err, "only 1048576 rows") // the header is one
}

func TestAddaxPlugins(t *testing.T) {
	dir := t.TempDir() + "/year=2024"
	schema := plugin.Schema{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}
	row := plugin.NewRecord(schema, plugin.Int(math.MaxInt64), plugin.Value{}, plugin.Bytes([]byte(" test ")), plugin.UnixInstant(0, 0))
	for range 2 {
		assert.NoError(t, WriteWith(t, Factories(), "excelwriter", fmt.Sprintf(`{"path": %q, "fileName": "test", "header": ["长度"]}`, dir), Source(schema, row, row), 2))
	}
	got := ReadWith(t, Factories(), "excelreader", fmt.Sprintf(`{"path": %q, "header": true, "skipRows": 1}`, dir+"/.."))
	assert.Equal(t, got.Rows(), []string{"column1=9223372036854775807 column2=NULL column3=test column4=1970-01-01 08:00:00"})
	assert.Mentions(t, WriteWith(t, Factories(), "excelwriter", `{"path": "x", "fileName": "a.xls"}`, Source(schema), 1), "fileName")
}

// FuzzText checks that any text is written as XML, and read back the same.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"_x0041_", "_x0041\x01", "a\r\n\uffff]]>", "__x005F_x_"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > maxCellLength {
			return
		}
		cell, err := appendText([]byte("<c"), []byte(text), plainStyle)
		assert.NoError(t, errors.Join(err, xml.Unmarshal(cell, new(struct{}))))
		s := xmlScanner{r: bytes.NewReader(cell)}
		assert.NoError(t, errors.Join(s.next(), s.next(), s.readString("is")))
		assert.Equal(t, string(s.text), text)
	})
}

// FuzzSheet checks that no sheet causes a panic, and that the tags are those of encoding/xml.
func FuzzSheet(f *testing.F) {
	f.Add(`<?xml version="1.0"?><a:row r='1'><c r="B1" t="inlineStr" x=">"><is><t>a&amp;<![CDATA[<]]></t></is></c><!-- > --><c s="0"><v>1.5</v></c></a:row>`)
	f.Fuzz(func(t *testing.T, text string) {
		sheet := sheetReader{book: &workbook{styles: []numberStyle{{date: true}}}, scanner: xmlScanner{r: strings.NewReader(text)}}
		for more := true; more; {
			more, _ = sheet.next(new(row))
		}
		var got, want []string
		for d := xml.NewDecoder(strings.NewReader(text)); ; {
			token, err := d.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			start, isStart := token.(xml.StartElement)
			if _, isDirective := token.(xml.Directive); err != nil || isDirective || strings.Contains(start.Name.Local, ":") {
				return
			}
			if isStart {
				want = append(want, start.Name.Local)
			}
		}
		for s := (xmlScanner{r: iotest.OneByteReader(strings.NewReader(text))}); s.next() == nil; {
			if !s.closing {
				got = append(got, string(s.name))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("tags %q, want %q", got, want)
		}
	})
}
