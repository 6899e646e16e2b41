package ftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/textproto"
	"path"
	"sync"

	"github.com/jlaffaye/ftp"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// confirmed takes the reply 250 out of the errors of a transfer. RFC 959 lets it stand for
// 226, which is all that the library knows.
func confirmed(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var faults []error
		for _, one := range joined.Unwrap() {
			faults = append(faults, confirmed(one))
		}
		return errors.Join(faults...)
	}
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code == ftp.StatusRequestedFileActionOK {
		return nil
	}
	return err
}

// A download holds its session until the file's end.
type download struct {
	ctx     context.Context
	pool    *pool
	session *session
	data    *ftp.Response
	end     error // once the session is given up
}

func (p *pool) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	s, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	data, err := s.RetrFrom(s.absolute(name), uint64(offset))
	if err != nil {
		return nil, p.release(ctx, s, s.whyNot(name, err))
	}
	return &download{ctx: ctx, pool: p, session: s, data: data}, nil
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.end != nil {
		return 0, d.end
	}
	if n, err = d.data.Read(p); err == nil {
		return n, nil
	}
	// The data connection closes in the same way whether or not the file was whole. Only
	// the server's next reply tells.
	if errors.Is(err, io.EOF) {
		err = confirmed(d.data.Close())
	}
	if d.end = d.pool.release(d.ctx, d.session, err); d.end == nil {
		d.end = io.EOF
	}
	return n, d.end
}

// Close ends the session if the transfer is unfinished, since servers differ in how they
// answer an abandoned one.
func (d *download) Close() error {
	if d.end == nil {
		d.end = fs.ErrClosed
		d.session.end()
	}
	return nil
}

// An upload feeds the library's STOR, which wants a reader, through a pipe.
type upload struct {
	pool    *pool
	name    string
	pipe    *io.PipeWriter
	written int64
	cancel  context.CancelFunc
	storing sync.WaitGroup
	result  error
}

func (p *pool) create(ctx context.Context, name string) (driver.Upload, error) {
	ctx, cancel := context.WithCancel(ctx)
	s, err := p.acquire(ctx)
	if err == nil {
		if err = s.makeDirs(path.Dir(s.absolute(name))); err != nil {
			err = p.release(ctx, s, err)
		}
	}
	if err != nil {
		cancel()
		return nil, err
	}
	r, w := io.Pipe()
	u := &upload{pool: p, name: name, pipe: w, cancel: cancel}
	context.AfterFunc(ctx, func() { r.CloseWithError(context.Cause(ctx)) })
	u.storing.Go(func() {
		u.result = p.release(ctx, s, u.store(s, r))
		r.CloseWithError(u.result)
	})
	return u, nil
}

func (u *upload) store(s *session, r io.Reader) error {
	if err := confirmed(s.Stor(s.absolute(u.name), r)); err != nil {
		return err
	}
	// To the server, a data connection that breaks looks like the end of the file.
	size, err := s.FileSize(s.absolute(u.name))
	switch {
	case refused(err): // a drop box may allow nothing but writing
		return nil
	case err == nil && size != u.written:
		return plugin.Transient(fmt.Errorf("the server has %d of the %d bytes that were sent", size, u.written))
	default:
		return err
	}
}

func (u *upload) Write(p []byte) (int, error) {
	n, err := u.pipe.Write(p)
	u.written += int64(n)
	return n, err
}

func (u *upload) Commit() error {
	defer u.cancel()
	_ = u.pipe.Close() // it never fails
	u.storing.Wait()
	return u.result
}

func (u *upload) Abort(ctx context.Context) error {
	u.cancel()
	u.storing.Wait()
	if err := u.pool.remove(ctx, u.name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
