// Package steps runs a job in separate processes that share only a directory, as the pods
// of a Kubernetes Job or the tasks of an Airflow DAG do.
//
// It keeps the plan and the results of [container.Job.Plan], [container.Job.RunGroup] and
// [Publish], and refuses a step that comes out of turn.
package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/plugin"
)

// A Run is one run of Job, whose files are in Dir. Every step needs the same Job.
type Run[T any] struct {
	Job container.Job[T]
	Dir string
}

// Plan prepares the target and stores the plan. Dir must not hold an unfinished one.
func (r Run[T]) Plan(ctx context.Context) (*container.Plan, error) {
	if _, err := os.Stat(r.planFile()); err == nil {
		return nil, fmt.Errorf("%s holds the plan of an unfinished run; finish or abort that first", r.Dir)
	}
	// Before the target is prepared, so that a wrong directory costs nothing.
	if err := errors.Join(os.MkdirAll(r.Dir, 0o777), write(r.planFile()+".probe", nil), os.Remove(r.planFile()+".probe")); err != nil {
		return nil, err
	}
	job := r.Job
	job.Writer = abortable(job.Writer)
	plan, err := job.Plan(ctx)
	if err != nil {
		return nil, err
	}
	if err := write(r.planFile(), plan); err != nil {
		return nil, errors.Join(err, r.Job.Cleanup(ctx, plan))
	}
	return plan, nil
}

// abortable refuses a job that [Run.Abort], which schedulers call on any failure, would spoil.
func abortable[T any](w plugin.Writer[T]) plugin.Writer[T] {
	return opener.Writer[T](func(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
		sink, err := w.Open(ctx, env, tables)
		if err != nil || sink.Idempotent || sink.Staged || !slices.ContainsFunc(tables, func(t plugin.Table) bool { return t.Incremental }) {
			return sink, err
		}
		err = errors.New("a run in steps that is given up leaves its rows but not its cursor, so the next would double them; have the writer upsert")
		if sink.Close != nil {
			err = errors.Join(err, sink.Close(ctx))
		}
		return plugin.Sink[T]{}, err
	})
}

// RunGroup runs the group with the given ID, once those of earlier stages are done.
// For a group that is done it only returns the results. One that has been begun is run
// again only if the plan is ExactlyOnce.
func (r Run[T]) RunGroup(ctx context.Context, id int) ([]container.TaskResult, error) {
	plan, err := r.plan()
	if err != nil {
		return nil, err
	}
	if id < 0 || id >= len(plan.Groups) {
		return nil, fmt.Errorf("there is no group %d: the plan has %d, numbered from 0", id, len(plan.Groups))
	}
	group := plan.Groups[id]
	if results, err := r.results(plan, group); !errors.Is(err, errNotDone) {
		return results, err
	}
	for _, earlier := range plan.Groups {
		if earlier.Stage < group.Stage {
			if _, err := r.results(plan, earlier); err != nil {
				return nil, fmt.Errorf("group %d must wait: %w", id, err)
			}
		}
	}
	if !plan.ExactlyOnce {
		if err := os.Mkdir(r.groupFile(plan, group, ".begun"), 0o777); errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("group %d was begun before, and this job could double its records; abort the run", id)
		} else if err != nil {
			return nil, err
		}
	}
	results, err := r.Job.RunGroup(ctx, plan, group)
	if err != nil {
		return results, err
	}
	return results, write(r.groupFile(plan, group, ".json"), results)
}

// Finish publishes the run once every group is done, and removes its files from Dir.
// After any failure it may be called again.
func (r Run[T]) Finish(ctx context.Context) (report container.Report, err error) {
	plan, err := r.plan()
	if err != nil {
		return report, err
	}
	// The report is stored before the cleaning up, after which the target no longer knows
	// that the run has published.
	if err = read(r.reportFile(plan), &report); errors.Is(err, fs.ErrNotExist) {
		report, err = r.publish(ctx, plan)
	}
	if err != nil {
		return report, err
	}
	// As in a whole run, leftovers fail no job whose data is in place.
	if err := r.Job.Cleanup(ctx, plan); err != nil && r.Job.Logger != nil {
		r.Job.Logger.WarnContext(ctx, "cleaning up failed", "run", plan.RunID, "error", err)
	}
	return report, r.forget(plan)
}

func (r Run[T]) publish(ctx context.Context, plan *container.Plan) (container.Report, error) {
	var all []container.TaskResult
	for _, group := range plan.Groups {
		results, err := r.results(plan, group)
		if err != nil {
			return container.Report{}, err
		}
		all = append(all, results...)
	}
	report, err := Publish(ctx, r.Job, plan, all)
	if plan.Published {
		err = errors.Join(err, write(r.planFile(), plan))
	}
	if err != nil {
		return report, err
	}
	return report, write(r.reportFile(plan), report)
}

// Abort gives the run up, even one that could resume, and removes its files from Dir.
func (r Run[T]) Abort(ctx context.Context) error {
	plan, err := r.plan()
	if err != nil {
		return err
	}
	r.Job.State.Policy = container.StartOver
	if err := r.Job.Cleanup(ctx, plan); err != nil {
		return err
	}
	return r.forget(plan)
}

func (r Run[T]) reportFile(plan *container.Plan) string {
	return filepath.Join(r.Dir, plan.RunID+"-report.json")
}

func (r Run[T]) planFile() string { return filepath.Join(r.Dir, "plan.json") }

// groupFile has the run's ID in its name, so that no leftover passes for another run's.
func (r Run[T]) groupFile(plan *container.Plan, group container.TaskGroup, extension string) string {
	return filepath.Join(r.Dir, fmt.Sprintf("%s-group-%d%s", plan.RunID, group.ID, extension))
}

func (r Run[T]) plan() (*container.Plan, error) {
	var plan container.Plan
	err := read(r.planFile(), &plan)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no plan: none was made, or its run is over", r.Dir)
	}
	return &plan, err
}

var errNotDone = errors.New("is not done")

func (r Run[T]) results(plan *container.Plan, group container.TaskGroup) (results []container.TaskResult, err error) {
	if err = read(r.groupFile(plan, group, ".json"), &results); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("group %d %w", group.ID, errNotDone)
	}
	return results, err
}

func (r Run[T]) forget(plan *container.Plan) error {
	if err := os.Remove(r.planFile()); err != nil {
		return err
	}
	err := os.RemoveAll(r.reportFile(plan))
	for _, group := range plan.Groups {
		err = errors.Join(err, os.RemoveAll(r.groupFile(plan, group, ".json")), os.RemoveAll(r.groupFile(plan, group, ".begun")))
	}
	return err
}

func read(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// write leaves the file whole or absent, whenever the machine stops.
func write(path string, value any) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	if err = errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
