package container_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// statefulJob copies 100 numbers in five tasks, one after another.
func statefulJob(t *testing.T, j *journal, faults ...stream.Fault) (container.Job[int], *stream.Collector[int]) {
	job, sink := numbersJob(100, 1)
	job.Name, job.State.Store = "numbers", state.Dir(t.TempDir())
	job.Reader = inTasks(job.Reader, 5)
	job.Writer = stream.FaultyWriter(editWriter(sink, func(_ plugin.Env, s *plugin.Sink[int]) {
		s.Lifecycle = j.lifecycle("writer")
		s.Close = nil
	}), faults...)
	return job, sink
}

var thirdTaskFails = stream.Fault{At: stream.Commit, Nth: 3, Err: errBroken}

func storedValues(t *testing.T, job container.Job[int]) []string {
	paths, err := filepath.Glob(filepath.Join(string(job.State.Store.(state.Dir)), "*", "[^.]*"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestResumeDoesOnlyWhatIsLeft(t *testing.T) {
	var events, rejects journal
	job, sink := statefulJob(t, &events, thirdTaskFails)
	job.Transformers, job.ErrorLimit.Records, job.Hooks = rejectEvery(25), 4, rejects.rejects()
	first := fail(t, job, errBroken)
	assert.Equal(t, first.Written, 38, "written")
	assert.Equal(t, events.take(), "writer prepares", "events")
	rejects.take()

	report := succeed(t, job)
	assert.Equal(t, report.RunID, first.RunID, "run")
	assert.Equal(t, counts(report), [4]int64{100, 96, 0, 4}, "counts")
	assert.Equal(t, report.TasksResumed, 2, "resumed")
	assert.Equal(t, rejects.take(), "record 1, record 26, record 51, record 76", "rejects")
	assert.Equal(t, sink.Records(), slices.DeleteFunc(upTo(100), func(n int) bool { return n%25 == 0 }), "records")
	assert.Equal(t, events.take(), "writer posts, writer tidies", "events")
	assert.Equal(t, storedValues(t, job), nil, "state")

	if next := succeed(t, job); next.RunID == first.RunID || next.TasksResumed != 0 {
		t.Errorf("the run after a success was not a fresh one: %+v", next)
	}
}

// A dyingStore stops working at its nth change, as if the process had died just before.
type dyingStore struct {
	state.Store
	changesLeft *int
}

type dyingJournal struct {
	state.Journal
	changesLeft *int
}

var errDead = errors.New("dead")

func (s dyingStore) Lock(ctx context.Context, key string) (state.Journal, error) {
	journal, err := s.Store.Lock(ctx, key)
	return dyingJournal{journal, s.changesLeft}, err
}

func (j dyingJournal) Put(ctx context.Context, name string, value []byte) error {
	if *j.changesLeft--; *j.changesLeft < 0 {
		return errDead
	}
	return j.Journal.Put(ctx, name, value)
}

func (j dyingJournal) Delete(ctx context.Context, prefix string) error {
	if *j.changesLeft--; *j.changesLeft < 0 {
		return errDead
	}
	return j.Journal.Delete(ctx, prefix)
}

func TestResumeAfterDyingAtEachChangeOfState(t *testing.T) {
	for changes, died := 0, true; died; changes++ {
		var events, rejects journal
		job, sink := statefulJob(t, &events)
		job.Transformers, job.ErrorLimit.Records = rejectEvery(50), 2
		dying, left := job, changes
		dying.State.Store = dyingStore{job.State.Store, &left}
		report, err := dying.Run(t.Context())
		died = left < 0
		if err != nil || slices.ContainsFunc(storedValues(t, job), func(path string) bool { return filepath.Base(path) == "job" }) {
			job.Hooks = rejects.rejects()
			report = succeed(t, job)
			assert.Equal(t, rejects.take(), "record 1, record 51", "rejects")
		}
		assert.Equal(t, counts(report), [4]int64{100, 98, 0, 2}, fmt.Sprint("counts after ", changes))
		assert.Equal(t, sink.Records(), slices.DeleteFunc(upTo(100), func(n int) bool { return n%50 == 0 }), "records")
		// Only a death within the prepare phase repeats it.
		if history := events.take(); strings.Count(history, "prepares") != 1 && changes != 1 || !strings.HasSuffix(history, "tidies") {
			t.Errorf("after %d changes: %s", changes, history)
		}
	}
}

func TestChangedOrStaleStateIsRefused(t *testing.T) {
	changes := map[string]struct {
		change   func(*container.Job[int])
		words    string
		goesOnIf container.Policy
	}{
		"stale": {func(*container.Job[int]) { time.Sleep(24 * time.Hour) }, "began 24h0m0s ago", container.ResumeAnyway},
		"job":   {func(job *container.Job[int]) { job.State.Fingerprint = "v2" }, "the job has changed", container.ResumeAnyway},
		"schema": {func(job *container.Job[int]) {
			job.Reader = stream.WithSchema(job.Reader, plugin.Schema{{Name: "extra"}})
		}, `["extra"]`, -1},
	}
	for name, test := range changes {
		for _, policy := range []container.Policy{container.Resume, container.ResumeAnyway, container.ResumeOrStartOver, container.StartOver} {
			inFakeTime(t, fmt.Sprint(name, policy), func(t *testing.T) {
				var events journal
				job, _ := statefulJob(t, &events, thirdTaskFails)
				fail(t, job, errBroken)
				events.take()
				test.change(&job)
				switch job.State.Policy = policy; {
				case policy == test.goesOnIf:
					assert.Equal(t, succeed(t, job).TasksResumed, 2, "resumed")
				case policy >= container.ResumeOrStartOver:
					assert.Equal(t, succeed(t, job).TasksResumed, 0, "resumed")
					assert.Equal(t, events.take(), "writer discards, writer prepares, writer posts, writer tidies", "events")
				default:
					fail(t, job, container.ErrCannotResume, test.words)
					assert.Equal(t, events.take(), "", "events")
				}
			})
		}
	}
}

func TestRunsOnOneKeyExcludeEachOther(t *testing.T) {
	job, _ := statefulJob(t, &journal{})
	other := job
	job.Hooks = []container.Hooks{{Prepare: func(context.Context) error {
		fail(t, other, state.ErrLocked)
		other.State.Key = "another tenant"
		succeed(t, other)
		return nil
	}}}
	succeed(t, job)
}

func TestStateOfAnotherVersionOrDamagedIsRefused(t *testing.T) {
	for content, want := range map[string]string{`{"version":2,"stage":"new"}`: "version 2", `{"vers`: "damaged"} {
		job, _ := statefulJob(t, &journal{}, thirdTaskFails)
		fail(t, job, errBroken)
		if err := os.WriteFile(storedValues(t, job)[0], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		fail(t, job, nil, want)
	}
}

// incremental reads the numbers from its cursor up to *end.
func incremental(end *int, overlaps bool) plugin.Reader[int] {
	return editReader(numbers(0), func(env plugin.Env, s *plugin.Source[int]) {
		first, _ := strconv.Atoi(string(env.Cursor))
		s.Tables, s.Split = []plugin.Table{{Incremental: true, Overlaps: overlaps}}, nil
		s.Cursor = func() []byte { return []byte(strconv.Itoa(*end)) }
		s.Read = func(_ context.Context, _ plugin.Task, out plugin.Sender[int]) (err error) {
			for i := first; i < *end && err == nil; i++ {
				err = out.Send(i)
			}
			return err
		}
	})
}

func TestTheCursorAdvancesOnlyOnSuccess(t *testing.T) {
	job, sink := statefulJob(t, &journal{}, stream.Fault{At: stream.Commit, Nth: 2, Err: errBroken})
	end := 10
	job.Reader, job.State.Policy = incremental(&end, false), container.StartOver
	succeed(t, job)
	end = 20
	fail(t, job, errBroken)
	end = 30
	assert.Equal(t, succeed(t, job).Written, 20, "written")
	assert.Equal(t, succeed(t, job).Written, 0, "written")

	end = 40
	if _, err := inSteps(t, job); err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, succeed(t, job).Written, 0, "written after a run in steps")
	assert.Equal(t, sink.Records(), upTo(40), "records")
}

func TestTheCursorOfAnotherJobIsNeverUsedUnasked(t *testing.T) {
	for policy, written := range map[container.Policy]int64{container.ResumeAnyway: 5, container.StartOver: 15} {
		job, _ := statefulJob(t, &journal{})
		end := 10
		job.Reader = incremental(&end, false)
		succeed(t, job)
		end, job.State.Fingerprint = 15, "a wider filter"
		fail(t, job, container.ErrCannotResume, "stored cursor")
		job.State.Policy = policy
		assert.Equal(t, succeed(t, job).Written, written, "written")
		job.State.Policy = container.Resume
		assert.Equal(t, succeed(t, job).Written, 0, "written next")
	}
}

func TestCombinationsThatCouldDoubleRecordsAreRefused(t *testing.T) {
	end := 10
	for want, spoil := range map[string]func(*container.Job[int]){
		"needs state":          func(job *container.Job[int]) { job.Reader, job.State.Store = incremental(&end, false), nil },
		"have it upsert":       func(job *container.Job[int]) { job.Reader = incremental(&end, true) },
		"cannot be read twice": func(job *container.Job[int]) { job.Reader = stream.FromSeq(slices.Values(upTo(3))) },
		"could double records": func(job *container.Job[int]) { job.Writer = stream.ToChan(make(chan int)) },
		"a Name or a State":    func(job *container.Job[int]) { job.Name = "" },
	} {
		var events journal
		job, _ := statefulJob(t, &events)
		spoil(&job)
		fail(t, job, nil, want)
		assert.Equal(t, events.take(), "", "events")
	}
}

// stagingJob is a statefulJob whose writer stages its records, and loses them at a Cleanup.
// published is what its Post found there.
func stagingJob(t *testing.T, faults ...stream.Fault) (job container.Job[int], published *[]int) {
	job, _ = statefulJob(t, &journal{})
	published = new([]int)
	staging := stream.NewCollector[int]()
	job.Writer = stream.FaultyWriter(editWriter(stream.Discard[int](), func(env plugin.Env, s *plugin.Sink[int]) {
		*s, _ = staging.Open(t.Context(), env, nil)
		s.Staged = true
		s.Post = func(context.Context, []plugin.Receipt) error { *published = staging.Records(); return nil }
		s.Cleanup = func(context.Context, error) error { *staging = stream.Collector[int]{}; return nil }
	}), faults...)
	return job, published
}

func TestARunWhoseStagingWasDiscardedIsNeverResumed(t *testing.T) {
	for name, spoil := range map[string]func(*container.Job[int]){
		"starting over":   func(job *container.Job[int]) { job.State.Policy = container.StartOver },
		"too few records": func(job *container.Job[int]) { job.MinRecords = 101 },
	} {
		for changes, died := 0, true; died; changes++ {
			job, published := stagingJob(t, thirdTaskFails)
			fail(t, job, errBroken)
			dying, left := job, changes
			dying.State.Store = dyingStore{job.State.Store, &left}
			spoil(&dying)
			_, err := dying.Run(t.Context())
			if died = left < 0; err != nil {
				succeed(t, job)
			}
			assert.Equal(t, len(*published), 100, fmt.Sprintf("published after %s and %d changes", name, changes))
		}
	}
}

func TestARunThatHasPublishedIsNeitherPublishedAgainNorDiscarded(t *testing.T) {
	for policy, want := range map[container.Policy]string{
		container.Resume:    "writer tidies",
		container.StartOver: "writer tidies, writer prepares, writer posts, writer tidies",
	} {
		var events journal
		job, _ := statefulJob(t, &events)
		job.Hooks = []container.Hooks{{PostHandle: func(context.Context, container.Report) error { return errBroken }}}
		fail(t, job, errBroken)
		assert.Equal(t, events.take(), "writer prepares, writer posts", "events")
		job.Hooks, job.State.Policy = nil, policy
		assert.Equal(t, succeed(t, job).Written, 100, "written")
		assert.Equal(t, events.take(), want, "events")
	}
}

func TestAResumedRunKeepsToTheJobsChannels(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, _ := statefulJob(t, &journal{}, stream.Fault{At: stream.Begin, Nth: 1, Err: errBroken}, stream.Fault{At: stream.Begin, Delay: time.Second})
		job.Channels = 5
		fail(t, job, errBroken)
		job.Channels = 1
		assert.Equal(t, succeed(t, job).Elapsed, 5*time.Second, "elapsed")
	})
}

func TestASinkNeedNotKeepTheLedgerEntry(t *testing.T) {
	job, sink := statefulJob(t, &journal{}, stream.Fault{At: stream.AfterCommit, Nth: 3, Err: errBroken})
	job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
		settle := s.Settle
		s.Settle = func(ctx context.Context, task plugin.Task) (plugin.Settlement, error) {
			settlement, err := settle(ctx, task)
			return plugin.Settlement{Committed: settlement.Committed}, err
		}
	})
	fail(t, job, errBroken)
	assert.Equal(t, succeed(t, job).TasksResumed, 3, "resumed")
	assert.Equal(t, sink.Records(), upTo(100), "records")
}

