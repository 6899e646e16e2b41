package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/text/encoding"

	"github.com/sluice-etl/sluice/internal/tempfile"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// An input is what lies behind a [driver.Input].
type input struct {
	driver.Input

	open    func(ctx context.Context, offset int64) (io.ReadCloser, error)
	openAt  func(ctx context.Context) (driver.ReaderAtCloser, error) // nil unless seekable
	charset encoding.Encoding                                        // nil for UTF-8
	stream  *recording                                               // nil for what can be opened twice

	spoolLock sync.Mutex
	spool     *tempfile.File // a stream's copy, kept until the reader closes

	lines lineIndex
}

func newInput(name string, size int64, open func(ctx context.Context, offset int64) (io.ReadCloser, error)) *input {
	in := &input{open: open}
	in.Input = driver.Input{Name: name, Size: size, Open: in.openPart, OpenText: in.openText, OpenAt: in.openRandom, CanCut: in.canCut}
	return in
}

// seekable reports whether in can be opened at an offset, and so be split.
func (in *input) seekable() bool { return in.openAt != nil }

func (in *input) canCut(ctx context.Context, marks string) (bool, error) {
	if !in.seekable() {
		return false, nil
	}
	charset, err := in.storedCharset(ctx)
	return standsAlone(marks, charset), err
}

func (in *input) openPart(ctx context.Context, part driver.Range) (io.ReadCloser, error) {
	r, err := in.open(ctx, part.Start)
	if err != nil {
		return nil, err
	}
	if part.End == 0 {
		return readCloser{contextReader{ctx, r}, r.Close}, nil
	}
	return readCloser{&exactReader{contextReader{ctx, r}, part.End - part.Start}, r.Close}, nil
}

func (in *input) openText(ctx context.Context, part driver.Range) (io.ReadCloser, error) {
	r, err := in.Open(ctx, part)
	if err != nil || part.Start > 0 && in.charset == nil {
		return r, err
	}
	var text io.Reader = r
	var charset encoding.Encoding
	if part.Start == 0 {
		text, charset, err = findCharset(r, in.charset)
	} else {
		charset, err = in.storedCharset(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return readCloser{decodeText(text, charset), r.Close}, nil
}

// storedCharset returns the encoding of a seekable file, or nil for UTF-8.
func (in *input) storedCharset(ctx context.Context) (encoding.Encoding, error) {
	r, err := in.Open(ctx, driver.Range{End: min(in.Size, int64(len(byteOrderMark)))})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	_, charset, err := findCharset(r, in.charset)
	return charset, err
}

func (in *input) openRandom(ctx context.Context) (driver.ReaderAtCloser, int64, error) {
	if in.seekable() {
		r, err := in.openAt(ctx)
		return r, in.Size, err
	}
	if in.stream == nil {
		return in.copyToDisk(ctx)
	}
	in.spoolLock.Lock()
	defer in.spoolLock.Unlock()
	if in.spool == nil {
		in.stream.stopRecording()
		f, _, err := in.copyToDisk(ctx)
		if err != nil {
			return nil, 0, err
		}
		in.spool = f
	}
	size, err := in.spool.Seek(0, io.SeekEnd)
	return keptOpen{in.spool}, size, err
}

func (in *input) copyToDisk(ctx context.Context) (*tempfile.File, int64, error) {
	r, err := in.Open(ctx, driver.Range{})
	if err != nil {
		return nil, 0, err
	}
	defer r.Close()
	f, err := tempfile.New()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(f, r)
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, size, nil
}

func ignoreEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the end.
		return nil
	}
	return err
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.r.Read(p)
}

// An exactReader reads so many bytes, and fails if there are fewer.
type exactReader struct {
	r    io.Reader
	left int64
}

func (e *exactReader) Read(p []byte) (int, error) {
	if e.left == 0 {
		return 0, io.EOF
	}
	n, err := e.r.Read(p[:min(int64(len(p)), e.left)])
	e.left -= int64(n)
	if err != nil && ignoreEOF(err) == nil && e.left > 0 {
		err = fmt.Errorf("it ends %d bytes early; was it changed while it was read?", e.left)
	}
	return n, err
}

type keptOpen struct{ io.ReaderAt }

func (keptOpen) Close() error { return nil }
