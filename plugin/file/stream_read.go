package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/sluice-etl/sluice/internal/tempfile"
)

// A recording is input that can be read only once, such as a pipe. What is read of it while
// its format is inspected is recorded, and played again to each later reader.
type recording struct {
	r     io.Reader
	held  []byte         // the start of what was recorded
	rest  *tempfile.File // what did not fit there, or nil
	size  int64          // of rest
	final bool           // the next reader is the last
	spent bool
}

// mostHeld is more than the default sample, which so needs no disk.
const mostHeld = 5 << 20

func (s *recording) stopRecording() { s.final = true }

func (s *recording) open(ctx context.Context, _ int64) (io.ReadCloser, error) {
	if s.spent {
		return nil, errors.New("a stream cannot be read twice")
	}
	played := []io.Reader{bytes.NewReader(s.held)}
	if s.rest != nil {
		played = append(played, io.NewSectionReader(s.rest, 0, s.size))
	}
	var live io.Reader = &interruptibleReader{ctx: ctx, r: s.r}
	if s.final {
		s.held, s.spent = nil, true
	} else {
		live = io.TeeReader(live, s)
	}
	return io.NopCloser(io.MultiReader(append(played, live)...)), nil
}

func (s *recording) Write(p []byte) (n int, err error) {
	if s.rest == nil && len(s.held)+len(p) <= mostHeld {
		if s.held == nil {
			s.held = make([]byte, 0, mostHeld)
		}
		s.held = append(s.held, p...)
		return len(p), nil
	}
	if s.rest == nil {
		if s.rest, err = tempfile.New(); err != nil {
			return 0, err
		}
	}
	n, err = s.rest.Write(p)
	s.size += int64(n)
	return n, err
}

// An interruptibleReader gives up when its context ends, although a read from a pipe or a
// terminal cannot be cancelled. That read is left behind, with a buffer of its own.
type interruptibleReader struct {
	ctx context.Context
	r   io.Reader
	buf []byte
}

func (i *interruptibleReader) Read(p []byte) (int, error) {
	if i.ctx.Err() != nil {
		return 0, context.Cause(i.ctx)
	}
	if i.buf == nil {
		i.buf = make([]byte, 256<<10)
	}
	var n int
	done := make(chan error, 1)
	go func(buf []byte) {
		var err error
		n, err = i.r.Read(buf)
		done <- err
	}(i.buf[:min(len(p), len(i.buf))])
	select {
	case err := <-done:
		return copy(p, i.buf[:n]), err
	case <-i.ctx.Done():
		return 0, context.Cause(i.ctx)
	}
}

// A lazyReader opens a named pipe with its first read, since that waits for a writer.
type lazyReader struct {
	open func() (io.ReadCloser, error)
	r    atomic.Pointer[io.ReadCloser] // Close may overlap a read that was left behind
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.r.Load() == nil {
		r, err := l.open()
		if err != nil {
			return 0, err
		}
		l.r.Store(&r)
	}
	return (*l.r.Load()).Read(p)
}

func (l *lazyReader) Close() error {
	if r := l.r.Load(); r != nil {
		return (*r).Close()
	}
	return nil
}
