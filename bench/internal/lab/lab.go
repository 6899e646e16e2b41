// Package lab makes the benchmarks' data and servers, times programs on them, and checks
// what the programs wrote. DuckDB generates the data and reads every output.
package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sluice-etl/sluice/internal/testserver"
)

// A Lab holds the files and servers of one run, each made on first use.
//
// After a step fails, the later ones do nothing until [Lab.Err] has been called, so that
// a trial can be described without a check at each line.
type Lab struct {
	// Program is the sluice command to time. Empty means that of this checkout.
	Program string

	dir       string
	err       error
	made      map[string]bool
	databases map[testserver.Kind]*Database
	bucket    *Bucket
	cleanups  []func()
}

// New returns a lab in a temporary directory. The working directory must be the benchmarks' module.
func New() (*Lab, error) {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	return &Lab{dir: dir, made: map[string]bool{}, databases: map[testserver.Kind]*Database{}}, err
}

// Close stops the servers and removes the files.
func (l *Lab) Close() {
	for _, cleanup := range l.cleanups {
		cleanup()
	}
	_ = os.RemoveAll(l.dir) // it is temporary
}

// Err returns the first failure since the last call.
func (l *Lab) Err() error {
	err := l.err
	l.err = nil
	return err
}

// Do runs a step, unless an earlier one failed.
func (l *Lab) Do(step func() error) {
	if l.err != nil {
		return
	}
	if err := step(); l.err == nil {
		l.err = err
	}
}

// Once calls build, unless it has succeeded under this name.
func (l *Lab) Once(name string, build func()) {
	if !l.made[name] {
		build()
		l.made[name] = l.err == nil
	}
}

// Path returns the path of a file in the lab.
func (l *Lab) Path(name string) string { return filepath.Join(l.dir, name) }

// Write saves text under a new name with the suffix, and returns its path.
func (l *Lab) Write(suffix, text string) (path string) {
	l.Do(func() error {
		f, err := os.CreateTemp(l.dir, "*"+suffix)
		if err != nil {
			return err
		}
		path = f.Name()
		_, err = f.WriteString(text)
		return errors.Join(err, f.Close())
	})
	return path
}

// Exec runs a command, untimed, and returns what it printed unless its Stdout is set.
func (l *Lab) Exec(cmd *exec.Cmd) string {
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	l.Do(func() error {
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w: %.500s", filepath.Base(cmd.Path), err, &stderr)
		}
		return nil
	})
	return strings.TrimSpace(stdout.String())
}

// save runs a command with its output going to a file.
func (l *Lab) save(path string, cmd *exec.Cmd) {
	l.Do(func() error {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		cmd.Stdout = f
		l.Exec(cmd)
		return f.Close()
	})
}

// Build compiles the main package in a directory, and returns the program's path.
func (l *Lab) Build(dir string) string {
	program := l.Path(filepath.Base(dir))
	l.Once(program, func() {
		build := exec.Command("go", "build", "-C", dir, "-trimpath", "-ldflags=-s -w", "-o", program, ".")
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // as a release is built
		l.Exec(build)
	})
	return program
}

// DuckDB returns the command that runs statements on two threads.
func DuckDB(statements string) *exec.Cmd {
	return exec.Command("duckdb", "-no-init", "-bail", "-noheader", "-list", "-c",
		"set autoinstall_known_extensions = false; set threads = 2; "+statements)
}

// Machine describes the hardware and the compiler.
func Machine() string {
	model := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			model = strings.TrimSpace(value)
		}
	}
	return fmt.Sprintf("%d cores of %s, %s, %s", runtime.NumCPU(), model, runtime.GOOS, runtime.Version())
}
