package container_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// begin plans job and runs its groups, up to the first that fails.
func begin(t *testing.T, job container.Job[int]) (plan *container.Plan, results []container.TaskResult, err error) {
	t.Helper()
	if plan, err = job.Plan(t.Context()); err != nil {
		t.Fatal(err)
	}
	plan = throughJSON(t, plan)
	for _, group := range plan.Groups {
		done, err := job.RunGroup(t.Context(), plan, group)
		if results = append(results, done...); err != nil {
			return plan, results, err
		}
	}
	return plan, results, nil
}

// inSteps is Run as a host that drives the steps writes it.
func inSteps(t *testing.T, job container.Job[int]) (report container.Report, err error) {
	t.Helper()
	plan, results, err := begin(t, job)
	if err == nil {
		report, err = job.Finish(t.Context(), plan, results)
	}
	if err != nil {
		return report, errors.Join(err, job.Cleanup(t.Context(), plan))
	}
	return report, nil
}

func throughJSON[T any](t *testing.T, in T) (out T) {
	t.Helper()
	data, err := json.Marshal(in)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	if err != nil {
		t.Error(err)
	}
	return out
}

func TestAJobRunsInSteps(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var j journal
		job, sink := numbersJob(6000, 6)
		job.GroupChannels, job.Limits = 2, channel.Limits{RecordsPerSecond: 600}
		job.Writer = editWriter(sink, func(env plugin.Env, s *plugin.Sink[int]) {
			s.Lifecycle = j.lifecycle("writer")
			s.Close, s.Memo = nil, func() ([]byte, error) { return []byte("staging"), nil }
			if env.Joining != (string(env.Memo) == "staging") || !env.Durable {
				t.Errorf("env is %+v", env)
			}
		})
		plan, err := job.Plan(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		plan = throughJSON(t, plan)

		results := make([][]container.TaskResult, len(plan.Groups))
		var all sync.WaitGroup
		for i, group := range plan.Groups {
			all.Go(func() {
				done, err := job.RunGroup(t.Context(), plan, group)
				if err != nil {
					t.Error(err)
				}
				results[i] = throughJSON(t, done)
			})
		}
		all.Wait()
		_, err = job.Finish(t.Context(), plan, slices.Concat(results[1:]...))
		wantError(t, err, nil, "task 0 has no result")

		again, err := job.RunGroup(t.Context(), plan, plan.Groups[0])
		if err != nil {
			t.Fatal(err)
		}
		report, err := job.Finish(t.Context(), plan, slices.Concat(again, results[1], results[2]))
		if err != nil {
			t.Fatal(err)
		}
		assert.Equal(t, counts(report), [4]int64{6000, 6000}, "counts")
		assert.Equal(t, sink.Records(), upTo(6000), "records")
		assert.Equal(t, j.take(), "writer prepares, writer posts, writer tidies", "events")
		wantAbout(t, "the job's rate holds over its groups", report.Elapsed, 10*time.Second)

		for _, want := range []string{"writer tidies", "writer discards"} {
			if err := job.Cleanup(t.Context(), plan); err != nil {
				t.Error(err)
			}
			assert.Equal(t, j.take(), want, "events")
			plan.Published = false
		}

		plan.Version = 99
		_, err = job.RunGroup(t.Context(), plan, plan.Groups[0])
		wantError(t, err, nil, "version 99")
	})
}

func TestTheErrorLimitHoldsOverAllGroups(t *testing.T) {
	job, _ := numbersJob(20, 2)
	job.GroupChannels, job.Transformers, job.ErrorLimit.Records = 1, rejectEvery(10), 1
	plan, err := job.Plan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var results []container.TaskResult
	for _, group := range plan.Groups {
		done, err := job.RunGroup(t.Context(), plan, group)
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, done...)
	}
	_, err = job.Finish(t.Context(), plan, results)
	wantError(t, err, container.ErrErrorLimit)
}

func TestAGroupThatRunsTwiceAtOnceLandsOnce(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, sink := splitsJob(2, 1, make([]plugin.Split, 4)...)
		plan, err := job.Plan(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				if results, err := job.RunGroup(t.Context(), plan, plan.Groups[0]); err != nil || len(results) != 4 {
					t.Errorf("RunGroup = %v, %v", results, err)
				}
			})
		}
		both.Wait()
		assert.Equal(t, sink.Records(), upTo(4), "records")
	})
}

func TestCleanupOutlivesItsContextAndAPanic(t *testing.T) {
	var events journal
	job, _ := numbersJob(10, 1)
	job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) {
		s.Memo = func() ([]byte, error) { return []byte("something to clean up"), nil }
	})
	job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
		s.Cleanup = func(ctx context.Context, _ error) error { events.add("discards"); return ctx.Err() }
	})
	ctx, cancel := context.WithCancel(t.Context())
	plan, err := job.Plan(ctx)
	cancel()
	if err := errors.Join(err, job.Cleanup(ctx, plan)); err != nil {
		t.Error(err)
	}
	job.Reader = editReader(job.Reader, func(plugin.Env, *plugin.Source[int]) { panic("gone") })
	wantError(t, job.Cleanup(t.Context(), plan), nil, "gone")
	assert.Equal(t, events.take(), "discards, discards", "events")
}

