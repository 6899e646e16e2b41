package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/plugin"
)

// Plan is the first step of a run that the host drives: it goes from preHandle to the
// dealing of groups, so it does prepare the target. Follow it with [Job.RunGroup] for each
// group, stage by stage, and then [Job.Finish] or [Job.Cleanup].
//
// Each step opens and closes the plugins, calls the Start and Done hooks, and may run in
// any process that has the same Job. The job's State keeps only its cursor: it is for the
// host to keep the plan and the results.
func (j Job[T]) Plan(ctx context.Context) (*Plan, error) {
	return newSession(j, firstStep).planOnly(ctx)
}

// PlanIf is [Job.Plan], which asks approve once the job has been validated and before
// anything is changed. The plan has its RunID, Tables and ExactlyOnce by then, and is
// enough for [Job.Cleanup] should this process die. An error from approve ends the step.
func (j Job[T]) PlanIf(ctx context.Context, approve func(context.Context, *Plan) error) (*Plan, error) {
	var s *session[T]
	var refusal error
	j.Hooks = append(slices.Clip(j.Hooks), Hooks{Init: func(ctx context.Context, _ []plugin.Table) error {
		refusal = approve(ctx, s.plan)
		return refusal
	}})
	s = newSession(j, firstStep)
	plan, err := s.planOnly(ctx)
	return plan, cmp.Or(refusal, err)
}

func (s *session[T]) planOnly(ctx context.Context) (*Plan, error) {
	_, err := s.do(ctx, func(ctx context.Context) error {
		return s.makePlan(ctx, func(context.Context) error { return nil })
	})
	if err != nil {
		return nil, err
	}
	return s.plan, nil
}

// RunGroup runs one group of plan, and returns the results of its tasks that committed,
// even if others failed. If plan.ExactlyOnce is set it may be called again after any
// failure, and skips what the target says is done.
//
// The group keeps to its channels' part of the job's Limits. It fails when its own
// rejects pass the ErrorLimit; Finish judges their sum. A host may divide a group further:
// of plan.Tasks only those that group lists are needed.
func (j Job[T]) RunGroup(ctx context.Context, plan *Plan, group TaskGroup) ([]TaskResult, error) {
	j.Limits = plan.limitsOf(group, j.Limits)
	s := joinSession(j, plan, groupStep)
	_, err := s.do(ctx, func(ctx context.Context) error {
		tasks, err := plan.tasksOf(group)
		if err != nil {
			return err
		}
		if err := s.join(ctx); err != nil {
			return err
		}
		s.tracker.track(plan, tasks, nil, s.sink.Staged)
		return s.phase(ctx, PhaseSchedule, func(ctx context.Context) error {
			return s.runStages(ctx, [][]TaskGroup{{group}})
		})
	})
	return s.tracker.results(), err
}

// Finish publishes a run whose groups have all succeeded, given their results in any
// order, and cleans up. After a failure it may be called again, or else Cleanup. It fails
// with [plugin.ErrChanged] if another run has used the job's State since the plan was made.
func (j Job[T]) Finish(ctx context.Context, plan *Plan, results []TaskResult) (Report, error) {
	s := joinSession(j, plan, lastStep)
	return s.do(ctx, func(ctx context.Context) error { return s.finishPlan(ctx, results) })
}

// Publish is [Job.Finish] without the cleaning up, for a host that may repeat a step that
// has succeeded: until [Job.Cleanup], the target still knows what the run has done.
func (j Job[T]) Publish(ctx context.Context, plan *Plan, results []TaskResult) (Report, error) {
	s := joinSession(j, plan, otherStep)
	return s.do(ctx, func(ctx context.Context) error { return s.finishPlan(ctx, results) })
}

func (s *session[T]) finishPlan(ctx context.Context, results []TaskResult) error {
	if err := s.plan.checkResults(results); err != nil {
		return err
	}
	if err := s.claimState(ctx); err != nil {
		return err
	}
	if err := s.join(ctx); err != nil {
		return err
	}
	s.tracker.update(func() { s.tracker.head.Started = s.plan.Started })
	s.tracker.track(s.plan, s.plan.Tasks, results, s.sink.Staged && !s.plan.Published)
	return s.finish(ctx)
}

