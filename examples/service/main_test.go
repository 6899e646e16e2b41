package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type instance struct {
	*testing.T
	url  string
	stop func()
}

func launch(t *testing.T, dir string) instance {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- serve(ctx, listener, dir, slog.New(slog.DiscardHandler)) }()
	return instance{t, "http://" + listener.Addr().String(), func() {
		cancel()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}}
}

func (s instance) call(method, path, body string, want int) string {
	s.Helper()
	request, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != want {
		s.Fatalf("%s %s: %s, %v: %s", method, path, response.Status, err, text)
	}
	return string(text)
}

func (s instance) await(reached func(Status) bool) (status Status) {
	s.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		if err := json.Unmarshal([]byte(s.call("GET", "/jobs/orders", "", 200)), &status); err != nil {
			s.Fatal(err)
		}
		if reached(status) {
			return status
		} else if status.Ended {
			s.Fatalf("the job ended early: %+v", status)
		}
	}
}

func TestAJobIsSteeredAndSurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	moving, ended := func(s Status) bool { return s.Read > 0 }, func(s Status) bool { return s.Ended }

	s := launch(t, dir)
	s.call("POST", "/jobs/unknown", "", 404)
	s.call("POST", "/jobs/orders", "", 200)
	s.call("POST", "/jobs/orders", "", 409)
	first := s.await(moving)
	s.call("POST", "/jobs/orders/cancel", "", 200)
	if status := s.await(ended); !strings.Contains(status.Error, "canceled") {
		t.Errorf("a cancelled job ended with %q", status.Error)
	}
	s.stop()

	s = launch(t, dir)
	s.call("GET", "/jobs/orders", "", 404) // what was cancelled stays so
	s.call("POST", "/jobs/orders", "", 200)
	s.call("PUT", "/jobs/orders/limits", `{"records": 1}`, 400)
	s.call("PUT", "/jobs/orders/limits", `{"recordsPerSecond": 5000}`, 200)
	s.await(moving)
	s.call("POST", "/jobs/orders/pause", "", 200)
	s.await(func(s Status) bool { return s.Paused && s.Limits.RecordsPerSecond == 5000 })
	s.call("POST", "/jobs/orders/resume", "", 200)
	s.await(func(s Status) bool { return !s.Paused })
	s.stop()

	s = launch(t, dir)
	s.call("PUT", "/jobs/orders/limits", `{}`, 200)
	if last := s.await(ended); last.Error != "" || last.RunID != first.RunID || last.Written != 20_000 {
		t.Errorf("want run %s to write 20000 records: %+v", first.RunID, last)
	}
	if text := s.call("GET", "/metrics", "", 200); !strings.Contains(text, `sluice_runs_total{job_name="orders",outcome="succeeded"} 1`) {
		t.Errorf("the metrics lack the run:\n%s", text)
	}
	s.stop()

	shop := sqlite.NewReader(sqlite.ReaderConfig{URL: "sqlite:" + filepath.Join(dir, "shop.db"), Table: "orders"})
	report, err := container.Job[plugin.Record]{Reader: shop, Writer: stream.Discard[plugin.Record]()}.Run(t.Context())
	if err != nil || report.Read != 20_000 {
		t.Errorf("the table has %d rows: %v", report.Read, err)
	}
}
