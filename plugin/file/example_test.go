package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	upload := strings.NewReader("zip;amount;day\n00501;1.234,50;05.03.2024\n")

	job := container.Job[plugin.Record]{
		Reader: file.NewReader(file.ReaderConfig{
			From:   upload,
			Format: file.CSV{DecimalComma: true},
			Types:  map[string]plugin.Type{"day": {Kind: plugin.KindDate, Pattern: "dd.MM.yyyy"}},
		}),
		Writer: file.NewWriter(file.WriterConfig{To: os.Stdout}),
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// zip,amount,day
	// 00501,1234.50,2024-03-05
}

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
