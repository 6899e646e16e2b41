// Host embeds Sluice, so that the benchmark can time the Go API on a host's own types.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type order struct {
	ID      int64
	UserID  int32
	Amount  float64
	Ratio   float64
	Active  bool
	Created time.Time `sluice:"created,timestamp"`
	Day     time.Time `sluice:"day,date"`
	Name    string
	Email   string
	Note    *string
}

type reading struct {
	ID, Sensor int64
	Reading    float64
}

func main() {
	from := flag.String("from", "", "a file of orders to read into structs")
	readings := flag.Int64("readings", 0, "how many readings to make up, in place of -from")
	to := flag.String("to", "", "the file to write")
	flag.Parse()
	if *from != "" {
		write(plugin.ReadAs[order](file.NewReader(file.ReaderConfig{Path: *from})), *to)
		return
	}
	write(stream.Generate(*readings, func(i int64, r *reading) { *r = reading{i, i % 1000, float64(i%8000) / 8} }), *to)
}

func write[T any](from plugin.Reader[T], path string) {
	job := container.Job[T]{Reader: from, Writer: plugin.WriteAs[T](file.NewWriter(file.WriterConfig{Path: path})), Channels: 2}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
