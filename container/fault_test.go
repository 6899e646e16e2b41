package container_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func TestAFailingWriterStopsAMillionRowsPromptly(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, sink := numbersJob(1_000_000, 1)
		job.Buffer = exchanger.Buffer{Capacity: 1, ByteCapacity: 1}
		job.Writer = stream.FaultyWriter(sink, stream.Fault{At: stream.Write, Nth: 2, Err: errBroken})
		report, err := job.Run(t.Context())
		wantError(t, err, errBroken)
		if failed, ok := errors.AsType[*container.TaskError](err); !ok || failed.Task.Attempt != 1 {
			t.Errorf("got %#v, want the first attempt's TaskError", err)
		}
		if report.Read > 5 || report.Written != 0 || report.Elapsed != 0 {
			t.Errorf("report: %+v", report)
		}
	})
}

func TestALateErrorOnTheLastBatchFailsTheJob(t *testing.T) {
	late := stream.Fault{At: stream.Write, Nth: 10, Delay: time.Minute, Err: errBroken}
	inFakeTime(t, "with rollback", func(t *testing.T) {
		job, sink := numbersJob(100, 1)
		job.Reader, job.Writer = inTasks(job.Reader, 2), stream.FaultyWriter(sink, late)
		report := fail(t, job, errBroken)
		assert.Equal(t, counts(report), [4]int64{100, 50}, "counts")
		assert.Equal(t, sink.Records(), upTo(50), "records")
		assert.Equal(t, report.Elapsed, time.Minute, "elapsed")
	})
	inFakeTime(t, "without", func(t *testing.T) {
		job, _ := numbersJob(100, 1)
		job.Writer = stream.FaultyWriter(plugin.WriterFunc[int](func(context.Context, []int) error { return nil }), late)
		assert.Equal(t, counts(fail(t, job, errBroken)), [4]int64{100, 90}, "counts")
	})
}

func TestAReaderCannotSwallowAFailure(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, sink := numbersJob(0, 1)
		job.Reader = plugin.ReaderFunc[int](func(_ context.Context, _ plugin.Task, out plugin.Sender[int]) error {
			for i := range 100 {
				_ = out.Send(i)
			}
			return nil
		})
		job.Transformers = rejectEvery(33)
		fail(t, job, container.ErrErrorLimit)
		assert.Equal(t, sink.Records(), nil, "records")
	})
}

func TestRetryHappensOnlyWhereItCannotDouble(t *testing.T) {
	for name, test := range map[string]struct {
		fault      stream.Fault
		promises   plugin.Promises
		noSettle   bool
		oneShot    bool
		want       error
		wantStored int
	}{
		"rolled back":               {fault: stream.Fault{At: stream.Write, Nth: 3}, promises: plugin.Promises{Rollback: true}, wantStored: 100},
		"idempotent":                {fault: stream.Fault{At: stream.Write, Nth: 3}, promises: plugin.Promises{Idempotent: true}, wantStored: 100},
		"no promise":                {fault: stream.Fault{At: stream.Write, Nth: 3}, want: errFlaky},
		"no promise and no write":   {fault: stream.Fault{At: stream.Begin, Nth: 1}, oneShot: true, wantStored: 100},
		"a source that reads once":  {fault: stream.Fault{At: stream.Write, Nth: 3}, promises: plugin.Promises{Rollback: true}, oneShot: true, want: errFlaky},
		"always failing":            {fault: stream.Fault{At: stream.Write}, promises: plugin.Promises{Rollback: true}, want: errFlaky},
		"commit lost before":        {fault: stream.Fault{At: stream.Commit, Nth: 1}, promises: plugin.Promises{Rollback: true}, wantStored: 100},
		"answer lost after":         {fault: stream.Fault{At: stream.AfterCommit, Nth: 1}, promises: plugin.Promises{Rollback: true}, wantStored: 100},
		"answer lost, none to ask":  {fault: stream.Fault{At: stream.AfterCommit, Nth: 1}, promises: plugin.Promises{Rollback: true}, noSettle: true, want: exchanger.ErrOutcomeUnknown, wantStored: 100},
		"commit lost, none to ask":  {fault: stream.Fault{At: stream.Commit, Nth: 1}, promises: plugin.Promises{Rollback: true}, noSettle: true, want: exchanger.ErrOutcomeUnknown},
		"commit lost, but harmless": {fault: stream.Fault{At: stream.Commit, Nth: 1}, promises: plugin.Promises{Idempotent: true}, noSettle: true, wantStored: 100},
	} {
		inFakeTime(t, name, func(t *testing.T) {
			job, sink := numbersJob(100, 1)
			test.fault.Err = errFlaky
			job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) { s.Repeatable = !test.oneShot })
			job.Writer = editWriter(stream.FaultyWriter(sink, test.fault), func(_ plugin.Env, s *plugin.Sink[int]) {
				if s.Promises = test.promises; test.noSettle {
					s.Settle = nil
				}
			})
			if test.want == nil {
				assert.Equal(t, counts(succeed(t, job)), [4]int64{100, 100}, "counts")
			} else {
				assert.Equal(t, fail(t, job, test.want).Written, 0, "written")
			}
			assert.Equal(t, sink.Records(), upTo(test.wantStored), "records")
		})
	}
}

