// Package plugintest is the conformance suite for readers and writers. A plugin's test
// supplies a small harness to [TestReader] or [TestWriter], and inherits every case.
//
// The suite looks for goroutines that a job has left behind, so its tests must not run
// in parallel with others.
package plugintest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/steps"
	"github.com/sluice-etl/sluice/plugin"
)

// many is enough records for several tasks of many batches.
const many = 3000

var errInjected = errors.New("plugintest: injected failure")

// A check is one case of the suite. Its error says which promise was broken.
type check struct {
	name string
	run  func(t *testing.T) error
}

// A skip is the error of a check whose promise the plugin does not make.
type skip string

func (s skip) Error() string { return string(s) }

func runChecks(t *testing.T, checks []check) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			err := c.run(t)
			if reason, skipped := errors.AsType[skip](err); skipped {
				t.Log("does not apply:", reason)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

// leakless calls run, and reports the goroutines that it leaves behind.
func leakless(run func() error) error {
	ignored := []goleak.Option{
		goleak.IgnoreCurrent(),
		// Idle connections of a shared HTTP client, and their ends in a test's server.
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"),
		goleak.IgnoreAnyFunction("net/http.(*conn).serve"),
	}
	if err := run(); err != nil {
		return err
	}
	return goleak.Find(ignored...)
}

// expect runs job, which must succeed if want is nil and else fail with want.
func expect[T any](ctx context.Context, job container.Job[T], want error) (report container.Report, err error) {
	const patience = 2 * time.Minute
	job.Timeout = patience
	job.Retry.Delay = time.Millisecond
	err = leakless(func() error {
		var err error
		if report, err = job.Run(ctx); !errors.Is(err, want) || errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the job ended with %v, want %v", err, want) //nolint:errorlint // either may be nil
		}
		return nil
	})
	return report, err
}

// inSteps runs job as several processes would, through a plan that has been stored.
// Where the plan allows it each group runs twice, and so does Post: twice must be as good as once.
func inSteps[T any](ctx context.Context, job container.Job[T]) error {
	job.GroupChannels = 1
	opened := false
	job.Hooks = []container.Hooks{{Approve: func(context.Context, *container.Plan) error { opened = true; return nil }}}
	return leakless(func() error {
		planned, err := job.Plan(ctx)
		if err != nil && !opened {
			return skip("it refuses to run in steps: " + err.Error())
		} else if err != nil {
			return err
		}
		var plan container.Plan
		stored, err := json.Marshal(planned)
		if err := errors.Join(err, json.Unmarshal(stored, &plan)); err != nil {
			return err
		}
		var results []container.TaskResult
		for _, group := range plan.Groups {
			done, err := job.RunGroup(ctx, &plan, group)
			if err == nil && plan.ExactlyOnce {
				done, err = job.RunGroup(ctx, &plan, group)
			}
			if err != nil {
				return err
			}
			results = append(results, done...)
		}
		if plan.ExactlyOnce {
			unaware := plan // as after a crash just after Post
			if _, err := steps.Publish(ctx, job, &unaware, results); err != nil {
				return err
			}
		}
		_, err = job.Finish(ctx, &plan, results)
		return err
	})
}

// texts renders records for comparison. A Record's values count, not their kinds or names.
func texts[T any](records []T) []string {
	texts := make([]string, len(records))
	for i := range records {
		if record, ok := any(&records[i]).(*plugin.Record); ok {
			fields := make([]string, record.Len())
			for c := range fields {
				if fields[c] = "NULL"; !record.Get(c).IsNull() {
					fields[c] = strconv.Quote(record.Get(c).String())
				}
			}
			texts[i] = strings.Join(fields, ", ")
		} else if text, err := json.Marshal(&records[i]); err == nil && string(text) != "{}" {
			texts[i] = string(text)
		} else {
			texts[i] = fmt.Sprintf("%+v", records[i])
		}
	}
	return texts
}

// compare explains the first difference between two lists of records.
func compare[T any](got, want []T, ordered bool) error {
	gotTexts, wantTexts := texts(got), texts(want)
	surplus := map[string]int{}
	for _, text := range gotTexts {
		surplus[text]++
	}
	for _, text := range wantTexts {
		if surplus[text]--; surplus[text] < 0 {
			return fmt.Errorf("got %d records, want %d; one that was lost or changed is %s", len(got), len(want), text)
		}
	}
	for _, text := range gotTexts {
		if surplus[text] > 0 {
			return fmt.Errorf("got %d records, want %d; one too many is %s", len(got), len(want), text)
		}
	}
	if ordered && !slices.Equal(gotTexts, wantTexts) {
		return errors.New("the records are all there, but not in source order")
	}
	return nil
}
