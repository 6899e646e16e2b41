package sluice_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// In these benchmarks one operation is one record, from a reader's hands into a writer's.
// docs/buffers.md shows their results, and the command that draws them.

type order struct {
	ID     int64
	Amount float64
}

const orderSize = 16

// A workload runs a job of n records through a buffer.
type workload struct {
	name string
	run  func(ctx context.Context, n int, buffer exchanger.Buffer, limits channel.Limits) (container.Report, error)
}

func typed() workload {
	return workload{"typed-16B", func(ctx context.Context, n int, buffer exchanger.Buffer, limits channel.Limits) (container.Report, error) {
		var total int64
		return container.Job[order]{
			Reader: plugin.ReaderFunc[order](func(_ context.Context, _ plugin.Task, out plugin.Sender[order]) error {
				for i := range n {
					if err := out.Send(order{ID: int64(i), Amount: 1}); err != nil {
						return err
					}
				}
				return nil
			}),
			Writer: plugin.WriterFunc[order](func(_ context.Context, batch []order) error {
				for i := range batch {
					total += batch[i].ID
				}
				return nil
			}),
			Buffer: buffer, Limits: limits,
		}.Run(ctx)
	}}
}

// rows fills five columns in place, as a connector does.
func rows(name string, size int) workload {
	schema := make(plugin.Schema, 5)
	text := strings.Repeat("x", size-8*len(schema))
	return workload{name, func(ctx context.Context, n int, buffer exchanger.Buffer, limits channel.Limits) (container.Report, error) {
		var total int
		return container.Job[plugin.Record]{
			Reader: stream.Generate(int64(n), func(i int64, rec *plugin.Record) {
				rec.Reset(schema)
				rec.Set(0, plugin.Int(i))
				rec.Set(1, plugin.Float64(1.5))
				rec.Set(2, plugin.Bool(true))
				rec.Set(3, plugin.UnixTimestamp(i, 0))
				rec.Set(4, plugin.Text(text))
			}),
			Writer: plugin.WriterFunc[plugin.Record](func(_ context.Context, batch []plugin.Record) error {
				for i := range batch {
					total += int(batch[i].Get(4).Bytes()[0])
				}
				return nil
			}),
			Buffer: buffer, Limits: limits,
		}.Run(ctx)
	}}
}

func workloads() []workload {
	return []workload{typed(), rows("Record-64B", 64), rows("Record-1KB", 1024)}
}

func bufferSizes() []int { return []int{1, 8, 32, 128, 256, 512, 1024, 2048, 8192} }

func reportRate(b *testing.B, bytes int64) {
	b.SetBytes(bytes / int64(b.N))
	b.ReportAllocs()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
}

// BenchmarkBuffer sweeps the batch size against the channel's capacity, which it gives in
// batches. The limiter's limits are too high to be reached, so it shows only its cost.
func BenchmarkBuffer(b *testing.B) {
	unreachable := channel.Limits{RecordsPerSecond: math.MaxInt, BytesPerSecond: math.MaxInt}
	for _, w := range workloads() {
		for _, variant := range []struct {
			batches int
			limiter string
			limits  channel.Limits
		}{{1, "off", channel.Limits{}}, {2, "off", channel.Limits{}}, {16, "off", channel.Limits{}}, {2, "on", unreachable}} {
			for _, size := range bufferSizes() {
				name := fmt.Sprintf("record=%s/batches=%d/limiter=%s/size=%d", w.name, variant.batches, variant.limiter, size)
				b.Run(name, func(b *testing.B) {
					buffer := exchanger.Buffer{Size: size, Capacity: size * variant.batches, ByteCapacity: 1 << 30}
					report, err := w.run(b.Context(), b.N, buffer, variant.limits)
					if err != nil {
						b.Fatal(err)
					}
					reportRate(b, report.Bytes)
				})
			}
		}
	}
}

// BenchmarkGoChannel is the yardstick: the typed record through a buffered Go channel of
// the given size.
func BenchmarkGoChannel(b *testing.B) {
	for _, size := range bufferSizes() {
		b.Run(fmt.Sprintf("record=typed-16B/size=%d", size), func(b *testing.B) {
			orders := make(chan order, size)
			go func() {
				defer close(orders)
				for i := range b.N {
					orders <- order{ID: int64(i), Amount: 1}
				}
			}()
			var total int64
			for o := range orders {
				total += o.ID
			}
			reportRate(b, int64(b.N)*orderSize)
		})
	}
}

func TestAWarmPipelineAllocatesNothingPerRecord(t *testing.T) {
	for _, w := range workloads() {
		allocations := func(n int) float64 {
			return testing.AllocsPerRun(1, func() {
				if _, err := w.run(t.Context(), n, exchanger.Buffer{}, channel.Limits{}); err != nil {
					t.Fatal(err)
				}
			})
		}
		// Even one allocation per batch would be some 400 more, in every run. Only in some does
		// the scheduler let the reader fill one more batch at a time.
		short, long := allocations(20_000), allocations(220_000)
		for try := 0; try < 3 && long > short+50; try++ {
			long = allocations(220_000)
		}
		if long > short+50 {
			t.Errorf("%s: %v allocations for 20,000 records, and %v for 220,000", w.name, short, long)
		}
	}
}
