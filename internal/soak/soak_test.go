//go:build linux

// Package soak_test checks that a long-lived host gets back all that its jobs took.
package soak_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.uber.org/goleak"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/metrics"
	"github.com/sluice-etl/sluice/container/tracing"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

var jobs = flag.Int64("jobs", 1000, "how many jobs the soak runs; the full one has 10000")

const (
	atOnce  = 50
	records = 100
)

type row struct {
	ID   int64
	Note string
}

type (
	reader = plugin.Reader[row]
	writer = plugin.Writer[row]
)

func TestJobsLeaveNothingBehind(t *testing.T) {
	db, dir := testserver.Dedicated(t, testserver.Postgres, "--max_connections=300").NewDatabase(t), t.TempDir()
	db.DB.SetMaxIdleConns(0)
	db.Exec(t, "CREATE TABLE source (id bigint, note text)", "CREATE TABLE target (id bigint, note text)")
	csv := func(name string) string { return filepath.Join(dir, name+".csv") }
	lite := func(name string) string { return "sqlite:" + filepath.Join(dir, name+".db") }

	readers := []reader{
		stream.Generate(records, func(i int64, r *row) { *r = row{i, "note"} }),
		plugin.ReadAs[row](file.NewReader(file.ReaderConfig{Path: csv("source")})),
		plugin.ReadAs[row](sqlite.NewReader(sqlite.ReaderConfig{URL: lite("source"), Table: "rows"})),
		plugin.ReadAs[row](postgres.NewReader(postgres.ReaderConfig{URL: db.URL, Table: "source"})),
	}
	writers := func(name, table string) []writer {
		return []writer{
			stream.NewCollector[row](),
			plugin.WriteAs[row](file.NewWriter(file.WriterConfig{Path: csv(name), Mode: file.Replace})),
			plugin.WriteAs[row](sqlite.NewWriter(sqlite.WriterConfig{URL: lite(name), Table: "rows", CreateTable: true})),
			plugin.WriteAs[row](postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: table})),
		}
	}
	for _, w := range writers("source", "source") {
		if _, err := (container.Job[row]{Reader: readers[0], Writer: w}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}

	budget := container.NewBudget(container.BudgetConfig{Channels: 32, Bytes: 32 << 20})
	observers := []container.Hooks{metrics.New(metrics.Options{}).Hooks(), tracing.Hooks(trace.NewTracerProvider())}
	broken := errors.New("broken")
	// Every reader meets every writer and every fate, since 16 and 7 have no common factor.
	run := func(n int64, lane string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		job := container.Job[row]{
			Name: lane, Reader: readers[n%4], Writer: writers(lane, "target")[n/4%4],
			Channels: 2, Budget: budget, Hooks: observers, Retry: container.Retry{Delay: time.Millisecond},
		}
		var want error
		switch n % 7 {
		case 0:
			job.Reader, want = stream.FaultyReader(job.Reader, stream.Fault{At: stream.Send, Nth: records / 2, Err: broken}), broken
		case 1:
			job.Writer, want = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Commit, Nth: 1, Err: broken}), broken
		case 2:
			job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Write, Nth: 1, Err: plugin.Transient(broken)})
		case 3:
			job.Transformers = []plugin.Transformer[row]{plugin.TransformerFunc[row](func(context.Context, *row) error { cancel(); return nil })}
			want = context.Canceled
		}
		if report, err := job.Run(ctx); !errors.Is(err, want) || err == nil && report.Written != records {
			t.Errorf("job %d wrote %d records and gave %v, want %v", n, report.Written, err, want)
		}
	}
	soak := func(count int64) {
		var next atomic.Int64
		var lanes sync.WaitGroup
		for lane := range atOnce {
			lanes.Go(func() {
				for n := next.Add(1); n <= count && !t.Failed(); n = next.Add(1) {
					run(n, fmt.Sprint("lane", lane))
				}
			})
		}
		lanes.Wait()
	}

	goroutines, files := goleak.IgnoreCurrent(), openFiles(t)
	soak(2 * 16 * 7) // fills what the libraries keep for good
	heap := liveHeap()
	soak(*jobs)

	goleak.VerifyNone(t, goroutines)
	// Before any collection, which would close a forgotten file.
	if now := openFiles(t); now > files {
		t.Errorf("%d files are open, and %d were", now, files)
	}
	const others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
	for deadline := time.Now().Add(10 * time.Second); db.Value(t, others) != "0"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s connections are left", db.Value(t, others))
		}
	}
	now := liveHeap()
	t.Logf("the heap went from %d to %d KiB", heap>>10, now>>10)
	if now > heap+1<<20 {
		t.Error("the heap has grown by more than 1 MiB")
	}
	runtime.KeepAlive(run)
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
