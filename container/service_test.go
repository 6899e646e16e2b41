package container_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func wantAbout[N time.Duration | float64 | int64](t *testing.T, what string, got, want N) {
	t.Helper()
	if math.Abs(float64(got-want)) > 0.02*float64(want) {
		t.Errorf("%s: got %v, want %v within 2%%", what, got, want)
	}
}

func TestOneRateSettingHoldsForAnyChannelCount(t *testing.T) {
	for _, channels := range []int{1, 8} {
		for _, size := range []int{1, 32, 8192} {
			for _, limits := range []channel.Limits{{RecordsPerSecond: 1000}, {BytesPerSecond: 8000}} {
				inFakeTime(t, fmt.Sprint(channels, size, limits), func(t *testing.T) {
					var arrived atomic.Int64
					job, _ := numbersJob(5000, channels)
					job.Buffer.Size, job.Limits = size, limits
					job.Writer = plugin.WriterFunc[int](func(_ context.Context, batch []int) error {
						arrived.Add(int64(len(batch)))
						return nil
					})
					run := job.Start(t.Context())
					time.Sleep(2500 * time.Millisecond)
					wantAbout(t, "records at half time", arrived.Load(), 2500)
					report, err := run.Wait()
					if err != nil {
						t.Fatal(err)
					}
					wantAbout(t, "elapsed", report.Elapsed, 5*time.Second)
					assert.Equal(t, report.Bottleneck(), container.BottleneckLimit, "bottleneck")
				})
			}
		}
	}
	inFakeTime(t, "per channel", func(t *testing.T) {
		job, _ := numbersJob(20_000, 4)
		job.Reader, job.ChannelLimits = inTasks(job.Reader, 200), channel.Limits{RecordsPerSecond: 1000}
		wantAbout(t, "elapsed", succeed(t, job).Elapsed, 5*time.Second)
	})
}

func TestTheBottleneckIsNamed(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, sink := numbersJob(1000, 2)
		job.Writer = stream.FaultyWriter(sink, stream.Fault{At: stream.Write, Delay: time.Second})
		assert.Equal(t, succeed(t, job).Bottleneck(), container.BottleneckWriter, "slow writer")
		job.Reader = stream.FaultyReader(job.Reader, stream.Fault{At: stream.Send, Delay: 10 * time.Second})
		assert.Equal(t, succeed(t, job).Bottleneck(), container.BottleneckReader, "slower reader")
	})
}

func TestARunCanBeWatchedAndSteered(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, sink := numbersJob(100_000, 1)
		job.Reader, job.Limits = inTasks(job.Reader, 4), channel.Limits{RecordsPerSecond: 1000}
		var ticks atomic.Int32
		job.Hooks = []container.Hooks{{Progress: func(context.Context, container.Snapshot) { ticks.Add(1) }}}
		run := job.Start(t.Context())

		time.Sleep(30500 * time.Millisecond)
		s := run.Snapshot()
		assert.Equal(t, ticks.Load(), 30, "progress calls")
		assert.Equal(t, s.Phase, container.PhaseSchedule, "phase")
		assert.Equal(t, s.Written, 25_000, "written")
		assert.Equal(t, fmt.Sprint(s.TaskStatus[0].State, " ", s.TaskStatus[1].State, " ", s.TaskStatus[2].State), "committed running waiting", "states")
		wantAbout(t, "rate", s.RecordsPerSecond, 1000)
		wantAbout(t, "progress", s.Progress, 0.305)
		wantAbout(t, "time left", s.TimeLeft, 69500*time.Millisecond)

		run.Pause()
		synctest.Wait()
		read := run.Snapshot().Read
		time.Sleep(time.Hour)
		if s := run.Snapshot(); !s.Paused || s.Read != read || s.RecordsPerSecond != 0 || s.Retries != 0 {
			t.Errorf("after an hour's pause: %+v", s)
		}

		run.SetLimits(channel.Limits{RecordsPerSecond: 10_000})
		run.Resume()
		resumed := time.Now()
		if _, err := run.Wait(); err != nil {
			t.Fatal(err)
		}
		wantAbout(t, "the rest", time.Since(resumed), 6950*time.Millisecond)
		assert.Equal(t, sink.Records(), upTo(100_000), "records")

		run = job.Start(t.Context())
		run.Pause()
		time.Sleep(time.Hour)
		run.Cancel()
		<-run.Done()
		_, err := run.Wait()
		wantError(t, err, context.Canceled)
	})
}

func TestASlowReadersRecordsDoNotWaitForAFullBatch(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		out := make(chan int, 100)
		run := container.Job[int]{
			Reader: stream.FaultyReader(numbers(100), stream.Fault{At: stream.Send, Delay: time.Second}),
			Writer: stream.ToChan(out),
		}.Start(t.Context())
		time.Sleep(10500 * time.Millisecond)
		assert.Equal(t, len(out), 10, "delivered")
		if _, err := run.Wait(); err != nil {
			t.Error(err)
		}
	})
}

