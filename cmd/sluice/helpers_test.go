package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// sluice runs the command, and returns its standard output, its standard error and its status.
func sluice(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sluice", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &log
	status = exitStatus(cmd.Run())
	return out.String(), log.String(), status
}

func mustSluice(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	stdout, stderr, status := sluice(t, stdin, args...)
	if status != 0 {
		t.Fatalf("exit status %d: %s", status, stderr)
	}
	return stdout
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// expectFile compares text with a file of the repository, which -update rewrites.
func expectFile(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		writeFile(t, path, text)
	}
	if diff := cmp.Diff(readFile(t, path), text); diff != "" {
		t.Errorf("%s is out of date; run go test ./cmd/sluice -run %s -update\n%s", path, t.Name(), diff)
	}
}
