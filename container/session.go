package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// A session is one process's part in a run: all of it, or one step.
// This file takes it through the lifecycle as far as its tasks, and finish.go from there.
type session[T any] struct {
	job     *Job[T]
	hooks   hookList
	tracker *tracker
	mode    mode

	plan *Plan
	// found is how far others had brought the run, and reached how far it is now.
	found, reached milestone
	journal        journal
	plugins[T]

	exchangers exchangers[T]
	holder     holder
	rejected   atomic.Int64 // in committed and running attempts
	careful    atomic.Bool  // a streamed write has met a bad record
	announcing sync.Mutex   // orders the Reject hooks
}

// A mode is the part of a run that a session plays.
type mode int

const (
	wholeRun  mode = iota // Run and Start
	dryRun                // DryRun, which changes nothing
	firstStep             // Plan
	groupStep             // RunGroup, which leaves the state alone since others run meanwhile
	lastStep              // Finish and Cleanup
)

func (m mode) inSteps() bool { return m >= firstStep }

func newSession[T any](j Job[T], m mode) *session[T] {
	job := j.withDefaults()
	return &session[T]{job: job, hooks: newHookList(job.Hooks), tracker: newTracker(job.Name, job.Limits), mode: m}
}

// takeUp makes the run of plan this session's.
func (s *session[T]) takeUp(plan *Plan, found milestone) {
	s.plan, s.found, s.reached = plan, found, found
	s.tracker.update(func() { s.tracker.head.RunID = plan.RunID })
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
	return withCause(ctx, guard.Call(func() error { return work(ctx) }))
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
	if err != nil || s.reached == succeeded {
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
	if err == nil && s.reached < prepared && s.mode != dryRun {
		err = s.phase(ctx, PhasePrepare, s.prepare)
	}
	if err == nil && s.reached < planned {
		err = s.phase(ctx, PhaseSplit, s.split)
	}
	if err != nil || s.reached == succeeded {
		return err
	}
	return s.phase(ctx, PhaseSchedule, func(ctx context.Context) error {
		if s.reached < planned {
			if err := s.schedule(ctx); err != nil {
				return err
			}
		}
		return run(ctx)
	})
}

func (s *session[T]) prepare(ctx context.Context) (err error) {
	if err := s.store(ctx, disposable); err != nil {
		return err
	}
	if err := s.watched(ctx, "reader", s.source.Lifecycle, "prepare the reader", s.source.Prepare); err != nil {
		return err
	}
	if err := s.watched(ctx, "writer", s.sink.Lifecycle, "prepare the writer", s.sink.Prepare); err != nil {
		return err
	}
	if err := s.hooks.fire("Prepare", func(h *Hooks) error { return h.Prepare(ctx) }); err != nil {
		return err
	}
	if s.plan.SinkMemo, err = memo(s.sink.Lifecycle); err != nil {
		return err
	}
	return s.store(ctx, prepared)
}

func (s *session[T]) split(ctx context.Context) error {
	var splits []plugin.Split
	err := s.watched(ctx, "reader", s.source.Lifecycle, "split", func(ctx context.Context) (err error) {
		splits, err = s.splits(ctx)
		return err
	})
	if err != nil {
		return err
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
	want := s.job.Channels
	if want > 1 && s.source.CheapSplits {
		want *= max(1, s.sink.TasksPerChannel)
	}
	if splits, err = s.source.Split(ctx, want); err != nil {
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
	return s.store(ctx, planned)
}
