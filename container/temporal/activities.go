package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.temporal.io/sdk/activity"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

type activities struct{ resolve Resolver }

// A shift is one attempt at an assignment.
type shift struct {
	assignment
	job    Job
	plan   container.Plan
	latest *atomic.Pointer[progress]

	done  account
	final bool // an error must not be retried, even if it is transient
}

// assigned makes an activity of work.
func (a activities) assigned(work func(context.Context, *shift) error) func(context.Context, assignment) (account, error) {
	return func(ctx context.Context, in assignment) (account, error) {
		s := &shift{assignment: in}
		err := in.Pulse.keepAlive(ctx, func(ctx context.Context, latest *atomic.Pointer[progress]) error {
			if s.Brief == nil {
				if err := ask(ctx, &s.Brief, briefQuery); err != nil {
					return err
				}
			}
			brief, err := s.Brief.unpack()
			if err != nil {
				return err
			}
			if s.job, err = a.resolve(ctx, brief.Request); err != nil {
				return err
			}
			s.plan, s.latest = brief.Plan, latest
			return work(ctx, s)
		})
		if err != nil {
			return account{}, encodeError(err, interrupted(ctx, err) || !s.final && transient(err), s.done)
		}
		return s.done, nil
	}
}

// interrupted reports whether err is the worker's doing and not the job's: the worker is
// stopping, or has been given up.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, errGivenUp)
}

// transient reports whether another attempt could succeed. It may even ask about a commit
// whose outcome is unknown, since the plan is ExactlyOnce.
func transient(err error) bool {
	return !errors.Is(err, errCanceled) &&
		(errors.Is(err, plugin.ErrTransient) || errors.Is(err, exchanger.ErrOutcomeUnknown) || errors.Is(err, state.ErrLocked))
}

func runPortion(ctx context.Context, s *shift) error {
	steps, err := s.Steps.unpack()
	if err != nil {
		return err
	}
	var results []result
	s.done.Report.Retries = int(activity.GetInfo(ctx).Attempt) - 1
	for i, step := range steps {
		job := s.job.with(container.Hooks{
			Progress: func(_ context.Context, snapshot container.Snapshot) {
				now := progress{Done: (float64(i) + snapshot.Progress) / float64(len(steps))}
				addTo(&now.Report, s.done.Report)
				addTo(&now.Report, snapshot.Report)
				now.Report.FirstRejects = nil
				s.latest.Store(&now)
			},
			Done: func(_ context.Context, report container.Report, _ error) { addTo(&s.done.Report, report) },
		}, 0)
		plan, group := step.within(s.plan)
		committed, err := job.RunGroup(ctx, plan, group)
		if err != nil {
			return err
		}
		for n, r := range committed { // both are in source order
			results = append(results, result{r, plan.Tasks[n].Split.Table})
		}
	}
	s.done.Results, err = pack("the results of one activity", results)
	return err
}

func publish(ctx context.Context, s *shift) error {
	for len(s.Results) < s.Portions {
		var page []blob[[]result]
		if err := ask(ctx, &page, resultsQuery, len(s.Results)); err != nil {
			return err
		}
		s.Results = append(s.Results, page...)
	}
	var results []container.TaskResult
	s.plan.Tasks = make([]plugin.Task, s.Tasks)
	for _, packed := range s.Results {
		some, err := packed.unpack()
		if err != nil {
			return err
		}
		for _, r := range some {
			results = append(results, r.TaskResult)
			s.plan.Tasks[r.Task] = plugin.Task{ID: r.Task, Split: plugin.Split{Table: r.Table}}
		}
	}
	job := s.job.with(container.Hooks{PhaseStart: func(ctx context.Context, phase container.Phase) context.Context {
		// The user's own last statements may not bear repeating after an error.
		s.final = s.final || phase == container.PhasePost
		return ctx
	}}, 0)
	var err error
	if s.done.Report, err = job.publish(ctx, &s.plan, results); len(s.done.Report.Tables) > maxTables {
		s.done.Report.Tables = nil
	}
	s.done.Published = s.plan.Published
	return err
}

func closeRun(ctx context.Context, s *shift) error {
	s.plan.Published = s.Published
	return s.job.with(container.Hooks{}, 0).Cleanup(ctx, &s.plan)
}

// ask queries the activity's own workflow.
func ask(ctx context.Context, answer any, query string, args ...any) error {
	run := activity.GetInfo(ctx).WorkflowExecution
	value, err := activity.GetClient(ctx).QueryWorkflow(ctx, run.ID, run.RunID, query, args...)
	if err != nil {
		return plugin.Transient(fmt.Errorf("ask the workflow for its %s: %w", query, err))
	}
	return value.Get(answer)
}
