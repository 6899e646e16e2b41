package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/metrics"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func hundred() container.Job[int] {
	return container.Job[int]{Name: "orders", Reader: stream.Generate(100, func(i int64, n *int) { *n = int(i) }), Writer: stream.NewCollector[int]()}
}

// sum adds up the series of a counter or gauge that have a label with the given value.
func sum(m *metrics.Metrics, name, value string) (total float64) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(m)
	families, err := registry.Gather()
	if err != nil {
		log.Panic(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if family.GetName() == name && label.GetValue() == value {
					total += series.GetCounter().GetValue() + series.GetGauge().GetValue()
				}
			}
		}
	}
	return total
}

func Example() {
	registry, job := prometheus.NewRegistry(), hundred()

	jobMetrics := metrics.New(metrics.Options{})
	registry.MustRegister(jobMetrics)
	job.Hooks = append(job.Hooks, jobMetrics.Hooks())

	_, err := job.Run(context.Background())
	fmt.Println(sum(jobMetrics, "sluice_records_total", "written"), err)
	// Output: 100 <nil>
}

func TestRecordsCountLiveAndOnceDespiteARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, job := metrics.New(metrics.Options{}), hundred()
		job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Commit, Nth: 1, Err: plugin.Transient(errors.New("lost"))})
		job.Hooks, job.Limits = []container.Hooks{m.Hooks()}, channel.Limits{RecordsPerSecond: 10}
		run := job.Start(t.Context())
		time.Sleep(5500 * time.Millisecond)
		if read, tasks := sum(m, "sluice_read_records_total", "orders"), sum(m, "sluice_tasks_active", "orders"); read < 45 || read > 55 || tasks != 1 {
			t.Errorf("halfway, %v records were read by %v tasks", read, tasks)
		}
		if _, err := run.Wait(); err != nil {
			t.Fatal(err)
		}
		for series, want := range map[string]float64{
			"sluice_read_records_total orders": 200, "sluice_records_total written": 100, "sluice_task_attempts_total retrying": 1,
			"sluice_runs_total succeeded": 1, "sluice_runs_active orders": 0, "sluice_tasks_active orders": 0,
		} {
			if name, value, _ := strings.Cut(series, " "); sum(m, name, value) != want {
				t.Errorf("%s is %v, want %v", series, sum(m, name, value), want)
			}
		}
		if problems, err := testutil.CollectAndLint(m); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
	})
}

func TestJobNamesAreBounded(t *testing.T) {
	m, job := metrics.New(metrics.Options{MaxJobNames: 3}), hundred()
	job.Hooks = []container.Hooks{m.Hooks()}
	for i := range 10 {
		job.Name = fmt.Sprint("tenant\xff", i)
		if _, err := job.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if series, others := testutil.CollectAndCount(m, "sluice_runs_active"), sum(m, "sluice_runs_total", "other"); series != 4 || others != 7 {
		t.Errorf("%d names, and %v runs of others; want 4 and 7", series, others)
	}
}
