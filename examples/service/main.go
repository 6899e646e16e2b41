// Service is an HTTP service that runs, steers and resumes the jobs that it defines.
//
//	go run ./examples/service -dir /tmp/service &
//	curl -X POST localhost:8080/jobs/orders
//	curl localhost:8080/jobs/orders
//	curl -X PUT localhost:8080/jobs/orders/limits -d '{"recordsPerSecond": 50000}'
//
// It authenticates nobody: put it behind what your other internal endpoints are behind.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// An Order is what the example's job moves.
type Order struct {
	ID     int64
	Amount float64
}

// defineJobs returns all that callers can start. A request never holds a job or a part of
// one, since a job can read any file and run any SQL that this process can.
func defineJobs(dir string) []Job {
	orders := stream.Generate(20_000, func(i int64, o *Order) { *o = Order{ID: i, Amount: float64(i%1000) / 4} })
	shop := sqlite.NewWriter(sqlite.WriterConfig{URL: "sqlite:" + filepath.Join(dir, "shop.db"), Table: "orders", CreateTable: true})
	return []Job{define(container.Job[Order]{
		Name: "orders", Reader: orders, Writer: plugin.WriteAs[Order](shop),
		Channels: 4, Limits: channel.Limits{RecordsPerSecond: 1000},
	})}
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to serve")
	dir := flag.String("dir", "service-data", "the directory for the database and the jobs' state")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	listener, err := net.Listen("tcp", *address)
	if err == nil {
		err = serve(ctx, listener, *dir, slog.Default())
	}
	if err != nil {
		slog.Error("the service failed", "error", err)
		os.Exit(1)
	}
}

// serve answers requests until ctx ends, and then waits for the jobs to roll back.
func serve(ctx context.Context, listener net.Listener, dir string, logger *slog.Logger) error {
	service, err := NewService(dir, logger, defineJobs(dir))
	if err != nil {
		return err
	}
	defer service.Close()

	server := &http.Server{Handler: service.Handler(), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return errors.Join(server.Shutdown(grace), server.Close())
}