func TestJobsShareABudget(t *testing.T) {
	inFakeTime(t, "channels", func(t *testing.T) {
		budget := container.NewBudget(container.BudgetConfig{Channels: 4})
		large, _ := splitsJob(50, 1, make([]plugin.Split, 400)...)
		small, _ := splitsJob(2, 1, make([]plugin.Split, 2)...)
		large.Budget, small.Budget = budget, budget
		run := large.Start(t.Context())
		time.Sleep(10500 * time.Millisecond)
		assert.Equal(t, succeed(t, small).Elapsed, 1500*time.Millisecond, "the small job")

		small.Timeout = time.Millisecond
		time.Sleep(100 * time.Millisecond)
		fail(t, small, context.DeadlineExceeded)
		report, _ := run.Wait()
		assert.Equal(t, report.Elapsed, 101*time.Second, "the large job")
	})
	inFakeTime(t, "rate", func(t *testing.T) {
		budget := container.NewBudget(container.BudgetConfig{Limits: channel.Limits{RecordsPerSecond: 1000}})
		start := time.Now()
		var all sync.WaitGroup
		for range 5 {
			job, _ := numbersJob(1000, 3)
			job.Budget = budget
			all.Go(func() { succeed(t, job) })
		}
		all.Wait()
		wantAbout(t, "elapsed", time.Since(start), 5*time.Second)
	})
	inFakeTime(t, "bytes", func(t *testing.T) {
		budget := container.NewBudget(container.BudgetConfig{Channels: 4, Bytes: 400_000})
		var held atomic.Int64
		blocked := container.Job[[]byte]{
			Reader:   stream.Generate(1e6, func(_ int64, rec *[]byte) { *rec = make([]byte, 1000); held.Add(1000) }),
			Writer:   stream.FaultyWriter(stream.Discard[[]byte](), stream.Fault{At: stream.Write, Delay: time.Minute}),
			Channels: 3, Budget: budget,
		}.Start(t.Context())
		synctest.Wait()
		if held.Load() > 300_000 {
			t.Errorf("three of four channels hold %d of 400,000 bytes", held.Load())
		}
		job, _ := numbersJob(100_000, 2)
		job.Budget = budget
		assert.Equal(t, succeed(t, job).Elapsed, 0, "a job beside the blocked one")
		blocked.Cancel()
		<-blocked.Done()
	})
}

func TestFiftyJobsAtOnceShareNothing(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		schema := plugin.Schema{{Name: "at", Kind: plugin.KindInstant}}
		type row struct{ At string }
		var all sync.WaitGroup
		for n := 1; n <= 50; n++ {
			all.Go(func() {
				own := fmt.Errorf("the failure of job %d", n)
				sink := stream.NewCollector[row]()
				instants := stream.Generate(int64(500*n), func(_ int64, rec *plugin.Record) {
					rec.Reset(schema)
					rec.Set(0, plugin.UnixInstant(0, 0))
				})
				job := container.Job[row]{
					Reader: plugin.ReadAs[row](stream.WithSchema(instants, schema)), Writer: sink, Channels: 1 + n%3,
					Formats: plugin.Formats{Zone: time.FixedZone("", 60*n), Timestamp: "mm"},
					Limits:  channel.Limits{RecordsPerSecond: 100 * n},
				}
				if n%5 == 0 {
					job.Writer = stream.FaultyWriter(sink, stream.Fault{At: stream.Write, Nth: 9, Err: own})
				}
				report, err := job.Run(t.Context())
				if n%5 == 0 {
					if !errors.Is(err, own) || report.Written != 0 {
						t.Errorf("job %d: wrote %d, and ended with %v", n, report.Written, err)
					}
					return
				}
				assert.Equal(t, counts(report), [4]int64{int64(500 * n), int64(500 * n)}, "counts")
				wantAbout(t, "elapsed", report.Elapsed, 5*time.Second)
				for _, rec := range sink.Records() {
					if rec.At != fmt.Sprintf("%02d", n) {
						t.Errorf("job %d saw the zone of job %s", n, rec.At)
						return
					}
				}
			})
		}
		all.Wait()
	})
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// peakHeap runs rows through a slow writer, and returns the most memory that they held.
func peakHeap[T any](t *testing.T, rows int64, fill func(int64, *T)) (peak int64) {
	base, writes := liveHeap(), 0
	report := succeed(t, container.Job[T]{
		Reader: stream.Generate(rows, fill),
		Writer: plugin.WriterFunc[T](func(context.Context, []T) error {
			time.Sleep(time.Millisecond)
			if writes++; writes%20 == 0 {
				peak = max(peak, liveHeap()-base)
			}
			return nil
		}),
		Buffer: exchanger.Buffer{ByteCapacity: 8 << 20},
	})
	assert.Equal(t, report.Written, rows, "written")
	if peak == 0 {
		t.Error("the heap was never measured")
	}
	return peak
}

