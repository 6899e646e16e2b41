package container_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func journaled(j *journal, job container.Job[int]) container.Job[int] {
	job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) {
		s.Lifecycle, s.Release = j.lifecycle("reader"), j.step("reader releases")
	})
	job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) { s.Lifecycle = j.lifecycle("writer") })
	return job
}

// everyHook sets each field of Hooks to a func that calls f with the field's name.
func everyHook(f func(name string) error) (hooks container.Hooks, names []string) {
	set := reflect.ValueOf(&hooks).Elem()
	for i := range set.NumField() {
		name, kind := set.Type().Field(i).Name, set.Field(i).Type()
		names = append(names, name)
		set.Field(i).Set(reflect.MakeFunc(kind, func([]reflect.Value) []reflect.Value {
			err := f(name)
			switch {
			case kind.NumOut() == 0:
				return nil
			case kind.Out(0) == reflect.TypeFor[error]():
				return []reflect.Value{reflect.ValueOf(&err).Elem()}
			default:
				return []reflect.Value{reflect.Zero(kind.Out(0))}
			}
		}))
	}
	return hooks, names
}

func TestLifecycleFollowsDataXOrder(t *testing.T) {
	var j journal
	job, _ := numbersJob(3, 1)
	job = journaled(&j, job)
	hooks, _ := everyHook(func(name string) error { j.add(name); return nil })
	hooks.PhaseStart = func(_ context.Context, phase container.Phase) context.Context {
		j.add("<" + string(phase) + ">")
		return nil
	}
	hooks.PhaseEnd, hooks.Progress = nil, nil
	job.Hooks = []container.Hooks{hooks}

	succeed(t, job)
	const planning = "Start, <preHandle>, PreHandle, <init>, Init, Approve, <prepare>, reader prepares, writer prepares, Prepare, " +
		"<split>, Split, <schedule>, Schedule, TaskStart, TaskEnd, "
	assert.Equal(t, j.take(), planning+"<post>, reader releases, writer posts, reader posts, Post, <postHandle>, PostHandle, "+
		"<hooks>, Success, <close>, writer tidies, reader tidies, writer closes, reader closes, Done", "success")

	job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Write, Err: errBroken})
	fail(t, job, errBroken)
	assert.Equal(t, j.take(), planning+"<close>, writer discards, reader discards, writer closes, reader closes, Done", "failure")
}

func TestNothingIsPreparedUntilAllIsValid(t *testing.T) {
	for name, spoil := range map[string]func(*container.Job[int]){
		"writer": func(job *container.Job[int]) {
			job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Open, Err: errBroken})
		},
		"transformer": func(job *container.Job[int]) {
			job.Transformers = append(job.Transformers, plugin.Binder[int](func(plugin.Env, plugin.Table) (plugin.Binding[int], error) {
				return plugin.Binding[int]{}, errBroken
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			var j journal
			job, _ := numbersJob(3, 1)
			job = journaled(&j, job)
			spoil(&job)
			fail(t, job, errBroken, name)
			assert.Equal(t, j.take(), "reader closes", "events")
		})
	}
	fail(t, container.Job[int]{Channels: -1, ErrorLimit: container.ErrorLimit{Share: 5}, Formats: plugin.Formats{Date: "qq"}}, nil,
		"no Reader", "no Writer", "Channels", "Share", "qq")
}

func TestDryRunPlansAndChangesNothing(t *testing.T) {
	var j journal
	job, sink := numbersJob(30, 3)
	plan, err := journaled(&j, job).DryRun(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, len(plan.Tasks), 3, "tasks")
	assert.Equal(t, j.take(), "writer closes, reader closes", "events")
	assert.Equal(t, sink.Records(), nil, "records")
}

func TestAFailingOrPanickingHookFailsTheJob(t *testing.T) {
	_, names := everyHook(nil)
	for _, name := range names {
		field, _ := reflect.TypeFor[container.Hooks]().FieldByName(name)
		for _, panics := range []bool{true, false} {
			if !panics && (field.Type.NumOut() == 0 || field.Type.Out(0) != reflect.TypeFor[error]()) {
				continue
			}
			inFakeTime(t, fmt.Sprint(name, " panics=", panics), func(t *testing.T) {
				var j journal
				job, _ := numbersJob(20, 2)
				job = journaled(&j, job)
				job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Write, Delay: 2 * time.Second})
				job.Transformers, job.ErrorLimit.Share = rejectEvery(7), 1
				hooks, _ := everyHook(func(called string) error {
					switch {
					case called != name:
						return nil
					case panics:
						panic(errBroken)
					default:
						return errBroken
					}
				})
				job.Hooks = []container.Hooks{hooks}
				fail(t, job, nil, name+" hook", "broken")
				events := j.take()
				if events != "" && !strings.HasSuffix(events, "writer closes, reader closes") {
					t.Errorf("the plugins were not closed: %s", events)
				}
				if strings.Contains(events, "writer posts") && strings.Contains(events, "discards") {
					t.Errorf("published data was discarded: %s", events)
				}
			})
		}
	}
}

