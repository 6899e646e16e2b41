package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// A download reads an object from offset up to end. Servers drop a connection that stands
// still while the job is held back, so it takes up a broken one where that left off.
type download struct {
	*bucket
	ctx         context.Context
	key         string
	offset, end int64 // an end of 0 is the object's
	body        io.ReadCloser
}

func (b *bucket) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	d := &download{bucket: b, ctx: ctx, key: keyOf(name), offset: offset}
	if err := d.request(); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *download) request() error {
	var options minio.GetObjectOptions
	options.Set("Accept-Encoding", "identity") // or a host's transport would unpack some objects
	if d.end > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", d.offset, d.end-1))
	} else if d.offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	d.body = http.NoBody
	body, object, header, err := d.core.GetObject(d.ctx, d.name, d.key, options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		// That is the object's end, unless a shorter one has replaced it.
		body = http.NoBody
		object, err = d.core.StatObject(d.ctx, d.name, d.key, minio.StatObjectOptions{})
	}
	if err != nil {
		return d.explain(d.ctx, err)
	}
	if first, _ := d.versions.LoadOrStore(d.key, object.ETag); first != object.ETag {
		return errors.Join(errReplaced, body.Close())
	}
	// OSS answers a range that it dislikes with the whole object.
	if d.offset > 0 && header.Get("Content-Range") == "" {
		if object.Size <= d.offset {
			return body.Close()
		}
		return errors.Join(errors.New("the server ignored a request for a range"), body.Close())
	}
	d.body = body
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	for try := 1; ; try++ {
		n, err := d.body.Read(p)
		if d.offset += int64(n); n > 0 || err == nil {
			return n, nil
		}
		if err == io.EOF { // a wrapped EOF is a broken connection
			return 0, err
		}
		if try == tries || d.ctx.Err() != nil {
			return 0, remote.Classify(d.ctx, err)
		}
		broken := d.body
		_ = broken.Close()
		if err := d.request(); err != nil {
			d.body = broken // so that another Read fails too
			return 0, err
		}
	}
}

func (d *download) Close() error { return d.body.Close() }

// An object is read by a request for each range.
type object struct {
	*bucket
	ctx context.Context
	key string
}

func (b *bucket) openAt(ctx context.Context, name string) (driver.ReaderAtCloser, error) {
	return object{b, ctx, keyOf(name)}, nil
}

func (o object) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d := &download{bucket: o.bucket, ctx: o.ctx, key: o.key, offset: offset, end: offset + int64(len(p))}
	if err := d.request(); err != nil {
		return 0, err
	}
	defer d.Close()
	n, err := io.ReadFull(d, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

func (object) Close() error { return nil }
