package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// Plan is the first step of a run that the host drives: it goes from preHandle to the
// dealing of groups, so it does prepare the target. Follow it with [Job.RunGroup] for each
// group, stage by stage, and then [Job.Finish] or, after a failure, [Job.Cleanup].
//
// Each step opens and closes the plugins, calls the Start and Done hooks, and may run in any
// process that has the same Job, and so the same State. The host keeps the plan and the results.
//
// If the State holds an unfinished run, Plan resumes it as Run would: it prepares nothing, and
// returns that run's plan with the groups that may be left. So two runs never overlap.
func (j Job[T]) Plan(ctx context.Context) (*Plan, error) {
	return newSession(j, firstStep).planOnly(ctx)
}

func (s *session[T]) planOnly(ctx context.Context) (*Plan, error) {
	var done map[int]TaskResult
	_, err := s.do(ctx, func(ctx context.Context) error {
		return s.makePlan(ctx, func(ctx context.Context) (err error) {
			done, err = s.storedResults(ctx)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	s.plan.Fingerprint = s.job.State.Fingerprint // another's, if the run was resumed anyway
	s.plan.dropFromGroups(done)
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
		if err := cmp.Or(s.checkPlan(nil), err); err != nil {
			return err
		}
		if err := s.phase(ctx, PhaseInit, s.open); err != nil {
			return err
		}
		s.tracker.track(plan, tasks, nil, s.sink.Staged)
		return s.phase(ctx, PhaseSchedule, func(ctx context.Context) error {
			return s.runStages(ctx, [][]TaskGroup{{group}})
		})
	})
	return s.tracker.results(), err
}

// Finish publishes a run whose groups have all succeeded, given their results in any order,
// and cleans up. After a failure it may be called again. It fails with [plugin.ErrChanged] if
// the job's State no longer holds the run.
func (j Job[T]) Finish(ctx context.Context, plan *Plan, results []TaskResult) (Report, error) {
	s := joinSession(j, plan, lastStep)
	defer func() { plan.Published = s.plan.Published }()
	return s.do(ctx, func(ctx context.Context) error { return s.finishPlan(ctx, results) })
}

func (s *session[T]) finishPlan(ctx context.Context, results []TaskResult) error {
	if err := s.checkPlan(results); err != nil {
		return err
	}
	found, err := s.claim(ctx)
	if err != nil {
		return err
	}
	// Stored results come first, since an earlier Post may have begun to publish them.
	stored, err := s.storedResults(ctx)
	if err != nil {
		return err
	}
	fresh := slices.DeleteFunc(slices.Clone(results), func(r TaskResult) bool { _, known := stored[r.Task]; return known })
	s.tracker.update(func() { s.tracker.head.Started = s.plan.Started })
	results = slices.AppendSeq(slices.Clone(fresh), maps.Values(stored))
	if found == succeeded {
		s.tracker.track(s.plan, s.plan.Tasks, results, false)
		return s.endTidying(ctx)
	}

	if err := s.plan.checkComplete(results); err != nil {
		return err
	}
	if err := s.phase(ctx, PhaseInit, s.open); err != nil {
		return err
	}
	// A run that is resumed from here on must not write its tasks again, over what Post has done.
	if err := s.journal.saveResults(ctx, fresh...); err != nil {
		return err
	}
	s.tracker.track(s.plan, s.plan.Tasks, results, s.sink.Staged && found < published)
	return s.finish(ctx)
}

// claim locks the state, if the job has one, and returns how far the run has come.
func (s *session[T]) claim(ctx context.Context) (milestone, error) {
	stored, err := s.loadState(ctx)
	switch {
	case err != nil || !s.resumable():
		return s.found, err
	case stored.holds(s.plan) && stored.Reached >= planned:
		s.takeUp(stored.Plan, min(stored.Reached, posted))
		return stored.Reached, nil
	case stored.Succeeded == s.plan.RunID:
		s.plan.Published = true
		return succeeded, nil
	default:
		return 0, fmt.Errorf("the job's state has %w: run %s was finished or given up by another, or its steps do not share one state", plugin.ErrChanged, s.plan.RunID)
	}
}

// Cleanup ends a planned run that [Job.Finish] has not ended: the plugins remove what it kept
// for itself. Unless plan.Published is set, that includes the records that it has staged;
// what was committed to the target itself stays. It works even if ctx has ended, and calls
// no hooks.
//
// A run that the job's State can resume is left for that, unless the Policy is [StartOver].
func (j Job[T]) Cleanup(ctx context.Context, plan *Plan) error {
	s := joinSession(j, new(*plan), lastStep)
	if err := errors.Join(s.job.validate(), checkVersion("the plan", plan.Version)); err != nil {
		return err
	}
	ctx, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	stored, err := s.loadState(ctx)
	switch {
	case err != nil:
	case !stored.holds(plan):
		// If a state has let go of the run, another may have published it.
		s.plan.Published = plan.Published || s.resumable()
		err = s.abandon(ctx, s.plan)
	case stored.Reached == disposable || stored.Reached == succeeded || j.State.Policy == StartOver:
		err = s.discard(ctx, stored)
	}
	return errors.Join(err, s.journal.unlock(ctx))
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

// checkPlan checks the plan and the results that other steps have made.
func (s *session[T]) checkPlan(results []TaskResult) error {
	if err := checkVersion("the plan", s.plan.Version); err != nil {
		return err
	}
	if s.plan.Fingerprint != s.job.State.Fingerprint {
		return fmt.Errorf("the job has %w; give every step the same job", plugin.ErrChanged)
	}
	for _, result := range results {
		if result.RunID != s.plan.RunID || result.Task < 0 || result.Task >= len(s.plan.Tasks) {
			return fmt.Errorf("the result of task %d of run %s is not of this plan, whose run is %s", result.Task, result.RunID, s.plan.RunID)
		}
	}
	return nil
}

// dropFromGroups takes the tasks that are done out of the groups, and the empty groups away.
func (p *Plan) dropFromGroups(done map[int]TaskResult) {
	groups := p.Groups[:0]
	for _, group := range p.Groups {
		group.ID = len(groups)
		if group.Tasks = slices.DeleteFunc(group.Tasks, func(id int) bool { _, ok := done[id]; return ok }); len(group.Tasks) > 0 {
			groups = append(groups, group)
		}
	}
	p.Groups = groups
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

// checkComplete makes sure that nothing is published with a task missing.
func (p *Plan) checkComplete(results []TaskResult) error {
	done := make([]bool, len(p.Tasks))
	for _, result := range results {
		done[result.Task] = true
	}
	if id := slices.Index(done, false); id >= 0 {
		return fmt.Errorf("task %d has no result; run every group before finishing", id)
	}
	return nil
}
