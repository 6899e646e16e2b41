//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/testserver"
)

const spreadJob = `
job:
  setting: {speed: {channel: 4, record: 4000}}
  content:
    - reader: {name: postgresqlreader, parameter: {url: "%s", table: source, splitPk: id}}
      writer: {name: postgresqlwriter, parameter: {url: "%[1]s", table: "${target}"}}
`

func TestEachRowLandsOnceWhenAWorkerIsLost(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, db := testserver.Temporal(t), testserver.NewDatabase(t, testserver.Postgres)
			db.Exec(t, "CREATE TABLE source AS SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 20000) g",
				"ALTER TABLE source ADD PRIMARY KEY (id)", "ANALYZE source", "CREATE TABLE keyless (id int, note text)")
			job := filepath.Join(t.TempDir(), "job.yaml")
			if err := os.WriteFile(job, fmt.Appendf(nil, spreadJob, db.URL), 0o600); err != nil {
				t.Fatal(err)
			}
			victim, victimIsBusy := startTemporalWorker(t, server.Addr)
			startTemporalWorker(t, server.Addr)

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var stdout, stderr bytes.Buffer
			run := exec.CommandContext(ctx, "sluice", "run", job, "--temporal", server.Addr, "-Dtarget=keyless", "--report", "-")
			run.Stdout, run.Stderr = &stdout, &stderr
			if err := run.Start(); err != nil {
				t.Fatal(err)
			}
			for !victimIsBusy() && ctx.Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
			if err := victim.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if err := run.Wait(); err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			if signal == syscall.SIGSTOP {
				// It wakes in the middle of a task that another has done since.
				if err := victim.Signal(syscall.SIGCONT); err != nil {
					t.Fatal(err)
				}
				for victimIsBusy() {
					time.Sleep(50 * time.Millisecond)
				}
			}

			var report container.Report
			if err := json.Unmarshal(stdout.Bytes(), &report); err != nil || report.Written != 20000 || report.Retries == 0 {
				t.Errorf("want 20000 written, and a retry: %v\n%s", err, &stdout)
			}
			got := db.Rows(t, `SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM pg_tables WHERE schemaname = 'public')
				FROM keyless WHERE note = md5(id::text)`)
			if diff := cmp.Diff([][]string{{"20000", "20000", "2"}}, got); diff != "" {
				t.Errorf("rows, distinct rows and tables (-want +got):\n%s", diff)
			}

			refusal, err := exec.Command("sluice", "run", job, "--temporal", server.Addr, "-Dtarget="+db.URL).CombinedOutput()
			if err == nil || !strings.Contains(string(refusal), "the variable target holds a password") {
				t.Errorf("a password in a variable gave %v: %s", err, refusal)
			}
		})
	}
}

// startTemporalWorker returns a worker of two channels, and a func that tells from its
// metrics whether it is in the middle of a task.
func startTemporalWorker(t *testing.T, server string) (_ *os.Process, busy func() bool) {
	var cmd *exec.Cmd
	metrics := testserver.Run(t, testserver.Program{Command: func(_ string, port int) (*exec.Cmd, error) {
		cmd = exec.Command("sluice", "worker", "--temporal", server, "--channels", "2", "--metrics", strconv.Itoa(port))
		return cmd, nil
	}})
	return cmd.Process, func() bool {
		response, err := http.Get("http://" + metrics.Addr + "/metrics")
		if err != nil {
			t.Fatal(err, metrics.Log())
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return regexp.MustCompile(`sluice_tasks_active\{job_name="job"\} [1-9]`).Match(text)
	}
}
