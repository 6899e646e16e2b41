package remote

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceKeepsTheOldFileIfTheNewOneCannotBeMoved(t *testing.T) {
	name := filepath.ToSlash(filepath.Join(t.TempDir(), "out"))
	if err := os.WriteFile(name, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Replace(name+".missing", name, os.Rename, os.Remove); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("error: %v", err)
	}
	if content, err := os.ReadFile(name); string(content) != "old" {
		t.Errorf("left %q, %v", content, err)
	}
}
