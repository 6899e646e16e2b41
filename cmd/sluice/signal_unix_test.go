//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-etl/sluice/internal/testserver"
)

func TestSignalRollsBackAndSaysWhatWasCommitted(t *testing.T) {
	db := testserver.NewDatabase(t, testserver.MariaDB)
	db.Exec(t, "create table t (n bigint)")
	const job = `{
		"core": {"container": {"job": {"reportInterval": 50}}},
		"job": {"setting": {"speed": {"record": 2000}}, "content": {
			"reader": {"name": "streamreader", "parameter": {"sliceRecordCount": 1000000, "column": {"type": "long", "value": 1}}},
			"writer": {"name": "mysqlwriter", "parameter": {"url": "${env:DB}", "table": "t", "column": "n"}}}}}`
	for _, c := range []struct {
		args     []string
		progress string
		signal   syscall.Signal
		status   int
	}{
		{[]string{"run", "-"}, " left", syscall.SIGINT, 130},
		{[]string{"run", "-"}, " left", syscall.SIGTERM, 143},
		{[]string{"-"}, "Percentage 0.00%", syscall.SIGINT, 143},
	} {
		cmd := exec.CommandContext(t.Context(), "sluice", c.args...)
		cmd.Stdin, cmd.Env = strings.NewReader(job), append(os.Environ(), "DB="+db.URL)
		pipe, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		cmd.Stderr = cmd.Stdout
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		output := bufio.NewReader(pipe)
		for line := ""; !strings.Contains(line, c.progress); {
			if line, err = output.ReadString('\n'); err != nil {
				t.Fatalf("%v: no progress line", c.args)
			}
		}
		if err := cmd.Process.Signal(c.signal); err != nil {
			t.Fatal(err)
		}
		rest, _ := io.ReadAll(output)
		status, rows := exitStatus(cmd.Wait()), db.Value(t, "select count(*) from t")
		if status != c.status || rows != "0" || !strings.Contains(string(rest), "Committed: 0 records, by 0 of 1 task.") {
			t.Errorf("%v, %v: status %d, %s rows, and\n%s", c.args, c.signal, status, rows, rest)
		}
	}
}
