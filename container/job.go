// Package container runs jobs: it takes a reader and a writer through their lifecycle,
// splits the work into tasks, schedules these in groups, and retries and resumes them.
//
// Fill in a [Job] and call [Job.Run], or [Job.Start] to watch and steer it. To spread a
// job over processes, call the steps that Run is made of: [Job.Plan], [Job.RunGroup] for
// each group, and [Job.Finish].
package container

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

// A Job moves records of type T from a reader, through transformers, to a writer.
// Only Reader and Writer are required. A Job is only configuration, so it can run again,
// and several times at once.
type Job[T any] struct {
	// Name identifies the job in logs, reports and metrics.
	Name string

	Reader       plugin.Reader[T]
	Transformers []plugin.Transformer[T]
	Writer       plugin.Writer[T]

	// Channels is the most tasks that run at once. Zero means one.
	Channels int
	// GroupChannels is the most channels in one task group. Zero means five.
	GroupChannels int

	// Limits paces the job as a whole, and ChannelLimits each of its channels.
	Limits, ChannelLimits channel.Limits
	// Buffer sizes each channel.
	Buffer exchanger.Buffer
	// Budget, if set, is shared with other jobs.
	Budget *Budget

	// ErrorLimit says how many records may be rejected. By default none may.
	ErrorLimit ErrorLimit
	// MinRecords fails the job, before the writer's Post, if it has read fewer.
	MinRecords int64

	// Timeout is a deadline for the job, or for each step of one that is run in steps.
	// Zero means none.
	Timeout time.Duration
	// StallTimeout fails an attempt whose reader or writer has not moved for so long,
	// unless it says that it is working. Zero means ten minutes; negative, never.
	StallTimeout time.Duration
	Retry        Retry

	// State, if it has a Store, makes the job resumable and keeps its cursor.
	State State

	// Formats holds the time zone and date patterns that the plugins use.
	Formats plugin.Formats

	// Logger receives the job's events. Nil means silence.
	Logger *slog.Logger

	// Hooks are called in order.
	Hooks []Hooks
	// ProgressInterval is the time between calls of [Hooks.Progress]. Zero means a second.
	ProgressInterval time.Duration
}

// An ErrorLimit bounds a job's rejects. Each field above zero is a limit that the job
// must keep; if neither is, it may have no rejects.
type ErrorLimit struct {
	// Records is checked at each reject.
	Records int64
	// Share, from 0 to 1 of the records read, is checked when all tasks have committed,
	// before the writer's Post.
	Share float64
}

var (
	// ErrErrorLimit is wrapped by the error of a job that passed its [ErrorLimit]. If one
	// record passed it, the error also wraps that [*exchanger.Reject].
	ErrErrorLimit = errors.New("error limit passed")

	// ErrTooFewRecords is wrapped by the error of a job that read less than MinRecords.
	ErrTooFewRecords = errors.New("too few records")
)

func (l ErrorLimit) checkCount(rejected int64) error {
	switch {
	case rejected > 0 && l == ErrorLimit{}:
		return fmt.Errorf("%w: the job allows no rejects; mend the record, or set an error limit", ErrErrorLimit)
	case l.Records > 0 && rejected > l.Records:
		return fmt.Errorf("%w: %d rejects, and the job allows %d", ErrErrorLimit, rejected, l.Records)
	}
	return nil
}

// checkTotals judges a run whose tasks have all committed.
func (j *Job[T]) checkTotals(total exchanger.Counts) error {
	if share := j.ErrorLimit.Share; share > 0 && float64(total.Rejected)/float64(max(1, total.Read)) > share {
		return fmt.Errorf("%w: %d of %d records were rejected, and the job allows a share of %v",
			ErrErrorLimit, total.Rejected, total.Read, share)
	}
	if total.Read < j.MinRecords {
		return fmt.Errorf("%w: the source gave %d, and the job expects at least %d", ErrTooFewRecords, total.Read, j.MinRecords)
	}
	return j.ErrorLimit.checkCount(total.Rejected)
}

func (j *Job[T]) validate() error {
	var faults []error
	fault := func(wrong bool, text string) {
		if wrong {
			faults = append(faults, errors.New(text))
		}
	}
	fault(j.Reader == nil, "the job has no Reader")
	fault(j.Writer == nil, "the job has no Writer")
	fault(slices.ContainsFunc(j.Transformers, func(t plugin.Transformer[T]) bool { return t == nil }), "one of the job's Transformers is nil")
	fault(j.Channels < 0 || j.GroupChannels < 0, "Channels and GroupChannels cannot be negative")
	fault(j.ErrorLimit.Records < 0, "ErrorLimit.Records cannot be negative; a Share of 1 allows any number of rejects")
	fault(!(j.ErrorLimit.Share >= 0 && j.ErrorLimit.Share <= 1), "ErrorLimit.Share must be from 0 to 1")
	fault(j.Retry.Attempts < 0 || j.Retry.Delay < 0, "Retry.Attempts and Retry.Delay cannot be negative; one attempt means no retry")
	fault(j.ProgressInterval < 0, "ProgressInterval cannot be negative")
	fault(j.State.Store != nil && j.State.Key == "", "a job with a State.Store needs a Name or a State.Key, to tell its state from other jobs'")
	return errors.Join(append(faults, j.Formats.Validate())...)
}

func (j Job[T]) withDefaults() *Job[T] {
	j.Channels = cmp.Or(j.Channels, 1)
	j.GroupChannels = cmp.Or(j.GroupChannels, 5)
	j.Buffer = j.Budget.fit(j.Buffer)
	j.StallTimeout = max(0, cmp.Or(j.StallTimeout, 10*time.Minute))
	j.Retry.Attempts = cmp.Or(j.Retry.Attempts, 6)
	j.Retry.Delay = cmp.Or(j.Retry.Delay, 500*time.Millisecond)
	j.State.Key = cmp.Or(j.State.Key, j.Name)
	j.State.MaxAge = cmp.Or(j.State.MaxAge, 12*time.Hour)
	j.ProgressInterval = cmp.Or(j.ProgressInterval, time.Second)
	if j.Logger == nil {
		j.Logger = slog.New(slog.DiscardHandler)
	}
	if j.Name != "" {
		j.Logger = j.Logger.With("job", j.Name)
	}
	return &j
}
