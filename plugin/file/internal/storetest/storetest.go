// Package storetest checks a store against the contract of [driver.Volume].
package storetest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/formattest"
	"github.com/sluice-etl/sluice/plugin/file/parquet"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// Connect returns a volume that is closed when the test ends.
func Connect(t *testing.T, store driver.Store) driver.Volume {
	t.Helper()
	v, err := store.Connect(t.Context())
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, v.Close()) })
	return v
}

// Put stores a file.
func Put(t *testing.T, v driver.Volume, name string, content []byte) {
	t.Helper()
	upload, err := v.Create(t.Context(), name)
	assert.NoError(t, err)
	_, err = upload.Write(content)
	assert.NoError(t, errors.Join(err, upload.Commit()))
}

// Get fetches a file.
func Get(ctx context.Context, v driver.Volume, name string) ([]byte, error) {
	r, err := v.Open(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Names lists a directory, with a slash after each that it holds.
func Names(t *testing.T, v driver.Volume, dir string) (names []string) {
	t.Helper()
	infos, err := v.List(t.Context(), dir)
	if !errors.Is(err, fs.ErrNotExist) {
		assert.NoError(t, err)
	}
	for _, info := range infos {
		if names = append(names, info.Name); info.Dir {
			names[len(names)-1] += "/"
		}
	}
	slices.Sort(names)
	return names
}

// Noise returns n bytes of every value.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}

// Test runs every case. dir returns the name of a new directory, which need not exist.
func Test(t *testing.T, store driver.Store, dir func(*testing.T) string) {
	t.Run("conformance", func(t *testing.T) { formattest.Conform(t, csv.Format{}, store, dir, nil) })
	for name, test := range map[string]func(*testing.T, driver.Store, string){
		"files keep their bytes and names":      keepsBytesAndNames,
		"a missing name is told apart":          missingNames,
		"rename replaces":                       renameReplaces,
		"a failed job leaves the earlier file":  failedJob,
		"cancelling ends a download and upload": cancelling,
		"split and single-pass reads agree":     roundTrips,
	} {
		t.Run(name, func(t *testing.T) { test(t, store, dir(t)) })
	}
}

func keepsBytesAndNames(t *testing.T, store driver.Store, dir string) {
	v := Connect(t, store)
	files := map[string][]byte{"empty": {}, "a b+c%20[1]#&.csv": []byte("one\r\ntwo\n"), "订单.bin": Noise(11<<20 + 1)}
	for name, content := range files {
		Put(t, v, dir+"/deep/er/"+name, content)
		got, err := Get(t.Context(), v, dir+"/deep/er/"+name)
		info, statErr := v.Stat(t.Context(), dir+"/deep/er/"+name)
		if err := cmp.Or(err, statErr); err != nil || !bytes.Equal(got, content) || info.Size != int64(len(content)) || info.Dir || info.Name != name {
			t.Errorf("%s: read %d of %d bytes, info %+v, error %v", name, len(got), len(content), info, err)
		}
	}
	assert.Equal(t, Names(t, v, dir+"/deep/er"), []string{"a b+c%20[1]#&.csv", "empty", "订单.bin"})
	assert.Equal(t, Names(t, v, dir), []string{"deep/"})
	if info, err := v.Stat(t.Context(), dir+"/deep"); err != nil || !info.Dir {
		t.Errorf("a directory: %+v, %v", info, err)
	}
	assert.NoError(t, v.RemoveAll(t.Context(), dir+"/deep"))
	assert.Equal(t, Names(t, v, dir), nil)
}

func missingNames(t *testing.T, store driver.Store, dir string) {
	v := Connect(t, store)
	Put(t, v, dir+"/gone-not", nil)
	_, statErr := v.Stat(t.Context(), dir+"/gone")
	_, openErr := v.Open(t.Context(), dir+"/gone", 0)
	for i, err := range []error{statErr, openErr, v.Rename(t.Context(), dir+"/gone", dir+"/gone-not")} {
		if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, plugin.ErrTransient) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	assert.NoError(t, v.RemoveAll(t.Context(), dir+"/gone"))
	assert.Equal(t, Names(t, v, dir), []string{"gone-not"})
}

func renameReplaces(t *testing.T, store driver.Store, dir string) {
	v := Connect(t, store)
	for _, content := range []string{"old and long", "new"} {
		Put(t, v, dir+"/staged", []byte(content))
		assert.NoError(t, v.Rename(t.Context(), dir+"/staged", dir+"/day=1/final"))
		got, err := Get(t.Context(), v, dir+"/day=1/final")
		assert.NoError(t, err)
		assert.Equal(t, string(got), content)
	}
	assert.Equal(t, append(Names(t, v, dir), Names(t, v, dir+"/day=1")...), []string{"day=1/", "final"})
}

// FailingSource fails after it has sent rows records of a kilobyte.
func FailingSource(rows int) plugin.Reader[plugin.Record] {
	schema := plugin.Schema{{Name: "note", Kind: plugin.KindText}}
	rec := plugin.NewRecord(schema, plugin.Text(strings.Repeat("x", 1023)))
	return stream.WithSchema(plugin.ReaderFunc[plugin.Record](func(_ context.Context, _ plugin.Task, out plugin.Sender[plugin.Record]) error {
		for range rows {
			if err := out.Send(rec); err != nil {
				return err
			}
		}
		return errors.New("the source broke")
	}), schema)
}

func failedJob(t *testing.T, store driver.Store, dir string) {
	v := Connect(t, store)
	Put(t, v, dir+"/out.csv", []byte("earlier"))
	r := formattest.Copy(t, FailingSource(25_000), file.NewWriter(file.WriterConfig{Path: dir + "/out.csv", Store: store, Mode: file.Replace}), 1)
	assert.Equal(t, strings.HasSuffix(fmt.Sprint(r.Err), "the source broke"), true)
	got, err := Get(t.Context(), v, dir+"/out.csv")
	assert.NoError(t, err)
	assert.Equal(t, append(Names(t, v, dir), string(got)), []string{"out.csv", "earlier"})
}

func cancelling(t *testing.T, store driver.Store, dir string) {
	v := Connect(t, store)
	noise := Noise(24 << 20)
	Put(t, v, dir+"/large", noise)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := v.Open(ctx, dir+"/large", 0)
	assert.NoError(t, err)
	defer r.Close()
	upload, err := v.Create(ctx, dir+"/partial")
	assert.NoError(t, err)
	_, err = upload.Write(noise[:9<<20])
	assert.NoError(t, err)
	cancel()
	if _, err := io.Copy(io.Discard, r); !errors.Is(err, context.Canceled) {
		t.Errorf("reading on: %v", err)
	}
	if _, err := upload.Write(noise); !errors.Is(err, context.Canceled) {
		t.Errorf("writing on: %v", err)
	}
	assert.NoError(t, upload.Abort(t.Context()))
	assert.Equal(t, Names(t, v, dir), []string{"large"})
}

func roundTrips(t *testing.T, store driver.Store, dir string) {
	splits := Connect(t, store).OpenAt != nil
	for _, format := range []driver.Format{csv.Format{}, parquet.Format{RowGroupRows: 9000}} {
		if tasks := formattest.RoundTrip(t, format, store, dir+"/orders", 40_000); (tasks > 1) != splits {
			t.Errorf("%s was read in %d tasks", format.Suffix(), tasks)
		}
	}
}
