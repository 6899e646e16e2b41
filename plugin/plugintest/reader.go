package plugintest

import (
	"context"
	"fmt"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// A ReaderHarness sets up sources for [TestReader].
type ReaderHarness[T any] struct {
	// New makes a source of n different records, and returns its reader and what that
	// should read. n is 0 for an empty source, and at most a few thousand.
	// Configure the reader to split even so small a source, if it can.
	New func(t *testing.T, n int) (plugin.Reader[T], []T)

	// Unordered says that the source has no order of its own, as a SQL table has none.
	Unordered bool
}

// TestReader checks that a reader's splits cover each record once, also in another
// process; that it reads an empty source; that it stops when the job fails or is
// cancelled; that it is as repeatable as it says; and that it leaves no goroutine behind.
func TestReader[T any](t *testing.T, h ReaderHarness[T]) {
	t.Helper()
	runChecks(t, h.checks())
}

func (h ReaderHarness[T]) checks() []check {
	return []check{
		{"empty source", func(t *testing.T) error { return h.readsAll(t, 0, 4) }},
		{"one record", func(t *testing.T) error { return h.readsAll(t, 1, 4) }},
		{"one channel", func(t *testing.T) error { return h.readsAll(t, many, 1) }},
		{"splits cover each record once", func(t *testing.T) error { return h.readsAll(t, many, 7) }},
		{"splits hold in another process", h.readsInSteps},
		{"retry", h.repeats},
		{"failing writer", h.stopsForWriter},
		{"cancellation", h.stopsWhenCancelled},
	}
}

func (h ReaderHarness[T]) job(t *testing.T, n, channels int) (job container.Job[T], verify func() error) {
	reader, want := h.New(t, n)
	sink := stream.NewCollector[T]()
	job = container.Job[T]{Reader: reader, Writer: sink, Channels: channels, Buffer: exchanger.Buffer{Size: 32}}
	return job, func() error {
		if len(want) != n {
			return fmt.Errorf("the harness made %d records, want %d", len(want), n)
		}
		return compare(sink.Records(), want, !h.Unordered)
	}
}

func (h ReaderHarness[T]) readsAll(t *testing.T, n, channels int) error {
	job, verify := h.job(t, n, channels)
	if _, err := expect(t.Context(), job, nil); err != nil {
		return err
	}
	return verify()
}

func (h ReaderHarness[T]) repeatable(t *testing.T) error {
	job, _ := h.job(t, 1, 1)
	if plan, err := job.DryRun(t.Context()); err != nil || plan.ExactlyOnce {
		return err
	}
	return skip("the source is not repeatable")
}

func (h ReaderHarness[T]) readsInSteps(t *testing.T) error {
	if err := h.repeatable(t); err != nil {
		return err
	}
	job, verify := h.job(t, many, 3)
	if err := inSteps(t.Context(), job); err != nil {
		return err
	}
	return verify()
}

func (h ReaderHarness[T]) repeats(t *testing.T) error {
	if err := h.repeatable(t); err != nil {
		return err
	}
	job, verify := h.job(t, many, 2)
	job.Writer = stream.FaultyWriter(job.Writer,
		stream.Fault{At: stream.Write, Nth: 3, Err: plugin.Transient(errInjected)},
		stream.Fault{At: stream.Commit, Nth: 1, Err: plugin.Transient(errInjected)})
	if _, err := expect(t.Context(), job, nil); err != nil {
		return err
	}
	return verify()
}

func (h ReaderHarness[T]) stopsForWriter(t *testing.T) error {
	job, _ := h.job(t, many, 2)
	job.Writer = stream.FaultyWriter(job.Writer, stream.Fault{At: stream.Write, Nth: 2, Err: errInjected})
	_, err := expect(t.Context(), job, errInjected)
	return err
}

func (h ReaderHarness[T]) stopsWhenCancelled(t *testing.T) error {
	job, _ := h.job(t, many, 2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job.Writer = plugin.WriterFunc[T](func(context.Context, []T) error {
		cancel()
		return nil
	})
	_, err := expect(ctx, job, context.Canceled)
	return err
}
