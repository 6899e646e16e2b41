// Package metrics reports jobs to Prometheus.
//
// Register one [Metrics] with the host's own registry, and add its Hooks to any number of
// jobs. No label holds a run, a task, a table or an error's text, and the job names are
// capped, so the number of series is bounded whatever the jobs do.
//
// Where a job runs in steps, as on Temporal, each step counts as a run, and each record is
// counted by the process that moved it.
package metrics

import (
	"cmp"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Options adjusts [New]. The zero value works.
type Options struct {
	// MaxJobNames is how many job names get series of their own. Later ones share the name
	// "other". Zero means 100.
	MaxJobNames int
}

// Metrics is a [prometheus.Collector] of the jobs that have its Hooks.
type Metrics struct {
	runs, attempts, records, read, bytes, waits, phases *prometheus.CounterVec
	runsActive, tasksActive, lastSuccess                *prometheus.GaugeVec
	duration                                            *prometheus.HistogramVec

	maxNames int
	mu       sync.Mutex
	names    map[string]bool
}

// nameLabel is not "job", which Prometheus gives to what it scrapes.
const nameLabel = "job_name"

// New returns metrics that no registry knows yet.
func New(options Options) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{nameLabel}, labels...))
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{nameLabel})
	}
	return &Metrics{
		runs:        counter("sluice_runs_total", "Runs that have ended.", "outcome"),
		attempts:    counter("sluice_task_attempts_total", "Attempts at tasks that have ended.", "outcome"),
		records:     counter("sluice_records_total", "Records of the tasks that have committed or failed for good.", "outcome"),
		read:        counter("sluice_read_records_total", "Records read, as it happens, also by attempts that were retried."),
		bytes:       counter("sluice_read_bytes_total", "Bytes that entered a channel, as it happens."),
		waits:       counter("sluice_wait_seconds_total", "Time that tasks waited for the reader, the writer or a limit.", "on"),
		phases:      counter("sluice_phase_seconds_total", "Time spent in the phases that have ended.", "phase"),
		runsActive:  gauge("sluice_runs_active", "Runs under way."),
		tasksActive: gauge("sluice_tasks_active", "Attempts at tasks under way."),
		lastSuccess: gauge("sluice_last_success_timestamp_seconds", "When a run last published its records."),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_run_duration_seconds", Help: "Length of the runs that have ended.",
			Buckets: []float64{0.1, 1, 10, 60, 300, 1800, 3600, 4 * 3600, 24 * 3600},
		}, []string{nameLabel}),
		maxNames: cmp.Or(options.MaxJobNames, 100),
		names:    map[string]bool{},
	}
}

func (m *Metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{
		m.runs, m.attempts, m.records, m.read, m.bytes, m.waits, m.phases,
		m.runsActive, m.tasksActive, m.lastSuccess, m.duration,
	}
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.collectors() {
		c.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.collectors() {
		c.Collect(out)
	}
}

// label returns the name under which a job is reported.
func (m *Metrics) label(job string) string {
	job = strings.ToValidUTF8(job, "\uFFFD") // the client panics on any other
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.names[job] && len(m.names) >= m.maxNames {
		return "other"
	}
	m.names[job] = true
	return job
}
