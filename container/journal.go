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
//	run-RUNID-task-ID            TaskResults as JSON Lines, of which the first is that task's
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

func (s storedRun) holds(plan *Plan) bool { return s.Plan != nil && s.Plan.RunID == plan.RunID }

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

func (j *journal) put(ctx context.Context, name string, value []byte) error {
	return j.use(func(values state.Journal) error { return values.Put(ctx, name, value) })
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
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return j.put(ctx, "job", data)
}

// forgetRun leaves nothing but the cursor and, since a step may be repeated, which run in
// steps has succeeded.
func (j *journal) forgetRun(ctx context.Context, m mode) error {
	stored, err := j.load(ctx)
	if err != nil {
		return err
	}
	if stored.Reached, stored.Plan = untouched, nil; !m.inSteps() {
		stored.Succeeded = ""
	}
	if stored.Cursor != nil || stored.Succeeded != "" {
		err = j.save(ctx, stored)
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

func (j *journal) saveResults(ctx context.Context, results ...TaskResult) error {
	const perValue = 1000
	if j.values == nil {
		return nil
	}
	for some := range slices.Chunk(results, perValue) {
		var lines bytes.Buffer
		for _, result := range some {
			if err := json.NewEncoder(&lines).Encode(result); err != nil {
				return err
			}
		}
		if err := j.put(ctx, fmt.Sprintf("run-%s-task-%09d", some[0].RunID, some[0].Task), lines.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (j *journal) results(ctx context.Context, plan *Plan) (map[int]TaskResult, error) {
	results := map[int]TaskResult{}
	damaged := fmt.Errorf("%w run %s: the state of one of its tasks is damaged", ErrCannotResume, plan.RunID)
	return results, j.each(ctx, "run-"+plan.RunID+"-task-", func(lines []byte) error {
		err := decodeEach(bytes.NewReader(lines), func(result TaskResult) error {
			if results[result.Task] = result; result.Task < 0 || result.Task >= len(plan.Tasks) {
				return damaged
			}
			return nil
		})
		if err != nil || len(lines) == 0 {
			return damaged
		}
		return nil
	})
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
		return j.put(ctx, fmt.Sprintf("%s%06d", prefix, parts), lines.Bytes())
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
