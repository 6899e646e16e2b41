package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func ExampleNewWriter() {
	type Order struct {
		ID     int64
		Amount float64
	}
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	dst := file.NewWriter(file.WriterConfig{Path: filepath.Join(dir, "orders.csv.gz")})
	job := container.Job[Order]{Reader: stream.FromSlice([]Order{{1, 9.5}, {2, 20}}), Writer: plugin.WriteAs[Order](dst), Channels: 2}
	report, err := job.Run(context.Background())
	fmt.Println(report.Written, err)
	// Output: 2 <nil>
}

func ExampleNewReader() {
	files := fstest.MapFS{
		"orders/day=2024-03-05/a.csv": {Data: []byte("id,amount\n1,9.50\n")},
		"orders/day=2024-03-06/b.csv": {Data: []byte("amount,id\n20.00,2\n")},
	}
	src := file.NewReader(file.ReaderConfig{Store: file.FS(files), Path: "orders"})
	job := container.Job[plugin.Record]{Reader: src, Writer: file.NewWriter(file.WriterConfig{To: os.Stdout})}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id,amount,day
	// 1,9.50,2024-03-05
	// 2,20.00,2024-03-06
}
