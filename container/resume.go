package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// State makes a job resumable. Running it again after any failure, a crash included,
// does only the unfinished tasks; after success the next run starts afresh.
type State struct {
	// Store holds the state, such as state.Dir("/var/lib/sync"). Nil means none.
	Store state.Store

	// Key tells this job's state from others' in the store: include the tenant, if one
	// definition serves several. Empty means the job's Name.
	Key string

	// Fingerprint is any text that changes when the job's meaning does, such as a
	// version of its transformers. Changed schemas and files are noticed without it.
	Fingerprint string

	// MaxAge is how long after its start a run may be resumed, so that tomorrow's run does
	// not pass off today's rows as its own. Zero means 12 hours; negative, for ever.
	MaxAge time.Duration

	Policy Policy
}

// A Policy says what a job does with an unfinished run that it finds in its state.
// Starting over discards that run's staging, prepares again and keeps the cursor;
// rows that the run committed to the target itself stay there, and are read again.
//
// A cursor that was stored under another fingerprint is kept by ResumeAnyway, dropped by
// StartOver, and otherwise refused.
type Policy int

// The policies.
const (
	// Resume resumes the run, and fails with [ErrCannotResume] if it is too old or the
	// job, its source or its target has changed.
	Resume Policy = iota
	// ResumeAnyway overlooks the run's age and the job's fingerprint.
	ResumeAnyway
	// ResumeOrStartOver starts over where Resume would fail.
	ResumeOrStartOver
	// StartOver never resumes.
	StartOver
)

// ErrCannotResume is wrapped by the error of a job whose [Policy] does not let it go on
// with the unfinished run in its state.
var ErrCannotResume = errors.New("cannot resume")

var errAbandoned = errors.New("the run was abandoned")

// resumable reports whether this session stores the run's progress.
func (s *session[T]) resumable() bool {
	return s.job.State.Store != nil && s.mode != dryRun && s.mode != groupStep
}

// storesTasks reports whether it stores each task's result and rejects as well.
func (s *session[T]) storesTasks() bool { return s.resumable() && s.mode == wholeRun }

// loadState locks the job's state, if it has one, until the session closes.
func (s *session[T]) loadState(ctx context.Context) (_ storedRun, err error) {
	if store := s.job.State.Store; store != nil {
		if s.journal.values, err = store.Lock(ctx, s.job.State.Key); err != nil {
			return storedRun{}, fmt.Errorf("state: %w", err)
		}
	}
	return s.journal.load(ctx)
}

// openOrResume is the init phase of a run that has no plan yet.
func (s *session[T]) openOrResume(ctx context.Context) error {
	stored, err := s.loadState(ctx)
	if err != nil {
		return err
	}
	if stored.Plan != nil && s.resumable() {
		if resumed, err := s.resume(ctx, stored); resumed || err != nil {
			return err
		}
	}
	if st := s.job.State; stored.Cursor != nil && stored.Fingerprint != st.Fingerprint && st.Policy != ResumeAnyway {
		if st.Policy != StartOver {
			return fmt.Errorf("%w from the stored cursor: the job has changed since it was stored, or another job has the key %q; "+
				"going on would skip the rows below it, and starting over reads them all again", ErrCannotResume, st.Key)
		}
		stored.Cursor = nil
	}
	s.takeUp(newPlan(s.job.State.Fingerprint, stored.Cursor), untouched)
	if err := s.open(ctx); err != nil {
		return err
	}
	return s.hooks.fire("Approve", func(h *Hooks) error { return h.Approve(ctx, s.plan) })
}

// resume takes up a stored run, or else clears it away, or fails.
func (s *session[T]) resume(ctx context.Context, stored storedRun) (resumed bool, err error) {
	policy, plan := s.job.State.Policy, stored.Plan
	obstacle := s.obstacle(plan)
	switch {
	case stored.Reached == disposable || policy == StartOver || stored.Reached == succeeded && obstacle != nil:
		return false, s.discard(ctx, stored)
	case stored.Reached == succeeded:
		return true, s.resumeTidying(ctx, plan)
	case obstacle == nil:
		s.takeUp(plan, stored.Reached)
		s.job.Logger.InfoContext(ctx, "resuming", "run", plan.RunID, "started", plan.Started)
		if obstacle = s.open(ctx); !errors.Is(obstacle, plugin.ErrChanged) {
			return true, obstacle
		}
		obstacle = errors.Join(obstacle, s.plugins.close(ctx))
	}
	if policy != ResumeOrStartOver {
		return false, fmt.Errorf("%w run %s: %w", ErrCannotResume, plan.RunID, obstacle)
	}
	s.job.Logger.WarnContext(ctx, "starting over", "run", plan.RunID, "reason", obstacle)
	return false, s.discard(ctx, stored)
}

// resumeTidying ends a run of which only the tidying was cut short. Whoever ran the job
// never saw it succeed, so this session reports it as its own.
func (s *session[T]) resumeTidying(ctx context.Context, plan *Plan) error {
	s.takeUp(plan, posted)
	if s.mode == firstStep {
		return nil // it is left to Finish
	}
	if err := s.trackAll(ctx); err != nil {
		return err
	}
	return s.endTidying(ctx)
}

