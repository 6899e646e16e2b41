// Package stream provides in-memory plugins, for unit-testing pipelines and for joining
// them to the rest of a program, and DataX's streamreader and streamwriter.
//
// Records come from a slice, an iterator, pages, a Go channel or a generator, and go to a
// [Collector], a Go channel or nowhere. [FaultyReader] and [FaultyWriter] make any plugin
// fail or dawdle at a chosen call.
package stream

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/internal/slot"
	"github.com/sluice-etl/sluice/plugin"
)

func fixed[T any](source plugin.Source[T]) plugin.Reader[T] {
	return opener.Reader[T](func(context.Context, plugin.Env) (plugin.Source[T], error) { return source, nil })
}

// FromSlice reads copies of records, split evenly among the job's channels. For a slice
// of [plugin.Record] the schema is that of the first.
func FromSlice[T any](records []T) plugin.Reader[T] {
	reader := Generate(int64(len(records)), func(i int64, rec *T) { slot.Copy(rec, &records[i]) })
	if rows, ok := any(records).([]plugin.Record); ok && len(rows) > 0 {
		return WithSchema(reader, rows[0].Schema())
	}
	return reader
}

// Generate reads n records, split evenly among the job's channels. fill makes record i,
// counting from 0, in an empty slot. It is called concurrently, and again on a retry.
func Generate[T any](n int64, fill func(i int64, rec *T)) plugin.Reader[T] {
	return fixed(plugin.Source[T]{
		Repeatable: true,
		Split: func(_ context.Context, want int) ([]plugin.Split, error) {
			return splitEvenly(n, min(int64(want), n)), nil
		},
		Read: func(_ context.Context, task plugin.Task, out plugin.Sender[T]) error {
			first, end, err := parseSplit(task.Split)
			if err != nil {
				return err
			}
			out.Mark(first + 1)
			for i := first; i < end; i++ {
				fill(i, out.Next())
				if err := out.Emit(); err != nil {
					return err
				}
			}
			return nil
		},
		Locate: func(_ plugin.Task, position int64) string { return fmt.Sprintf("record %d", position) },
	})
}

// splitEvenly divides the indexes from 0 to n, into one split if there are none.
func splitEvenly(n, parts int64) []plugin.Split {
	splits := make([]plugin.Split, max(1, parts))
	var first int64
	for i := range splits {
		size := (n - first) / int64(len(splits)-i)
		splits[i] = plugin.Split{Data: fmt.Appendf(nil, "%d %d", first, first+size), Records: size}
		first += size
	}
	return splits
}

func parseSplit(split plugin.Split) (first, end int64, err error) {
	if _, err := fmt.Sscan(string(split.Data), &first, &end); err != nil {
		return 0, 0, fmt.Errorf("the split %q is not two indexes: %w", split.Data, err)
	}
	return first, end, nil
}

// FromSeq reads what records yields, as one task that is never read twice.
func FromSeq[T any](records iter.Seq[T]) plugin.Reader[T] {
	return plugin.ReaderFunc[T](func(_ context.Context, _ plugin.Task, out plugin.Sender[T]) error {
		for rec := range records {
			if err := out.Send(rec); err != nil {
				return err
			}
		}
		return nil
	})
}

// FromPages reads the pages 1, 2 and so on that fetch returns, up to the first that is empty,
// as one task. After a [plugin.Transient] error it starts again from page 1, where that is safe.
func FromPages[T any](fetch func(ctx context.Context, page int) ([]T, error)) plugin.Reader[T] {
	return fixed(plugin.Source[T]{Repeatable: true, Read: func(ctx context.Context, _ plugin.Task, out plugin.Sender[T]) error {
		for page := 1; ; page++ {
			records, err := fetch(ctx, page)
			if err != nil {
				return fmt.Errorf("page %d: %w", page, err)
			}
			for _, rec := range records {
				if err := out.Send(rec); err != nil {
					return err
				}
			}
			if err := out.Flush(); err != nil || len(records) == 0 {
				return err
			}
		}
	}})
}

// FromChan reads until records is closed, as one task. Whenever the channel is empty,
// what has been received goes on to the writer; and that is never a stall.
func FromChan[T any](records <-chan T) plugin.Reader[T] {
	read := func(ctx context.Context, _ plugin.Task, out plugin.Sender[T]) error {
		for {
			if len(records) == 0 {
				if err := out.Flush(); err != nil {
					return err
				}
			}
			select {
			case rec, open := <-records:
				if !open {
					return nil
				}
				if err := out.Send(rec); err != nil {
					return err
				}
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return fixed(plugin.Source[T]{Read: read, Lifecycle: plugin.Lifecycle{Probe: neverStalls}})
}

// neverStalls is the Probe of a plugin whose other end takes as long as it likes.
func neverStalls(context.Context, plugin.Task) (plugin.Activity, error) {
	return plugin.Activity{Working: true}, nil
}

// WithSchema declares the schema, and the key if any, of a reader that does not know it.
// Transformers and writers of [plugin.Record] need one before the first record.
func WithSchema[T any](r plugin.Reader[T], schema plugin.Schema, key ...string) plugin.Reader[T] {
	return opener.Reader[T](func(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
		source, err := r.Open(ctx, env)
		if source.Tables = slices.Clone(source.Tables); len(source.Tables) == 0 {
			source.Tables = []plugin.Table{{}}
		}
		for i := range source.Tables {
			source.Tables[i].Schema, source.Tables[i].Key = schema, key
		}
		return source, err
	})
}
