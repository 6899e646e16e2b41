package jobfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/internal/jobfile"
)

func TestAnOutlineHoldsNoPassword(t *testing.T) {
	outline := func(parameter string, vars map[string]string) (jobfile.Outline, error) {
		path := filepath.Join(t.TempDir(), "job.json")
		if err := os.WriteFile(path, []byte(`{"job": {"content": [{"reader": {"name": "any", "parameter": `+parameter+`}}]}}`), 0o600); err != nil {
			t.Fatal(err)
		}
		return jobfile.Loader{Vars: vars}.Outline(path)
	}
	for parameter, value := range map[string]string{
		`{"password": "${v}"}`:                    "hunter2",
		`{"password": "a${v}"}`:                   "hunter2",
		`{"url": "postgres://me:${v}@db/shop"}`:   "hunter2",
		`{"jdbcUrl": "jdbc:x://db?password=$v"}`:  "hunter2",
		`{"where": "${v}"}`:                       "postgres://me:hunter2@db/shop",
		`{"connection": [${v}], "other": "text"}`: `{"password": "hunter2"}`,
	} {
		if _, err := outline(parameter, map[string]string{"v": value}); err == nil || !strings.Contains(err.Error(), "variable v holds a password") {
			t.Errorf("%s gave %v", parameter, err)
		}
	}

	vars := map[string]string{"host": "db", "unused": "hunter2"}
	first, err := outline(`{"url": "postgres://me:one@${host}/shop", "password": "${env:ELSEWHERE}"}`, vars)
	if diff := cmp.Diff(map[string]string{"host": "db"}, first.Vars); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	same, _ := outline(`{"url": "postgres://me:two@${host}/shop", "password": "three"}`, vars)
	other, _ := outline(`{"url": "postgres://me:one@${host}/other", "password": "three"}`, vars)
	if same.Digest != first.Digest || other.Digest == first.Digest {
		t.Error("the digest must follow the job, and not its passwords")
	}
}

func TestAnOutlineKeepsTheZoneOfTheJVM(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.json")
	if err := os.WriteFile(path, []byte(jobText("", "", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	vars := map[string]string{"user.timezone": "GMT+8"}
	outline, err := jobfile.Loader{Vars: vars}.Outline(path)
	if diff := cmp.Diff(vars, outline.Vars); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
