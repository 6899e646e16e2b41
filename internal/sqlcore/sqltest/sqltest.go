// Package sqltest holds what the tests of the SQL connectors share.
package sqltest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// A Job moves records.
type Job = container.Job[plugin.Record]

// Run runs a job that must succeed. It retries without much delay.
func Run(t testing.TB, job Job) container.Report {
	t.Helper()
	job.Retry.Delay = 10 * time.Millisecond
	report, err := job.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// Fail runs a job that must fail with an error that holds each of the given texts.
func Fail(t testing.TB, job Job, texts ...string) container.Report {
	t.Helper()
	job.Retry.Delay = 10 * time.Millisecond
	report, err := job.Run(t.Context())
	if err == nil {
		t.Fatalf("the job succeeded; want an error with %q", texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error lacks %q: %v", text, err)
		}
	}
	return report
}

// Rejects runs a job that may reject any number of records, and returns them.
func Rejects(t testing.TB, job Job) (rejects []exchanger.Reject) {
	t.Helper()
	job.ErrorLimit.Share = 1
	job.Hooks = append(job.Hooks, container.Hooks{Reject: func(_ context.Context, r exchanger.Reject) error {
		rejects = append(rejects, r)
		return nil
	}})
	Run(t, job)
	return rejects
}

// Read returns what a job's reader gives, each record as its values with "|" between, sorted.
func Read(t testing.TB, job Job) []string {
	t.Helper()
	sink := stream.NewCollector[plugin.Record]()
	job.Writer = sink
	Run(t, job)
	lines := []string{}
	for _, rec := range sink.Records() {
		values := make([]string, rec.Len())
		for i := range values {
			values[i] = rec.Get(i).String()
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	slices.Sort(lines)
	return lines
}

// Text returns a reader of text columns. header and each row have "|" between the fields,
// and "NULL" is NULL.
func Text(header string, rows ...string) plugin.Reader[plugin.Record] {
	var schema plugin.Schema
	for name := range strings.SplitSeq(header, "|") {
		schema = append(schema, plugin.Column{Name: name, Kind: plugin.KindText})
	}
	return Typed(schema, rows...)
}

// Typed is [Text] for a source that claims the given schema.
func Typed(schema plugin.Schema, rows ...string) plugin.Reader[plugin.Record] {
	records := make([]plugin.Record, len(rows))
	for i, row := range rows {
		records[i].Reset(schema)
		for j, field := range strings.Split(row, "|") {
			if field != "NULL" {
				records[i].Set(j, plugin.Text(field))
			}
		}
	}
	return stream.WithSchema(stream.FromSlice(records), schema)
}

// Lines returns n lines, each format with its number, from 1.
func Lines(n int, format string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(format, i+1)
	}
	return lines
}

// Join returns each row as one line with "|" between its fields.
func Join(rows [][]string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "|")
	}
	return lines
}

// Equal fails the test unless got holds exactly the lines of want, in order.
func Equal(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("(-want +got):\n%.2000s", cmp.Diff(want, got))
	}
}

// BeforeTask returns hooks that call do before the first attempt at the task with that id.
func BeforeTask(id int, do func()) []container.Hooks {
	return []container.Hooks{{TaskStart: func(ctx context.Context, task plugin.Task) context.Context {
		if task.ID == id && task.Attempt == 1 {
			do()
		}
		return ctx
	}}}
}

// OneAtATime returns hooks that keep a job's splits but run its tasks in turn.
func OneAtATime() container.Hooks {
	return container.Hooks{Schedule: func(_ context.Context, plan *container.Plan) error {
		for i := range plan.Groups {
			plan.Groups[i].Channels = 1
		}
		return nil
	}}
}
