package container

import (
	"context"
	"errors"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// finish goes from post to hooks, once every task has committed.
func (s *session[T]) finish(ctx context.Context) (err error) {
	defer func() {
		if s.plan.Published && !errors.Is(err, plugin.ErrPublished) {
			err = plugin.Published(err) // or the host would run the job again, and double them
		}
	}()
	if report := s.tracker.report(); s.reached < published {
		if err := s.job.checkTotals(report.Counts); err != nil {
			// Resuming could only fail in the same way, so a run that has published nothing ends.
			if s.resumable() && report.Written == 0 {
				s.reached = disposable
			}
			return err
		}
	}
	if err := s.phase(ctx, PhasePost, s.post); err != nil {
		return err
	}
	ctx, release := guard.Outlive(ctx, guard.Grace) // as in post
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
	return s.storeSuccess(ctx)
}

func (s *session[T]) post(ctx context.Context) error {
	var receipts []plugin.Receipt
	for _, result := range s.tracker.results() {
		for _, data := range result.Receipts {
			receipts = append(receipts, plugin.Receipt{Task: result.Task, Table: s.plan.Tasks[result.Task].Split.Table, Data: data})
		}
	}
	post := func(ctx context.Context, side string, life plugin.Lifecycle) error {
		if life.Post == nil {
			return nil
		}
		// Post bears repeating for a resume, but statements of the user's in it may not,
		// so it is never retried unasked.
		return s.watched(ctx, side, life, "post of the "+side, func(ctx context.Context) error { return life.Post(ctx, receipts) })
	}
	if err := call(ctx, "release the source", s.source.Release); err != nil {
		return err
	}
	var err error
	reached := posted
	if s.reached < posted {
		if err = post(ctx, "writer", s.sink.Lifecycle); errors.Is(err, plugin.ErrPublished) {
			reached = published
		} else if err != nil {
			return err
		}
	}
	s.tracker.update(func() { s.tracker.unpublished = false })
	s.plan.Published = true

	// The data is published: a cancellation that comes now must not call that a failure.
	ctx, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	if err := also(err, s.store(ctx, reached)); err != nil {
		return err
	}
	if err := post(ctx, "reader", s.source.Lifecycle); err != nil {
		return err
	}
	return s.hooks.fire("Post", func(h *Hooks) error { return h.Post(ctx, s.tracker.report()) })
}

// over reports whether the run cannot go on after this session, which ends with cause.
func (s *session[T]) over(cause error) bool {
	switch {
	case s.reached == untouched:
		return false
	case s.resumable():
		return s.reached == disposable || s.reached == succeeded
	case s.mode == firstStep:
		return cause != nil // the host gets no plan to go on with
	case s.mode == lastStep:
		return s.reached == succeeded
	default:
		return s.mode == wholeRun
	}
}

// close cleans up after a run that is over, and releases the plugins and the state.
// What goes wrong here changes no data, so it is logged and fails no job: a caller who
// ran a job again because of it would double its records.
func (s *session[T]) close(ctx context.Context, cause error) {
	var err error
	over := s.over(cause)
	if s.reached >= published {
		cause = nil // whatever failed later, the plugins must not take the data back
	} else if over {
		err = s.store(ctx, disposable) // first, as in discard
		over = err == nil
	}
	if over {
		err = s.cleanup(ctx, cause)
	}
	err = errors.Join(err, s.plugins.close(ctx))
	if over && s.resumable() {
		err = errors.Join(err, s.journal.forgetRun(ctx, s.mode))
	}
	if err = errors.Join(err, s.journal.unlock(ctx)); err != nil {
		s.job.Logger.WarnContext(ctx, "closing failed", "error", err)
	}
}
