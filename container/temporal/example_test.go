package temporal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/temporal"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/postgres"
)

func Example() {
	ctx := context.Background()
	c, err := client.DialContext(ctx, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	w := worker.New(c, "etl", worker.Options{MaxConcurrentActivityExecutionSize: 8})
	temporal.Register(w, func(_ context.Context, request temporal.Request) (temporal.Job, error) {
		if request.Job != "orders" {
			return temporal.Job{}, fmt.Errorf("there is no job %q", request.Job)
		}
		return temporal.JobOf(container.Job[plugin.Record]{
			Reader:   postgres.NewReader(postgres.ReaderConfig{URL: os.Getenv("SHOP_URL"), Table: "orders", SplitKey: "id"}),
			Writer:   postgres.NewWriter(postgres.WriterConfig{URL: os.Getenv("WAREHOUSE_URL"), Table: "orders"}),
			Channels: 32,
		}), nil
	})
	if err := w.Start(); err != nil {
		log.Fatal(err)
	}
	defer w.Stop()

	report, err := temporal.Client{Temporal: c, TaskQueue: "etl"}.Run(ctx, temporal.Request{Job: "orders"})
	fmt.Println(report.Written, err)
}
