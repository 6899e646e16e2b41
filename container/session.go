package container

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// A session is one process's part in a run: all of it, or one step.
// This file takes it through the lifecycle.
type session[T any] struct {
	job     *Job[T]
	hooks   hookList
	tracker *tracker

	dry      bool // nothing may be changed
	stepwise bool // the host keeps the plan and the results

	plan      *Plan
	stage     stage // how far the run had come when it was last stored
	fresh     bool  // this session made the plan, so nobody else has begun its tasks
	over      bool  // the run cannot go on after this session, so the plugins clean up
	published bool  // the writer's Post has succeeded
	journal   journal
	plugins[T]

	lanes    lanes[T]
	holder   holder
	rejected atomic.Int64 // in committed and running attempts
	careful  atomic.Bool  // a streamed write has met a bad record
	rejects  sync.Mutex   // orders the Reject hooks
}

func newSession[T any](j Job[T]) *session[T] {
	job := j.withDefaults()
	return &session[T]{job: job, hooks: newHookList(job.Hooks), tracker: newTracker(job.Name, job.Limits)}
}

func (s *session[T]) newPlan(cursor []byte) {
	s.stage = stageNew
	s.plan = &Plan{
		Version: planVersion, RunID: strings.ToLower(rand.Text()[:16]), Started: time.Now(),
		Fingerprint: s.job.State.Fingerprint, Cursor: cursor,
	}
}

// do runs work between the Start hooks and the close phase.
func (s *session[T]) do(ctx context.Context, work func(context.Context) error) (Report, error) {
	ctx, err := s.hooks.start(ctx, "Start", func(ctx context.Context, h *Hooks) context.Context { return h.Start(ctx, s.job.Name) })
	if err == nil {
		err = s.job.validate()
	}
	if err == nil {
		err = s.withDeadline(ctx, work)
	}

	live, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	cause := err
	err = also(err, s.phase(live, PhaseClose, func(ctx context.Context) error {
		s.close(ctx, cause)
		return nil
	}))

	s.tracker.update(func() { s.tracker.ended, s.tracker.head.Elapsed = true, time.Since(s.tracker.head.Started) })
	report := s.tracker.report()
	log := s.job.Logger.With("run", report.RunID, "read", report.Read, "written", report.Written,
		"filtered", report.Filtered, "rejected", report.Rejected, "elapsed", report.Elapsed)
	if err != nil {
		log.ErrorContext(ctx, "job failed", "error", err)
	} else {
		log.InfoContext(ctx, "job succeeded")
	}
	return report, also(err, s.hooks.notify("Done", func(h *Hooks) { h.Done(live, report, err) }))
}

func (s *session[T]) withDeadline(ctx context.Context, work func(context.Context) error) error {
	if timeout := s.job.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the job's timeout of %v has passed: %w", timeout, context.DeadlineExceeded))
		defer cancel()
	}
	err := guard.Call(func() error { return work(ctx) })
	// Drivers report a cancellation in words of their own.
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

// phase runs one phase between its hooks.
func (s *session[T]) phase(ctx context.Context, phase Phase, work func(context.Context) error) error {
	if phase != PhaseClose && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.tracker.update(func() { s.tracker.phase = phase })
	s.job.Logger.DebugContext(ctx, "phase started", "phase", phase)
	ctx, err := s.hooks.start(ctx, "PhaseStart", func(ctx context.Context, h *Hooks) context.Context { return h.PhaseStart(ctx, phase) })
	if err == nil {
		err = guard.Call(func() error { return work(ctx) })
	} else if phase == PhaseClose {
		err = errors.Join(err, guard.Call(func() error { return work(ctx) }))
	}
	return also(err, s.hooks.notify("PhaseEnd", func(h *Hooks) { h.PhaseEnd(ctx, phase, err) }))
}

// whole is the work of Job.Run.
func (s *session[T]) whole(ctx context.Context) error {
	err := s.makePlan(ctx, func(ctx context.Context) error {
		if err := s.trackAll(ctx); err != nil {
			return err
		}
		return s.runStages(ctx, s.plan.Stages())
	})
	if err != nil || s.stage == stageSucceeded {
		return err
	}
	return s.finish(ctx)
}

// makePlan goes from preHandle to schedule, skipping what a stored run has done, and
// calls run within the schedule phase.
func (s *session[T]) makePlan(ctx context.Context, run func(context.Context) error) error {
	err := s.phase(ctx, PhasePreHandle, func(ctx context.Context) error {
		return s.hooks.fire("PreHandle", func(h *Hooks) error { return h.PreHandle(ctx) })
	})
	if err == nil {
		err = s.phase(ctx, PhaseInit, s.openOrResume)
	}
	if err == nil && s.stage < stagePrepared && !s.dry {
		err = s.phase(ctx, PhasePrepare, s.prepare)
	}
	if err == nil && s.stage < stagePlanned {
		err = s.phase(ctx, PhaseSplit, s.split)
	}
	if err != nil || s.stage == stageSucceeded {
		return err
	}
	return s.phase(ctx, PhaseSchedule, func(ctx context.Context) error {
		if s.stage < stagePlanned {
			if err := s.schedule(ctx); err != nil {
				return err
			}
		}
		return run(ctx)
	})
}

