package sftp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/pkg/sftp"

	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// window is how much is read or written at once. The library sends its packets together,
// so that one round trip moves all of it.
const window = 1 << 20

func infoOf(name string, info fs.FileInfo) driver.Info {
	return driver.Info{Name: name, Dir: info.IsDir(), Size: info.Size(), ModTime: info.ModTime()}
}

func (s *server) stat(ctx context.Context, name string) (found driver.Info, err error) {
	err = s.do(ctx, func(c *connection) error {
		info, err := c.Stat(name)
		if err == nil {
			found = infoOf(path.Base(name), info)
		}
		return err
	})
	return found, err
}

func (s *server) list(ctx context.Context, dir string) ([]driver.Info, error) {
	var entries []fs.FileInfo
	err := s.do(ctx, func(c *connection) (err error) {
		entries, err = c.ReadDir(dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	infos := make([]driver.Info, len(entries))
	for i, entry := range entries {
		if infos[i] = infoOf(entry.Name(), entry); entry.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		// A link to nothing stays in the list, to fail if it is asked for.
		if target, err := s.stat(ctx, path.Join(dir, entry.Name())); err == nil {
			infos[i] = target
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return infos, nil
}

// A handle is an open file.
type handle struct {
	ctx     context.Context
	conn    *connection
	file    *sftp.File
	version // when it was opened for reading
}

// A version tells one content of a file from another, as far as SFTP can.
type version struct{ size, modified int64 }

func versionOf(info fs.FileInfo) version { return version{info.Size(), info.ModTime().Unix()} }

var errChanged = errors.New("the file changed while it was being read")

func (s *server) openForReading(ctx context.Context, name string) (*handle, error) {
	h := &handle{ctx: ctx}
	return h, s.do(ctx, func(c *connection) error {
		info, err := c.Stat(name)
		if err != nil {
			return err
		}
		h.conn, h.version = c, versionOf(info)
		// Each task opens the file anew.
		if first, _ := s.versions.LoadOrStore(name, h.version); first != h.version {
			return errChanged
		}
		h.file, err = c.Open(name)
		return err
	})
}

func (s *server) openAt(ctx context.Context, name string) (driver.ReaderAtCloser, error) {
	h, err := s.openForReading(ctx, name)
	if err != nil {
		return nil, err
	}
	return h, nil
}

func (s *server) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	h, err := s.openForReading(ctx, name)
	if err != nil {
		return nil, err
	}
	size := max(h.size-offset, 0)
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(io.NewSectionReader(h, offset, size), int(min(size, window))), h}, nil
}

// ReadAt goes by the file's size, because the library reports a lost connection and the end
// of a file alike. At the end, and after a fault, it looks whether the file has changed.
func (h *handle) ReadAt(p []byte, offset int64) (n int, err error) {
	for piece := range slices.Chunk(p[:max(min(int64(len(p)), h.size-offset), 0)], window) {
		err := h.conn.do(h.ctx, func() error {
			read, err := h.file.ReadAt(piece, offset+int64(n))
			if read == len(piece) {
				if err = nil; offset+int64(n+read) < h.size {
					return nil
				}
			}
			if info, statErr := h.file.Stat(); statErr == nil && versionOf(info) != h.version {
				return errChanged
			}
			return err
		})
		if err != nil {
			return n, err
		}
		n += len(piece)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Close releases the file even after cancellation, since the connection may live on.
func (h *handle) Close() error {
	ctx := h.ctx
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
	}
	return h.conn.do(ctx, h.file.Close)
}

// An upload is a file being written.
type upload struct {
	handle
	server *server
	name   string
	// buffer gathers a window, since each write waits for the server.
	buffer *bufio.Writer
}

func (s *server) create(ctx context.Context, name string) (driver.Upload, error) {
	u := &upload{handle: handle{ctx: ctx}, server: s, name: name}
	err := s.do(ctx, func(c *connection) (err error) {
		if err := c.MkdirAll(path.Dir(name)); err != nil {
			return fmt.Errorf("making %s: %w", path.Dir(name), err)
		}
		// Nobody else may read what is to replace a file that they cannot read. Not every
		// server has permissions.
		if staging, err := c.Stat(path.Dir(name)); err == nil && staging.Mode()&0o077 != 0 {
			_ = c.Chmod(path.Dir(name), staging.Mode()&^0o077)
		}
		u.conn = c
		u.file, err = c.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		return err
	})
	if err != nil {
		return nil, err
	}
	u.buffer = bufio.NewWriterSize(&u.handle, window)
	return u, nil
}

func (u *upload) Write(p []byte) (int, error) { return u.buffer.Write(p) }

func (h *handle) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, window) {
		err := h.conn.do(h.ctx, func() error {
			_, err := h.file.Write(piece)
			return err
		})
		if status, ok := errors.AsType[*sftp.StatusError](err); ok && status.FxCode() == sftp.ErrSSHFxFailure {
			return n, fmt.Errorf("%w; the server's disk may be full", err)
		}
		if err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

func (u *upload) Commit() error {
	if err := u.buffer.Flush(); err != nil {
		return err
	}
	if _, ok := u.conn.HasExtension("fsync@openssh.com"); ok {
		// Flushing a large file may take a disk far longer than any other request.
		const patience = 10
		if err := u.conn.doWithin(u.ctx, patience*u.conn.timeout, u.file.Sync); err != nil {
			return err
		}
	}
	return u.conn.do(u.ctx, u.file.Close)
}

func (u *upload) Abort(ctx context.Context) error {
	_ = u.Close() // the connection may be what failed
	return ignoreMissing(u.server.remove(ctx, u.name))
}

func (s *server) rename(ctx context.Context, from, to string) error {
	s.versions.Delete(to)
	return s.do(ctx, func(c *connection) error {
		old, statErr := c.Stat(to)
		replaces := statErr == nil && !old.IsDir()
		if replaces && old.Mode().Perm() != 0 { // a server without permissions shows none
			_ = c.Chmod(from, old.Mode().Perm())
		} else if err := c.MkdirAll(path.Dir(to)); err != nil {
			return fmt.Errorf("making %s: %w", path.Dir(to), err)
		}
		if _, ok := c.HasExtension("posix-rename@openssh.com"); ok {
			return c.PosixRename(from, to)
		}
		err := c.Rename(from, to)
		if err == nil || !replaces || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return remote.Replace(from, to, c.Rename, c.Remove)
	})
}

func (s *server) remove(ctx context.Context, name string) error {
	s.versions.Delete(name)
	return s.do(ctx, func(c *connection) error { return c.Remove(name) })
}

func (s *server) removeAll(ctx context.Context, dir string) error {
	return ignoreMissing(s.do(ctx, func(c *connection) error { return c.RemoveAll(dir) }))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
