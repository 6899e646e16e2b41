package plugintest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// wantCaught runs one check of the suite on a plugin that breaks its promise.
func wantCaught(t *testing.T, checks []check, name, complaint string) {
	t.Helper()
	err := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == name })].run(t)
	if _, skipped := errors.AsType[skip](err); err == nil || skipped || !strings.Contains(err.Error(), complaint) {
		t.Errorf("the check %q gave %v, want a complaint of %q", name, err, complaint)
	}
}

type spoiltReader struct {
	plugin.Reader[int]
	spoil func(*plugin.Source[int])
}

func (r spoiltReader) Open(ctx context.Context, env plugin.Env) (plugin.Source[int], error) {
	source, err := r.Reader.Open(ctx, env)
	r.spoil(&source)
	return source, err
}

func readerChecks(spoil func(*plugin.Source[int])) []check {
	return ReaderHarness[int]{New: func(_ *testing.T, n int) (plugin.Reader[int], []int) {
		all := make([]int, n)
		for i := range all {
			all[i] = i
		}
		return spoiltReader{stream.FromSlice(all), spoil}, all
	}}.checks()
}

func resplit(edit func([]plugin.Split) []plugin.Split) []check {
	return readerChecks(func(s *plugin.Source[int]) {
		split := s.Split
		s.Split = func(ctx context.Context, want int) ([]plugin.Split, error) {
			splits, err := split(ctx, want)
			return edit(splits), err
		}
	})
}

func TestFaultyReadersAreCaught(t *testing.T) {
	const cover = "splits cover each record once"
	wantCaught(t, resplit(func(s []plugin.Split) []plugin.Split { return s[1:] }), cover, "lost")
	wantCaught(t, resplit(func(s []plugin.Split) []plugin.Split { return append(s, s[0]) }), cover, "too many")
	wantCaught(t, resplit(func(s []plugin.Split) []plugin.Split { slices.Reverse(s); return s }), cover, "order")
	wantCaught(t, readerChecks(func(s *plugin.Source[int]) {
		s.Prepare = func(context.Context) error {
			go func() { <-t.Context().Done() }()
			return nil
		}
	}), "cancellation", "goroutine")
	const steps = "splits hold in another process"
	wantCaught(t, readerChecks(func(s *plugin.Source[int]) {
		s.Memo = func() ([]byte, error) { return nil, errors.New("no memo") }
	}), steps, "no memo")
	posts := 0
	wantCaught(t, readerChecks(func(s *plugin.Source[int]) {
		s.Post = func(context.Context, []plugin.Receipt) error {
			if posts++; posts > 1 {
				return errors.New("posted already")
			}
			return nil
		}
	}), steps, "posted already")
}

// A careless writer stores what store makes of each batch, and promises what it is told to.
type careless struct {
	promises plugin.Promises
	write    plugin.WriterFunc[int]
}

func (c careless) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[int], error) {
	sink, err := c.write.Open(ctx, env, tables)
	sink.Promises = c.promises
	return sink, err
}

func writerChecks(promises plugin.Promises, store func([]int) []int) []check {
	return WriterHarness[int]{
		Record: func(i int) int { return i },
		Bad:    func(i int) int { return -1 - i },
		New: func(*testing.T) (plugin.Writer[int], func() []int) {
			var mu sync.Mutex
			var batches [][]int
			return careless{promises, func(_ context.Context, batch []int) error {
				mu.Lock()
				defer mu.Unlock()
				batches = append(batches, store(batch))
				return nil
			}}, func() []int { return slices.Concat(batches...) }
		},
	}.checks()
}

func TestFaultyWritersAreCaught(t *testing.T) {
	wantCaught(t, writerChecks(plugin.Promises{}, func(batch []int) []int { return batch }), "one channel", "keep a batch")
	wantCaught(t, writerChecks(plugin.Promises{}, func(batch []int) []int { batch[0] = -1; return nil }), "one channel", "read-only")
	wantCaught(t, writerChecks(plugin.Promises{Rollback: true}, slices.Clone), "rollback", "too many")
	wantCaught(t, writerChecks(plugin.Promises{Idempotent: true}, slices.Clone), "retry", "too many")
	wantCaught(t, writerChecks(plugin.Promises{}, slices.Clone), "bad records", "rejects")
}
