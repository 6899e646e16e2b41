package container_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/assert"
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
	assert.Equal(t, groups(t, job), []string{
		"stage 0, 4 channels: [0 3 6 9 11]", "stage 0, 4 channels: [1 4 7 10 12]", "stage 0, 3 channels: [2 5 8 13]",
	}, "the first groups take the spare channels")

	job, _ = splitsJob(20, 1, make([]plugin.Split, 2)...)
	assert.Equal(t, groups(t, job), []string{"stage 0, 2 channels: [0 1]"}, "no more channels than tasks")

	a, b := plugin.Split{Resource: "a"}, plugin.Split{Resource: "b"}
	job, _ = splitsJob(2, 1, a, a, a, b, b)
	assert.Equal(t, groups(t, job), []string{"stage 0, 2 channels: [0 3 1 4 2]"}, "servers take turns")
}

func TestChannelsBoundWhatRunsAtOnce(t *testing.T) {
	for channels, want := range map[int]time.Duration{0: 24, 1: 24, 4: 6, 12: 2, 100: 1} {
		inFakeTime(t, fmt.Sprint(channels), func(t *testing.T) {
			job, sink := splitsJob(channels, 1, make([]plugin.Split, 24)...)
			assert.Equal(t, succeed(t, job).Elapsed, want*time.Second, "elapsed")
			assert.Equal(t, sink.Records(), upTo(24), "records")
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
		assert.Equal(t, groups(t, job), []string{"stage 0, 3 channels: [2 4 5]", "stage 1, 1 channels: [3]", "stage 2, 2 channels: [0 1]"}, "groups")
		report := succeed(t, job)
		assert.Equal(t, report.Elapsed, 3*time.Second, "elapsed")
		for _, table := range report.Tables {
			assert.Equal(t, [3]int{int(table.Written), table.Tasks, table.TasksCommitted}, [3]int{2, 2, 2}, table.Name)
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
	assert.Equal(t, sink.Records(), []int{6, 7, 2, 3}, "records")

	var j journal
	hooks := regroup(container.TaskGroup{Channels: 1, Tasks: []int{3, 1, 2, 0}})
	hooks.TaskStart = func(_ context.Context, task plugin.Task) context.Context { j.add(fmt.Sprint(task.ID)); return nil }
	job, _ = withHooks(hooks)
	succeed(t, job)
	assert.Equal(t, j.take(), "3, 1, 2, 0", "order")

	for want, group := range map[string]container.TaskGroup{
		"task 3 is in no group":  {Channels: 1, Tasks: []int{0, 1, 2}},
		"task 1 is listed twice": {Channels: 1, Tasks: []int{0, 1, 1, 2, 3}},
		"task 9":                 {Channels: 1, Tasks: []int{9}},
		"no channel":             {Tasks: []int{0, 1, 2, 3}},
	} {
		job, sink = withHooks(regroup(group))
		fail(t, job, nil, want)
		assert.Equal(t, sink.Records(), nil, "records")
	}
}

func TestShortTasksNeedBothSidesAndSeveralChannels(t *testing.T) {
	for _, c := range []struct {
		cheap                       bool
		perChannel, channels, tasks int
	}{{true, 32, 2, 64}, {true, 32, 1, 1}, {true, 0, 2, 2}, {false, 32, 2, 2}} {
		job, _ := numbersJob(100, c.channels)
		job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) { s.CheapSplits = c.cheap })
		job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) { s.TasksPerChannel = c.perChannel })
		assert.Equal(t, succeed(t, job).Tasks, c.tasks, "tasks")
	}
}
