package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// startSluice runs the command until the test ends.
func startSluice(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sluice", args...)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
}

func awaitMetric(t *testing.T, port, want string) {
	t.Helper()
	var page []byte
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		if response, err := http.Get("http://127.0.0.1:" + port + "/metrics"); err == nil {
			page, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if strings.Contains(string(page), "\n"+want+"\n") {
			return
		}
	}
	t.Fatalf("the metrics lack %s:\n%s", want, page)
}

func TestARunServesItsMetrics(t *testing.T) {
	job, port := filepath.Join(t.TempDir(), "slow.yaml"), freePort(t)
	writeFile(t, job, `job: {setting: {speed: {record: 1}}, content: {
  reader: {name: streamreader, parameter: {sliceRecordCount: 1000, column: {value: a}}},
  writer: {name: streamwriter, parameter: {print: false}}}}`)
	startSluice(t, "run", "-q", job, "--metrics", port)
	awaitMetric(t, port, `sluice_tasks_active{job_name="slow"} 1`)
}

func TestWorkersServeTheMetricsAndKeepTheZone(t *testing.T) {
	server, dir, port := testserver.Temporal(t), t.TempDir(), freePort(t)
	job, out := filepath.Join(dir, "zoned.yaml"), filepath.Join(dir, "out.csv")
	writeFile(t, filepath.Join(dir, "in.csv"), "at\n2024-01-02 08:00:00\n")
	writeFile(t, job, `job: {content: {
  reader: {name: filereader, parameter: {path: "${dir}/in.csv"}},
  transformer: {name: expr, parameter: {set: {at: unixSeconds(at) % 86400}}},
  writer: {name: filewriter, parameter: {path: "${dir}/out.csv"}}}}`)
	run := []string{"run", job, "--temporal", server.Addr, "-Ddir=" + dir, "-Duser.timezone=GMT+8"}

	if _, stderr, status := sluice(t, "", append(run, "--metrics", port)...); status != 2 || !strings.Contains(stderr, `--metrics to "sluice worker"`) {
		t.Errorf("run --metrics gave %d: %s", status, stderr)
	}
	startSluice(t, "worker", "--temporal", server.Addr, "--metrics", port)
	mustSluice(t, "", run...)
	assert.Equal(t, readFile(t, out), "at\n0\n")
	awaitMetric(t, port, `sluice_records_total{job_name="zoned",outcome="written"} 1`)
}