func TestLargeRowsKeepMemoryNearTheByteCapacity(t *testing.T) {
	const megabyte = 1 << 20
	data := make([]byte, 12*megabyte)
	schema := plugin.Schema{{Name: "blob", Kind: plugin.KindBytes}}
	// The second row alone is larger than the capacity.
	size := func(i int64) int {
		if i == 1 {
			return len(data)
		}
		return megabyte
	}
	check := func(t *testing.T, peak int64) {
		if peak > 14*megabyte {
			t.Errorf("%d MiB were held, for a capacity of 8", peak/megabyte)
		}
	}
	inFakeTime(t, "typed", func(t *testing.T) {
		type row struct{ Blob []byte }
		check(t, peakHeap(t, 2000, func(i int64, rec *row) { rec.Blob = make([]byte, size(i)) }))
	})
	inFakeTime(t, "Record", func(t *testing.T) {
		check(t, peakHeap(t, 2000, func(i int64, rec *plugin.Record) {
			rec.Reset(schema)
			rec.Set(0, plugin.Bytes(data[:size(i)]))
		}))
	})
	inFakeTime(t, "large rows ever earlier in their batch", func(t *testing.T) {
		next, gap := int64(0), int64(200)
		check(t, peakHeap(t, 20_100, func(i int64, rec *plugin.Record) {
			rec.Reset(schema)
			if i == next {
				rec.Set(0, plugin.Bytes(data[:2*megabyte]))
				next, gap = next+gap, gap-1
			}
		})/2) // each of the batches goes over by such a row
	})
}

func TestAPauseHoldsEverything(t *testing.T) {
	inFakeTime(t, "a task that waits for the budget", func(t *testing.T) {
		job, _ := splitsJob(1, 1, make([]plugin.Split, 1)...)
		job.Budget = container.NewBudget(container.BudgetConfig{Channels: 1})
		first := job.Start(t.Context())
		synctest.Wait()
		paused := job.Start(t.Context())
		synctest.Wait()
		paused.Pause()
		<-first.Done()
		synctest.Wait()
		assert.Equal(t, paused.Snapshot().TaskStatus[0].State, container.TaskWaiting, "state")
		assert.Equal(t, succeed(t, job).Elapsed, time.Second, "another job")
		paused.Resume()
		if _, err := paused.Wait(); err != nil {
			t.Error(err)
		}
	})
	inFakeTime(t, "a reader whose records are all filtered", func(t *testing.T) {
		var read atomic.Int64
		job, _ := numbersJob(1000, 1)
		job.Transformers = each(func(*int) error { read.Add(1); time.Sleep(time.Second); return plugin.ErrSkip })
		run := job.Start(t.Context())
		synctest.Wait()
		run.Pause()
		time.Sleep(time.Minute)
		assert.Equal(t, read.Load(), 1, "read")
		run.Resume()
		<-run.Done()
	})
	inFakeTime(t, "a writer that waits for a paused task's lock", func(t *testing.T) {
		lock := make(chan struct{})
		job, _ := numbersJob(100, 1)
		job.Retry.Attempts = 1
		job.Writer = interceptWrites(job.Writer, func(context.Context, plugin.Task, plugin.Tx[int], []int) error { <-lock; return nil })
		run := job.Start(t.Context())
		synctest.Wait()
		run.Pause()
		time.Sleep(time.Hour)
		run.Resume()
		time.Sleep(time.Minute)
		close(lock)
		if _, err := run.Wait(); err != nil {
			t.Error(err)
		}
	})
}

func TestChannelLimitsHoldUnderAContendedBudget(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		job, _ := numbersJob(100, 2)
		job.Reader, job.ChannelLimits.RecordsPerSecond = inTasks(job.Reader, 100), 10
		job.Budget = container.NewBudget(container.BudgetConfig{Channels: 1, Bytes: 1 << 20})
		job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Begin, Delay: time.Millisecond})
		wantAbout(t, "elapsed", succeed(t, job).Elapsed, 10*time.Second)
	})
}

func TestAnIdleChannelKeepsNoneOfTheBudgetsBytes(t *testing.T) {
	type page [1024]byte
	const channels, bytes = 8, 32 << 20
	var begun sync.WaitGroup
	begun.Add(channels)
	var held int64
	before := liveHeap()
	succeed(t, container.Job[page]{
		Reader: stream.Generate(channels*4096, func(int64, *page) {}), Writer: stream.Discard[page](), Channels: channels,
		Transformers: []plugin.Transformer[page]{plugin.Binder[page](func(_ plugin.Env, table plugin.Table) (plugin.Binding[page], error) {
			return plugin.Binding[page]{Table: table, New: func() plugin.Transformer[page] {
				begun.Done()
				begun.Wait()
				return each(func(*page) error { return nil })[0]
			}}, nil
		})},
		Budget: container.NewBudget(container.BudgetConfig{Channels: channels, Bytes: bytes}),
		Hooks:  []container.Hooks{{Post: func(context.Context, container.Report) error { held = liveHeap() - before; return nil }}},
	})
	if held > bytes/16 {
		t.Errorf("a job that runs no task holds %d bytes", held)
	}
}
