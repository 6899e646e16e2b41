package verify_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/verify"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/sqlite"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "verify")
	check(err)
	defer os.RemoveAll(dir)
	csv, db := filepath.Join(dir, "orders.csv"), filepath.Join(dir, "shop.db")

	check(os.WriteFile(csv, []byte("id,amount\n1,1.50\n2,20.00\n"), 0o600))
	job := container.Job[plugin.Record]{
		Reader: file.NewReader(file.ReaderConfig{Path: csv}),
		Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: "sqlite:" + db, Table: "orders", CreateTable: true}),
	}
	_, err = job.Run(ctx)
	check(err)
	check(os.WriteFile(csv, []byte("id,amount\n1,1.5\n2,20.01\n3,7\n"), 0o600))

	result, err := verify.Run(ctx, job, verify.Options{Key: []string{"id"}})
	check(err)
	if !result.Equal() {
		fmt.Println(result)
	}
	// Output:
	// orders: DIFFERENT, 3 rows in the source and 2 in the target
	//   id=2: differs in amount
	//   id=3: missing from the target
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
