// Embed is the README's program: it loads a CSV file into SQLite through the host's own
// type. Run it from the repository's root.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/sqlite"
)

func main() {
	ctx := context.Background()

	type Order struct {
		OrderID  int64
		PlacedAt time.Time
		Quantity int
	}
	csv := file.NewReader(file.ReaderConfig{Path: "examples/orders/orders.csv"})
	db := sqlite.NewWriter(sqlite.WriterConfig{URL: "sqlite:orders.db", Table: "quantities", CreateTable: true, Mode: database.Refresh})
	job := container.Job[Order]{
		Reader:   plugin.ReadAs[Order](csv),
		Writer:   plugin.WriteAs[Order](db),
		Channels: 4,
	}
	report, err := job.Run(ctx)

	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrote", report.Written, "orders")
}