type panickyTx struct{ at string }

func (tx panickyTx) maybe(at string) error {
	if tx.at == at {
		panic("oops")
	}
	return nil
}

func (tx panickyTx) Write(context.Context, []int) error     { return tx.maybe("Write") }
func (tx panickyTx) Commit(context.Context) ([]byte, error) { return nil, tx.maybe("Commit") }
func (tx panickyTx) Rollback(context.Context) error         { panic("again") }

func TestAPanickingPluginGivesAnError(t *testing.T) {
	for _, at := range []string{"OpenReader", "OpenWriter", "Prepare", "Split", "Read", "Transform", "Locate", "Begin", "Write", "Commit", "Post"} {
		inFakeTime(t, at, func(t *testing.T) {
			tx := panickyTx{at}
			job, _ := numbersJob(100, 2)
			job.ErrorLimit.Share = 1
			job.Transformers = append(each(func(*int) error { return tx.maybe("Transform") }), rejectEvery(50)...)
			job.Reader = editReader(job.Reader, func(_ plugin.Env, s *plugin.Source[int]) {
				inner := *s
				_ = tx.maybe("OpenReader")
				s.Prepare = func(context.Context) error { return tx.maybe("Prepare") }
				s.Locate = func(plugin.Task, int64) string { return fmt.Sprint(tx.maybe("Locate")) }
				s.Split = func(ctx context.Context, want int) ([]plugin.Split, error) {
					_ = tx.maybe("Split")
					return inner.Split(ctx, want)
				}
				s.Read = func(ctx context.Context, task plugin.Task, out plugin.Sender[int]) error {
					_ = tx.maybe("Read")
					return inner.Read(ctx, task, out)
				}
			})
			job.Writer = editWriter(job.Writer, func(_ plugin.Env, s *plugin.Sink[int]) {
				_ = tx.maybe("OpenWriter")
				s.Begin = func(context.Context, plugin.Task) (plugin.Tx[int], error) { return tx, tx.maybe("Begin") }
				s.Post = func(context.Context, []plugin.Receipt) error { return tx.maybe("Post") }
				s.Close = func(context.Context) error { panic("and again") }
			})
			fail(t, job, nil, "panic: oops")
		})
	}
}

func TestAPluginThatEndsItsGoroutineIsNoSuccess(t *testing.T) {
	inFakeTime(t, "reader", func(t *testing.T) {
		job, _ := numbersJob(100, 2)
		job.Transformers = each(func(*int) error { runtime.Goexit(); return nil })
		fail(t, job, nil, "goroutine")
	})
	inFakeTime(t, "writer", func(t *testing.T) {
		job, _ := numbersJob(100, 2)
		job.Writer = plugin.WriterFunc[int](func(context.Context, []int) error { runtime.Goexit(); return nil })
		fail(t, job, nil, "goroutine")
	})
}

func TestContextsOfHooksNest(t *testing.T) {
	type key struct{}
	nest := func(ctx context.Context, name string) context.Context {
		outer, _ := ctx.Value(key{}).(string)
		return context.WithValue(ctx, key{}, outer+"/"+name)
	}
	var j journal
	job, _ := numbersJob(1, 1)
	job.Name = "nightly"
	job.Writer = plugin.WriterFunc[int](func(ctx context.Context, _ []int) error { j.add(ctx.Value(key{}).(string)); return nil })
	job.Hooks = []container.Hooks{
		{Start: nest, TaskStart: func(ctx context.Context, task plugin.Task) context.Context { return nest(ctx, fmt.Sprint(task.ID)) }},
		{
			PhaseStart: func(ctx context.Context, phase container.Phase) context.Context { return nest(ctx, string(phase)) },
			Done:       func(ctx context.Context, _ container.Report, _ error) { j.add(ctx.Value(key{}).(string)) },
		},
	}
	succeed(t, job)
	assert.Equal(t, j.take(), "/nightly/schedule/0, /nightly", "contexts")
}

