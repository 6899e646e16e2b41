package exchanger_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

// Faults, limits and rejects are tested through package container, as hosts meet them.

func run[T any](t *testing.T, buffer exchanger.Buffer, read plugin.ReaderFunc[T], write plugin.WriterFunc[T]) error {
	sink, _ := write.Open(t.Context(), plugin.Env{}, nil)
	e := exchanger.Exchanger[T]{Buffer: buffer}
	return e.Run(t.Context(), &exchanger.Attempt[T]{Source: plugin.Source[T]{Read: read}, Sink: sink})
}

func sendTen(_ context.Context, _ plugin.Task, out plugin.Sender[string]) (err error) {
	for i := 0; i < 10 && err == nil; i++ {
		err = out.Send(strings.Repeat("x", 984)) // 1,000 bytes with its header
	}
	return err
}

func TestBatchesKeepToTheBuffer(t *testing.T) {
	for buffer, want := range map[exchanger.Buffer][]int{
		{}:                     {10},
		{Size: 4}:              {4, 4, 2},
		{Size: 8, Capacity: 3}: {3, 3, 3, 1},
		{ByteCapacity: 20_000}: {5, 5},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got []int
			err := run(t, buffer, sendTen, func(_ context.Context, batch []string) error {
				got = append(got, len(batch))
				return nil
			})
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("%+v: %v\n%s", buffer, err, diff)
			}
		})
	}
}

func TestAFullChannelHoldsTheReaderBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent, first := 0, true
		err := run(t, exchanger.Buffer{Size: 10, Capacity: 50}, func(_ context.Context, _ plugin.Task, out plugin.Sender[int]) (err error) {
			for sent < 1000 && err == nil {
				sent++
				err = out.Send(sent)
			}
			return err
		}, func(context.Context, []int) error {
			if synctest.Wait(); first && sent != 70 {
				t.Errorf("the reader sent %d records, want 50 in the channel and a batch at either end", sent)
			}
			first = false
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestAnAbandonedSlotIsNeverSent(t *testing.T) {
	var got []int
	err := run(t, exchanger.Buffer{}, func(_ context.Context, _ plugin.Task, out plugin.Sender[int]) error {
		*out.Next() = 1
		*out.Next() += 2
		_ = out.Emit()
		*out.Next() = 3
		_ = out.Flush()
		return out.Emit()
	}, func(_ context.Context, batch []int) error {
		got = append(got, batch...)
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "Emit without Next") || len(got) > 1 || len(got) == 1 && got[0] != 2 {
		t.Errorf("wrote %v, and ended with %v", got, err)
	}
}
