package plugintest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/slot"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// A WriterHarness sets up targets for [TestWriter].
type WriterHarness[T any] struct {
	// New makes an empty target, and returns its writer and a func that reads all that
	// others can see in it, in any order, or nothing if it does not exist.
	New func(t *testing.T) (w plugin.Writer[T], stored func() []T)

	// Record returns the record with index i; each is different. A [plugin.Record] brings
	// its schema with it, and Key may name its key.
	Record func(i int) T
	Key    []string

	// Bad, if set, returns a record that the target refuses. Each is different.
	Bad func(i int) T
}

// TestWriter checks that a writer stores each record once, also from several processes;
// that it neither keeps nor changes a batch; that opening it changes nothing; that it
// keeps its promises when a task fails, is retried or is cancelled; that it rejects
// exactly the bad records; and that it leaves no goroutine behind.
func TestWriter[T any](t *testing.T, h WriterHarness[T]) {
	t.Helper()
	runChecks(t, h.checks())
}

func (h WriterHarness[T]) checks() []check {
	return []check{
		{"no records", func(t *testing.T) error { return h.storesAll(t, 0, 1) }},
		{"one channel", func(t *testing.T) error { return h.storesAll(t, many, 1) }},
		{"several channels", func(t *testing.T) error { return h.storesAll(t, many, 4) }},
		{"several processes", h.storesInSteps},
		{"open changes nothing", h.opensQuietly},
		{"rollback", func(t *testing.T) error { return h.undoes(t, false) }},
		{"cancellation", func(t *testing.T) error { return h.undoes(t, true) }},
		{"retry", h.bearsRetry},
		{"lost answer to a commit", h.bearsLostCommit},
		{"bad records", h.rejectsExactly},
	}
}

// A trial is a job into a fresh target.
type trial[T any] struct {
	container.Job[T]
	records  []T
	stored   func() []T
	promises plugin.Promises // known once the job has opened its writer
}

func (h WriterHarness[T]) trial(t *testing.T, n, channels int) *trial[T] {
	tr := &trial[T]{}
	for i := range n {
		tr.records = append(tr.records, h.Record(i))
	}
	var writer plugin.Writer[T]
	writer, tr.stored = h.New(t)
	tr.Job = container.Job[T]{
		Reader: h.reader(tr.records), Writer: lender[T]{writer, h.Record(n), &tr.promises},
		Channels: channels, Buffer: exchanger.Buffer{Size: 100},
	}
	return tr
}

func (h WriterHarness[T]) reader(records []T) plugin.Reader[T] {
	sample := h.Record(0)
	if record, ok := any(&sample).(*plugin.Record); ok {
		return stream.WithSchema(stream.FromSlice(records), record.Schema(), h.Key...)
	}
	return stream.FromSlice(records)
}

// holds checks that the target has exactly want, and that the report says so.
func (tr *trial[T]) holds(report container.Report, want []T) error {
	if report.Written != int64(len(want)) {
		return fmt.Errorf("the report says that %d records were written, want %d", report.Written, len(want))
	}
	return compare(tr.stored(), want, false)
}

func (h WriterHarness[T]) storesAll(t *testing.T, n, channels int) error {
	tr := h.trial(t, n, channels)
	report, err := expect(t.Context(), tr.Job, nil)
	if err != nil {
		return err
	}
	if err := tr.holds(report, tr.records); err != nil {
		return fmt.Errorf("%w (did the writer keep a batch after Write?)", err)
	}
	return nil
}

func (h WriterHarness[T]) storesInSteps(t *testing.T) error {
	tr := h.trial(t, many, 3)
	if err := inSteps(t.Context(), tr.Job); err != nil {
		return err
	}
	return compare(tr.stored(), tr.records, false)
}

func (h WriterHarness[T]) opensQuietly(t *testing.T) error {
	tr := h.trial(t, 10, 1)
	if err := leakless(func() error { _, err := tr.DryRun(t.Context()); return err }); err != nil {
		return err
	}
	if err := compare(tr.stored(), nil, false); err != nil {
		return err
	}
	report, err := expect(t.Context(), tr.Job, nil)
	if err != nil {
		return fmt.Errorf("after a dry run: %w", err)
	}
	return tr.holds(report, tr.records)
}

