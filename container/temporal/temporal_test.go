package temporal_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/container/temporal"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

var update = flag.Bool("update", false, "record the history that is replayed")

const recorded = "testdata/history.json"

func quiet() log.Logger { return log.NewStructuredLogger(slog.New(slog.DiscardHandler)) }

// numbers has so many tasks of one record each, whose splits do not compress.
type numbers int

func (n numbers) Open(context.Context, plugin.Env) (plugin.Source[int], error) {
	return plugin.Source[int]{
		Repeatable: true,
		Split: func(context.Context, int) (splits []plugin.Split, _ error) {
			var key [sha256.Size]byte
			for range n {
				key = sha256.Sum256(key[:])
				splits = append(splits, plugin.Split{Data: slices.Clone(key[:])})
			}
			return splits, nil
		},
		Read: func(_ context.Context, task plugin.Task, out plugin.Sender[int]) error { return out.Send(task.ID) },
	}, nil
}

// A target is a collector that tells what was done to it.
type target struct {
	stream.Collector[int]
	serial bool

	mu    sync.Mutex
	calls []string
}

func (w *target) note(call string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, call)
	return nil
}

func (w *target) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[int], error) {
	sink, err := w.Collector.Open(ctx, env, tables)
	sink.Order = func(int) plugin.Order { return plugin.Order{Serial: w.serial} }
	sink.Prepare = func(context.Context) error { return w.note("prepare") }
	sink.Post = func(context.Context, []plugin.Receipt) error { return w.note("post") }
	sink.Cleanup = func(_ context.Context, cause error) error {
		if cause != nil {
			return w.note("abort")
		}
		return w.note("cleanup")
	}
	return sink, err
}

func (w *target) check(t *testing.T, records int, calls ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if diff := cmp.Diff(calls, w.calls); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	got := w.Records()
	if records >= 0 && (len(got) != records || len(slices.Compact(got)) != records) {
		t.Errorf("%d records, want %d distinct ones", len(got), records)
	}
}

// shared stands for a store that all workers reach.
type shared struct{ state.Dir }

