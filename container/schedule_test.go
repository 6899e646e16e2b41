package container_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// splitsJob has a task of one record, its ID, for each split.
func splitsJob(channels, tables int, splits ...plugin.Split) (container.Job[int], *stream.Collector[int]) {
	job, sink := numbersJob(0, channels)
	job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) {
		for i := range tables {
			s.Tables = append(s.Tables, plugin.Table{Name: fmt.Sprint("t", i)})
		}
		s.Split = func(context.Context, int) ([]plugin.Split, error) { return splits, nil }
		s.Read = func(_ context.Context, task plugin.Task, out plugin.Sender[int]) error {
			time.Sleep(time.Second)
			return out.Send(task.ID)
		}
	})
	return job, sink
}

func groups(t *testing.T, job container.Job[int]) (all []string) {
	t.Helper()
	plan, err := job.DryRun(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range plan.Groups {
		all = append(all, fmt.Sprintf("stage %d, %d channels: %v", g.Stage, g.Channels, g.Tasks))
	}
	return all
}

func TestDealing(t *testing.T) {
	job, _ := splitsJob(11, 1, make([]plugin.Split, 14)...)
	equal(t, "the first groups take the spare channels", groups(t, job), []string{
		"stage 0, 4 channels: [0 3 6 9 11]", "stage 0, 4 channels: [1 4 7 10 12]", "stage 0, 3 channels: [2 5 8 13]",
	})
	job, _ = splitsJob(20, 1, make([]plugin.Split, 2)...)
	equal(t, "no more channels than tasks", groups(t, job), []string{"stage 0, 2 channels: [0 1]"})

	a, b := plugin.Split{Resource: "a"}, plugin.Split{Resource: "b"}
	job, _ = splitsJob(2, 1, a, a, a, b, b)
	equal(t, "servers take turns", groups(t, job), []string{"stage 0, 2 channels: [0 3 1 4 2]"})
}

func TestChannelsBoundWhatRunsAtOnce(t *testing.T) {
	for channels, want := range map[int]time.Duration{0: 24, 1: 24, 4: 6, 12: 2, 100: 1} {
		inFakeTime(t, fmt.Sprint(channels), func(t *testing.T) {
			job, sink := splitsJob(channels, 1, make([]plugin.Split, 24)...)
			equal(t, "elapsed", succeed(t, job).Elapsed, want*time.Second)
			equal(t, "records", sink.Records(), upTo(24))
		})
	}
}

func TestStagesFollowTheSinksOrder(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		child, serial, parent := plugin.Split{Table: 0}, plugin.Split{Table: 1}, plugin.Split{Table: 2}
		job, _ := splitsJob(8, 3, child, child, serial, serial, parent, parent)
		job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
			s.Order = func(table int) plugin.Order { return []plugin.Order{{Level: 5}, {Serial: true}, {}}[table] }
		})
		equal(t, "groups", groups(t, job), []string{"stage 0, 3 channels: [2 4 5]", "stage 1, 1 channels: [3]", "stage 2, 2 channels: [0 1]"})
		report := succeed(t, job)
		equal(t, "elapsed", report.Elapsed, 3*time.Second)
		for _, table := range report.Tables {
			equal(t, table.Name, [3]int{int(table.Written), table.Tasks, table.TasksCommitted}, [3]int{2, 2, 2})
		}
	})
}

func TestHooksEditThePlan(t *testing.T) {
	withHooks := func(hooks container.Hooks) (container.Job[int], *stream.Collector[int]) {
		job, sink := numbersJob(8, 4)
		job.Hooks = []container.Hooks{hooks}
		return job, sink
	}
	regroup := func(groups ...container.TaskGroup) container.Hooks {
		return container.Hooks{Schedule: func(_ context.Context, p *container.Plan) error { p.Groups = groups; return nil }}
	}

	job, sink := withHooks(container.Hooks{Split: func(_ context.Context, p *container.Plan) error {
		p.Tasks = []plugin.Task{p.Tasks[3], p.Tasks[1]}
		return nil
	}})
	succeed(t, job)
	equal(t, "records", sink.Records(), []int{6, 7, 2, 3})

	var j journal
	hooks := regroup(container.TaskGroup{Channels: 1, Tasks: []int{3, 1, 2, 0}})
	hooks.TaskStart = func(_ context.Context, task plugin.Task) context.Context { j.add(fmt.Sprint(task.ID)); return nil }
	job, _ = withHooks(hooks)
	succeed(t, job)
	equal(t, "order", j.take(), "3, 1, 2, 0")

	for want, group := range map[string]container.TaskGroup{
		"task 3 is in no group":  {Channels: 1, Tasks: []int{0, 1, 2}},
		"task 1 is listed twice": {Channels: 1, Tasks: []int{0, 1, 1, 2, 3}},
		"task 9":                 {Channels: 1, Tasks: []int{9}},
		"no channel":             {Tasks: []int{0, 1, 2, 3}},
	} {
		job, sink = withHooks(regroup(group))
		fail(t, job, nil, want)
		equal(t, "records", sink.Records(), nil)
	}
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
		equal(t, "counts", counts(report), [4]int64{6000, 6000})
		equal(t, "records", sink.Records(), upTo(6000))
		equal(t, "events", j.take(), "writer prepares, writer posts, writer tidies")
		wantAbout(t, "the job's rate holds over its groups", report.Elapsed, 10*time.Second)

		for _, want := range []string{"writer tidies", "writer discards"} {
			if err := job.Cleanup(t.Context(), plan); err != nil {
				t.Error(err)
			}
			equal(t, "events", j.take(), want)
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
		equal(t, "records", sink.Records(), upTo(4))
	})
}