func (h WriterHarness[T]) undoes(t *testing.T, cancelled bool) error {
	tr := h.trial(t, many, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	want, seen := errInjected, 0
	if cancelled {
		want = context.Canceled
	}
	tr.Transformers = append(tr.Transformers, plugin.TransformerFunc[T](func(context.Context, *T) error {
		if seen++; seen < many/2 {
			return nil
		}
		if cancelled {
			cancel()
			return nil
		}
		return errInjected
	}))
	report, err := expect(ctx, tr.Job, want)
	switch {
	case err != nil:
		return err
	case tr.promises.Rollback || tr.promises.Staged:
		return tr.holds(report, nil)
	case int64(len(tr.stored())) < report.Written:
		return fmt.Errorf("the report says that %d records were written, and the target has %d", report.Written, len(tr.stored()))
	default:
		return nil
	}
}

func (h WriterHarness[T]) bearsRetry(t *testing.T) error {
	// Each of the two tasks has 15 batches, so the 17th write is not the first of either.
	return h.survives(t, stream.Fault{At: stream.Write, Nth: 17, Err: plugin.Transient(errInjected)}, func(p plugin.Promises, _ error) bool {
		return !p.Rollback && !p.Idempotent
	})
}

func (h WriterHarness[T]) bearsLostCommit(t *testing.T) error {
	return h.survives(t, stream.Fault{At: stream.AfterCommit, Nth: 1, Err: plugin.Transient(errInjected)}, func(_ plugin.Promises, err error) bool {
		return errors.Is(err, exchanger.ErrOutcomeUnknown)
	})
}

// survives checks that after a transient fault each record is there once, unless the
// job was right to fail.
func (h WriterHarness[T]) survives(t *testing.T, fault stream.Fault, mayFail func(plugin.Promises, error) bool) error {
	tr := h.trial(t, many, 2)
	tr.Writer = stream.FaultyWriter(tr.Writer, fault)
	var failure error
	tr.Hooks = []container.Hooks{{Done: func(_ context.Context, _ container.Report, err error) { failure = err }}}
	report, err := expect(t.Context(), tr.Job, nil)
	switch {
	case errors.Is(failure, errInjected) && mayFail(tr.promises, failure):
		if stored := texts(tr.stored()); len(slices.Compact(slices.Sorted(slices.Values(stored)))) < len(stored) {
			return errors.New("the job failed, as it may, but left a record twice")
		}
		return skip("the writer does not promise to get over it")
	case err != nil:
		return err
	default:
		return tr.holds(report, tr.records)
	}
}

func (h WriterHarness[T]) rejectsExactly(t *testing.T) error {
	if h.Bad == nil {
		return skip("the harness has no bad record")
	}
	tr := h.trial(t, many, 2)
	mixed := slices.Clone(tr.records)
	var want, got []string
	for i, at := range []int{0, 1, 150, 1700, many + 4} {
		mixed = slices.Insert(mixed, at, h.Bad(i))
		want = append(want, fmt.Sprintf("record %d", at+1))
	}
	tr.Reader, tr.ErrorLimit = h.reader(mixed), container.ErrorLimit{Records: int64(len(want))}
	tr.Hooks = []container.Hooks{{Reject: func(_ context.Context, reject exchanger.Reject) error {
		got = append(got, reject.Position)
		return nil
	}}}
	report, err := expect(t.Context(), tr.Job, nil)
	if err != nil {
		return err
	}
	if err := compare(got, want, false); err != nil {
		return fmt.Errorf("rejects: %w", err)
	}
	return tr.holds(report, tr.records)
}

// A lender gives a writer each batch in memory that it overwrites afterwards, so that a
// writer that keeps or changes one is caught every time.
type lender[T any] struct {
	plugin.Writer[T]
	scribble T
	promises *plugin.Promises
}

func (l lender[T]) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
	sink, err := l.Writer.Open(ctx, env, tables)
	*l.promises = sink.Promises
	begin := sink.Begin
	sink.Begin = func(ctx context.Context, task plugin.Task) (plugin.Tx[T], error) {
		tx, err := begin(ctx, task)
		return lendingTx[T]{tx, &l.scribble}, err
	}
	return sink, err
}

type lendingTx[T any] struct {
	plugin.Tx[T]
	scribble *T
}

func (tx lendingTx[T]) Write(ctx context.Context, batch []T) error {
	lent := slot.Clone(batch)
	err := tx.Tx.Write(ctx, lent)
	if compare(lent, batch, true) != nil {
		return errors.New("plugintest: the writer changed its batch, which is read-only")
	}
	for i := range lent {
		slot.Copy(&lent[i], tx.scribble)
	}
	return err
}
