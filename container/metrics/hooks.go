package metrics

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

// The outcomes of a run.
const (
	succeeded = "succeeded"
	failed    = "failed"
	canceled  = "canceled"
)

// Hooks returns the hooks that feed m. They may serve many jobs at once.
func (m *Metrics) Hooks() container.Hooks {
	key := new(byte)
	// The hooks that end something are called even if an earlier set's panic kept Start from it.
	with := func(ctx context.Context, f func(*run)) context.Context {
		if r, started := ctx.Value(key).(*run); started {
			f(r)
		}
		return ctx
	}
	return container.Hooks{
		Start: func(ctx context.Context, job string) context.Context {
			return context.WithValue(ctx, key, m.start(job))
		},
		Done: func(ctx context.Context, _ container.Report, err error) {
			with(ctx, func(r *run) { r.end(err) })
		},
		PhaseStart: func(ctx context.Context, _ container.Phase) context.Context {
			return with(ctx, func(r *run) { r.phaseStarted = time.Now() })
		},
		PhaseEnd: func(ctx context.Context, phase container.Phase, _ error) {
			with(ctx, func(r *run) { r.endPhase(phase) })
		},
		TaskStart: func(ctx context.Context, task plugin.Task) context.Context {
			return with(ctx, func(r *run) { r.startAttempt(attempt{task.ID, task.Attempt}) })
		},
		TaskEnd: func(ctx context.Context, task container.TaskStatus, _ error) {
			with(ctx, func(r *run) { r.endAttempt(task) })
		},
		Progress: func(ctx context.Context, snapshot container.Snapshot) {
			with(ctx, func(r *run) { r.progress(snapshot) })
		},
		Success: func(ctx context.Context, _ container.Report) error {
			with(ctx, func(r *run) { m.lastSuccess.WithLabelValues(r.name).SetToCurrentTime() })
			return nil
		},
	}
}

// A run is what the hooks remember between Start and Done.
type run struct {
	*Metrics
	name                  string
	started, phaseStarted time.Time

	mu      sync.Mutex
	counted map[attempt]exchanger.Counts // of the attempts under way
}

type attempt struct{ task, number int }

func (m *Metrics) start(job string) *run {
	r := &run{Metrics: m, name: m.label(job), started: time.Now(), phaseStarted: time.Now(), counted: map[attempt]exchanger.Counts{}}
	// An alert on increase() misses the first failure unless its series began at zero.
	for _, outcome := range []string{succeeded, failed, canceled} {
		m.runs.WithLabelValues(r.name, outcome)
	}
	r.countRecords(exchanger.Counts{})
	m.runsActive.WithLabelValues(r.name).Inc()
	return r
}

func (r *run) end(err error) {
	outcome := succeeded
	if errors.Is(err, context.Canceled) {
		outcome = canceled
	} else if err != nil {
		outcome = failed
	}
	r.runs.WithLabelValues(r.name, outcome).Inc()
	r.duration.WithLabelValues(r.name).Observe(time.Since(r.started).Seconds())
	r.runsActive.WithLabelValues(r.name).Dec()
}

func (r *run) endPhase(phase container.Phase) {
	now := time.Now()
	r.phases.WithLabelValues(r.name, string(phase)).Add(now.Sub(r.phaseStarted).Seconds())
	r.phaseStarted = now
}

func (r *run) startAttempt(a attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counted[a] = exchanger.Counts{}
	r.tasksActive.WithLabelValues(r.name).Inc()
}

func (r *run) progress(snapshot container.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, task := range snapshot.TaskStatus {
		if task.State == container.TaskRunning {
			r.catchUp(task)
		}
	}
}

func (r *run) endAttempt(task container.TaskStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.catchUp(task) {
		return
	}
	delete(r.counted, attempt{task.ID, task.Attempt})
	r.tasksActive.WithLabelValues(r.name).Dec()
	r.attempts.WithLabelValues(r.name, string(task.State)).Inc()
	if task.State != container.TaskRetrying {
		r.countRecords(task.Counts)
	}
	// While a reader waits for a limit, its writer waits too.
	r.countWait(container.BottleneckReader, task.WriterWait-task.LimitWait)
	r.countWait(container.BottleneckWriter, task.ReaderWait)
	r.countWait(container.BottleneckLimit, task.LimitWait)
}

// catchUp counts what an attempt has read since it was last seen, and reports whether it is
// under way. A snapshot can arrive after the end of an attempt that it shows.
func (r *run) catchUp(task container.TaskStatus) bool {
	a := attempt{task.ID, task.Attempt}
	before, running := r.counted[a]
	if running {
		r.read.WithLabelValues(r.name).Add(float64(task.Read - before.Read))
		r.bytes.WithLabelValues(r.name).Add(float64(task.Bytes - before.Bytes))
		r.counted[a] = task.Counts
	}
	return running
}

func (r *run) countRecords(counts exchanger.Counts) {
	r.records.WithLabelValues(r.name, "written").Add(float64(counts.Written))
	r.records.WithLabelValues(r.name, "filtered").Add(float64(counts.Filtered))
	r.records.WithLabelValues(r.name, "rejected").Add(float64(counts.Rejected))
}

func (r *run) countWait(on container.Bottleneck, wait time.Duration) {
	r.waits.WithLabelValues(r.name, string(on)).Add(max(0, wait).Seconds())
}
