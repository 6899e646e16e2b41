package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
)

func TestFailedEarlySyncFailsEveryLaterOne(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a file that cannot be synced, as Linux's null device")
	}
	d, name := newDisk(), filepath.Join(t.TempDir(), "a")
	assert.NoError(t, os.WriteFile(name, nil, 0o600))
	d.syncAhead(name + ".gone")
	assert.NoError(t, d.sync(t.Context(), []string{name}))

	d.syncAhead(os.DevNull)
	for range 2 {
		assert.Mentions(t, d.sync(t.Context(), []string{name}), os.DevNull)
	}
}

func TestFileThatAppearsAtTheLastMomentIsKept(t *testing.T) {
	name := filepath.Join(t.TempDir(), "out.csv")
	rival := changedStore(func(v *volume) {
		v.Sync = func(context.Context, []string) error { return os.WriteFile(name, []byte("theirs"), 0o600) }
	})
	ours := plugin.NewRecord(plugin.Schema{{Name: "a", Kind: plugin.KindText}}, plugin.Text("ours"))
	if err := write(t, []plugin.Record{ours}, WriterConfig{Path: name, Store: rival}, 1); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want a conflict", err)
	}
	text, err := os.ReadFile(name)
	assert.NoError(t, err)
	assert.Equal(t, string(text), "theirs")
}
