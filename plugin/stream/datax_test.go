package stream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// decode relies on the keys being the fields' names.
func decode(params string) plugin.Decoder {
	return func(into any) error { return json.Unmarshal([]byte(params), into) }
}

func streamReader(count int, columns string) (plugin.Reader[plugin.Record], error) {
	return stream.Factories()[0].NewReader(decode(fmt.Sprintf(`{"sliceRecordCount": %d, "column": [%s]}`, count, columns)))
}

// fileWriter returns a streamwriter, and the lines that it has printed.
func fileWriter(t *testing.T, delimiter string) (plugin.Writer[plugin.Record], func() []string) {
	dir := filepath.Join(t.TempDir(), "new")
	writer, err := stream.Factories()[1].NewWriter(decode(fmt.Sprintf(`{"path": %q, "fileName": "out", "fieldDelimiter": %q}`, dir, delimiter)))
	if err != nil {
		t.Fatal(err)
	}
	return writer, func() (lines []string) {
		text, _ := os.ReadFile(filepath.Join(dir, "out"))
		for line := range strings.Lines(string(text)) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		return lines
	}
}

func printed(t *testing.T, count, channels int, columns string) []string {
	t.Helper()
	reader, err := streamReader(count, columns)
	if err != nil {
		t.Fatal(err)
	}
	writer, lines := fileWriter(t, "||")
	if _, err := (container.Job[plugin.Record]{Reader: reader, Writer: writer, Channels: channels}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return lines()
}

func TestConstantsAndCountersArePrintedAsInDataX(t *testing.T) {
	got := printed(t, 3, 1, `{"value": "你好"}, {"type": "LONG", "value": "123456789012345678901"}, {"type": "double", "value": "1.50"},
		{"type": "bool", "value": "TRUE"}, {"type": "bytes", "value": "raw"}, {"type": "date", "value": "04.06.1989", "dateFormat": "dd.MM.yyyy"},
		{"type": "long", "incr": "5, -3"}, {"type": "date", "incr": "2024-01-31 10:00:00.5,1,M"}`)
	const constants = "你好||123456789012345678901||1.50||true||raw||1989-06-04 00:00:00||"
	want := []string{constants + "5||2024-01-31 10:00:00", constants + "2||2024-02-29 10:00:00", constants + "-1||2024-03-31 10:00:00"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachChannelMakesItsSliceOfRandomValuesInWholeLines(t *testing.T) {
	lines := printed(t, 2000, 3, `{"type": "long", "random": "3, 5"}, {"random": "2,4"}, {"type": "double", "random": "1,1,2"},
		{"type": "bool", "random": "1,0"}, {"type": "date", "random": "2024-01-01 00:00:00,2024-01-01 00:00:59"}`)
	form := regexp.MustCompile(`^[345]\|\|\w{2,4}\|\|(1\.\d\d|2\.00)\|\|false\|\|2024-01-01 00:00:\d\d$`)
	firsts := map[byte]bool{}
	for _, line := range lines {
		if firsts[line[0]] = true; !form.MatchString(line) {
			t.Fatalf("got the line %q", line)
		}
	}
	if len(lines) != 6000 || len(firsts) != 3 {
		t.Errorf("got %d lines, with %d different numbers", len(lines), len(firsts))
	}
}

func TestEveryBadColumnIsNamed(t *testing.T) {
	_, err := streamReader(1, `{"type": "lng", "value": "1"}, {}, {"type": "long", "value": "1.9"}, {"random": "5,1"},
		{"type": "date", "value": "2024-02-30"}, {"incr": "1"}, {"type": "date", "value": "x", "dateFormat": "q"}`)
	for _, key := range []string{"[0].type", "[1].value", "[2].value", "[3].random", "[4].value", "[5].incr", "[6].dateFormat"} {
		if !strings.Contains(fmt.Sprint(err), "column"+key+": ") {
			t.Errorf("no fault at column%s in:\n%v", key, err)
		}
	}
}

func TestStreamReaderConforms(t *testing.T) {
	plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{New: func(t *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
		reader, err := streamReader(n, `{"type": "long", "incr": "0"}`)
		if err != nil {
			t.Fatal(err)
		}
		want := rows(n)
		for i := range want {
			want[i].Reshape(want[i].Schema()[:1], []int{0})
		}
		return oneSlice{reader}, want
	}})
}

// oneSlice keeps the number of records from growing with the channels.
type oneSlice struct{ plugin.Reader[plugin.Record] }

func (r oneSlice) Open(ctx context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	source, err := r.Reader.Open(ctx, env)
	split := source.Split
	source.Split = func(ctx context.Context, _ int) ([]plugin.Split, error) { return split(ctx, 1) }
	return source, err
}

func TestStreamWriterConforms(t *testing.T) {
	plugintest.TestWriter(t, plugintest.WriterHarness[plugin.Record]{Record: row, New: func(t *testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
		writer, lines := fileWriter(t, "\t")
		return writer, func() (stored []plugin.Record) {
			for _, line := range lines() {
				id, name, _ := strings.Cut(line, "\t")
				n, _ := strconv.ParseInt(id, 10, 64)
				stored = append(stored, plugin.NewRecord(rows(1)[0].Schema(), plugin.Int(n), plugin.Text(name)))
			}
			return stored
		}
	}})
}
