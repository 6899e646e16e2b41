package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// FS returns the store that reads the files of fsys. Those that are [io.ReaderAt], as in
// embed.FS and os.DirFS, can be split.
func FS(fsys fs.FS) driver.Store { return ownStore(func() volume { return fsVolume(fsys) }) }

func fsVolume(fsys fs.FS) volume {
	return volume{probe: true, Volume: driver.Volume{
		Stat: func(_ context.Context, name string) (driver.Info, error) { return describe(fs.Stat(fsys, name)) },
		List: func(_ context.Context, dir string) ([]driver.Info, error) {
			entries, err := fs.ReadDir(fsys, dir)
			if err != nil {
				return nil, err
			}
			return describeAll(entries, func(name string) (fs.FileInfo, error) { return fs.Stat(fsys, strings.TrimPrefix(dir+"/"+name, "./")) })
		},
		Open: func(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
			f, err := fsys.Open(name)
			if at, ok := f.(io.ReaderAt); ok && err == nil && offset > 0 {
				return readCloser{io.NewSectionReader(at, offset, 1<<62), f.Close}, nil
			}
			return f, err
		},
		OpenAt: func(_ context.Context, name string) (driver.ReaderAtCloser, error) {
			f, err := fsys.Open(name)
			if at, ok := f.(driver.ReaderAtCloser); ok || err != nil {
				return at, err
			}
			return nil, errors.Join(errors.ErrUnsupported, f.Close())
		},
	}}
}
