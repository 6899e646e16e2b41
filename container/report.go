package container

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

// A Report says what a run has done. After success, Read = Written + Filtered + Rejected.
// After a failure, Written is what the target holds of it, and the other counts include
// the last attempts of the tasks that failed. A resumed run's report covers the whole run.
type Report struct {
	Job     string        `json:"job,omitempty"`
	RunID   string        `json:"runId"`
	Started time.Time     `json:"started"`
	Elapsed time.Duration `json:"elapsedNanos"`

	exchanger.Counts
	// Staged is the records that were committed but not published, and so not Written.
	Staged int64 `json:"staged,omitempty"`

	Tasks          int `json:"tasks"`
	TasksCommitted int `json:"tasksCommitted"`
	// TasksResumed is how many of those had committed before this process began.
	TasksResumed int `json:"tasksResumed,omitempty"`
	// Retries counts the attempts that failed and were made again.
	Retries int `json:"retries,omitempty"`

	Tables []TableReport `json:"tables,omitempty"`
	// FirstRejects holds up to ten; [Hooks.Reject] sees all.
	FirstRejects []exchanger.Reject `json:"firstRejects,omitempty"`
}

const reportedRejects = 10

// String sums the report up, as in "read 1000, written 911, filtered 89, rejected 0 in 10ms".
func (r Report) String() string {
	return fmt.Sprintf("read %d, written %d, filtered %d, rejected %d in %v", r.Read, r.Written, r.Filtered, r.Rejected, r.Elapsed.Round(time.Millisecond))
}

// A TableReport is one table's part of a [Report].
type TableReport struct {
	Name string `json:"name"`
	exchanger.Counts
	Tasks          int `json:"tasks"`
	TasksCommitted int `json:"tasksCommitted"`
}

// A Bottleneck is what a job has spent the most time waiting for.
type Bottleneck string

// The bottlenecks. There is none before anything has waited.
const (
	BottleneckNone   Bottleneck = ""
	BottleneckReader Bottleneck = "reader" // transformers run on its goroutine, and count as it
	BottleneckWriter Bottleneck = "writer"
	BottleneckLimit  Bottleneck = "limit"
)

// Bottleneck names what to speed up, from the wait times.
func (r Report) Bottleneck() Bottleneck {
	// While a reader waits for a limit, its writer waits too.
	forReader := r.WriterWait - r.LimitWait
	switch max(forReader, r.ReaderWait, r.LimitWait) {
	case 0:
		return BottleneckNone
	case r.LimitWait:
		return BottleneckLimit
	case r.ReaderWait:
		return BottleneckWriter
	default:
		return BottleneckReader
	}
}

// A Snapshot is a running job at one moment. Its counts include the attempts under way,
// so they step back when one is retried.
type Snapshot struct {
	Report
	Phase  Phase          `json:"phase"`
	Paused bool           `json:"paused"`
	Limits channel.Limits `json:"limits"`

	// The rates of reading, over the last few seconds or since the snapshot before.
	RecordsPerSecond float64 `json:"recordsPerSecond"`
	BytesPerSecond   float64 `json:"bytesPerSecond"`

	// Progress runs from 0 to 1, by the reader's estimates or else by tasks.
	Progress float64 `json:"progress"`
	// TimeLeft is zero while it is unknown.
	TimeLeft time.Duration `json:"timeLeftNanos"`

	TaskStatus []TaskStatus `json:"taskStatus"`
}

// A TaskStatus is one task at one moment.
type TaskStatus struct {
	ID      int       `json:"id"`
	Table   string    `json:"table,omitempty"`
	Label   string    `json:"label,omitempty"`
	State   TaskState `json:"state"`
	Attempt int       `json:"attempt"`
	// Counts are those of the latest attempt.
	exchanger.Counts
}

// A TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	TaskWaiting   TaskState = "waiting"
	TaskRunning   TaskState = "running"
	TaskRetrying  TaskState = "retrying"
	TaskCommitted TaskState = "committed"
	TaskFailed    TaskState = "failed"
)

// A TaskResult is what a task left when it committed. It is plain data.
type TaskResult struct {
	RunID string `json:"runId"`
	Task  int    `json:"task"`
	exchanger.Counts
	Retries  int      `json:"retries,omitempty"`
	Receipts [][]byte `json:"receipts,omitempty"`
}

// A TaskError is the error of a task that has failed for good.
type TaskError struct {
	Task  plugin.Task
	Table string
	Err   error
}

func (e *TaskError) Error() string {
	text := fmt.Sprintf("task %d", e.Task.ID)
	if name := cmp.Or(e.Task.Split.Label, e.Table); name != "" {
		text += " (" + name + ")"
	}
	if e.Task.Attempt > 1 {
		text += fmt.Sprintf(", attempt %d", e.Task.Attempt)
	}
	return text + ": " + e.Err.Error()
}

func (e *TaskError) Unwrap() error { return e.Err }
