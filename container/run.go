package container

import (
	"context"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/internal/guard"
)

// Run runs the job to its end. It returns a report even on failure, turns a panic in a
// plugin or hook into an error, and leaves no goroutine or connection behind.
// Cancelling ctx rolls back the open transactions.
func (j Job[T]) Run(ctx context.Context) (Report, error) {
	s := newSession(j, wholeRun)
	return s.do(ctx, s.whole)
}

// Start runs the job on a goroutine of its own.
func (j Job[T]) Start(ctx context.Context) *Run {
	ctx, cancel := context.WithCancel(ctx)
	s := newSession(j, wholeRun)
	r := &Run{tracker: s.tracker, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		defer cancel()
		r.err = guard.ErrExited
		r.report, r.err = s.do(ctx, s.whole)
	}()
	return r
}

// A Run is a job that has been started. Its methods are safe for concurrent use, also
// after it has ended.
type Run struct {
	tracker *tracker
	cancel  context.CancelFunc
	done    chan struct{}
	report  Report
	err     error
}

// Snapshot returns where the job stands.
func (r *Run) Snapshot() Snapshot { return r.tracker.snapshot() }

// Pause holds each reader at its next batch, and starts no new task. Transactions stay
// open and the job's Timeout runs on, but a pause is no stall.
func (r *Run) Pause() { r.tracker.limiter.Pause() }

// Resume ends a pause.
func (r *Run) Resume() { r.tracker.limiter.Resume() }

// SetLimits replaces the job's Limits at once.
func (r *Run) SetLimits(limits channel.Limits) { r.tracker.limiter.SetLimits(limits) }

// Cancel asks the job to roll back and end with [context.Canceled]. It does not wait.
func (r *Run) Cancel() { r.cancel() }

// Done is closed when the job has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait waits for the job to end, and returns what [Job.Run] would.
func (r *Run) Wait() (Report, error) {
	<-r.done
	return r.report, r.err
}

// DryRun opens the plugins, validates the job and returns the plan that a fresh run
// would follow. It prepares nothing, writes nothing and leaves the job's state as it is.
// The hooks up to Schedule are called, except Prepare.
func (j Job[T]) DryRun(ctx context.Context) (*Plan, error) {
	return newSession(j, dryRun).planOnly(ctx)
}