func TestTimeoutAndCancellationRollBack(t *testing.T) {
	slow := func() (container.Job[int], *stream.Collector[int]) {
		job, sink := numbersJob(1000, 2)
		job.Writer = stream.FaultyWriter(sink, stream.Fault{At: stream.Write, Delay: time.Second})
		return job, sink
	}
	inFakeTime(t, "timeout", func(t *testing.T) {
		job, sink := slow()
		job.Timeout = 5 * time.Second
		report := fail(t, job, context.DeadlineExceeded, "timeout of 5s")
		assert.Equal(t, report.Elapsed, 5*time.Second, "elapsed")
		assert.Equal(t, report.Written, 0, "written")
		assert.Equal(t, sink.Records(), nil, "records")
	})
	inFakeTime(t, "a commit under way is finished and counted", func(t *testing.T) {
		job, sink := numbersJob(100, 1)
		job.Writer = stream.FaultyWriter(sink, stream.Fault{At: stream.Commit, Delay: 10 * time.Second})
		job.Timeout = 5 * time.Second
		assert.Equal(t, fail(t, job, context.DeadlineExceeded).Written, 100, "written")
		assert.Equal(t, sink.Records(), upTo(100), "records")
	})
	inFakeTime(t, "a reader that only filters", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		job := container.Job[int]{Reader: numbers(1 << 60), Writer: stream.Discard[int]()}
		job.Transformers = each(func(*int) error { cancel(); return plugin.ErrSkip })
		_, err := job.Run(ctx)
		wantError(t, err, context.Canceled)
	})
}

func TestMinRecordsFailsBeforePublishing(t *testing.T) {
	var j journal
	job, _ := numbersJob(3, 1)
	job = journaled(&j, job)
	job.Writer = staged(job.Writer)
	job.MinRecords = 4
	report := fail(t, job, container.ErrTooFewRecords, "gave 3")
	assert.Equal(t, [2]int64{report.Written, report.Staged}, [2]int64{0, 3}, "written and staged")
	if events := j.take(); strings.Contains(events, "posts") || !strings.Contains(events, "writer discards") {
		t.Errorf("events: %s", events)
	}

	job.MinRecords = 3
	report = succeed(t, job)
	assert.Equal(t, [2]int64{report.Written, report.Staged}, [2]int64{3, 0}, "written and staged")
}

func TestSchemasPassThroughBindersToTheWriter(t *testing.T) {
	in := plugin.Schema{{Name: "a", Kind: plugin.KindInt}, {Name: "b", Kind: plugin.KindText}}
	out := plugin.Schema{in[1], {Name: "row", Kind: plugin.KindInt}}
	numbering := plugin.Binder[plugin.Record](func(_ plugin.Env, table plugin.Table) (plugin.Binding[plugin.Record], error) {
		from := []int{table.Schema.Index("b"), -1}
		table.Schema = out
		return plugin.Binding[plugin.Record]{Table: table, New: func() plugin.Transformer[plugin.Record] {
			var rows int64
			return plugin.TransformerFunc[plugin.Record](func(_ context.Context, rec *plugin.Record) error {
				rows++
				rec.Reshape(out, from)
				rec.Set(1, plugin.Int(rows))
				return nil
			})
		}}, nil
	})
	row := plugin.NewRecord(in, plugin.Int(9), plugin.Text("x"))
	sink := stream.NewCollector[plugin.Record]()
	var seen []plugin.Table
	succeed(t, container.Job[plugin.Record]{
		Reader: stream.FromSlice([]plugin.Record{row, row, row, row}), Writer: sink, Channels: 2,
		Transformers: []plugin.Transformer[plugin.Record]{numbering},
		Buffer:       exchanger.Buffer{Size: 1},
		Hooks:        []container.Hooks{{Init: func(_ context.Context, tables []plugin.Table) error { seen = tables; return nil }}},
	})
	assert.Equal(t, seen, []plugin.Table{{Schema: out}}, "tables")
	assert.Equal(t, fmt.Sprint(sink.Records()), "[b=x row=1 b=x row=2 b=x row=1 b=x row=2]", "records")
	assert.Equal(t, row.String(), "a=9 b=x", "the source's record")
}

func TestTheLoggerHearsOfRetriesRejectsAndTheEnd(t *testing.T) {
	inFakeTime(t, "", func(t *testing.T) {
		var log bytes.Buffer
		job, _ := numbersJob(5, 1)
		job.Name, job.Logger = "nightly", slog.New(slog.NewTextHandler(&log, nil))
		job.Transformers, job.ErrorLimit.Records = rejectEvery(5), 1
		job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Write, Nth: 1, Err: errFlaky})
		succeed(t, job)
		for _, want := range []string{`"task will be retried" job=nightly`, `"record rejected"`, `"job succeeded"`, "written=4"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %s:\n%s", want, &log)
			}
		}
	})
}
