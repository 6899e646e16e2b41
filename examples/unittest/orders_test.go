package unittest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	ctx := context.Background()
	orders := []Order{{1, 19.99}, {2, 0}, {3, 5}}

	sink := stream.NewCollector[Order]()
	job := container.Job[Order]{
		Reader: stream.FromSlice(orders),
		Transformers: []plugin.Transformer[Order]{
			plugin.TransformerFunc[Order](func(ctx context.Context, o *Order) error {
				if o.Amount == 0 {
					return plugin.ErrSkip
				}
				return nil
			}),
		},
		Writer:   sink,
		Channels: 4,
		Limits:   channel.Limits{RecordsPerSecond: 50_000, BytesPerSecond: 8 << 20},
		Hooks: []container.Hooks{{
			Split:    func(ctx context.Context, p *container.Plan) error { return nil }, // p.Tasks
			Schedule: func(ctx context.Context, p *container.Plan) error { return nil }, // p.Groups
			Post:     func(ctx context.Context, r container.Report) error { return nil },
		}},
	}
	report, err := job.Run(ctx)

	fmt.Println(report.Read, report.Written, report.Filtered, report.Rejected, err)
	fmt.Println(sink.Records())
	// Output:
	// 3 2 1 0 <nil>
	// [{1 19.99} {3 5}]
}

func TestPaidOrders(t *testing.T) {
	sink := stream.NewCollector[Order]()
	source := stream.FromSlice([]Order{{1, 19.99}, {2, 0}, {3, -5}})

	report, err := PaidOrders(source, sink).Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got := sink.Records(); !slices.Equal(got, []Order{{1, 19.99}}) || report.Rejected != 1 {
		t.Errorf("wrote %v, and rejected %d", got, report.Rejected)
	}
}

func TestPaidOrdersOutlastALostConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := stream.NewCollector[Order]()
		source := stream.Generate(10_000, func(i int64, o *Order) { *o = Order{i, 1} })
		reset := plugin.Transient(errors.New("connection reset"))
		flaky := stream.FaultyWriter(sink, stream.Fault{At: stream.Write, Nth: 3, Err: reset})

		report, err := PaidOrders(source, flaky).Run(t.Context())
		if err != nil || report.Retries != 1 || len(sink.Records()) != 10_000 {
			t.Errorf("wrote %d after %d retries: %v", len(sink.Records()), report.Retries, err)
		}
	})
}
