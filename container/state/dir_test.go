package state_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-etl/sluice/container/state"
)

// What a journal stores is tested by resuming jobs, in package container.

func TestAnyKeyStaysInsideTheDirectoryAndApartFromOthers(t *testing.T) {
	parent := t.TempDir()
	store := state.Dir(filepath.Join(parent, "state"))
	for _, key := range []string{"../up", "/", "a/b", "a_b", "A_B", "订单", "订货", string(make([]byte, 5000)), string(make([]byte, 5001))} {
		journal, err := store.Lock(t.Context(), key)
		if err != nil {
			t.Fatalf("%.20q: %v", key, err)
		}
		if _, err := store.Lock(t.Context(), key); !errors.Is(err, state.ErrLocked) {
			t.Errorf("%.20q: a second lock gave %v", key, err)
		}
		if value, err := journal.Get(t.Context(), "job"); value != nil || err != nil {
			t.Errorf("%.20q holds %q, %v", key, value, err)
		}
		if err := errors.Join(journal.Put(t.Context(), "job", []byte(key)), journal.Unlock(t.Context())); err != nil {
			t.Error(err)
		}
	}
	if entries, _ := os.ReadDir(parent); len(entries) != 1 {
		t.Errorf("beside the directory are %v", entries)
	}
}
