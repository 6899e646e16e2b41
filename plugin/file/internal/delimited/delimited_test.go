package delimited

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

var standard = Dialect{Delimiter: ",", Quote: '"', MaxRecord: 1 << 20}

func with(change func(*Dialect)) Dialect {
	d := standard
	change(&d)
	return d
}

var dialects = []Dialect{
	standard,
	with(func(d *Dialect) { d.Delimiter = "||" }),
	with(func(d *Dialect) { d.Backslash = true }),
	with(func(d *Dialect) { d.Backslash, d.Quote = true, 0 }),
	with(func(d *Dialect) { d.Quote = 0 }),
	with(func(d *Dialect) { d.LineEnd = "$$" }),
	with(func(d *Dialect) { d.TrimLeft, d.TrimRight, d.Comment = true, true, '#' }),
	with(func(d *Dialect) { d.MaxRecord = 12 }),
}

type record struct {
	Line, End int64
	Fields    []string
	Stray     int
}

func scanAll(r io.Reader, d Dialect) (records []record, err error) {
	var s Scanner
	s.Reset(r, d)
	for {
		if err := s.Scan(); err != nil {
			return records, unlessEOF(err)
		}
		rec := record{Line: s.Line, End: s.Offset(), Stray: s.Stray}
		for _, f := range s.Fields {
			rec.Fields = append(rec.Fields, string(s.Text(f)))
		}
		records = append(records, rec)
	}
}

func fieldsOf(records []record) (fields [][]string) {
	for _, r := range records {
		fields = append(fields, r.Fields)
	}
	return fields
}

func TestScanner(t *testing.T) {
	for name, c := range map[string]struct {
		dialect Dialect
		text    string
		want    [][]string
		err     error
	}{
		"every line end":       {standard, "a,b\nc,\r\n,d\re", [][]string{{"a", "b"}, {"c", ""}, {"", "d"}, {"e"}}, nil},
		"line ends in quotes":  {standard, "\"a\r\nb\",\"\"\"\"\n", [][]string{{"a\r\nb", `"`}}, nil},
		"quote inside a field": {standard, `5" disk,a"b"` + "\n", [][]string{{`5" disk`, `a"b"`}}, nil},
		"long delimiter":       {dialects[1], `a|b||"c||"|||`, [][]string{{"a|b", "c||", "|"}}, nil},
		"backslash in quotes":  {dialects[2], `"a\"\\\n\u00e9",\N`, [][]string{{"a\"\\\né", `\N`}}, nil},
		"backslash alone":      {dialects[3], "a\\,b\\\nc,\"\\t\n", [][]string{{"a,b\nc", "\"\t"}}, nil},
		"own line end":         {dialects[5], "a\n,b$$c$$", [][]string{{"a\n", "b"}, {"c"}}, nil},
		"trimming, comments":   {dialects[6], "#\"\n a ,\t\" b \" \n", [][]string{{"a", " b "}}, nil},
		"open quote":           {standard, "a\n\"b\n", [][]string{{"a"}}, ErrOpenQuote},
		"long quote":           {dialects[7], "\"a\nb\nc\nd\ne\nf\ng\n", nil, ErrLongQuote},
		"long record":          {dialects[7], "123456789012\n1234567890123\n", [][]string{{"123456789012"}}, ErrLong},
		"wide record":          {standard, strings.Repeat(",", MaxFields), nil, ErrWide},
	} {
		got, err := scanAll(strings.NewReader(c.text), c.dialect)
		if diff := cmp.Diff(c.want, fieldsOf(got)); diff != "" || !errors.Is(err, c.err) {
			t.Errorf("%s: error %v, want %v (-want +got):\n%s", name, err, c.err, diff)
		}
	}
}

func TestScannerReadsRecordsLargerThanItsBuffer(t *testing.T) {
	large := strings.Repeat("x\"\n", 200_000)
	text := `a,"` + strings.ReplaceAll(large, `"`, `""`) + "\"\nb\n"
	got, err := scanAll(iotest.HalfReader(strings.NewReader(text)), standard)
	if err != nil || len(got) != 2 || got[0].Fields[1] != large || got[1].Line != 200_002 {
		t.Errorf("got %d records and %v", len(got), err)
	}
}

