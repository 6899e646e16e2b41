package cli

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/metrics"
)

func addMetricsFlag(flags *pflag.FlagSet, address *string) {
	flags.StringVar(address, "metrics", "", "serve Prometheus's /metrics at `[HOST:]PORT`; without a host, on loopback only")
}

// serveMetrics serves the metrics of the jobs that get hooks, unless address is empty.
func serveMetrics(address string) (hooks container.Hooks, stop func(), err error) {
	if address == "" {
		return hooks, func() {}, nil
	}
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return hooks, nil, fmt.Errorf("--metrics: %w", err)
	}
	jobs, registry := metrics.New(metrics.Options{}), prometheus.NewRegistry()
	registry.MustRegister(jobs, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return jobs.Hooks(), func() { _ = server.Close() }, nil
}
