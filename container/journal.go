package container

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
)

// A milestone is how far a run has come. All but the first are stored, as numbers.
type milestone int

const (
	untouched milestone = iota // nothing outside has been changed
	// A disposable run may have leftovers, but nothing to resume from: it is halfway
	// through prepare, or has been given up.
	disposable
	prepared
	planned
	published // the records are in place, though the writer's Post may have failed after that
	posted    // the writer's Post has succeeded
	succeeded // only the tidying is left
)

// A journal is the format of a job's state. Its values are:
//
//	job                          a storedRun
//	run-RUNID-task-ID            the TaskResult of a task that has committed
//	run-RUNID-rejects-ID-PART    a megabyte or so of a task's rejects, as JSON Lines
//
// The version in the first covers them all. Without values it stores nothing.
type journal struct {
	mu     sync.Mutex
	values state.Journal
}

type storedRun struct {
	Version int    `json:"version"`
	Cursor  []byte `json:"cursor,omitempty"`
	// Fingerprint is that of the job whose cursor this is.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Succeeded is the ID of the run that stored all this, if it did so on succeeding.
	Succeeded string `json:"succeeded,omitempty"`

	Reached milestone `json:"reached,omitempty"`
	// Plan is nil when no run is unfinished.
	Plan *Plan `json:"plan,omitempty"`
}

func (j *journal) use(f func(state.Journal) error) error {
	if j.values == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := f(j.values); err != nil {
		return fmt.Errorf("state: %w", err)
	}
	return nil
}

func put[V storedRun | TaskResult](ctx context.Context, j *journal, name string, value V) error {
	return j.use(func(values state.Journal) error {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return values.Put(ctx, name, data)
	})
}

func (j *journal) load(ctx context.Context) (stored storedRun, err error) {
	err = j.use(func(values state.Journal) error {
		data, err := values.Get(ctx, "job")
		if err != nil || data == nil {
			return err
		}
		err = json.Unmarshal(data, &stored)
		if err != nil && stored.Version <= planVersion {
			return fmt.Errorf("it is damaged; restore it, or delete it to lose the cursor and any unfinished run: %w", err)
		}
		return checkVersion("it", stored.Version)
	})
	return stored, err
}

func (j *journal) save(ctx context.Context, stored storedRun) error {
	stored.Version = planVersion
	return put(ctx, j, "job", stored)
}

// forgetRun leaves nothing but the cursor.
func (j *journal) forgetRun(ctx context.Context) error {
	stored, err := j.load(ctx)
	if err != nil {
		return err
	}
	if stored.Cursor != nil {
		err = j.save(ctx, storedRun{Cursor: stored.Cursor, Fingerprint: stored.Fingerprint})
	} else {
		err = j.delete(ctx, "job")
	}
	if err != nil {
		return err
	}
	return j.delete(ctx, "run-")
}

func (j *journal) delete(ctx context.Context, prefix string) error {
	return j.use(func(values state.Journal) error { return values.Delete(ctx, prefix) })
}

// each visits the values whose names start with prefix, in the order of their names.
func (j *journal) each(ctx context.Context, prefix string, visit func([]byte) error) error {
	var names []string
	err := j.use(func(values state.Journal) (err error) {
		names, err = values.Names(ctx, prefix)
		return err
	})
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		var data []byte
		err := j.use(func(values state.Journal) (err error) {
			data, err = values.Get(ctx, name)
			return err
		})
		if err != nil {
			return err
		}
		if err := visit(data); err != nil {
			return err
		}
	}
	return nil
}

func (j *journal) saveResult(ctx context.Context, result TaskResult) error {
	return put(ctx, j, fmt.Sprintf("run-%s-task-%09d", result.RunID, result.Task), result)
}

func (j *journal) results(ctx context.Context, plan *Plan) (results []TaskResult, err error) {
	err = j.each(ctx, "run-"+plan.RunID+"-task-", func(data []byte) error {
		var result TaskResult
		if json.Unmarshal(data, &result) != nil || result.Task < 0 || result.Task >= len(plan.Tasks) {
			return fmt.Errorf("%w run %s: the state of one of its tasks is damaged", ErrCannotResume, plan.RunID)
		}
		results = append(results, result)
		return nil
	})
	return results, err
}

func rejectsPrefix(runID string, task int) string {
	return fmt.Sprintf("run-%s-rejects-%09d-", runID, task)
}

// saveRejects replaces the stored rejects of a task.
func (j *journal) saveRejects(ctx context.Context, runID string, task int, rejects eachReject) error {
	const partSize = 1 << 20
	prefix := rejectsPrefix(runID, task)
	if err := j.delete(ctx, prefix); err != nil {
		return err
	}
	var lines bytes.Buffer
	parts := 0
	flush := func() error {
		defer func() { lines = bytes.Buffer{} }() // a store may keep what it is given
		parts++
		return j.use(func(values state.Journal) error {
			return values.Put(ctx, fmt.Sprintf("%s%06d", prefix, parts), lines.Bytes())
		})
	}
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	err := rejects(func(reject exchanger.Reject) error {
		if err := encoder.Encode(reject); err != nil || lines.Len() < partSize {
			return err
		}
		return flush()
	})
	if err != nil || lines.Len() == 0 {
		return err
	}
	return flush()
}

func (j *journal) rejects(ctx context.Context, runID string, task int, visit func(exchanger.Reject) error) error {
	return j.each(ctx, rejectsPrefix(runID, task), func(part []byte) error {
		return decodeEach(bytes.NewReader(part), visit)
	})
}

func (j *journal) unlock(ctx context.Context) error {
	return j.use(func(values state.Journal) error { return values.Unlock(ctx) })
}
