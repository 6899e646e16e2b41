package container_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// Each subtest is named after its seed. Fake time fails one that hangs or leaks.
func TestTuningAndFaultsNeverChangeTheAnswer(t *testing.T) {
	for seed := range uint64(500) {
		inFakeTime(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
			n, tasks := pick(0, 1, 50, 700), pick(1, 2, 9)
			filtered := func(n int) bool { return n%7 == 3 }
			unlucky := func(n int) bool { return n%11 == 5 }
			fault := stream.Fault{
				At:    stream.Call(random.IntN(int(stream.AfterCommit) + 1)),
				Nth:   int64(pick(1, 1, 2, 3, 40)),
				Delay: time.Duration(pick(0, 1, 5000)) * time.Millisecond,
				Err:   []error{nil, errFlaky, errFlaky, errBroken}[random.IntN(4)],
			}
			if fault.At == stream.AfterCommit && fault.Err != nil {
				fault.Err = errFlaky // any other error would say that nothing was committed
			}
			sink := stream.NewCollector[int]()
			job := container.Job[int]{
				Reader: stream.FaultyReader(inTasks(numbers(n), tasks), fault),
				Transformers: each(func(n *int) error {
					switch {
					case filtered(*n):
						return plugin.ErrSkip
					case unlucky(*n):
						return plugin.BadRecord("", errBroken)
					}
					return nil
				}),
				Writer:   stream.FaultyWriter(picky(sink, []string{"exact", "narrowed", "stream"}[random.IntN(3)]), fault),
				Channels: pick(1, 2, 3, 12), GroupChannels: pick(0, 1, 2),
				Buffer:        exchanger.Buffer{Size: pick(0, 1, 3, 32), Capacity: pick(0, 1, 5, 512), ByteCapacity: pick(0, 1, 100)},
				Limits:        channel.Limits{RecordsPerSecond: pick(0, 0, 7, 900), BytesPerSecond: pick(0, 0, 3, 5000)},
				ChannelLimits: channel.Limits{RecordsPerSecond: pick(0, 0, 100)},
				ErrorLimit:    container.ErrorLimit{Share: 1},
				Budget:        container.NewBudget(container.BudgetConfig{Channels: pick(0, 0, 1, 2)}),
			}
			report, err := job.Run(t.Context())

			want := slices.DeleteFunc(upTo(n), func(n int) bool { return filtered(n) || unlucky(n) || n%37 == 0 })
			got := sink.Records()
			assert.Equal(t, report.Written, int64(len(got)), "written")
			inLifecycle := fault.At <= stream.Split
			switch {
			case err == nil:
				assert.Equal(t, got, slices.Concat(want), "records")
				assert.Equal(t, report.Read, int64(n), "read")
				assert.Equal(t, report.Written+report.Filtered+report.Rejected, report.Read, "written + filtered + rejected")
				assert.Equal(t, int(report.Filtered), n-len(slices.DeleteFunc(upTo(n), filtered)), "filtered")
			case fault.Err == nil || !errors.Is(err, fault.Err) || errors.Is(fault.Err, errFlaky) && !inLifecycle:
				t.Fatalf("under %+v: %v", fault, err)
			default:
				kept := slices.DeleteFunc(want, func(n int) bool { return !slices.Contains(got, n) })
				assert.Equal(t, got, slices.Concat(kept), "the records that were committed")
			}
		})
	}
}
