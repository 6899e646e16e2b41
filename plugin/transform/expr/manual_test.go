package expr_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
	"github.com/sluice-etl/sluice/plugin/transform"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

// A manual is what docs/transformers.md claims.
type manual struct {
	text     string
	record   plugin.Record
	examples [][2]string // an expression and its result
}

func readManual(t testing.TB) manual {
	t.Helper()
	data, err := os.ReadFile("../../../docs/transformers.md")
	if err != nil {
		t.Fatal(err)
	}
	m := manual{text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	var header []string
	var schema plugin.Schema
	var values []plugin.Value
	for line := range strings.Lines(m.text) {
		cells := strings.Split(line, "|")
		for i, cell := range cells {
			cells[i] = strings.Trim(strings.TrimSpace(cell), "`")
		}
		switch expression := slices.Index(header, "Expression"); {
		case line[0] != '|':
			header = nil
		case header == nil:
			header = cells
		case cells[1] == "---":
		case expression >= 0:
			m.examples = append(m.examples, [2]string{cells[expression], cells[expression+1]})
		case header[1] == "Column":
			column := plugin.Column{Name: cells[1]}
			if err := column.Kind.UnmarshalText([]byte(cells[2])); err != nil {
				t.Fatal(err)
			}
			var v plugin.Value
			if cells[3] != "NULL" {
				v = value(column.Kind, strings.Trim(cells[3], `"`))
			}
			schema, values = append(schema, column), append(values, v)
		}
	}
	m.record = plugin.NewRecord(schema, values...)
	return m
}

func TestEveryExpressionInTheManualGivesItsResult(t *testing.T) {
	m := readManual(t)
	var all strings.Builder
	for _, example := range m.examples {
		all.WriteString(" " + example[0])
		if got, _, _ := strings.Cut(evaluate(t, plugin.Env{}, m.record, example[0]), ": column"); got != example[1] {
			t.Errorf("%s = %s, and the manual says %s", example[0], got, example[1])
		}
	}
	for _, name := range expr.FunctionNames() {
		if !regexp.MustCompile(`\b` + name + `\(`).MatchString(all.String()) {
			t.Errorf("the manual has no example of %s", name)
		}
	}
}

func TestEveryJobInTheManualRuns(t *testing.T) {
	m := readManual(t)
	registry, err := plugin.NewRegistry(slices.Concat(stream.Factories(), transform.Factories(), expr.Factories())...)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, block := range regexp.MustCompile("(?s)```json\n(.*?)```").FindAllStringSubmatch(m.text, -1) {
		file, err := config.Loader{Registry: registry}.Read(strconv.Itoa(i)+".json", strings.NewReader(`{"job": {"content": [{
			"reader": {"name": "streamreader", "parameter": {"column": [{"type": "long", "value": 1}], "sliceRecordCount": 1}},
			"writer": {"name": "streamwriter", "parameter": {}}, `+block[1]+`}]}}`))
		if err != nil || len(file.Warnings) > 0 {
			t.Fatal(err, file)
		}
		job, sink := file.Jobs[0], stream.NewCollector[plugin.Record]()
		job.Reader, job.Writer = stream.WithSchema(stream.FromSlice([]plugin.Record{m.record}), m.record.Schema()), sink
		if _, err := job.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		var changes []string
		for field := range strings.FieldsSeq(sink.Records()[0].String()) {
			if !slices.Contains(strings.Fields(m.record.String()), field) {
				changes = append(changes, regexp.MustCompile(`\d{4}-.*T.*Z`).ReplaceAllString(field, "NOW"))
			}
		}
		got = append(got, strings.Join(changes, " "))
	}
	want := []string{"name=ADA LOVELACE phone=138****5678 total=59.70", "unit_cost=12.5 signup=2024-03-05", "email=ada", "source=crm loaded_at=NOW"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
