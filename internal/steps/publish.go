package steps

import (
	"context"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/plugin"
)

// Publish is [container.Job.Finish] without the cleaning up after success, for a scheduler
// that may repeat a step that has succeeded: until [container.Job.Cleanup], the target still
// knows what the run has done.
func Publish[T any](ctx context.Context, job container.Job[T], plan *container.Plan, results []container.TaskResult) (container.Report, error) {
	reader, writer := job.Reader, job.Writer
	job.Reader = opener.Reader[T](func(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
		source, err := reader.Open(ctx, env)
		source.Cleanup = onlyOnFailure(source.Cleanup)
		return source, err
	})
	job.Writer = opener.Writer[T](func(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
		sink, err := writer.Open(ctx, env, tables)
		sink.Cleanup = onlyOnFailure(sink.Cleanup)
		return sink, err
	})
	return job.Finish(ctx, plan, results)
}

func onlyOnFailure(cleanup func(context.Context, error) error) func(context.Context, error) error {
	return func(ctx context.Context, cause error) error {
		if cleanup == nil || cause == nil {
			return nil
		}
		return cleanup(ctx, cause)
	}
}
