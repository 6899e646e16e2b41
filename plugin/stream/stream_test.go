package stream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func row(i int) plugin.Record {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "name", Kind: plugin.KindText}}
	return plugin.NewRecord(schema, plugin.Int(int64(i)), plugin.Text(fmt.Sprint("name ", i)))
}

func rows(n int) (all []plugin.Record) {
	for i := range n {
		all = append(all, row(i))
	}
	return all
}

func TestReadersConform(t *testing.T) {
	for name, from := range map[string]func([]plugin.Record) plugin.Reader[plugin.Record]{
		"slice": stream.FromSlice[plugin.Record],
		"faulty": func(all []plugin.Record) plugin.Reader[plugin.Record] {
			return stream.FaultyReader(stream.FromSlice(all))
		},
		"seq": func(all []plugin.Record) plugin.Reader[plugin.Record] { return stream.FromSeq(slices.Values(all)) },
		"chan": func(all []plugin.Record) plugin.Reader[plugin.Record] {
			records := make(chan plugin.Record, len(all))
			for _, rec := range all {
				records <- rec
			}
			close(records)
			return stream.FromChan(records)
		},
	} {
		t.Run(name, func(t *testing.T) {
			plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{New: func(_ *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
				all := rows(n) // also what is expected, so a reader that let them be recycled would show
				return from(all), all
			}})
		})
	}
}

func TestCollectorConforms(t *testing.T) {
	plugintest.TestWriter(t, plugintest.WriterHarness[plugin.Record]{Record: row, New: func(*testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
		sink := stream.NewCollector[plugin.Record]()
		return sink, sink.Records
	}})
}

func TestToChanConforms(t *testing.T) {
	plugintest.TestWriter(t, plugintest.WriterHarness[plugin.Record]{Record: row, New: func(*testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
		records := make(chan plugin.Record, 10_000)
		var all []plugin.Record
		return stream.ToChan(records), func() []plugin.Record {
			for len(records) > 0 {
				all = append(all, <-records)
			}
			return all
		}
	}})
}

func TestFromChanPassesATrickleOnAndNeverStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := make(chan int), make(chan int)
		run := container.Job[int]{Reader: stream.FromChan(in), Writer: stream.ToChan(out)}.Start(t.Context())
		for i := range 3 {
			time.Sleep(time.Hour)
			sent := time.Now()
			in <- i
			if got := <-out; got != i || time.Since(sent) != 0 {
				t.Errorf("got %d after %v", got, time.Since(sent))
			}
		}
		close(in)
		if _, err := run.Wait(); err != nil {
			t.Error(err)
		}
	})
}

// strayReset has a method that only looks like a wish to be reused.
type strayReset struct{ Tags []string }

func (s *strayReset) Reset() { s.Tags = s.Tags[:0] }

func TestSlotsOfAHostsTypeAreZeroed(t *testing.T) {
	sink := stream.NewCollector[strayReset]()
	reader := stream.Generate(100, func(i int64, rec *strayReset) { rec.Tags = append(rec.Tags, fmt.Sprint(i)) })
	if _, err := (container.Job[strayReset]{Reader: reader, Writer: sink, Buffer: exchanger.Buffer{Size: 2}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i, rec := range sink.Records() {
		if !slices.Equal(rec.Tags, []string{fmt.Sprint(i)}) {
			t.Fatalf("record %d is %v", i, rec)
		}
	}
}

func ExampleFaultyWriter() {
	sink := stream.NewCollector[int]()
	lostConnection := plugin.Transient(errors.New("connection reset"))
	report, err := container.Job[int]{
		Reader: stream.FromSlice([]int{1, 2, 3}),
		Writer: stream.FaultyWriter(sink, stream.Fault{At: stream.Write, Nth: 1, Err: lostConnection}),
		Retry:  container.Retry{Delay: time.Millisecond},
	}.Run(context.Background())
	fmt.Println(sink.Records(), report.Retries, err)
	// Output: [1 2 3] 1 <nil>
}

func TestFromPagesConforms(t *testing.T) {
	plugintest.TestReader(t, plugintest.ReaderHarness[int]{New: func(_ *testing.T, n int) (plugin.Reader[int], []int) {
		all := make([]int, n)
		for i := range all {
			all[i] = i
		}
		return stream.FromPages(func(_ context.Context, page int) ([]int, error) { return all[min(n, 70*(page-1)):min(n, 70*page)], nil }), all
	}})
}
