package jsonl_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/jsonl"
)

func Example() {
	answer := strings.NewReader(`{"data": [
		{"id": 9007199254740993, "price": 12.50, "tags": ["a", "b"]},
		{"id": 2, "price": 8.00}
	]}`)
	job := container.Job[plugin.Record]{
		Reader: file.NewReader(file.ReaderConfig{From: answer, Format: jsonl.Format{Root: "data"}}),
		Writer: file.NewWriter(file.WriterConfig{To: os.Stdout, Format: jsonl.Format{}}),
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"id":9007199254740993,"price":12.50,"tags":["a","b"]}
	// {"id":2,"price":8.00,"tags":null}
}
