package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

func localVolume() volume {
	d := newDisk()
	return volume{local: true, extend: d.extend, appendTo: d.appendTo, Volume: driver.Volume{
		Stat: func(_ context.Context, name string) (driver.Info, error) { return describe(os.Stat(name)) },
		List: func(_ context.Context, dir string) ([]driver.Info, error) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, err
			}
			return describeAll(entries, func(name string) (fs.FileInfo, error) { return os.Stat(filepath.Join(dir, name)) })
		},
		Open:      func(_ context.Context, name string, offset int64) (io.ReadCloser, error) { return openAt(name, offset) },
		OpenAt:    func(_ context.Context, name string) (driver.ReaderAtCloser, error) { return os.Open(name) },
		Create:    d.create,
		Rename:    renameLocal,
		RenameNew: renameLocalNew,
		Remove:    func(_ context.Context, name string) error { return os.Remove(name) },
		RemoveAll: func(_ context.Context, dir string) error { return os.RemoveAll(dir) },
		Sync:      d.sync,
		Close:     d.close,
	}}
}

func describe(info fs.FileInfo, err error) (driver.Info, error) {
	if err != nil {
		return driver.Info{}, err
	}
	described := driver.Info{Name: info.Name(), Dir: info.IsDir(), Size: info.Size(), ModTime: info.ModTime()}
	if !info.IsDir() && !info.Mode().IsRegular() {
		described.Size = -1
	}
	return described, nil
}

func describeAll(entries []fs.DirEntry, stat func(name string) (fs.FileInfo, error)) ([]driver.Info, error) {
	infos := make([]driver.Info, len(entries))
	for i, entry := range entries {
		var err error
		// A link to nothing is only a fault if it is read.
		if infos[i], err = describe(stat(entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		infos[i].Name = entry.Name()
	}
	return infos, nil
}

func openAt(name string, offset int64) (*os.File, error) {
	f, err := os.Open(name)
	if err != nil || offset == 0 {
		return f, err
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (d *disk) create(_ context.Context, name string) (driver.Upload, error) {
	f, err := openStaged(name, os.O_EXCL)
	return &localUpload{File: f, disk: d}, err
}

func (d *disk) extend(name string, size int64) (driver.Upload, error) {
	f, err := openStaged(name, 0)
	if err != nil {
		return nil, err
	}
	end, err := f.Seek(0, io.SeekEnd)
	switch {
	case err != nil:
	case end < size:
		err = fmt.Errorf("%s has %d of its %d bytes; start the job over", name, end, size)
	case end > size:
		_, err = f.Seek(size, io.SeekStart)
		err = errors.Join(err, f.Truncate(size))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &localUpload{File: f, disk: d, lasting: true}, nil
}

// openStaged opens or creates a file in a staging directory.
func openStaged(name string, flag int) (*os.File, error) {
	staging := filepath.Dir(name)
	if err := os.MkdirAll(filepath.Dir(staging), 0o777); err != nil {
		return nil, err
	}
	// Nobody else may read what is to replace a file that they cannot read.
	if err := os.Mkdir(staging, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666)
}

type localUpload struct {
	*os.File
	disk *disk
	// lasting is set for a file that will be synced. Any other is best left in memory.
	lasting bool
	dirty   int64
}

func (u *localUpload) Write(p []byte) (int, error) {
	n, err := u.File.Write(p)
	u.wrote(int64(n), syncStep)
	return n, err
}

// ReadFrom copies a file within the kernel.
func (u *localUpload) ReadFrom(r io.Reader) (int64, error) {
	n, err := u.File.ReadFrom(r)
	u.wrote(n, syncStep)
	return n, err
}

func (u *localUpload) Commit() error {
	u.wrote(0, syncStep/16)
	return u.Close()
}

// wrote starts a sync of a lasting file once that has grown enough.
func (u *localUpload) wrote(n, enough int64) {
	if u.dirty += n; u.lasting && u.dirty >= enough && u.disk.syncAhead(u.Name()) {
		u.dirty = 0
	}
}

func (u *localUpload) Abort(context.Context) error {
	_ = u.Close()
	return os.Remove(u.Name())
}

func renameLocal(_ context.Context, from, to string) error {
	if old, err := os.Stat(to); err == nil {
		// Not every file system has permissions.
		_ = os.Chmod(from, old.Mode().Perm())
	} else if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// renameLocalNew links, since a rename replaces.
func renameLocalNew(_ context.Context, from, to string) error {
	switch err := os.Link(from, to); {
	case err == nil:
		return os.Remove(from)
	case errors.Is(err, fs.ErrExist):
		return err
	default: // Not every file system has links, and the directory may be new.
		return errors.ErrUnsupported
	}
}

// appendTo copies the other sections to the end of the first. A repeat writes the same
// bytes to the same places, and cuts off nothing, since another process may be at it too.
func (d *disk) appendTo(ctx context.Context, sections []driver.Section) (err error) {
	f, err := os.OpenFile(sections[0].Name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if _, err := f.Seek(sections[0].End, io.SeekStart); err != nil {
		return err
	}
	for _, section := range sections[1:] {
		part, err := openAt(section.Name, section.Start)
		if err != nil {
			return err
		}
		for left := section.End - section.Start; left > 0 && err == nil; left -= syncStep {
			if _, err = io.CopyN(f, part, min(left, syncStep)); err == nil {
				if left > syncStep {
					d.syncAhead(f.Name())
				}
				err = ctx.Err()
			}
		}
		if err := errors.Join(err, part.Close()); err != nil {
			return fmt.Errorf("joining %s: %w", section.Name, err)
		}
	}
	return nil
}
