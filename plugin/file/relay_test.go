package file

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// However tasks overlap, fail and overflow, the file holds what each committed, in order.
func TestRelayKeepsTheOrderOfTasks(t *testing.T) {
	check(t, func(draw *rapid.T) {
		staging := filepath.ToSlash(t.TempDir())
		r := newRelay(localVolume(), staging, 0)
		r.unmade = rapid.IntRange(0, 3).Draw(draw, "chunks")
		written := make([][]byte, rapid.IntRange(1, 5).Draw(draw, "tasks"))
		var running []*leg
		for task := range written {
			running = append(running, &leg{relay: r, ctx: t.Context(), task: int64(task)})
		}
		for step := 0; len(running) > 0; step++ {
			i := rapid.IntRange(0, len(running)-1).Draw(draw, "task")
			l := running[i]
			switch size := rapid.SampledFrom([]int{0, -1, 1, 70, chunkSize, chunkSize + 1}).Draw(draw, "bytes"); size {
			case 0:
				if _, err := r.whole(t.Context(), len(written)); err == nil {
					draw.Fatal("the file is taken for whole too early")
				}
				assert.NoError(t, l.Commit())
				running = slices.Delete(running, i, i+1)
			case -1:
				assert.NoError(t, l.Abort(t.Context()))
				running[i], written[l.task] = &leg{relay: r, ctx: t.Context(), task: l.task}, nil
			default:
				data := bytes.Repeat([]byte{byte(step)}, size)
				_, err := l.Write(data)
				assert.NoError(t, err)
				written[l.task] = append(written[l.task], data...)
			}
		}
		whole, err := r.whole(t.Context(), len(written))
		assert.NoError(t, err)
		files := contents(t, staging)
		if len(files) != 1 || int64(len(files[r.name])) != whole.Size || files[r.name] != string(slices.Concat(written...)) {
			draw.Fatalf("there are %d files, and the relay's has %d bytes of %d", len(files), len(files[r.name]), len(slices.Concat(written...)))
		}
		assert.NoError(t, os.RemoveAll(staging))
	})
}

const relayedTasks = 24

// recordsOf returns the records of tasks. Every third has none, as the first has.
func recordsOf(tasks ...int) (records []plugin.Record) {
	for _, task := range tasks {
		for i := range task % 3 * 20 {
			records = append(records, plugin.NewRecord(itemSchema, plugin.Int(int64(task)), plugin.Text(fmt.Sprint(i, "\n東京"))))
		}
	}
	return records
}

// numberedTasks reads recordsOf the number that each split has for its data.
var numberedTasks = opener.Reader[plugin.Record](func(context.Context, plugin.Env) (plugin.Source[plugin.Record], error) {
	return plugin.Source[plugin.Record]{
		Tables: []plugin.Table{{Schema: itemSchema}}, Repeatable: true,
		Split: func(context.Context, int) (splits []plugin.Split, _ error) {
			for task := range byte(relayedTasks) {
				splits = append(splits, plugin.Split{Data: []byte{task}})
			}
			return splits, nil
		},
		Read: func(_ context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) (err error) {
			for _, rec := range recordsOf(int(task.Split.Data[0])) {
				err = errors.Join(err, out.Send(rec))
			}
			return err
		},
	}, nil
})

func editTasks(edit func([]plugin.Task) []plugin.Task) func(*job) {
	return func(j *job) {
		j.Hooks = append(j.Hooks, container.Hooks{Split: func(_ context.Context, plan *container.Plan) error {
			plan.Tasks = edit(plan.Tasks)
			return nil
		}})
	}
}

// holdFirstTask has it start when all others have ended, and after a call of then.
func holdFirstTask(j *job, then func()) {
	var ended atomic.Int64
	others := make(chan struct{})
	j.Hooks = append(j.Hooks, container.Hooks{
		TaskStart: func(ctx context.Context, task plugin.Task) context.Context {
			if task.ID == 0 {
				<-others
				then()
			}
			return ctx
		},
		TaskEnd: func(context.Context, container.TaskStatus, error) {
			if ended.Add(1) == relayedTasks-1 {
				close(others)
			}
		},
	})
}

func TestRelayWritesWhatOneTaskWould(t *testing.T) {
	lost := plugin.Transient(errors.New("lost"))
	for name, change := range map[string]func(*job){
		"groups":          func(j *job) { j.Channels, j.GroupChannels = 7, 2 },
		"budget":          func(j *job) { j.Budget = container.NewBudget(container.BudgetConfig{Channels: 1}) },
		"slow first task": func(j *job) { holdFirstTask(j, func() {}) },
		"no tasks":        editTasks(func([]plugin.Task) []plugin.Task { return nil }),
		"dropped tasks":   editTasks(func(tasks []plugin.Task) []plugin.Task { return slices.Delete(tasks[2:], 3, 9) }),
		"added tasks":     editTasks(func(tasks []plugin.Task) []plugin.Task { return slices.Concat(tasks[4:6], tasks) }),
		"stages backwards": editTasks(func(tasks []plugin.Task) []plugin.Task {
			for i := range tasks {
				tasks[i].Stage = (relayedTasks - i) / 5
			}
			return tasks
		}),
		"retries": func(j *job) {
			j.Retry.Delay, j.Buffer.Size = time.Nanosecond, 7
			j.Reader = stream.FaultyReader(j.Reader, stream.Fault{At: stream.Send, Nth: 90, Err: lost})
			j.Writer = stream.FaultyWriter(j.Writer, stream.Fault{At: stream.Write, Nth: 2, Err: lost},
				stream.Fault{At: stream.Commit, Nth: 1, Err: lost}, stream.Fault{At: stream.AfterCommit, Nth: 5, Err: lost})
		},
	} {
		for _, config := range []WriterConfig{
			{Path: "out.csv", Format: csv.Format{ByteOrderMark: true}}, {Path: "out.csv", Format: csv.Format{Header: csv.HeaderAbsent}, Encoding: "UTF-16"},
			{Path: "out.csv.gz", Encoding: "ISO-2022-JP"},
		} {
			t.Run(name+" "+config.Encoding, func(t *testing.T) {
				dir := t.TempDir()
				j := job{Reader: numberedTasks, Writer: NewWriter(config.in(dir)), Channels: 4}
				change(&j)
				var records []plugin.Record
				j.Hooks = append(j.Hooks, container.Hooks{Schedule: func(_ context.Context, plan *container.Plan) error {
					for _, task := range plan.Tasks {
						records = append(records, recordsOf(int(task.Split.Data[0]))...)
					}
					return nil
				}})
				_, err := j.Run(t.Context())
				assert.NoError(t, err)
				assert.Equal(t, names(t, dir), config.Path)

				var want strings.Builder
				single := WriterConfig{To: &want, Format: config.Format, Encoding: config.Encoding}
				_, err = job{Reader: stream.WithSchema(stream.FromSlice(records), itemSchema), Writer: NewWriter(single)}.Run(t.Context())
				assert.NoError(t, err)
				assert.Equal(t, unzipped(t, contents(t, dir)[config.Path]), want.String())
			})
		}
	}
}

