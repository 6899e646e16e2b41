package stateurl_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/container/state/stateurl"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

func Example() {
	_, err := stateurl.Open("redis://localhost")
	fmt.Println(err)
	// Output: state is kept in a directory, or at postgres://HOST/DB, mysql://HOST/DB or sqlite:PATH
}

func onServers(t *testing.T, test func(*testing.T, *testserver.Database)) {
	for _, kind := range []testserver.Kind{testserver.Postgres, testserver.MariaDB, testserver.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, testserver.NewDatabase(t, kind))
		})
	}
}

func onDatabases(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "sqlite:"+filepath.Join(t.TempDir(), "state.db")) })
	onServers(t, func(t *testing.T, d *testserver.Database) { test(t, d.URL) })
}

func tryLock(t *testing.T, url, key string) (state.Journal, error) {
	t.Helper()
	store, err := stateurl.Open(url)
	assert.NoError(t, err)
	return store.Lock(t.Context(), key)
}

func lock(t *testing.T, url, key string) state.Journal {
	t.Helper()
	j, err := tryLock(t, url, key)
	assert.NoError(t, err)
	return j
}

func holds(t *testing.T, j state.Journal, name string, want []byte) {
	t.Helper()
	if got, err := j.Get(t.Context(), name); err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
		t.Errorf("%s is %.20q, %v; want %.20q", name, got, err, want)
	}
}

func TestValuesOutliveTheLockAndKeysAreApart(t *testing.T) {
	onDatabases(t, func(t *testing.T, url string) {
		ctx, large := t.Context(), bytes.Repeat([]byte("\x00\xff'\\"), 1<<19)
		key := "tenant 'é' " + strings.Repeat("x", 300)
		j, other := lock(t, url, key), lock(t, url, strings.ToUpper(key))
		for _, name := range []string{"job", "run-1", "run-2", "runner"} {
			assert.NoError(t, errors.Join(j.Put(ctx, name, []byte("old")), j.Put(ctx, name, []byte(name))))
		}
		assert.NoError(t, errors.Join(j.Put(ctx, "job", large), other.Put(ctx, "run-1", []byte("other")), j.Delete(ctx, "run-"), j.Unlock(ctx)))

		j = lock(t, url, key)
		names, err := j.Names(ctx, "")
		assert.NoError(t, err)
		if diff := cmp.Diff([]string{"job", "runner"}, slices.Sorted(slices.Values(names))); diff != "" {
			t.Error(diff)
		}
		holds(t, j, "job", large)
		holds(t, j, "run-1", nil)
		holds(t, other, "run-1", []byte("other"))
		assert.NoError(t, errors.Join(j.Unlock(ctx), other.Unlock(ctx)))
	})
}

func TestALiveRunExcludesAnotherAndADeadOneDoesNot(t *testing.T) {
	if url := os.Getenv("SLUICE_TEST_HOLD"); url != "" {
		assert.NoError(t, lock(t, url, "job").Put(t.Context(), "job", []byte("halfway")))
		fmt.Println("locked")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	name := t.Name()
	onDatabases(t, func(t *testing.T, url string) {
		holder := exec.Command(os.Args[0], "-test.run=^"+name+"$")
		holder.Env = append(os.Environ(), "SLUICE_TEST_HOLD="+url)
		_, inErr := holder.StdinPipe()
		out, outErr := holder.StdoutPipe()
		assert.NoError(t, errors.Join(inErr, outErr, holder.Start()))
		if line, _ := bufio.NewReader(out).ReadString('\n'); line != "locked\n" {
			t.Errorf("the holder printed %q", line)
		}
		if _, err := tryLock(t, url, "job"); !errors.Is(err, state.ErrLocked) {
			t.Errorf("while it lives, got %v", err)
		}
		assert.NoError(t, holder.Process.Kill())
		_ = holder.Wait()
		j := lock(t, url, "job")
		holds(t, j, "job", []byte("halfway"))
		assert.NoError(t, j.Unlock(t.Context()))
	})
}

func TestARunThatLosesItsConnectionGoesOnUnlessAnotherHasRun(t *testing.T) {
	onServers(t, func(t *testing.T, d *testserver.Database) {
		ctx, p := t.Context(), testserver.NewProxy(t, d.Server.Addr)
		j := lock(t, d.URLAt(p.Addr), "job")
		p.CutAll()
		assert.NoError(t, j.Put(ctx, "job", []byte("first")))

		p.CutAll()
		second := lock(t, d.URL, "job")
		assert.NoError(t, errors.Join(second.Put(ctx, "job", []byte("second")), second.Unlock(ctx)))
		if err := j.Put(ctx, "job", []byte("stale")); !errors.Is(err, state.ErrLocked) {
			t.Errorf("after another run, got %v", err)
		}
		assert.NoError(t, j.Unlock(ctx))
		if got := d.Value(t, "select value from sluice_state"); got != "second" {
			t.Errorf("the state is %q", got)
		}
	})
}

// A pooler can lend one session to two runs, whose locks then both succeed.
func TestARunThatKeepsItsLockNoticesAnotherOwner(t *testing.T) {
	onServers(t, func(t *testing.T, d *testserver.Database) {
		j := lock(t, d.URL, "job")
		d.Exec(t, "update sluice_state set value = 'another'")
		if err := j.Put(t.Context(), "job", []byte("stale")); !errors.Is(err, state.ErrLocked) {
			t.Errorf("got %v", err)
		}
		assert.NoError(t, j.Unlock(t.Context()))
	})
}

func TestDatabasesOfOneServerDoNotShareLocks(t *testing.T) {
	onServers(t, func(t *testing.T, d *testserver.Database) {
		a, b := lock(t, d.URL, "job"), lock(t, d.Server.NewDatabase(t).URL, "job")
		assert.NoError(t, errors.Join(a.Unlock(t.Context()), b.Unlock(t.Context())))
	})
}

func TestARefusedLoginKeepsThePassword(t *testing.T) {
	onServers(t, func(t *testing.T, d *testserver.Database) {
		if _, err := tryLock(t, d.URLAs(testserver.User, "canary-9@x/"), "job"); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("got %v", err)
		}
	})
}