func TestAFailedRunResumesInStepsOrWhole(t *testing.T) {
	type runner func(*testing.T, container.Job[int]) (container.Report, error)
	whole := func(t *testing.T, job container.Job[int]) (container.Report, error) { return job.Run(t.Context()) }
	for name, runs := range map[string][2]runner{"steps, steps": {inSteps, inSteps}, "steps, whole": {inSteps, whole}, "whole, steps": {whole, inSteps}} {
		t.Run(name, func(t *testing.T) {
			var events journal
			job, sink := statefulJob(t, &events, thirdTaskFails)
			job.Reader = editReader(job.Reader, func(env plugin.Env, s *plugin.Source[int]) {
				if s.Cursor = func() []byte { return []byte("end") }; env.Cursor != nil {
					s.Split = func(context.Context, int) ([]plugin.Split, error) { return nil, nil }
				}
			})
			_, err := runs[0](t, job)
			wantError(t, err, errBroken)
			for _, written := range []int64{100, 0} {
				report, err := runs[1](t, job)
				if err != nil {
					t.Fatal(err)
				}
				assert.Equal(t, report.Written, written, "written")
			}
			assert.Equal(t, sink.Records(), upTo(100), "records")
			assert.Equal(t, events.take(), "writer prepares, writer posts, writer tidies, writer prepares, writer posts, writer tidies", "events")
		})
	}
}

func TestRunsInStepsThatOverlapAreOneRun(t *testing.T) {
	var events journal
	job, sink := statefulJob(t, &events)
	first, firstResults, firstErr := begin(t, job)
	second, secondResults, secondErr := begin(t, job)
	_, finishErr := job.Finish(t.Context(), second, secondResults)
	report, err := job.Finish(t.Context(), first, firstResults)
	if err := errors.Join(firstErr, secondErr, finishErr, err); err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, report.Written, 100, "written")
	assert.Equal(t, sink.Records(), upTo(100), "records")
	assert.Equal(t, events.take(), "writer prepares, writer posts, writer tidies, writer tidies", "events")
}

func TestFinishNeverOverwritesAnotherRunsState(t *testing.T) {
	end := 10
	job, _ := statefulJob(t, &journal{}, thirdTaskFails)
	job.Reader, job.Writer = incremental(&end, false), staged(job.Writer)
	finisher := func(job container.Job[int]) func() error {
		plan, results, err := begin(t, job)
		if err != nil {
			t.Fatal(err)
		}
		return func() error { _, err := job.Finish(t.Context(), plan, results); return err }
	}
	finishOlder := finisher(job)
	end = 20
	anew := job
	anew.State.Policy = container.StartOver
	finishNewer := finisher(anew)
	wantError(t, finishOlder(), plugin.ErrChanged, "given up")
	if err := errors.Join(finishNewer(), finishNewer()); err != nil {
		t.Fatal(err)
	}
	wantError(t, finishOlder(), plugin.ErrChanged, "given up")

	end = 30
	fail(t, job, errBroken)
	wantError(t, finishNewer(), plugin.ErrChanged)
	assert.Equal(t, succeed(t, job).Written, 10, "written")
}

func TestARunThatFailedInPostIsNotWrittenAgain(t *testing.T) {
	var events journal
	job, _ := statefulJob(t, &events, stream.Fault{At: stream.Post, Nth: 1, Err: plugin.Published(errBroken)})
	_, err := inSteps(t, job)
	wantError(t, err, plugin.ErrPublished)
	plan, _, _ := begin(t, job)
	assert.Equal(t, len(plan.Groups), 0, "groups")
	report, err := job.Finish(t.Context(), plan, nil)
	if err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, report.Written, 100, "written")
	assert.Equal(t, events.take(), "writer prepares, writer posts, writer tidies", "events")
}

func TestCleanupGivesUpAResumableRunOnlyToStartOver(t *testing.T) {
	var events journal
	job, _ := statefulJob(t, &events, thirdTaskFails)
	plan, _, _ := begin(t, job)
	for _, c := range []struct {
		policy container.Policy
		events string
	}{{container.Resume, "writer prepares"}, {container.StartOver, "writer discards"}} {
		job.State.Policy = c.policy
		if err := job.Cleanup(t.Context(), plan); err != nil {
			t.Fatal(err)
		}
		assert.Equal(t, events.take(), c.events, "events")
	}
	assert.Equal(t, storedValues(t, job), nil, "state")
}

func TestAGroupDeliversRejectsBeforeItsCommitAndOnce(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var events journal
		job, sink := numbersJob(30, 1)
		job.Transformers, job.ErrorLimit.Records, job.Hooks = rejectEvery(20), 2, events.rejects()
		job.Hooks[0].TaskStart = func(context.Context, plugin.Task) context.Context { events.add("attempt"); return nil }
		job.Writer = stream.FaultyWriter(sink, stream.Fault{At: stream.Commit, Nth: 1, Err: errFlaky})
		report, err := inSteps(t, job)
		if err != nil {
			t.Fatal(err)
		}
		assert.Equal(t, counts(report), [4]int64{30, 28, 0, 2}, "counts")
		assert.Equal(t, events.take(), "attempt, record 1, record 21, attempt", "events")
	})
}