func TestOnAServer(t *testing.T) {
	connection, err := client.Dial(client.Options{HostPort: testserver.Temporal(t).Addr, Logger: quiet(), Identity: "test"})
	assert.NoError(t, err)
	defer connection.Close()

	// serve gives job a worker and a task queue of its own.
	serve := func(t *testing.T, job container.Job[int]) (temporal.Client, temporal.Request) {
		w := worker.New(connection, t.Name(), worker.Options{DeadlockDetectionTimeout: time.Minute})
		temporal.Register(w, func(context.Context, temporal.Request) (temporal.Job, error) { return temporal.JobOf(job), nil })
		assert.NoError(t, w.Start())
		t.Cleanup(w.Stop)
		return temporal.Client{Temporal: connection, TaskQueue: t.Name()}, temporal.Request{Job: t.Name()}
	}
	historyOf := func(t *testing.T, request temporal.Request) *history.History {
		var all history.History
		for events := connection.GetWorkflowHistory(t.Context(), temporal.WorkflowID(request), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			assert.NoError(t, err)
			all.Events = append(all.Events, event)
		}
		return &all
	}
	slow := func(w *target) container.Job[int] {
		return container.Job[int]{
			Reader: stream.Generate(4000, func(i int64, n *int) { *n = int(i) }), Writer: w,
			Channels: 4, Limits: channel.Limits{RecordsPerSecond: 1000}, ProgressInterval: 100 * time.Millisecond,
		}
	}

	t.Run("a failed activity is repeated, and the history replays", func(t *testing.T) {
		var w target
		fault := stream.Fault{At: stream.Commit, Nth: 3, Err: plugin.Transient(errors.New("connection lost"))}
		c, request := serve(t, container.Job[int]{
			Reader: numbers(4), Writer: stream.FaultyWriter(&w, fault), Channels: 2, Retry: container.Retry{Attempts: 1}, Timeout: time.Hour,
		})
		report, err := c.Run(t.Context(), request)
		assert.NoError(t, err)
		w.check(t, 4, "prepare", "post", "cleanup")
		if report.Written != 4 || report.TasksCommitted != 4 || report.Retries != 1 {
			t.Errorf("report: %+v", report)
		}
		events := historyOf(t, request)
		assert.NoError(t, replayer().ReplayWorkflowHistory(quiet(), events))
		if *update {
			text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(events)
			assert.NoError(t, errors.Join(err, os.WriteFile(recorded, text, 0o666)))
		}
	})

	t.Run("the rate holds for the whole job, whose progress is live", func(t *testing.T) {
		var w target
		c, request := serve(t, slow(&w))
		var midway bool
		c.ProgressInterval, c.Progress = 100*time.Millisecond, func(_ context.Context, s container.Snapshot) {
			midway = midway || s.Read > 0 && s.TasksCommitted == 0 && s.Progress > 0 && s.RecordsPerSecond > 0
		}
		report, err := c.Run(t.Context(), request)
		assert.NoError(t, err)
		w.check(t, 4000, "prepare", "post", "cleanup")
		if report.Elapsed < 3800*time.Millisecond || !midway {
			t.Errorf("4000 records at 1000 a second took %v; progress within a task: %v", report.Elapsed, midway)
		}
	})

	t.Run("cancelling aborts, and a job runs once at a time", func(t *testing.T) {
		var w target
		job := slow(&w)
		job.Limits.RecordsPerSecond = 10
		c, request := serve(t, job)
		ctx, cancel := context.WithCancel(t.Context())
		c.Progress = func(context.Context, container.Snapshot) {
			if _, err := c.Start(t.Context(), request); ctx.Err() == nil && !errors.Is(err, temporal.ErrRunning) {
				t.Errorf("a second start gave %v", err)
			}
			cancel()
		}
		if _, err := c.Run(ctx, request); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		w.check(t, 0, "prepare", "abort")
	})

	t.Run("the timeout is the whole job's", func(t *testing.T) {
		var w target
		c, request := serve(t, container.Job[int]{
			Reader: numbers(16), Writer: stream.FaultyWriter(&w, stream.Fault{At: stream.Begin, Delay: time.Second}), Timeout: 3 * time.Second,
		})
		if _, err := c.Run(t.Context(), request); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		w.check(t, -1, "prepare", "abort")
	})

	t.Run("the error limit is the whole job's, and rejected records stay out of the history", func(t *testing.T) {
		var w target
		bad := plugin.TransformerFunc[int](func(context.Context, *int) error { return plugin.BadRecord("n", errors.New("bad")) })
		c, request := serve(t, container.Job[int]{
			Reader: numbers(16), Transformers: []plugin.Transformer[int]{bad}, Writer: &w, ErrorLimit: container.ErrorLimit{Records: 3},
		})
		report, err := c.Run(t.Context(), request)
		if !errors.Is(err, container.ErrErrorLimit) || report.Rejected != 4 || len(report.FirstRejects) != 4 || report.FirstRejects[0].Record != nil {
			t.Errorf("got %v, with %+v", err, report)
		}
		w.check(t, 0, "prepare", "abort")
	})

	t.Run("a source that cannot be read twice is refused before anything is prepared", func(t *testing.T) {
		var w target
		c, request := serve(t, container.Job[int]{Reader: stream.FromSeq(slices.Values([]int{1})), Writer: &w})
		if _, err := c.Run(t.Context(), request); !errors.Is(err, temporal.ErrNotDistributable) {
			t.Errorf("got %v", err)
		}
		w.check(t, 0)
	})

	t.Run("a run with state resumes after a failure, or starts over", func(t *testing.T) {
		for policy, calls := range map[container.Policy][]string{
			container.Resume:    {"prepare", "post", "cleanup"},
			container.StartOver: {"prepare", "abort", "prepare", "post", "cleanup"},
		} {
			t.Run(fmt.Sprint(policy), func(t *testing.T) {
				var w target
				c, request := serve(t, container.Job[int]{
					Name: "numbers", State: container.State{Store: shared{state.Dir(t.TempDir())}}, Reader: numbers(4),
					Writer: stream.FaultyWriter(&w, stream.Fault{At: stream.Commit, Nth: 3, Err: errors.New("no UTF-8: \xff")}),
				})
				if _, err := c.Run(t.Context(), request); err == nil || !strings.Contains(err.Error(), "no UTF-8") {
					t.Fatalf("got %v", err)
				}
				w.check(t, 2, "prepare")
				request.Policy = policy
				report, err := c.Run(t.Context(), request)
				if err != nil || report.Written != 4 {
					t.Errorf("got %v, with %v", err, report)
				}
				w.check(t, map[container.Policy]int{container.Resume: 4, container.StartOver: -1}[policy], calls...)
			})
		}
	})

	t.Run("state in a directory is not used", func(t *testing.T) {
		var w target
		dir := t.TempDir()
		c, request := serve(t, container.Job[int]{Name: "numbers", State: container.State{Store: state.Dir(dir)}, Reader: numbers(4), Writer: &w})
		_, err := c.Run(t.Context(), request)
		if left, _ := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("got %v, and the files %v", err, left)
		}
	})

	// lose has the server give up on the first attempt that gets here, while that goes on.
	lose := func() func(context.Context) error {
		var struck atomic.Bool
		return func(ctx context.Context) error {
			if struck.Swap(true) {
				return nil
			}
			return connection.CompleteActivity(ctx, activity.GetInfo(ctx).TaskToken, nil, errors.New("lost"))
		}
	}

	t.Run("the target is never prepared twice", func(t *testing.T) {
		var w target
		c, request := serve(t, container.Job[int]{Reader: numbers(4), Writer: &w, Hooks: []container.Hooks{{Prepare: lose()}}})
		if _, err := c.Run(t.Context(), request); err == nil || !strings.Contains(err.Error(), "lost while it prepared") {
			t.Errorf("got %v", err)
		}
		w.check(t, 0, "prepare", "abort")
	})

	t.Run("nothing is cleaned up until the workflow knows that the run has published", func(t *testing.T) {
		var w target
		lost := lose()
		c, request := serve(t, container.Job[int]{Reader: numbers(4), Writer: &w, Hooks: []container.Hooks{{
			Success: func(ctx context.Context, _ container.Report) error { return lost(ctx) },
		}}})
		_, err := c.Run(t.Context(), request)
		assert.NoError(t, err)
		w.check(t, 4, "prepare", "post", "post", "cleanup")
	})

	t.Run("a brief too large to repeat is asked for", func(t *testing.T) {
		var w target
		c, request := serve(t, container.Job[int]{Reader: numbers(12), Writer: &w, Channels: 4})
		noise := make([]byte, 300<<10)
		_, _ = rand.Read(noise)
		request.Vars = map[string]string{"noise": base64.StdEncoding.EncodeToString(noise)}
		_, err := c.Run(t.Context(), request)
		assert.NoError(t, err)
		w.check(t, 12, "prepare", "post", "cleanup")
	})

	for name, serial := range map[string]bool{"100,000 tasks fit": false, "6,000 stages fit": true} {
		t.Run(name, func(t *testing.T) {
			w, tasks := target{serial: serial}, 100_000
			if serial {
				tasks = 6000
			}
			c, request := serve(t, container.Job[int]{Reader: numbers(tasks), Writer: &w, Channels: 50})
			report, err := c.Run(t.Context(), request)
			assert.NoError(t, err)
			w.check(t, tasks, "prepare", "post", "cleanup")
			if report.Written != int64(tasks) {
				t.Errorf("%d written", report.Written)
			}
			description, err := connection.DescribeWorkflow(t.Context(), temporal.WorkflowID(request), "")
			assert.NoError(t, err)
			info := description.RawResponse.GetWorkflowExecutionInfo()
			t.Logf("%d events, %d KiB, %v", info.GetHistoryLength(), info.GetHistorySizeBytes()>>10, report.Elapsed)
			if info.GetHistoryLength() > 10_000 || info.GetHistorySizeBytes() > 25<<20 {
				t.Error("want a fifth of Temporal's events and half of its bytes at most")
			}
		})
	}
}

// workflows takes the workflow of a registration, and drops its activities.
type workflows struct {
	worker.WorkflowReplayer
	worker.ActivityRegistry
	worker.NexusServiceRegistry
}

func (workflows) RegisterActivityWithOptions(any, activity.RegisterOptions) {}

func replayer() worker.WorkflowReplayer {
	r := workflows{WorkflowReplayer: worker.NewWorkflowReplayer()}
	temporal.Register(r, nil)
	return r
}

func TestARecordedHistoryReplays(t *testing.T) {
	assert.NoError(t, replayer().ReplayWorkflowHistoryFromJSONFile(quiet(), recorded))
}
