package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/postgres"
)

// Each run copies the orders that have changed since the last.
func Example() {
	job := container.Job[plugin.Record]{
		Reader: postgres.NewReader(postgres.ReaderConfig{
			URL:         os.Getenv("SHOP_URL"),
			Table:       "orders",
			Incremental: database.Incremental{Column: "updated_at"},
		}),
		Writer: postgres.NewWriter(postgres.WriterConfig{
			URL:         os.Getenv("WAREHOUSE_URL"),
			Mode:        database.Upsert,
			CreateTable: true,
		}),
		Channels: 4,
		State:    container.State{Store: state.Dir("/var/lib/sync"), Key: "orders"},
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