func (s *session[T]) prepare(ctx context.Context) (err error) {
	if err := s.store(ctx, stageNew); err != nil {
		return err
	}
	s.over = true // until a resumable run has stored that it is prepared
	if err := call(ctx, "prepare the reader", s.source.Prepare); err != nil {
		return err
	}
	if err := call(ctx, "prepare the writer", s.sink.Prepare); err != nil {
		return err
	}
	if err := s.hooks.fire("Prepare", func(h *Hooks) error { return h.Prepare(ctx) }); err != nil {
		return err
	}
	if s.plan.SinkMemo, err = memo(s.sink.Lifecycle); err != nil {
		return err
	}
	if err := s.store(ctx, stagePrepared); err != nil {
		return err
	}
	s.over = !s.resumable()
	return nil
}

func (s *session[T]) split(ctx context.Context) error {
	splits, err := s.splits(ctx)
	if err != nil {
		return fmt.Errorf("split: %w", err)
	}
	orders := make([]plugin.Order, len(s.plan.Tables))
	if s.sink.Order != nil {
		for table := range orders {
			orders[table] = s.sink.Order(table)
		}
	}
	s.plan.Tasks = newTasks(splits, orders)
	if s.plan.SourceMemo, err = memo(s.source.Lifecycle); err != nil {
		return err
	}
	if s.source.Cursor != nil {
		s.plan.NextCursor = s.source.Cursor()
	}
	if err := s.hooks.fire("Split", func(h *Hooks) error { return h.Split(ctx, s.plan) }); err != nil {
		return err
	}
	return s.plan.numberTasks()
}

func (s *session[T]) splits(ctx context.Context) (splits []plugin.Split, err error) {
	if s.source.Split == nil {
		for table := range s.plan.Tables {
			splits = append(splits, plugin.Split{Table: table})
		}
		return splits, nil
	}
	if splits, err = s.source.Split(ctx, s.job.Channels); err != nil {
		return nil, err
	}
	for _, split := range splits {
		if err := s.plan.checkSplit(split); err != nil {
			return nil, err
		}
	}
	return splits, nil
}

func (s *session[T]) schedule(ctx context.Context) error {
	s.plan.Groups = deal(s.plan.Tasks, s.job.Channels, s.job.GroupChannels)
	if err := s.hooks.fire("Schedule", func(h *Hooks) error { return h.Schedule(ctx, s.plan) }); err != nil {
		return err
	}
	if err := s.plan.numberGroups(); err != nil {
		return fmt.Errorf("schedule: %w", err)
	}
	s.job.Logger.InfoContext(ctx, "job planned", "run", s.plan.RunID, "tasks", len(s.plan.Tasks), "groups", len(s.plan.Groups))
	s.fresh = true
	return s.store(ctx, stagePlanned)
}

// finish goes from post to hooks, once every task has committed.
func (s *session[T]) finish(ctx context.Context) error {
	if err := s.job.checkTotals(s.tracker.report().Counts); err != nil {
		// Resuming could only fail in the same way, so a run that has published nothing ends.
		s.over = s.over || s.resumable() && (s.sink.Staged || s.tracker.report().Written == 0)
		return err
	}
	err := s.phase(ctx, PhasePost, func(ctx context.Context) error {
		if err := s.post(ctx); err != nil {
			return err
		}
		return s.hooks.fire("Post", func(h *Hooks) error { return h.Post(ctx, s.tracker.report()) })
	})
	if err != nil {
		return err
	}
	// The data is published: a cancellation that comes now must not call that a failure.
	ctx, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	err = s.phase(ctx, PhasePostHandle, func(ctx context.Context) error {
		return s.hooks.fire("PostHandle", func(h *Hooks) error { return h.PostHandle(ctx, s.tracker.report()) })
	})
	if err != nil {
		return err
	}
	err = s.phase(ctx, PhaseHooks, func(ctx context.Context) error {
		return s.hooks.fire("Success", func(h *Hooks) error { return h.Success(ctx, s.tracker.report()) })
	})
	if err != nil {
		return err
	}
	if err := s.storeSuccess(ctx); err != nil {
		return err
	}
	s.over = true
	return nil
}

func (s *session[T]) post(ctx context.Context) error {
	if err := call(ctx, "release the source", s.source.Release); err != nil {
		return err
	}
	var receipts []plugin.Receipt
	for _, result := range s.tracker.results() {
		for _, data := range result.Receipts {
			receipts = append(receipts, plugin.Receipt{Task: result.Task, Table: s.plan.Tasks[result.Task].Split.Table, Data: data})
		}
	}
	post := func(side string, life plugin.Lifecycle) error {
		if life.Post == nil {
			return nil
		}
		// Post bears repeating for a resume, but statements of the user's in it may not,
		// so it is never retried unasked.
		return call(ctx, "post of the "+side, func(ctx context.Context) error { return life.Post(ctx, receipts) })
	}
	if err := post("writer", s.sink.Lifecycle); err != nil {
		return err
	}
	s.published = true
	s.tracker.update(func() { s.tracker.unpublished = false })
	return post("reader", s.source.Lifecycle)
}

// close cleans up after a run that is over, and releases the plugins and the state.
// What goes wrong here changes no data, so it is logged and fails no job: a caller who
// ran a job again because of it would double its records.
func (s *session[T]) close(ctx context.Context, cause error) {
	var errs []error
	if s.published {
		cause = nil // whatever failed later, the plugins must not take the data back
	}
	if s.over {
		errs = append(errs, s.cleanup(ctx, cause))
	}
	errs = append(errs, s.plugins.close(ctx))
	if s.over && s.resumable() {
		errs = append(errs, s.journal.forgetRun(ctx))
	}
	if err := errors.Join(append(errs, s.journal.unlock(ctx))...); err != nil {
		s.job.Logger.WarnContext(ctx, "closing failed", "error", err)
	}
}
