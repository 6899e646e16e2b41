package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/internal/steps"
	"github.com/sluice-etl/sluice/plugin"
)

// A Resolver returns the job that a request names. It is called for each activity,
// concurrently, and must give the same job on every worker. Its error fails the run, unless
// it is [plugin.Transient]; like all errors it is stored, and so must hold no secret.
type Resolver func(ctx context.Context, request Request) (Job, error)

// A Job is a [container.Job] of any record type. [JobOf] makes one.
type Job struct {
	name       string
	channels   int
	timeout    time.Duration
	maxRejects int64

	// with returns the job with one more set of hooks, and with policy unless that is zero.
	with func(container.Hooks, container.Policy) stepper
}

// A stepper is the steps of a container.Job of any record type.
type stepper interface {
	Plan(context.Context) (*container.Plan, error)
	RunGroup(context.Context, *container.Plan, container.TaskGroup) ([]container.TaskResult, error)
	Cleanup(context.Context, *container.Plan) error
	publish(context.Context, *container.Plan, []container.TaskResult) (container.Report, error)
}

type typedJob[T any] struct{ container.Job[T] }

func (j typedJob[T]) publish(ctx context.Context, plan *container.Plan, results []container.TaskResult) (container.Report, error) {
	return steps.Publish(ctx, j.Job, plan, results)
}

// JobOf returns job for a [Resolver]. Its hooks, logger and budget work on each worker, for
// the steps that run there. A State makes a failed run resumable if it is in a database; one
// in a directory, of which each worker may have its own, is not used.
func JobOf[T any](job container.Job[T]) Job {
	// Each channel gets an equal part of a limit, and no part can be less than one.
	for _, limit := range []int{job.Limits.RecordsPerSecond, job.Limits.BytesPerSecond} {
		if limit > 0 {
			job.Channels = min(job.Channels, limit)
		}
	}
	if _, inDirectory := job.State.Store.(state.Dir); inDirectory {
		job.State.Store, job.Reader = nil, withoutCursor(job.Reader)
	}
	return Job{
		name: job.Name, channels: job.Channels, timeout: job.Timeout, maxRejects: job.ErrorLimit.Records,
		with: func(hooks container.Hooks, policy container.Policy) stepper {
			job := job
			job.Hooks, job.State.Policy = append(slices.Clip(job.Hooks), hooks), cmp.Or(policy, job.State.Policy)
			return typedJob[T]{job}
		},
	}
}

// withoutCursor refuses an incremental reader, whose cursor would be in a directory.
func withoutCursor[T any](r plugin.Reader[T]) plugin.Reader[T] {
	return opener.Reader[T](func(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
		env.Stateful = true // or the reader would ask for the state that the job has
		source, err := r.Open(ctx, env)
		if err != nil || source.Cursor == nil {
			return source, err
		}
		err = fmt.Errorf("%w: its cursor is in a directory, of which each worker may have its own; keep the state in a database", ErrNotDistributable)
		if source.Close != nil {
			err = errors.Join(err, source.Close(ctx))
		}
		return plugin.Source[T]{}, err
	})
}

// Register adds the workflow and its activities to a worker. All workers of a task queue
// must resolve the same jobs. An activity is one channel, so the worker's
// MaxConcurrentActivityExecutionSize is the most channels that it takes on.
func Register(w worker.Registry, resolve Resolver) {
	a := activities{resolve}
	w.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: WorkflowName})
	w.RegisterActivityWithOptions(a.plan, activity.RegisterOptions{Name: planActivity})
	w.RegisterActivityWithOptions(a.assigned(runPortion), activity.RegisterOptions{Name: portionActivity})
	w.RegisterActivityWithOptions(a.assigned(publish), activity.RegisterOptions{Name: publishActivity})
	w.RegisterActivityWithOptions(a.assigned(closeRun), activity.RegisterOptions{Name: closeActivity})
}