func TestRetryBacksOffAndCountsNothingTwice(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var j journal
		job, sink := numbersJob(30, 1)
		job.Retry = container.Retry{Attempts: 4, Delay: 4 * time.Second}
		job.ErrorLimit.Records, job.Hooks = 3, j.rejects()
		job.Transformers = append(rejectEvery(10), plugin.TransformerFunc[int](func(ctx context.Context, _ *int) error {
			plugin.Count(ctx, "seen", 1)
			return nil
		}))
		job.Writer = interceptWrites(sink, func(ctx context.Context, task plugin.Task, tx plugin.Tx[int], batch []int) error {
			if task.Attempt < 4 && slices.Contains(batch, 29) {
				return errFlaky
			}
			return tx.Write(ctx, batch)
		})
		report := succeed(t, job)
		assert.Equal(t, counts(report), [4]int64{30, 27, 0, 3}, "counts")
		assert.Equal(t, report.Named, map[string]int64{"seen": 27}, "named")
		assert.Equal(t, report.Retries, 3, "retries")
		assert.Equal(t, j.take(), "record 1, record 11, record 21", "rejects")
		if report.Elapsed < 28*time.Second || report.Elapsed > 35*time.Second {
			t.Errorf("waits of 4, 8 and 16 seconds took %v", report.Elapsed)
		}

		job.Retry.Attempts = 3
		fail(t, job, errFlaky, "attempt 3")
	})
}

func TestATaskThatFailedTwiceRunsAlone(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var writing atomic.Int32
		job, sink := numbersJob(80, 8)
		job.Writer = interceptWrites(sink, func(ctx context.Context, _ plugin.Task, tx plugin.Tx[int], batch []int) error {
			writing.Add(1)
			defer writing.Add(-1)
			time.Sleep(time.Minute)
			deadlocked := writing.Load() > 1
			if time.Sleep(time.Minute); deadlocked {
				return errFlaky
			}
			return tx.Write(ctx, batch)
		})
		assert.Equal(t, succeed(t, job).Retries, 16, "retries")
		assert.Equal(t, sink.Records(), upTo(80), "records")
	})
}

type countingTx struct {
	plugin.Tx[int]
	commits *atomic.Int32
}

func (tx countingTx) Commit(context.Context) ([]byte, error) { tx.commits.Add(1); return nil, nil }

// upserting counts the commits of an idempotent writer with transactions.
func upserting(commits *atomic.Int32) plugin.Writer[int] {
	return editWriter(stream.Discard[int](), func(_ plugin.Env, s *plugin.Sink[int]) {
		begin := s.Begin
		s.AutoCommit = false
		s.Begin = func(ctx context.Context, task plugin.Task) (plugin.Tx[int], error) {
			tx, err := begin(ctx, task)
			return countingTx{tx, commits}, err
		}
	})
}

func TestIdempotentTasksCommitEveryFewBatchesUnlessAlone(t *testing.T) {
	for channels, want := range map[int]int32{1: 1, 2: 8} {
		inFakeTime(t, "", func(t *testing.T) {
			var commits atomic.Int32
			job := container.Job[int]{Reader: numbers(60_000), Writer: upserting(&commits), Channels: channels}
			assert.Equal(t, counts(succeed(t, job)), [4]int64{60_000, 60_000}, "counts")
			assert.Equal(t, commits.Load(), want, "commits")
		})
	}
}