func TestAPostThatFailsAfterPublishingHasWritten(t *testing.T) {
	late := func(events *journal) container.Job[int] {
		job, _ := statefulJob(t, events, stream.Fault{At: stream.Post, Nth: 1, Err: plugin.Published(errBroken)})
		job.Writer = staged(job.Writer)
		return job
	}
	var events journal
	job := late(&events)
	report := fail(t, job, plugin.ErrPublished, "broken")
	assert.Equal(t, [2]int64{report.Written, report.Staged}, [2]int64{100, 0}, "written and staged")
	succeed(t, job)
	assert.Equal(t, events.take(), "writer prepares, writer posts, writer tidies", "events of a resumed run")

	job = late(&events)
	job.State.Store = nil
	fail(t, job, plugin.ErrPublished)
	assert.Equal(t, events.take(), "writer prepares, writer tidies", "events without state")

	job = late(&events)
	job.State.Store = nil
	_, err := inSteps(t, job)
	wantError(t, err, plugin.ErrPublished)
	assert.Equal(t, events.take(), "writer prepares, writer tidies", "events in steps")
}

func TestTheStateKeepsEveryRejectForALaterHook(t *testing.T) {
	var rejects journal
	job, _ := statefulJob(t, &journal{}, thirdTaskFails)
	job.Transformers, job.ErrorLimit.Share = rejectEvery(1), 1
	fail(t, job, errBroken)
	job.Hooks = rejects.rejects()
	succeed(t, job)
	assert.Equal(t, len(rejects.events), 100, "rejects")
}

func TestAnyFailureAfterPublishingSaysSo(t *testing.T) {
	job, _ := numbersJob(10, 1)
	job.Hooks = []container.Hooks{{Success: func(context.Context, container.Report) error { return errBroken }}}
	fail(t, job, plugin.ErrPublished, "broken")
}
