package container_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

var (
	errBroken = errors.New("broken")
	errFlaky  = plugin.Transient(errors.New("flaky"))
)

// inFakeTime runs a subtest in which time passes at once, and which fails if a goroutine
// hangs or is left behind.
func inFakeTime(t *testing.T, name string, test func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// upTo returns the numbers from 0 to n, and numbers reads them.
func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func numbers(n int) plugin.Reader[int] {
	return stream.Generate(int64(n), func(i int64, rec *int) { *rec = int(i) })
}

// numbersJob copies n numbers in batches of ten.
func numbersJob(n, channels int) (container.Job[int], *stream.Collector[int]) {
	sink := stream.NewCollector[int]()
	return container.Job[int]{Reader: numbers(n), Writer: sink, Channels: channels, Buffer: exchanger.Buffer{Size: 10}}, sink
}

func each[T any](f func(*T) error) []plugin.Transformer[T] {
	return []plugin.Transformer[T]{plugin.TransformerFunc[T](func(_ context.Context, rec *T) error { return f(rec) })}
}

// rejectEvery rejects the multiples of n.
func rejectEvery(n int) []plugin.Transformer[int] {
	return each(func(rec *int) error {
		if *rec%n == 0 {
			return plugin.BadRecord("n", errors.New("unlucky"))
		}
		return nil
	})
}

// editedReader and editedWriter change what a plugin opens, as any wrapper does.
type editedReader[T any] struct {
	plugin.Reader[T]
	edit func(plugin.Env, *plugin.Source[T])
}

func (r editedReader[T]) Open(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
	source, err := r.Reader.Open(ctx, env)
	r.edit(env, &source)
	return source, err
}

type editedWriter[T any] struct {
	plugin.Writer[T]
	edit func(plugin.Env, *plugin.Sink[T])
}

func (w editedWriter[T]) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
	sink, err := w.Writer.Open(ctx, env, tables)
	w.edit(env, &sink)
	return sink, err
}

func editReader(r plugin.Reader[int], edit func(plugin.Env, *plugin.Source[int])) plugin.Reader[int] {
	return editedReader[int]{r, edit}
}

func editWriter(w plugin.Writer[int], edit func(plugin.Env, *plugin.Sink[int])) plugin.Writer[int] {
	return editedWriter[int]{w, edit}
}

func staged(w plugin.Writer[int]) plugin.Writer[int] {
	return editWriter(w, func(_ plugin.Env, s *plugin.Sink[int]) { s.Staged = true })
}

// inTasks makes r split into n tasks whatever the channels.
func inTasks(r plugin.Reader[int], n int) plugin.Reader[int] {
	return editReader(r, func(_ plugin.Env, source *plugin.Source[int]) {
		split := source.Split
		source.Split = func(ctx context.Context, _ int) ([]plugin.Split, error) { return split(ctx, n) }
	})
}

// interceptWrites has write stand in for each Write of w.
func interceptWrites(w plugin.Writer[int], write func(ctx context.Context, task plugin.Task, tx plugin.Tx[int], batch []int) error) plugin.Writer[int] {
	return editWriter(w, func(_ plugin.Env, sink *plugin.Sink[int]) {
		begin := sink.Begin
		sink.Begin = func(ctx context.Context, task plugin.Task) (plugin.Tx[int], error) {
			tx, err := begin(ctx, task)
			return interceptedTx{tx, func(ctx context.Context, batch []int) error { return write(ctx, task, tx, batch) }}, err
		}
	})
}

type interceptedTx struct {
	plugin.Tx[int]
	write func(context.Context, []int) error
}

func (tx interceptedTx) Write(ctx context.Context, batch []int) error { return tx.write(ctx, batch) }

// A journal collects events from any goroutine.
type journal struct {
	mu     sync.Mutex
	events []string
}

func (j *journal) add(event string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
}

func (j *journal) step(event string) func(context.Context) error {
	return func(context.Context) error { j.add(event); return nil }
}

func (j *journal) lifecycle(side string) plugin.Lifecycle {
	return plugin.Lifecycle{
		Prepare: j.step(side + " prepares"),
		Post:    func(context.Context, []plugin.Receipt) error { j.add(side + " posts"); return nil },
		Cleanup: func(_ context.Context, cause error) error {
			j.add(side + map[bool]string{true: " tidies", false: " discards"}[cause == nil])
			return nil
		},
		Close: j.step(side + " closes"),
	}
}

// take returns the events since it was last called.
func (j *journal) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer func() { j.events = nil }()
	return strings.Join(j.events, ", ")
}

func (j *journal) rejects() []container.Hooks {
	return []container.Hooks{{Reject: func(_ context.Context, r exchanger.Reject) error { j.add(r.Position); return nil }}}
}

// counts returns read, written, filtered and rejected.
func counts(r container.Report) [4]int64 { return [4]int64{r.Read, r.Written, r.Filtered, r.Rejected} }

func succeed[T any](t *testing.T, job container.Job[T]) container.Report {
	t.Helper()
	report, err := job.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// fail runs a job whose error must wrap want, unless that is nil, and hold each of words.
func fail[T any](t *testing.T, job container.Job[T], want error, words ...string) container.Report {
	t.Helper()
	report, err := job.Run(t.Context())
	wantError(t, err, want, words...)
	return report
}

func wantError(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not say %q", err, word)
		}
	}
}