func TestATrickleIsCommittedAndItsRejectsAreSeenAsItGoes(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var commits atomic.Int32
		var rejects journal
		records := make(chan int)
		run := container.Job[int]{
			Reader: stream.FromChan(records), Transformers: rejectEvery(3), Writer: upserting(&commits),
			ErrorLimit: container.ErrorLimit{Records: 1}, Hooks: rejects.rejects(),
		}.Start(t.Context())
		for n, written := range []int64{0, 1, 2} {
			records <- n
			time.Sleep(2 * time.Second)
			assert.Equal(t, run.Snapshot().Written, written, "written")
		}
		assert.Equal(t, rejects.take(), "record 1 of task 0", "rejects")
		close(records)
		if _, err := run.Wait(); err != nil {
			t.Error(err)
		}
		assert.Equal(t, commits.Load(), 2, "commits")
	})
}

func TestStalls(t *testing.T) {
	const forever = 1000 * time.Hour
	stalling := func(reader, writer stream.Fault) container.Job[int] {
		job, _ := numbersJob(1000, 1)
		job.Reader, job.Writer = stream.FaultyReader(job.Reader, reader), stream.FaultyWriter(job.Writer, writer)
		job.Retry.Attempts = 1
		return job
	}
	wantStall := func(t *testing.T, job container.Job[int], side string, words ...string) {
		report, err := job.Run(t.Context())
		wantError(t, err, nil, words...)
		if stall, ok := errors.AsType[*exchanger.StallError](err); !ok || stall.Side != side {
			t.Errorf("got %v, want a stall of the %s", err, side)
		}
		if report.Elapsed < 10*time.Minute || report.Elapsed > 11*time.Minute {
			t.Errorf("it was noticed after %v", report.Elapsed)
		}
	}
	inFakeTime(t, "reader", func(t *testing.T) {
		wantStall(t, stalling(stream.Fault{At: stream.Send, Nth: 55, Delay: forever}, stream.Fault{}), "reader")
	})
	for name, at := range map[string]stream.Call{"begin": stream.Begin, "write": stream.Write} {
		inFakeTime(t, name, func(t *testing.T) {
			job := stalling(stream.Fault{}, stream.Fault{At: at, Delay: forever})
			job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
				s.Probe = func(context.Context, plugin.Task) (plugin.Activity, error) {
					return plugin.Activity{Detail: "blocked by process 7"}, nil
				}
			})
			wantStall(t, job, "writer", "blocked by process 7")
		})
	}
	for name, at := range map[string]stream.Call{"prepare": stream.Prepare, "post": stream.Post} {
		probed := func(delay time.Duration, activity plugin.Activity) container.Job[int] {
			job := stalling(stream.Fault{}, stream.Fault{At: at, Delay: delay})
			job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
				s.Probe = func(_ context.Context, task plugin.Task) (plugin.Activity, error) {
					assert.Equal(t, task.ID, plugin.NoTask, "task")
					return activity, nil
				}
			})
			return job
		}
		inFakeTime(t, name, func(t *testing.T) {
			wantStall(t, probed(forever, plugin.Activity{Detail: "blocked by process 7"}), "writer", name, "blocked by process 7")
			succeed(t, probed(time.Hour, plugin.Activity{Working: true}))
			succeed(t, stalling(stream.Fault{}, stream.Fault{At: at, Delay: time.Hour}))
		})
	}
	inFakeTime(t, "commit", func(t *testing.T) {
		job := stalling(stream.Fault{}, stream.Fault{At: stream.Commit, Delay: forever})
		wantStall(t, job, "writer", "did not take effect")
	})
	inFakeTime(t, "is retried", func(t *testing.T) {
		job := stalling(stream.Fault{At: stream.Send, Nth: 55, Delay: forever}, stream.Fault{})
		job.Retry.Attempts = 2
		assert.Equal(t, counts(succeed(t, job)), [4]int64{1000, 1000}, "counts")
	})
	inFakeTime(t, "a working server is none", func(t *testing.T) {
		job := stalling(stream.Fault{}, stream.Fault{At: stream.Write, Nth: 1, Delay: time.Hour})
		job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
			s.Probe = func(context.Context, plugin.Task) (plugin.Activity, error) {
				return plugin.Activity{Working: true}, nil
			}
		})
		succeed(t, job)
	})
	inFakeTime(t, "a slow reader that filters is none", func(t *testing.T) {
		job := stalling(stream.Fault{At: stream.Send, Delay: 9 * time.Minute}, stream.Fault{})
		job.Transformers = each(func(*int) error { return plugin.ErrSkip })
		assert.Equal(t, counts(succeed(t, job)), [4]int64{1000, 0, 1000}, "counts")
	})
	inFakeTime(t, "a limit is none", func(t *testing.T) {
		job := stalling(stream.Fault{}, stream.Fault{})
		job.Limits.BytesPerSecond, job.StallTimeout = 1, time.Second
		succeed(t, job)
	})
}

