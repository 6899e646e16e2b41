package file

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// A disk makes local files last. It syncs them while they grow, so that little is left for
// the sync that the job waits for.
type disk struct {
	// ahead keeps its first error for good: the system reports a lost write only once.
	ahead errgroup.Group
}

// syncStep is how much a file grows between syncs, at least.
const syncStep = 8 << 20

func newDisk() *disk {
	d := new(disk)
	d.ahead.SetLimit(1)
	return d
}

// syncAhead starts a sync of the file, unless one is under way.
func (d *disk) syncAhead(name string) (started bool) {
	return d.ahead.TryGo(func() error {
		// The file may have been aborted, or published by another process.
		if err := syncName(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (d *disk) close() error {
	_ = d.ahead.Wait() // sync has reported it, if it matters
	return nil
}

func (d *disk) sync(_ context.Context, names []string) error {
	// A new name lasts only if the directories above it do, some of which may be new too.
	dirs := map[string]bool{}
	for _, name := range names {
		for dir := filepath.Dir(name); !dirs[dir] && runtime.GOOS != "windows"; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	var group errgroup.Group
	group.SetLimit(16) // A file system commits its journal once for all who wait.
	for _, name := range slices.AppendSeq(slices.Clip(names), maps.Keys(dirs)) {
		group.Go(func() error {
			err := syncName(name)
			// Some directories cannot be opened, and some file systems cannot sync one.
			if dirs[name] && (errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)) {
				return nil
			}
			return err
		})
	}
	return errors.Join(group.Wait(), d.ahead.Wait())
}

func syncName(name string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" {
		flag = os.O_RDWR
	}
	f, err := os.OpenFile(name, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
