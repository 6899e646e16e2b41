// Package testserver gives tests and benchmarks real servers to work against:
// throwaway PostgreSQL, MariaDB and MySQL servers started from installed
// binaries, any other program that listens on a port, and a proxy that injects
// network faults.
//
// Most tests need one line:
//
//	db := testserver.NewDatabase(t, testserver.Postgres)
//
// Everything listens on loopback, lives in a temporary directory, and ends
// with the process that started it, even if that process panics or is killed.
//
// Programs are found on PATH and in the places where packages install them.
// MySQL's mysqld, whose name MariaDB also claims, is found through the variable
// SLUICE_MYSQLD. A test that lacks something it needs is skipped, unless the
// variable CI is set: then it fails.
package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
)

// ErrMissing is wrapped by the error for a program that is not installed.
var ErrMissing = errors.New("not installed")

// Missing skips the test for want of what, or fails it if the variable CI is
// set, so that CI never passes by skipping.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI is set, so this test cannot be skipped: it needs %s", what)
	}
	t.Skipf("skipped: this test needs %s", what)
}

// NeedProgram returns the path of an installed program; see [Missing].
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := FindProgram(name)
	assert.NoError(t, err)
	return path
}

// NeedData returns the path of a file or directory under the directory that
// the variable SLUICE_TESTDATA names; see [Missing].
func NeedData(t testing.TB, elem ...string) string {
	t.Helper()
	root, name := os.Getenv("SLUICE_TESTDATA"), filepath.Join(elem...)
	path := filepath.Join(root, name)
	if _, err := os.Stat(path); root == "" || err != nil {
		Missing(t, name+" in the directory that SLUICE_TESTDATA names")
	}
	return path
}

// FindProgram looks for a program on PATH, and then where packages put servers.
func FindProgram(name string) (string, error) {
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is valid
	slices.Reverse(postgres)
	for _, dir := range append([]string{"", "/usr/sbin"}, postgres...) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the program %s, which is %w", name, ErrMissing)
}
