package jobfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

// rejectsHooks keeps each run's rejects in the file at path, as JSON Lines.
func rejectsHooks(path string) container.Hooks {
	// A job may run several times at once, so each run carries its own file.
	key := new(byte)
	of := func(ctx context.Context) *rejectsFile { return ctx.Value(key).(*rejectsFile) }
	return container.Hooks{
		Start: func(ctx context.Context, _ string) context.Context {
			return context.WithValue(ctx, key, &rejectsFile{path: path, begun: map[string]bool{}})
		},
		PreHandle: func(ctx context.Context) error { of(ctx).whole = true; return nil },
		Init: func(ctx context.Context, tables []plugin.Table) error {
			of(ctx).keepEarlier = slices.ContainsFunc(tables, func(t plugin.Table) bool { return t.Incremental })
			return checkWritable(path)
		},
		Prepare:   func(ctx context.Context) error { return of(ctx).clearTaskFiles() },
		TaskStart: func(ctx context.Context, _ plugin.Task) context.Context { of(ctx).due.Store(true); return nil },
		Reject:    func(ctx context.Context, reject exchanger.Reject) error { return of(ctx).add(reject) },
		Success: func(ctx context.Context, _ container.Report) error {
			of(ctx).due.Store(true)
			return of(ctx).finish()
		},
		Done: func(ctx context.Context, _ container.Report, _ error) {
			// If this fails too, the rejects are still in the partial file.
			_ = of(ctx).finish()
		},
	}
}

// A rejectsFile is written under another name and then renamed, so it is never seen torn.
// That of one task has its name from the start, since its process may die after the commit.
type rejectsFile struct {
	path string
	// whole is false in a step of a run, whose other steps may be writing at the same
	// time. Each task then has a file of its own.
	whole bool
	// keepEarlier is set for an incremental job, which will not meet those records again.
	keepEarlier bool
	// due says that the file of the run before is out of date.
	due atomic.Bool

	begun map[string]bool // the task files that this process has written to

	name string // what the open file will be called
	file *os.File
	size int64
}

const partialSuffix = ".partial"

func (r *rejectsFile) add(reject exchanger.Reject) error {
	name := r.path
	if !r.whole {
		name = taskFile(r.path, reject.Task)
	}
	if err := r.open(name); err != nil {
		return err
	}
	line, err := reject.MarshalJSON()
	if err != nil {
		return err
	}
	// Unbuffered, so that a full disk fails the job before it publishes.
	if _, err := r.file.Write(append(line, '\n')); err != nil {
		return errors.Join(err, r.file.Truncate(r.size))
	}
	r.size += int64(len(line)) + 1
	return nil
}

func (r *rejectsFile) open(name string) (err error) {
	if r.file != nil && r.name == name {
		return nil
	}
	if err := errors.Join(r.publish(), os.MkdirAll(filepath.Dir(name), 0o777)); err != nil {
		return err
	}
	switch r.name = name; {
	case r.whole:
		r.file, err = os.Create(name + partialSuffix)
	case r.begun[name]:
		r.file, err = os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	default:
		r.file, err = os.Create(name)
		r.begun[name] = true
	}
	if err == nil {
		r.size, err = r.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (r *rejectsFile) finish() error {
	if r.due.Swap(false) && r.whole {
		if err := r.open(r.path); err != nil {
			return err
		}
	}
	return r.publish()
}

func (r *rejectsFile) publish() error {
	file := r.file
	if file == nil {
		return nil
	}
	r.file = nil
	if err := errors.Join(file.Sync(), file.Close()); err != nil || !r.whole {
		return err
	}
	if err := r.setAside(r.name); err != nil {
		return err
	}
	return os.Rename(file.Name(), r.name)
}

// setAside renames an earlier run's file if it must be kept.
func (r *rejectsFile) setAside(name string) error {
	if earlier, err := os.Stat(name); err == nil && r.keepEarlier && earlier.Size() > 0 {
		return os.Rename(name, withInfix(name, time.Now().UTC().Format("20060102T150405.000000Z")))
	}
	return nil
}

// clearTaskFiles keeps those of an earlier run in steps from passing for this one's.
func (r *rejectsFile) clearTaskFiles() error {
	for _, name := range taskFiles(r.path) {
		if err := r.setAside(name); err != nil {
			return err
		}
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	return nil
}

func taskFile(path string, task int) string { return withInfix(path, "task-"+strconv.Itoa(task)) }

// taskFiles lists the files that taskFile could have named.
func taskFiles(path string) (names []string) {
	folder, _ := filepath.Split(path)
	entries, _ := os.ReadDir(filepath.Clean(folder)) // a missing folder holds none
	for _, entry := range entries {
		infix := filepath.Ext(strings.TrimSuffix(entry.Name(), filepath.Ext(path)))
		task, _ := strconv.Atoi(strings.TrimPrefix(infix, ".task-"))
		if name := folder + entry.Name(); name == taskFile(path, task) && entry.Type().IsRegular() {
			names = append(names, name)
		}
	}
	return names
}

// withInfix turns rejects.jsonl into rejects.infix.jsonl.
func withInfix(path, infix string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + "." + infix + extension
}

// checkWritable finds a wrong path before the job has changed anything.
func checkWritable(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("rejects: %s is a folder, a link or a device; name a plain file", path)
	}
	for folder := filepath.Dir(path); ; folder = filepath.Dir(folder) {
		probe, err := os.CreateTemp(folder, ".sluice-*")
		if err == nil {
			return errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
		if !errors.Is(err, fs.ErrNotExist) || folder == filepath.Dir(folder) {
			return fmt.Errorf("rejects: cannot write %s: %w", path, errors.Unwrap(err))
		}
	}
}
