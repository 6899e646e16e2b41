package docs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type Order struct {
	ID       int64
	Amount   string    `sluice:"unit_price"` // a string holds any decimal exactly
	PlacedAt time.Time // matches placed_at
	Note     *string   // nil is NULL
}

func Example_export() {
	ctx, url := context.Background(), "postgres://app@localhost/shop"

	src := postgres.NewReader(postgres.ReaderConfig{URL: url, Table: "orders"})
	dst := file.NewWriter(file.WriterConfig{Path: "orders.csv.gz"})
	job := container.Job[Order]{Reader: plugin.ReadAs[Order](src), Writer: plugin.WriteAs[Order](dst)}
	report, err := job.Run(ctx)

	if reject, ok := errors.AsType[*exchanger.Reject](err); ok {
		log.Printf("mend column %s at %s: %v", reject.Column, reject.Position, reject.Err)
	}
	log.Print(report.Written, err)
}

func inSteps(ctx context.Context, job container.Job[Order]) (container.Report, error) {
	plan, err := job.Plan(ctx)
	if err != nil {
		return container.Report{}, err
	}
	var results []container.TaskResult
	for _, group := range plan.Groups { // those of one stage may run at once
		done, err := job.RunGroup(ctx, plan, group)
		if err != nil {
			return container.Report{}, errors.Join(err, job.Cleanup(ctx, plan))
		}
		results = append(results, done...)
	}
	return job.Finish(ctx, plan, results)
}

func Example_funcsInSteps() {
	job := container.Job[Order]{Reader: stream.FromSlice([]Order{{ID: 1}, {ID: 2, PlacedAt: time.Now()}})}
	publish := func(_ context.Context, batch []Order) error {
		_, err := fmt.Println("order", batch[0].ID)
		return err
	}

	job.Transformers = append(job.Transformers, plugin.TransformerFunc[Order](func(ctx context.Context, o *Order) error {
		if o.PlacedAt.Year() < 2020 {
			return plugin.ErrSkip
		}
		return nil
	}))
	job.Writer = plugin.WriterFunc[Order](func(ctx context.Context, batch []Order) error {
		return publish(ctx, batch) // the batch is recycled afterwards: copy what you keep
	})

	report, err := inSteps(context.Background(), job)
	fmt.Println(report.Written, report.Filtered, err)
	// Output:
	// order 2
	// 1 1 <nil>
}

func Example_state() {
	var job container.Job[Order]
	tenant := "acme"

	job.Name = "orders-" + tenant
	job.State = container.State{Store: state.Dir("/var/lib/sync")}
}
