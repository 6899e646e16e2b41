// Package verify compares what a job's target holds with what the job would write.
//
// [Run] reads the source, through the job's transformers, and the target at the same time.
// For each table it compares the number of rows and a checksum that depends on neither
// their order nor the way in which a system spells a value: 1.50 equals 1.5, true equals 1,
// and the text "2024-03-05" equals that date. Its memory does not grow with the tables.
// A table that differs and has a key is read again, to name the first keys at fault.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/plugin"
)

// Options adjust [Run]. The zero value works.
type Options struct {
	// Key names the columns that tell rows apart, as the transformers leave them.
	// Nil means the source's key, or else the target's.
	Key []string

	// MaxKeys is the most differing keys that are named for a table. Zero means ten.
	// A negative number means none, and then each side is read only once.
	MaxKeys int

	// memory is about the most bytes that a search for keys holds. Only tests set it.
	memory int
}

// Run compares the target of job with its source, and writes nothing. A difference is in
// the result; an error means that the two could not be compared.
//
// The job's writer must offer [plugin.Sink.ReadBack]. T is [plugin.Record], or a struct
// that [plugin.WriteAs] takes. The job's channels, limits and retries apply to each side;
// its state and hooks are not used, and an incremental source is read whole.
func Run[T any](ctx context.Context, job container.Job[T], options Options) (Result, error) {
	if job.Reader == nil || job.Writer == nil {
		return Result{}, errors.New("verify: the job needs a Reader and a Writer")
	}
	if job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, job.Timeout)
		defer cancel()
	}
	job.State, job.Hooks, job.MinRecords, job.Timeout = container.State{}, nil, 0, 0
	options.MaxKeys, options.memory = cmp.Or(options.MaxKeys, 10), cmp.Or(options.memory, 24<<20)
	c := &comparison{Options: options, formats: job.Formats, channels: max(job.Channels, 1)}

	reports, err := pass(ctx, job, c)
	if err != nil {
		return Result{}, fmt.Errorf("verify: %w", err)
	}
	result := c.result(reports)
	for c.advance() {
		if _, err := pass(ctx, job, c); err != nil {
			return result, fmt.Errorf("verify: the sides differ, and reading them again to name the keys failed: %w", err)
		}
	}
	for i, t := range c.targets {
		result.Tables[i].Differences = t.differences
	}
	return result, nil
}

// A side is one of the two things that are compared.
type side int

const (
	source side = iota
	target
)

// pass reads both sides once, as two jobs that write to c. The second starts when the first
// has opened the real writer, and neither reads before c has seen the tables of both.
func pass[T any](ctx context.Context, job container.Job[T], c *comparison) (reports [2]container.Report, err error) {
	var sink plugin.Sink[T]
	opened, matched := make(chan struct{}), make(chan struct{})
	group, groupCtx := errgroup.WithContext(ctx)
	job.Hooks = []container.Hooks{{Split: func(_ context.Context, plan *container.Plan) error {
		plan.Tasks = slices.DeleteFunc(plan.Tasks, func(task plugin.Task) bool { return c.settled(task.Split.Table) })
		return nil
	}}}
	sourceJob, targetJob := job, job

	sourceJob.Reader = readOnly[T]{job.Reader, &c.unrepeatable[source]}
	sourceJob.Writer = opener.Writer[T](func(ctx context.Context, env plugin.Env, tables []plugin.Table) (_ plugin.Sink[T], err error) {
		env.Verifying = true
		if sink, err = job.Writer.Open(ctx, env, tables); err != nil {
			sink = plugin.Sink[T]{}
			return sink, err
		}
		if sink.ReadBack == nil {
			return plugin.Sink[T]{}, errors.New("what this writer writes cannot be read back")
		}
		return writing[T](c, source, func(tables []plugin.Table) error {
			c.pending, c.rounds, c.formats.Zone = tables, sink.Rounds, cmp.Or(sink.Zone, c.formats.Zone)
			close(opened)
			select {
			case <-matched:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}).Open(ctx, env, tables)
	})
	group.Go(func() (err error) {
		reports[source], err = sourceJob.Run(groupCtx)
		return err
	})

	// A row of the target that cannot be read is a difference, and no reason to stop.
	targetJob.Transformers, targetJob.ErrorLimit = nil, container.ErrorLimit{Share: 1}
	targetJob.Writer = writing[T](c, target, func(tables []plugin.Table) error {
		if err := c.match(tables); err != nil {
			return err
		}
		close(matched)
		return nil
	})
	group.Go(func() (err error) {
		select {
		case <-opened:
		case <-groupCtx.Done():
			return nil // the other job says why
		}
		targetJob.Reader = readOnly[T]{sink.ReadBack, &c.unrepeatable[target]}
		if reports[target], err = targetJob.Run(groupCtx); err != nil {
			return fmt.Errorf("the target: %w", err)
		}
		return nil
	})

	err = group.Wait()
	if sink.Close != nil {
		err = errors.Join(err, sink.Close(context.WithoutCancel(ctx)))
	}
	return reports, err
}

// readOnly is a reader that is told that nothing will be written, and never that it was.
type readOnly[T any] struct {
	plugin.Reader[T]
	unrepeatable *bool
}

func (r readOnly[T]) Open(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
	env.Verifying = true
	opened, err := r.Reader.Open(ctx, env)
	opened.Post, opened.Cursor = nil, nil
	opened.Tables = slices.Clone(opened.Tables)
	for i := range opened.Tables {
		opened.Tables[i].Overlaps = false
	}
	*r.unrepeatable = !opened.Repeatable
	return opened, err
}

// writing returns a writer that shows its tables to open, and adds its records to a side of c.
func writing[T any](c *comparison, s side, open func([]plugin.Table) error) plugin.Writer[T] {
	var records plugin.Writer[plugin.Record] = opener.Writer[plugin.Record](
		func(_ context.Context, _ plugin.Env, tables []plugin.Table) (plugin.Sink[plugin.Record], error) {
			return plugin.Sink[plugin.Record]{
				Promises: plugin.Promises{Rollback: true},
				Begin: func(_ context.Context, task plugin.Task) (plugin.Tx[plugin.Record], error) {
					return c.begin(s, task.Split.Table)
				},
			}, open(tables)
		})
	if w, ok := records.(plugin.Writer[T]); ok {
		return w
	}
	return plugin.WriteAs[T](records)
}