// picky refuses the multiples of 37, in the way that mode says.
func picky(w plugin.Writer[int], mode string) plugin.Writer[int] {
	refusal := plugin.BadRecord("n", errors.New("refused"))
	w = editWriter(w, func(_ plugin.Env, s *plugin.Sink[int]) { s.Streams, s.AtomicWrites = mode == "stream", mode != "vague" })
	return interceptWrites(w, func(ctx context.Context, _ plugin.Task, tx plugin.Tx[int], batch []int) error {
		var bad plugin.BadRecords
		var good []int
		for i, n := range batch {
			if n%37 == 0 {
				bad.Add(i, refusal)
			} else {
				good = append(good, n)
			}
		}
		if bad != nil && mode != "exact" {
			return refusal
		}
		return errors.Join(tx.Write(ctx, good), bad.Err())
	})
}

func TestExactlyTheBadRecordsAreRejected(t *testing.T) {
	for _, mode := range []string{"exact", "narrowed", "stream"} {
		inFakeTime(t, mode, func(t *testing.T) {
			var j journal
			job, sink := numbersJob(100, 1)
			job.Transformers = each(func(n *int) error {
				if *n%5 == 1 {
					return plugin.ErrSkip
				}
				return nil
			})
			job.Writer, job.Hooks, job.Retry.Attempts = picky(sink, mode), j.rejects(), 1
			report, err := job.Run(t.Context())
			wantError(t, err, container.ErrErrorLimit, `record 1: column "n": refused`, "allows no rejects")
			if reject, ok := errors.AsType[*exchanger.Reject](err); !ok || reject.Op != exchanger.OpWrite || string(reject.Record) != "0" {
				t.Errorf("got %+v", reject)
			}
			assert.Equal(t, [2]int64{report.Written, report.Rejected}, [2]int64{0, 1}, "written and rejected")
			assert.Equal(t, j.take(), "record 1", "rejects")

			job.ErrorLimit.Records = 3
			assert.Equal(t, counts(succeed(t, job)), [4]int64{100, 77, 20, 3}, "counts")
			assert.Equal(t, j.take(), "record 1, record 38, record 75", "rejects")
			assert.Equal(t, sink.Records(), slices.DeleteFunc(upTo(100), func(n int) bool { return n%37 == 0 || n%5 == 1 }), "records")
		})
	}
	inFakeTime(t, "never narrowed without atomic writes", func(t *testing.T) {
		job, _ := numbersJob(100, 1)
		job.Writer, job.ErrorLimit.Share = picky(job.Writer, "vague"), 1
		assert.Equal(t, fail(t, job, nil, "the 10 records from record 1 on", "refused").Rejected, 0, "rejected")
	})
}

func TestErrorLimits(t *testing.T) {
	for limit, passes := range map[container.ErrorLimit]bool{
		{}: false, {Records: 9}: false, {Records: 10}: true, {Share: 0.09}: false, {Share: 0.1}: true,
		{Records: 10, Share: 0.09}: false, {Records: 9, Share: 0.1}: false, {Records: 10, Share: 0.1}: true,
	} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			job, _ := numbersJob(100, 4)
			job.Transformers, job.ErrorLimit = rejectEvery(10), limit
			if passes {
				assert.Equal(t, counts(succeed(t, job)), [4]int64{100, 90, 0, 10}, "counts")
			} else {
				fail(t, job, container.ErrErrorLimit)
			}
		})
	}
}

