package csv_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/csv"
)

func Example() {
	upload := strings.NewReader("zip;amount;day\n00501;1.234,50;05.03.2024\n")

	job := container.Job[plugin.Record]{
		Reader: file.NewReader(file.ReaderConfig{
			From:   upload,
			Format: csv.Format{DecimalSeparator: ','},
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
