package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// tries is how often a request is sent, and a broken download is taken up without progress.
const tries = 4

// A bucket is a connected [Store].
type bucket struct {
	core     *minio.Core
	name     string
	partSize int64
	put      minio.PutObjectOptions
	// versions has, by key, the ETag of the first download, which later ones must match.
	versions sync.Map
}

// keyOf returns the key of a name, and "" for the bucket itself.
func keyOf(name string) string { return path.Clean("/" + name)[1:] }

// below returns the prefix of the keys in a directory.
func below(dir string) string { return strings.TrimPrefix(keyOf(dir)+"/", "/") }

func (b *bucket) explain(ctx context.Context, err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		return remote.Classify(ctx, err)
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("the server %s has no bucket %q", b.core.EndpointURL().Host, b.name)
	case answer.StatusCode == http.StatusPreconditionFailed:
		return errReplaced
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w (check accessId, accessKey and what they may do in the bucket)", answer.Code, err)
	case answer.StatusCode >= 500 && answer.StatusCode != http.StatusNotImplemented,
		answer.StatusCode == http.StatusTooManyRequests, answer.Code == "RequestTimeout":
		return plugin.Transient(fmt.Errorf("%s: %w", answer.Code, err))
	default:
		return fmt.Errorf("%s: %w", answer.Code, err)
	}
}

var errReplaced = errors.New("the object was replaced while it was being read")

func (b *bucket) stat(ctx context.Context, name string) (file.Info, error) {
	if key := keyOf(name); key != "" {
		object, err := b.core.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
		if err = b.explain(ctx, err); !errors.Is(err, fs.ErrNotExist) {
			return infoOf(path.Base(key), object), err
		}
	}
	dir := file.Info{Name: path.Base(name), Dir: true}
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: below(name), Recursive: true, MaxKeys: 1}) {
		return dir, b.explain(ctx, object.Err)
	}
	if ctx.Err() == nil && keyOf(name) != "" {
		return file.Info{}, fs.ErrNotExist
	}
	return dir, context.Cause(ctx)
}

func infoOf(name string, object minio.ObjectInfo) file.Info {
	// A listing has milliseconds and a header has none, and the ETag says more than either.
	return file.Info{Name: name, Size: object.Size, ModTime: object.LastModified.Truncate(1e9), Version: object.ETag}
}

func (b *bucket) list(ctx context.Context, dir string) ([]file.Info, error) {
	var infos []file.Info
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: below(dir)}) {
		if object.Err != nil {
			return nil, b.explain(ctx, object.Err)
		}
		name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, below(dir)), "/")
		switch {
		case name == "" && !isDir: // a console's marker for the directory itself
		case name == "" || name == "." || name == "..":
			return nil, fmt.Errorf("the key %q is no clean path, so what lies there cannot be read; rename it", object.Key)
		case isDir:
			infos = append(infos, file.Info{Name: name, Dir: true})
		default:
			infos = append(infos, infoOf(name, object))
		}
	}
	// A listing that is cancelled just ends.
	return infos, context.Cause(ctx)
}

func (b *bucket) remove(ctx context.Context, name string) error {
	b.versions.Delete(keyOf(name))
	return b.explain(ctx, b.core.RemoveObject(ctx, b.name, keyOf(name), minio.RemoveObjectOptions{}))
}

func (b *bucket) removeAll(ctx context.Context, dir string) error {
	if keyOf(dir) == "" {
		return errors.New("the whole bucket is no staging directory")
	}
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: below(dir), Recursive: true}) {
		if object.Err != nil {
			return b.explain(ctx, object.Err)
		}
		if err := b.remove(ctx, object.Key); err != nil {
			return err
		}
	}
	// These are left by a process that was killed. Listing them is a privilege of its own,
	// without which a job is still sound.
	var faults []error
	for upload := range b.core.ListIncompleteUploads(ctx, b.name, below(dir), true) {
		if upload.Err == nil && strings.HasPrefix(upload.Key, below(dir)) {
			faults = append(faults, b.explain(ctx, b.core.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID)))
		}
	}
	return errors.Join(append(faults, context.Cause(ctx))...)
}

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
	if d.end > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", d.offset, d.end-1))
	} else if d.offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	d.body = http.NoBody
	body, object, header, err := d.core.GetObject(d.ctx, d.name, d.key, options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable && d.end == 0 {
		return nil
	}
	if err != nil {
		return d.explain(d.ctx, err)
	}
	if first, _ := d.versions.LoadOrStore(d.key, object.ETag); first != object.ETag {
		return errors.Join(errReplaced, body.Close())
	}
	// OSS answers a range that it dislikes with the whole object.
	if d.offset > 0 && header.Get("Content-Range") == "" {
		if object.Size == d.offset {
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

func (b *bucket) openAt(ctx context.Context, name string) (file.ReaderAtCloser, error) {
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