func TestEveryRejectReachesTheHookWhole(t *testing.T) {
	const n = 20_000 // more than wait in memory
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "note", Kind: plugin.KindText}}
	reader := plugin.ReaderFunc[plugin.Record](func(_ context.Context, _ plugin.Task, out plugin.Sender[plugin.Record]) error {
		for i := range int64(n) {
			if err := out.Send(plugin.NewRecord(schema, plugin.Int(i), plugin.Text("<é>"))); err != nil {
				return err
			}
		}
		return out.Reject([]byte("a,\xff"), errBroken)
	})
	var mu sync.Mutex
	var rejects []exchanger.Reject
	report := succeed(t, container.Job[plugin.Record]{
		Reader: stream.WithSchema(reader, schema, "id"), Writer: stream.Discard[plugin.Record](),
		Transformers: each(func(*plugin.Record) error { return plugin.BadRecord("note", errBroken) }),
		ErrorLimit:   container.ErrorLimit{Share: 1},
		Hooks: []container.Hooks{{Reject: func(_ context.Context, r exchanger.Reject) error {
			mu.Lock()
			defer mu.Unlock()
			rejects = append(rejects, r)
			return nil
		}}},
	})
	assert.Equal(t, [2]int{len(rejects), len(report.FirstRejects)}, [2]int{n + 1, 10}, "rejects")
	wantError(t, &rejects[0], errBroken)
	for i, want := range map[int]string{
		n - 1: `{"task":0,"position":"id=19999, record 20000 of task 0","stage":"transform","column":"note","cause":"broken","record":{"id":19999,"note":"<é>"}}`,
		n:     `{"task":0,"position":"record 20001 of task 0","stage":"read","cause":"broken","rawBase64":"YSz/"}`,
	} {
		line, _ := rejects[i].MarshalJSON()
		assert.Equal(t, string(line), want, "line")
	}
}

func TestAValueThatAGuessedTypeCannotHoldIsNeverDropped(t *testing.T) {
	job, _ := numbersJob(100, 1)
	job.ErrorLimit.Share = 1
	job.Writer = interceptWrites(job.Writer, func(context.Context, plugin.Task, plugin.Tx[int], []int) error {
		return plugin.BadRecords{6: plugin.Column{Name: "zip", Override: "types"}.Misfit(errBroken)}
	})
	report := fail(t, job, plugin.ErrInferredType, `record 7: column "zip": broken`, "declare it with types")
	assert.Equal(t, [2]int64{report.Written, report.Rejected}, [2]int64{}, "written and rejected")
}

func TestAPanicWhileNamingARejectRollsBack(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var events journal
		job, _ := numbersJob(100, 1)
		job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) {
			s.Locate = func(plugin.Task, int64) string { panic("nowhere") }
		})
		job.Writer = refusing(&events, func() error { return plugin.BadRecord("", errBroken) })
		fail(t, job, nil, "nowhere")
		assert.Equal(t, events.take(), "rollback", "events")
	})
}

func TestAWriterThatEndsItsGoroutineRollsBack(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var events journal
		job, _ := numbersJob(100, 1)
		job.Writer = refusing(&events, func() error { runtime.Goexit(); return nil })
		fail(t, job, nil, "Goexit")
		assert.Equal(t, events.take(), "rollback", "events")
	})
}

// refusing is a writer whose every Write is write, and which notes its rollbacks.
func refusing(events *journal, write func() error) plugin.Writer[int] {
	return editWriter(stream.NewCollector[int](), func(_ plugin.Env, s *plugin.Sink[int]) {
		s.Begin = func(context.Context, plugin.Task) (plugin.Tx[int], error) {
			return refusingTx{events: events, write: write}, nil
		}
	})
}

type refusingTx struct {
	plugin.Tx[int]
	events *journal
	write  func() error
}

func (tx refusingTx) Write(context.Context, []int) error { return tx.write() }
func (tx refusingTx) Rollback(context.Context) error     { tx.events.add("rollback"); return nil }

func TestATimeoutBetweenAttemptsSaysWhyTheyFailed(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, _ := numbersJob(10, 1)
		job.Writer, job.Timeout = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Begin, Err: errFlaky}), time.Second
		fail(t, job, context.DeadlineExceeded, "flaky")
	})
}

func TestACancellationAfterPublishingIsNoFailure(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, _ := numbersJob(10, 1)
		job.Reader, job.Timeout = stream.FaultyReader(job.Reader, stream.Fault{At: stream.Post, Delay: 2 * time.Second}), time.Second
		succeed(t, job)
	})
}
