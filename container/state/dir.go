package state

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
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

// folderName can be recognised by people, and is safe and distinct on any file system.
func folderName(key string) string {
	readable := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(key))
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%.40s-%x", readable, sum[:8])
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
