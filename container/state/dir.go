package state

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Dir is a [Store] in the directory that it names, which is created if need be. Each key
// has a folder in it, and each value a file that only its owner can read.
type Dir string

// Lock implements [Store], with a lock of the operating system.
func (d Dir) Lock(_ context.Context, key string) (Journal, error) {
	path := filepath.Join(string(d), folderName(key))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	if err := syncDir(string(d)); err != nil {
		return nil, err
	}
	lock, err := lockFile(filepath.Join(path, ".lock"))
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return folder{path, lock}, nil
}

// folderName spells key out, so that people recognise it and no two keys share a folder, on
// any file system. A hash stands for the end of a key that is too long for that.
func folderName(key string) string {
	const longest = 200
	name := []byte("job-")
	for _, b := range []byte(key) {
		if b >= 'a' && b <= 'z' || b >= '0' && b <= '9' || b == '-' {
			name = append(name, b)
		} else {
			name = fmt.Appendf(name, "_%02x", b)
		}
	}
	if len(name) <= longest {
		return string(name)
	}
	hash := fnv.New128a()
	_, _ = hash.Write(name)
	return fmt.Sprintf("%s-%x", name[:longest], hash.Sum(nil))
}

type folder struct {
	path string
	lock *os.File
}

func (f folder) Get(_ context.Context, name string) ([]byte, error) {
	value, err := os.ReadFile(filepath.Join(f.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return value, err
}

func (f folder) Put(_ context.Context, name string, value []byte) error {
	file, err := os.OpenFile(filepath.Join(f.path, ".next"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(value)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(f.path, name)); err != nil {
		return err
	}
	return syncDir(f.path)
}

func (f folder) Names(_ context.Context, prefix string) ([]string, error) {
	entries, err := os.ReadDir(f.path)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, err
}

func (f folder) Delete(ctx context.Context, prefix string) error {
	names, err := f.Names(ctx, prefix)
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(f.path, name)))
	}
	return errors.Join(err, syncDir(f.path))
}

func (f folder) Unlock(context.Context) error { return f.lock.Close() }
