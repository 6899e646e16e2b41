package temporal

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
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
	store      state.Store

	// with returns the job with one more set of hooks.
	with func(container.Hooks) steps
}

// steps are the methods of a container.Job that the activities call.
type steps interface {
	PlanIf(context.Context, func(context.Context, *container.Plan) error) (*container.Plan, error)
	RunGroup(context.Context, *container.Plan, container.TaskGroup) ([]container.TaskResult, error)
	Publish(context.Context, *container.Plan, []container.TaskResult) (container.Report, error)
	Cleanup(context.Context, *container.Plan) error
}

// JobOf returns job for a [Resolver]. Its hooks, logger and budget work on each worker, for
// the steps that run there.
func JobOf[T any](job container.Job[T]) Job {
	// Each channel gets an equal part of a limit, and no part can be less than one.
	for _, limit := range []int{job.Limits.RecordsPerSecond, job.Limits.BytesPerSecond} {
		if limit > 0 {
			job.Channels = min(job.Channels, limit)
		}
	}
	return Job{
		name: job.Name, channels: job.Channels, timeout: job.Timeout, maxRejects: job.ErrorLimit.Records, store: job.State.Store,
		with: func(hooks container.Hooks) steps {
			job := job
			job.Hooks = append(slices.Clip(job.Hooks), hooks)
			return job
		},
	}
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
