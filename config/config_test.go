package config_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func read(t *testing.T, setting string, vars map[string]string) (*config.File, error) {
	t.Helper()
	registry, err := plugin.NewRegistry(stream.Factories()...)
	if err != nil {
		t.Fatal(err)
	}
	return config.Loader{Registry: registry, Vars: vars}.Read("job.yaml", strings.NewReader(`job:
  setting: {`+setting+`}
  content:
    reader: {name: streamreader, parameter: {sliceRecordCount: 1, column: {value: new}}}
    writer: {name: streamwriter, parameter: {path: "${dir}", fileName: out}}`))
}

func TestNotesHaveTheirPlaces(t *testing.T) {
	file, err := read(t, "owner: ops", map[string]string{"dir": "."})
	if err != nil {
		t.Fatal(err)
	}
	want := []config.Note{{File: "job.yaml", Line: 2, Column: 13, Key: "job.setting.owner", Message: "unknown key, ignored"}}
	if diff := cmp.Diff(want, file.Warnings); diff != "" {
		t.Error(diff)
	}
	_, err = read(t, "", nil)
	if faults, _ := errors.AsType[config.Faults](err); len(faults) != 1 || faults[0].Key != "job.content.writer.parameter.path" {
		t.Errorf("got %v, want a fault for the variable", err)
	}
}

func TestAFileThatAsksForADryRunChangesNothing(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "out"), []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := read(t, "dryRun: true", map[string]string{"dir": dir})
	if err != nil || !file.DryRun {
		t.Fatal(file, err)
	}
	if _, err := file.Jobs[0].DryRun(t.Context()); err != nil {
		t.Error(err)
	}
	if _, err := file.Jobs[0].Run(t.Context()); err == nil || !strings.Contains(err.Error(), "dryRun") {
		t.Errorf("Run gave %v", err)
	}
	if text, err := os.ReadFile(filepath.Join(dir, "out")); string(text) != "old" {
		t.Errorf("the target holds %q: %v", text, err)
	}
}

func TestLoadNamesTheFileInItsFaults(t *testing.T) {
	registry, err := plugin.NewRegistry(stream.Factories()...)
	assert.NoError(t, err)
	loader, path := config.Loader{Registry: registry}, filepath.Join(t.TempDir(), "job.yaml")
	if _, err := loader.Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
	assert.NoError(t, os.WriteFile(path, []byte("jbo: {}"), 0o600))
	_, err = loader.Load(path)
	faults, ok := errors.AsType[config.Faults](err)
	if !ok {
		t.Fatalf("got %v, want faults", err)
	}
	assert.Equal(t, faults[0].File, path)
	assert.Mentions(t, faults, "jbo")
}