func (s *session[T]) endTidying(ctx context.Context) error {
	if err := s.tidy(ctx, s.plan); err != nil {
		return err
	}
	s.reached = succeeded // the state goes last, when the job closes
	return nil
}

// discard clears a stored run away.
func (s *session[T]) discard(ctx context.Context, stored storedRun) error {
	if stored.Reached < published {
		// The state says so first, or a crash could leave a run to be resumed without its staging.
		stored.Reached = disposable
		if err := s.journal.save(ctx, stored); err != nil {
			return err
		}
	}
	if err := s.tidy(ctx, stored.Plan); err != nil {
		return err
	}
	return s.journal.forgetRun(ctx, s.mode)
}

// tidy is abandon, except that leftovers which cannot be reached any more do not block
// every later run.
func (s *session[T]) tidy(ctx context.Context, plan *Plan) error {
	err := s.abandon(ctx, plan)
	if err == nil || ctx.Err() != nil {
		return err
	}
	s.job.Logger.WarnContext(ctx, "an earlier run may have left staging behind", "run", plan.RunID, "error", err)
	return nil
}

// obstacle says why the run of plan is not this job's to finish, if it is not.
func (s *session[T]) obstacle(plan *Plan) error {
	switch st, age := s.job.State, time.Since(plan.Started); {
	case st.Policy == ResumeAnyway:
		return nil
	case plan.Fingerprint != st.Fingerprint:
		return fmt.Errorf("the job has %w", plugin.ErrChanged)
	case st.MaxAge > 0 && age > st.MaxAge:
		return fmt.Errorf("it is stale: it began %v ago, and the limit is %v", age.Round(time.Second), st.MaxAge)
	}
	return nil
}

// abandon has the plugins clean up after another session's run. The writer does so even
// if the reader cannot join it any more.
func (s *session[T]) abandon(ctx context.Context, plan *Plan) error {
	ctx, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	cause := errAbandoned
	if plan.Published {
		cause = nil
	}
	other := &session[T]{job: s.job, plan: plan, mode: lastStep}
	sourceErr := guard.Call(func() error {
		_, err := other.openSource(ctx, other.env(true, plan.SourceMemo))
		return err
	})
	if errors.Is(sourceErr, plugin.ErrChanged) || plan.SourceMemo == nil {
		sourceErr = nil
	}
	sinkErr := guard.Call(func() error {
		_, err := other.openSink(ctx, other.env(true, plan.SinkMemo), plan.Tables)
		return err
	})
	return errors.Join(sourceErr, sinkErr, other.cleanup(ctx, cause), other.plugins.close(ctx))
}

// store notes how far the run has come.
func (s *session[T]) store(ctx context.Context, reached milestone) error {
	if s.resumable() {
		if err := s.journal.save(ctx, storedRun{Cursor: s.plan.Cursor, Fingerprint: s.job.State.Fingerprint, Reached: reached, Plan: s.plan}); err != nil {
			return err
		}
	}
	s.reached = reached
	return nil
}

// storeSuccess moves the cursor and ends the run in one write, so that neither can happen
// without the other.
func (s *session[T]) storeSuccess(ctx context.Context) error {
	stored := storedRun{Cursor: s.plan.NextCursor, Fingerprint: s.job.State.Fingerprint, Succeeded: s.plan.RunID, Reached: succeeded, Plan: s.plan}
	if stored.Cursor == nil {
		stored.Cursor = s.plan.Cursor
	}
	if err := s.journal.save(ctx, stored); err != nil {
		return err
	}
	s.reached = succeeded
	return nil
}

// storedResults returns what the state knows of the run's tasks, by ID.
func (s *session[T]) storedResults(ctx context.Context) (map[int]TaskResult, error) {
	if s.found < planned {
		return nil, nil
	}
	return s.journal.results(ctx, s.plan)
}

// trackAll follows the plan's tasks, from where the state says that they stand.
func (s *session[T]) trackAll(ctx context.Context) error {
	stored, err := s.storedResults(ctx)
	if err != nil {
		return err
	}
	var done []TaskResult
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		done = append(done, stored[id])
	}
	s.tracker.track(s.plan, s.plan.Tasks, done, s.sink.Staged && s.found < published)
	for _, result := range done {
		if err := s.adopt(ctx, result); err != nil {
			return err
		}
	}
	return nil
}

// adopt counts a task that another process committed, and repeats its rejects.
func (s *session[T]) adopt(ctx context.Context, result TaskResult) error {
	s.tracker.update(func() { s.tracker.head.TasksResumed++ })
	s.rejected.Add(result.Rejected)
	if result.Rejected == 0 || !s.storesTasks() {
		return nil
	}
	return s.announce(ctx, func(visit func(exchanger.Reject) error) error {
		return s.journal.rejects(ctx, s.plan.RunID, result.Task, visit)
	})
}
