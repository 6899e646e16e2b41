package container

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

// A tracker knows where each task of a run stands, and turns that into reports.
type tracker struct {
	limiter *channel.Limiter // the job's own

	mu          sync.Mutex
	head        Report // what does not come from the tasks
	ended       bool
	phase       Phase
	unpublished bool
	tables      []plugin.Table
	tasks       []trackedTask
	index       map[int]int // of tasks, by ID

	begun        sample // when tasks began to run here
	older, newer sample // for the rates
}

type trackedTask struct {
	plugin.Task
	state  TaskState
	live   func() exchanger.Counts // while it runs
	result TaskResult
}

type sample struct {
	at             time.Time
	records, bytes int64
	progress       float64
}

func newTracker(job string, limits channel.Limits) *tracker {
	return &tracker{limiter: channel.NewLimiter(limits), head: Report{Job: job, Started: time.Now()}}
}

func (t *tracker) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// track starts to follow tasks, of which some may have results already.
func (t *tracker) track(plan *Plan, tasks []plugin.Task, done []TaskResult, staged bool) {
	t.update(func() {
		t.tables, t.unpublished = plan.Tables, staged
		t.tasks, t.index = make([]trackedTask, len(tasks)), make(map[int]int, len(tasks))
		for i, task := range tasks {
			t.tasks[i], t.index[task.ID] = trackedTask{Task: task, state: TaskWaiting}, i
		}
		for _, result := range done {
			task := &t.tasks[t.index[result.Task]]
			task.state, task.result = TaskCommitted, result
		}
		report, progress := t.sum(nil)
		t.begun = sample{time.Now(), report.Read, report.Bytes, progress}
		t.older, t.newer = t.begun, t.begun
	})
}

// pending returns the task with the given ID, unless it has committed.
func (t *tracker) pending(id int) (task plugin.Task, ok bool) {
	t.update(func() {
		tracked := &t.tasks[t.index[id]]
		task, ok = tracked.Task, tracked.state != TaskCommitted
	})
	return task, ok
}

func (t *tracker) start(task plugin.Task, live func() exchanger.Counts) {
	t.update(func() {
		tracked := &t.tasks[t.index[task.ID]]
		tracked.Task, tracked.state, tracked.live = task, TaskRunning, live
	})
}

// end records how an attempt ended, and returns the task's status with that attempt's counts.
func (t *tracker) end(state TaskState, result TaskResult) (status TaskStatus) {
	t.update(func() {
		tracked := &t.tasks[t.index[result.Task]]
		tracked.state, tracked.live, tracked.result = state, nil, result
		status = t.status(tracked)
		if state == TaskRetrying {
			tracked.result = TaskResult{Retries: result.Retries + 1}
		}
	})
	return status
}

func (t *tracker) status(task *trackedTask) TaskStatus {
	status := TaskStatus{
		ID: task.ID, Table: t.tables[task.Split.Table].Name, Label: task.Split.Label,
		State: task.state, Attempt: task.Attempt, Counts: task.result.Counts,
	}
	if task.live != nil {
		status.Counts = task.live()
	}
	return status
}

// noteReject reports whether reject is one of the first, which the report shows.
func (t *tracker) noteReject(reject exchanger.Reject) (first bool) {
	t.update(func() {
		if first = len(t.head.FirstRejects) < reportedRejects; first {
			t.head.FirstRejects = append(t.head.FirstRejects, reject)
		}
	})
	return first
}

// results returns those of the tasks that have committed, in source order.
func (t *tracker) results() (results []TaskResult) {
	t.update(func() {
		for _, task := range t.tasks {
			if task.state == TaskCommitted {
				results = append(results, task.result)
			}
		}
	})
	return results
}

func (t *tracker) report() (report Report) {
	t.update(func() { report, _ = t.sum(nil) })
	return report
}

// sum adds up the tasks, and shows each one to visit if that is not nil.
func (t *tracker) sum(visit func(TaskStatus)) (report Report, progress float64) {
	report = t.head
	report.FirstRejects = slices.Clone(report.FirstRejects)
	if !t.ended {
		report.Elapsed = time.Since(report.Started)
	}
	for _, table := range t.tables {
		report.Tables = append(report.Tables, TableReport{Name: table.Name})
	}
	estimated := !slices.ContainsFunc(t.tasks, func(task trackedTask) bool { return task.Split.Records <= 0 })
	var done, all float64
	for i := range t.tasks {
		task := &t.tasks[i]
		status, table := t.status(task), &report.Tables[task.Split.Table]
		if visit != nil {
			visit(status)
		}
		if t.unpublished {
			report.Staged, status.Written = report.Staged+status.Written, 0
		}
		report.Add(status.Counts)
		table.Add(status.Counts)
		report.Retries += task.result.Retries
		report.Tasks++
		table.Tasks++

		weight := 1.0
		if estimated {
			weight = float64(task.Split.Records)
		}
		all += weight
		if task.state == TaskCommitted {
			report.TasksCommitted++
			table.TasksCommitted++
			done += weight
		} else if task.Split.Records > 0 {
			done += weight * min(0.99, float64(status.Read)/float64(task.Split.Records))
		}
	}
	if all > 0 {
		progress = done / all
	}
	return report, progress
}

func (t *tracker) snapshot() Snapshot {
	const rateWindow = 2 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	s := Snapshot{Phase: t.phase, Paused: t.limiter.Paused(), Limits: t.limiter.Limits()}
	s.Report, s.Progress = t.sum(func(status TaskStatus) { s.TaskStatus = append(s.TaskStatus, status) })
	if t.begun.at.IsZero() || t.ended {
		return s
	}

	now := sample{time.Now(), s.Read, s.Bytes, s.Progress}
	if now.at.Sub(t.newer.at) >= rateWindow {
		t.older, t.newer = t.newer, now
	}
	if seconds := now.at.Sub(t.older.at).Seconds(); seconds > 0 {
		s.RecordsPerSecond = max(0, float64(now.records-t.older.records)/seconds)
		s.BytesPerSecond = max(0, float64(now.bytes-t.older.bytes)/seconds)
	}
	if gained := now.progress - t.begun.progress; gained > 0 {
		const century = float64(100 * 365 * 24 * time.Hour)
		s.TimeLeft = time.Duration(min(century, float64(now.at.Sub(t.begun.at))*(1-now.progress)/gained))
	}
	return s
}
