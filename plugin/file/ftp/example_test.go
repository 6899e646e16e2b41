package ftp_test

import (
	"context"
	"log"
	"os"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/ftp"
)

// This example needs a server, so it is compiled but not run.
func Example() {
	store := ftp.Store{Host: "files.example.com", Username: "etl", Password: plugin.Secret(os.Getenv("FTP_PASSWORD"))}
	job := container.Job[plugin.Record]{
		Reader: file.NewReader(file.ReaderConfig{Store: store, Path: "exports/*.csv.gz"}),
		Writer: file.NewWriter(file.WriterConfig{Path: "orders.csv"}),
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
