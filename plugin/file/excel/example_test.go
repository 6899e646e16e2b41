package excel_test

import (
	"bytes"
	"context"
	"log"
	"os"
	"strings"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/excel"
)

func Example() {
	var stored bytes.Buffer
	for _, job := range []container.Job[plugin.Record]{{
		Reader: file.NewReader(file.ReaderConfig{From: strings.NewReader("day,zip,note\n2024-03-05,00501,=1+1\n")}),
		Writer: file.NewWriter(file.WriterConfig{To: &stored, Format: excel.Format{Sheet: "Orders"}}),
	}, {
		Reader: file.NewReader(file.ReaderConfig{From: &stored, Format: excel.Format{}}),
		Writer: file.NewWriter(file.WriterConfig{To: os.Stdout}),
	}} {
		if _, err := job.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// day,zip,note
	// 2024-03-05,00501,=1+1
}
