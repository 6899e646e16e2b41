package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	type Order struct {
		ID     int64
		Amount float64
	}
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	url := "sqlite:" + filepath.Join(dir, "shop.db")

	large := stream.NewCollector[Order]()
	for _, job := range []container.Job[Order]{{
		Reader: stream.FromSlice([]Order{{1, 9.5}, {2, 120}}),
		Writer: plugin.WriteAs[Order](sqlite.NewWriter(sqlite.WriterConfig{URL: url, Table: "orders", CreateTable: true})),
	}, {
		Reader: plugin.ReadAs[Order](sqlite.NewReader(sqlite.ReaderConfig{URL: url, Table: "orders", Where: "amount > 100"})),
		Writer: large,
	}} {
		if _, err := job.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(large.Records())
	// Output: [{2 120}]
}