func TestScannerAllocatesNothing(t *testing.T) {
	var s Scanner
	s.Reset(strings.NewReader(strings.Repeat("1,\"a \"\"b\"\"\nc\",plain\r\n", 100_000)), standard)
	allocs := testing.AllocsPerRun(3, func() {
		for range 20_000 {
			if err := s.Scan(); err != nil {
				t.Fatal(err)
			}
			s.Text(s.Fields[1])
		}
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func seed(f *testing.F) {
	for i := range dialects {
		for _, text := range []string{
			"a,b\n1,\"x\ny\"\n2,\"\"\n\"\n\"\n3,4\n", "\"a\"b,\"\r\n\r\"\"\",\\\"\n\\\n,\n", "a||b$$\"c$$\"$$#\"\n x , \"y\" \n", "\n\"\n\"\n\"\n\"\n",
			strings.Repeat("ab,", 21) + "," + strings.Repeat("é", 90) + ",\"x\"," + strings.Repeat("y", 64) + ",\n" + strings.Repeat(",", 70), "1,2\n3,4\n5,\"\"\n6,7\n\"8\n9\n\",0\n1,2\n",
			"eight ok", "nine, ok?", "a longer text that ends in \"", "and one with\ra break", "back\\slash",
		} {
			f.Add([]byte(text), uint8(i))
		}
	}
}

// However its input arrives, the scanner gives the same; and where encoding/csv can read
// the input, the same as that.
func FuzzScanner(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte, which uint8) {
		d := dialects[int(which)%len(dialects)]
		whole, err := scanAll(bytes.NewReader(text), d)
		trickled, trickledErr := scanAll(iotest.OneByteReader(bytes.NewReader(text)), d)
		if diff := cmp.Diff(whole, trickled); diff != "" || (err == nil) != (trickledErr == nil) {
			t.Fatalf("errors %v and %v (-whole +trickled):\n%s", err, trickledErr, diff)
		}
		for i := 1; i < len(whole) && d.LineEnd == "" && d.Comment == 0; i++ {
			if want := 1 + CountLines(text[:whole[i-1].End]); whole[i].Line != want {
				t.Fatalf("record %d is at line %d, want %d", i, whole[i].Line, want)
			}
		}
		if d != standard || bytes.ContainsRune(text, '\r') {
			return
		}
		peer := csv.NewReader(bytes.NewReader(text))
		peer.FieldsPerRecord = -1
		want, peerErr := peer.ReadAll()
		blank := func(fields []string) bool { return len(fields) == 1 && fields[0] == "" }
		got, want := slices.DeleteFunc(fieldsOf(whole), blank), slices.DeleteFunc(want, blank)
		if peerErr == nil && (err != nil || !slices.EqualFunc(got, want, slices.Equal)) {
			t.Fatalf("got %q, %v; encoding/csv has %q", got, err, want)
		}
	})
}

// From wherever the search starts, it ends where a single pass starts a record.
func FuzzBoundary(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte, which uint8) {
		d := dialects[int(which)%len(dialects)]
		records, err := scanAll(bytes.NewReader(text), d)
		cutter := Cutter{Dialect: d}
		for offset := 0; err == nil && offset < min(len(text), 40); offset++ {
			skipped, found, err := cutter.Boundary(bytes.NewReader(text[offset:]), int64(offset))
			at := int64(offset) + skipped
			if err != nil {
				t.Fatal(err)
			}
			// A comment is no record, so a cut beside one is judged by what follows it.
			rest, err := scanAll(bytes.NewReader(text[at:]), d)
			first := slices.IndexFunc(append(records, record{End: 1 << 60}), func(r record) bool { return r.End > at })
			if found && (err != nil || !slices.EqualFunc(fieldsOf(rest), fieldsOf(records[first:]), slices.Equal)) {
				t.Fatalf("from %d it found %d, which is no boundary", offset, at)
			}
		}
	})
}

func FuzzQuoter(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte, which uint8) {
		d := dialects[int(which)%(len(dialects)-2)]
		q := NewQuoter(d)
		field, ok := q.AppendPlain(nil, text)
		if !ok {
			field, ok = q.Append(nil, text)
		}
		end := "\n"
		if d.LineEnd != "" {
			end = d.LineEnd
		}
		got, err := scanAll(strings.NewReader(string(field)+d.Delimiter+string(field)+end), d)
		if diff := cmp.Diff([][]string{{string(text), string(text)}}, fieldsOf(got)); ok && (err != nil || diff != "") {
			t.Fatalf("%q: %v\n%s", field, err, diff)
		}
	})
}

func TestBoundaryIsFoundAmongLongRecords(t *testing.T) {
	for _, row := range []string{strings.Repeat("a", 100<<10) + "\n", `1,"` + strings.Repeat("\na", 50<<10) + "\"\n"} {
		text := strings.Repeat(row, 30)
		skipped, found, err := (&Cutter{Dialect: standard}).Boundary(strings.NewReader(text[1001:]), 1001)
		if !found || err != nil || (1001+skipped)%int64(len(row)) != 0 {
			t.Errorf("%.9q: got %d, %v, %v", row, skipped, found, err)
		}
	}
}

func TestAFileWithoutQuotesIsLookedThroughOnce(t *testing.T) {
	text := strings.Repeat("1,22\n", 2<<20)
	cutter, read := Cutter{Dialect: with(func(d *Dialect) { d.MaxRecord = len(text) })}, 0
	for offset := 1; offset < len(text); offset += len(text) / 8 {
		r := strings.NewReader(text[offset:])
		skipped, found, err := cutter.Boundary(r, int64(offset))
		if read += int(r.Size()) - r.Len(); !found || err != nil || (int64(offset)+skipped)%5 != 0 {
			t.Errorf("from %d: got %d, %v, %v", offset, skipped, found, err)
		}
	}
	if read > len(text)*3/2 {
		t.Errorf("it read %d bytes of %d", read, len(text))
	}
}

func TestIsUTF8JudgesEachRecordAlone(t *testing.T) {
	rows := slices.Repeat([]string{"订单,é\n"}, 100_000)
	bad := []int{0, 3, 40_000, len(rows) - 1}
	for _, i := range bad {
		rows[i] = "a,\xe8\xae\n"
	}
	var s Scanner
	s.Reset(strings.NewReader(strings.Join(rows, "")), standard)
	var got []int
	for i := 0; s.Scan() == nil; i++ {
		if !s.IsUTF8() {
			got = append(got, i)
		}
	}
	if diff := cmp.Diff(bad, got); diff != "" {
		t.Error(diff)
	}
}

func TestBoundaryIsFoundInOrdinaryFiles(t *testing.T) {
	for _, row := range []string{"1,2\n", "1,\"\"\n", "1,\"a, b\"\n", "\"1\",\"a\nb\"\r\n"} {
		text := strings.Repeat(row, 200_000)
		skipped, found, err := (&Cutter{Dialect: standard}).Boundary(strings.NewReader(text[1001:]), 1001)
		if !found || err != nil || skipped > 100 || (1001+skipped)%int64(len(row)) != 0 {
			t.Errorf("%q: got %d, %v, %v", row, skipped, found, err)
		}
	}
}
