package file

import (
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A volume is a connected store, and the short cuts that this package's own stores have.
type volume struct {
	driver.Volume
	local bool // the names are those of package os
	probe bool // OpenAt works for some files only
	// extend, if set, goes on with a staged file after its first size bytes, and cuts off any others.
	extend func(name string, size int64) (driver.Upload, error)
	// appendTo is set if local is, and copies the other sections to the end of the first.
	appendTo func(ctx context.Context, sections []driver.Section) error
}

// An ownStore is one of this package.
type ownStore func() volume

func (s ownStore) Connect(context.Context) (driver.Volume, error) { return s().Volume, nil }

// connect connects to the store that holds paths. Nil is the local disk, where a URL would
// become a directory, password and all.
func connect(ctx context.Context, store driver.Store, paths ...string) (volume, error) {
	if own, ok := store.(ownStore); ok {
		return own(), nil
	}
	if store != nil {
		connected, err := store.Connect(ctx)
		return volume{Volume: connected}, err
	}
	for _, name := range paths {
		if scheme, _, isURL := cutScheme(name); isURL {
			return volume{}, fmt.Errorf("the path is a URL (%s), not a local file; in Go, set Store and give the name within it, and in a job use filereader or filewriter", scheme)
		}
	}
	return localVolume(), nil
}

// clean returns a user's path as the volume wants it.
func (v volume) clean(name string) string {
	if v.local {
		return filepath.ToSlash(filepath.Clean(name))
	}
	return path.Clean(name)
}

// input returns the bytes of a file as they are stored.
func (v volume) input(name string, size int64) *input {
	in := newInput(v.Prefix+name, size, func(ctx context.Context, offset int64) (io.ReadCloser, error) { return v.Open(ctx, name, offset) })
	if v.OpenAt != nil {
		in.openAt = func(ctx context.Context) (driver.ReaderAtCloser, error) { return v.OpenAt(ctx, name) }
	}
	return in
}

func (v volume) close() error {
	if v.Close == nil {
		return nil
	}
	return v.Close()
}
