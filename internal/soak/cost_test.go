//go:build linux

package soak_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/metrics"
	"github.com/sluice-etl/sluice/container/tracing"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func must[T any](value T, err error) func(*testing.B) T {
	return func(b *testing.B) T {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
		return value
	}
}

// cpuOf returns the CPU time that this process spends during work.
func cpuOf(work func()) time.Duration {
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before) // it fails only for a wrong argument
	work()
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

// BenchmarkObservers runs a job with and without metrics and traces, in turn. The empty job
// shows their fixed cost, which the noise of a real one hides.
func BenchmarkObservers(b *testing.B) {
	dir := b.TempDir()
	text := []byte("id,customer,amount,placed,note\n")
	for i := range 500_000 {
		text = fmt.Appendf(text, "%d,customer %d,%d.25,2024-01-02 10:%02d:00,\"fragile, keep upright\"\n", i, i%977, i%1000, i%60)
	}
	must(0, os.WriteFile(filepath.Join(dir, "in.csv"), text, 0o600))(b)
	provider := trace.NewTracerProvider(trace.WithBatcher(tracetest.NewNoopExporter()))
	defer func() { must(0, provider.Shutdown(context.Background()))(b) }()
	observers := []container.Hooks{metrics.New(metrics.Options{}).Hooks(), tracing.Hooks(provider)}

	for name, plain := range map[string]container.Job[plugin.Record]{
		"csv": {
			Reader:   file.NewReader(file.ReaderConfig{Path: filepath.Join(dir, "in.csv")}),
			Writer:   file.NewWriter(file.WriterConfig{Path: filepath.Join(dir, "out.csv"), Mode: file.Replace}),
			Channels: 2,
		},
		"empty": {Reader: stream.FromSlice[plugin.Record](nil), Writer: stream.Discard[plugin.Record]()},
	} {
		observed := plain
		observed.Hooks = observers
		b.Run(name, func(b *testing.B) {
			var without, with time.Duration
			for b.Loop() {
				without += cpuOf(func() { must(plain.Run(b.Context()))(b) })
				with += cpuOf(func() { must(observed.Run(b.Context()))(b) })
			}
			b.ReportMetric(float64(without.Microseconds())/float64(b.N), "plain-cpu-µs")
			b.ReportMetric(float64(with.Microseconds())/float64(b.N), "observed-cpu-µs")
		})
	}
}

// BenchmarkPortion measures what one activity does, from PostgreSQL to PostgreSQL: it opens
// the plugins and runs tasks, each entered in the ledger. The shapes give the cost of a
// portion, of a task and of a row of about 200 bytes.
func BenchmarkPortion(b *testing.B) {
	for _, shape := range []struct {
		name        string
		tasks, rows int
		writes      bool
	}{{"empty", 1, 0, true}, {"100-empty-tasks", 100, 0, true}, {"200000-rows", 1, 200_000, true}, {"200000-rows-read-only", 1, 200_000, false}} {
		b.Run(shape.name, func(b *testing.B) {
			db := testserver.NewDatabase(b, testserver.Postgres)
			db.Exec(b, fmt.Sprintf(`CREATE TABLE source AS SELECT g::bigint AS id, g %% 977 AS customer, (g %% 1000 / 4.0)::numeric(12, 2) AS amount,
				now() AS placed, md5(g::text) AS code, repeat(md5(g::text), 4) AS note FROM generate_series(1, %d) g`, shape.rows),
				"CREATE TABLE target (LIKE source)", "VACUUM source")
			job := container.Job[plugin.Record]{
				Reader: postgres.NewReader(postgres.ReaderConfig{URL: db.URL, Table: "source"}),
				Writer: stream.Discard[plugin.Record](),
				Hooks: []container.Hooks{{Split: func(_ context.Context, plan *container.Plan) error {
					for len(plan.Tasks) < shape.tasks {
						plan.Tasks = append(plan.Tasks, plan.Tasks[0])
					}
					return nil
				}}},
			}
			if shape.writes {
				job.Writer = postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: "target"})
			}
			var worker, server time.Duration
			for b.Loop() {
				plan := must(job.Plan(b.Context()))(b)
				server -= sessionsCPU(b, db)
				worker += cpuOf(func() { must(job.RunGroup(b.Context(), plan, plan.Groups[0]))(b) })
				server += sessionsCPU(b, db)
				must(0, job.Cleanup(b.Context(), plan))(b)
				db.Exec(b, "TRUNCATE target")
			}
			b.ReportMetric(worker.Seconds()*1000/float64(b.N), "worker-cpu-ms")
			b.ReportMetric(server.Seconds()*1000/float64(b.N), "server-cpu-ms")
		})
	}
}

// sessionsCPU returns the CPU time of the server's sessions that have ended.
func sessionsCPU(b *testing.B, db *testserver.Database) (total time.Duration) {
	time.Sleep(200 * time.Millisecond) // for those that were just closed to exit
	pid := db.Value(b, `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)`)
	stat := strings.Fields(string(must(os.ReadFile("/proc/" + pid + "/stat"))(b)))
	for _, ticks := range stat[15:17] { // cutime and cstime
		total += time.Duration(must(strconv.Atoi(ticks))(b)) * 10 * time.Millisecond
	}
	return total
}