func unzipped(t *testing.T, text string) string {
	r, err := gzip.NewReader(strings.NewReader(text))
	if err != nil {
		return text
	}
	plain, err := io.ReadAll(r)
	assert.NoError(t, err)
	return string(plain)
}

func TestRelayLeavesNothingWhenCancelled(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	j := job{Reader: numberedTasks, Writer: NewWriter(WriterConfig{Path: dir + "/out.csv"}), Channels: 2}
	holdFirstTask(&j, cancel)
	_, err := j.Run(ctx)
	assert.Equal(t, errors.Is(err, context.Canceled), true)
	assert.Equal(t, names(t, dir), "")
}

// commitTasks writes item(task) in each of tasks, and returns the receipts and the last error.
func commitTasks(t *testing.T, sink plugin.Sink[plugin.Record], tasks ...int) (receipts []plugin.Receipt, err error) {
	for _, task := range tasks {
		assert.NoError(t, err)
		var tx plugin.Tx[plugin.Record]
		tx, err = sink.Begin(t.Context(), plugin.Task{ID: task})
		assert.NoError(t, err)
		assert.NoError(t, tx.Write(t.Context(), []plugin.Record{item(task)}))
		receipt := plugin.Receipt{Task: task}
		receipt.Data, err = tx.Commit(t.Context())
		receipts = append(receipts, receipt)
	}
	slices.SortFunc(receipts, func(a, b plugin.Receipt) int { return a.Task - b.Task })
	return receipts, err
}

func openSink(t *testing.T, config WriterConfig) plugin.Sink[plugin.Record] {
	sink, err := NewWriter(config).Open(t.Context(), plugin.Env{RunID: "run", Channels: 1}, []plugin.Table{{Schema: itemSchema}})
	assert.NoError(t, err)
	return sink
}

// A wrapper may send the others elsewhere.
func TestRelayDoesWithoutSomeTasks(t *testing.T) {
	dir := t.TempDir()
	sink := openSink(t, WriterConfig{Path: dir + "/out.csv"})
	receipts, err := commitTasks(t, sink, 5, 2)
	assert.NoError(t, err)
	assert.Mentions(t, sink.Post(t.Context(), receipts[:1]), "2 tasks", "1 receipts")
	for range 2 {
		assert.NoError(t, sink.Post(t.Context(), receipts))
		assert.Equal(t, stored(t, dir), []plugin.Record{item(2), item(5)})
	}
}

// The engine may take such a commit for one whose answer was lost, and go on to Post.
func TestPostTellsWhyTheRelayBroke(t *testing.T) {
	var left atomic.Int64
	left.Store(3) // after a write and a close of the first task
	sink := openSink(t, WriterConfig{Path: t.TempDir() + "/out.csv", Store: failing(&left, false, syscall.ENOSPC, false)})
	receipts, err := commitTasks(t, sink, 1, 0)
	assert.Equal(t, errors.Is(err, syscall.ENOSPC), true)
	settled, err := sink.Settle(t.Context(), plugin.Task{})
	assert.NoError(t, err)
	receipts[0].Data = settled.Receipt
	assert.Equal(t, errors.Is(sink.Post(t.Context(), receipts), syscall.ENOSPC), true)
}

// All the rest of a file may be waiting for one slow task.
func TestACommitStopsJoiningWhenItsContextEnds(t *testing.T) {
	staging := filepath.ToSlash(t.TempDir())
	r := newRelay(localVolume(), staging, 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, task := range []int64{2, 1, 0, 3} {
		l := &leg{relay: r, ctx: ctx, task: task}
		_, err := fmt.Fprint(l, task)
		assert.NoError(t, errors.Join(err, l.Commit()))
	}
	assert.Equal(t, contents(t, staging)[r.name], "0")
	_, err := r.whole(t.Context(), 4)
	assert.NoError(t, err)
	assert.Equal(t, contents(t, staging), map[string]string{r.name: "0123"})
}

func TestRelayMemoryIsBoundedWhateverTheChannels(t *testing.T) {
	r, held := newRelay(localVolume(), "", 1000), 0
	for held <= 24<<20 && r.takeChunk() != nil {
		held += chunkSize
	}
	assert.Equal(t, held, 24<<20)
}