// Cleanup ends a planned run that [Job.Finish] has not ended: the plugins remove what it kept
// for itself. Unless plan.Published is set, that includes the records that it has staged;
// what was committed to the target itself stays. It works even if ctx has ended, and calls
// no hooks.
func (j Job[T]) Cleanup(ctx context.Context, plan *Plan) error {
	s := joinSession(j, plan, otherStep)
	if err := errors.Join(s.job.validate(), checkVersion("the plan", plan.Version)); err != nil {
		return err
	}
	return s.abandon(ctx, plan)
}

func joinSession[T any](j Job[T], plan *Plan, m mode) *session[T] {
	s := newSession(j, m)
	if plan.Published {
		s.takeUp(plan, published)
	} else {
		s.takeUp(plan, planned)
	}
	return s
}

// claimState locks the state for the last step. Nobody held it between the steps, and
// writing over what another run has left there would have the next one double records.
func (s *session[T]) claimState(ctx context.Context) error {
	stored, err := s.loadState(ctx)
	switch {
	case err != nil:
		return err
	case stored.Plan != nil:
		return fmt.Errorf("the job's state has %w: it holds the unfinished run %s", plugin.ErrChanged, stored.Plan.RunID)
	case stored.Cursor != nil && stored.Fingerprint == s.plan.Fingerprint && stored.Succeeded != s.plan.RunID && !bytes.Equal(stored.Cursor, s.plan.Cursor):
		return fmt.Errorf("the job's cursor has %w, so another run has read the same rows; give this one up", plugin.ErrChanged)
	}
	return nil
}

// join opens the plugins for a plan that another step has made.
func (s *session[T]) join(ctx context.Context) error {
	if err := checkVersion("the plan", s.plan.Version); err != nil {
		return err
	}
	if s.plan.Fingerprint != s.job.State.Fingerprint {
		return fmt.Errorf("the job has %w; give every step the same job", plugin.ErrChanged)
	}
	return s.phase(ctx, PhaseInit, s.open)
}

// limitsOf returns group's part of the limits of the job.
func (p *Plan) limitsOf(group TaskGroup, limits channel.Limits) channel.Limits {
	all := p.channelsOf(group.Stage)
	for _, limit := range []*int{&limits.RecordsPerSecond, &limits.BytesPerSecond} {
		if *limit > 0 && all > group.Channels {
			*limit = max(1, int(float64(*limit)*float64(group.Channels)/float64(all)))
		}
	}
	return limits
}

// tasksOf returns the tasks that group lists, in source order.
func (p *Plan) tasksOf(group TaskGroup) ([]plugin.Task, error) {
	if group.Channels < 1 {
		return nil, fmt.Errorf("group %d has no channel", group.ID)
	}
	tasks := make([]plugin.Task, len(group.Tasks))
	for n, id := range slices.Sorted(slices.Values(group.Tasks)) {
		i, found := slices.BinarySearchFunc(p.Tasks, id, func(task plugin.Task, id int) int { return task.ID - id })
		if !found || n > 0 && tasks[n-1].ID == id {
			return nil, fmt.Errorf("group %d lists task %d twice, or the plan lacks it", group.ID, id)
		}
		if err := p.checkSplit(p.Tasks[i].Split); err != nil {
			return nil, err
		}
		tasks[n] = p.Tasks[i]
	}
	return tasks, nil
}

// checkResults makes sure that nothing is published with a task missing.
func (p *Plan) checkResults(results []TaskResult) error {
	done := make([]bool, len(p.Tasks))
	for _, result := range results {
		if result.RunID != p.RunID || result.Task < 0 || result.Task >= len(done) {
			return fmt.Errorf("the result of task %d of run %s is not of this plan, whose run is %s", result.Task, result.RunID, p.RunID)
		}
		done[result.Task] = true
	}
	if id := slices.Index(done, false); id >= 0 {
		return fmt.Errorf("task %d has no result; run every group before finishing", id)
	}
	return nil
}
