package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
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
	// blocks holds those of parts that have been sent.
	blocks sync.Pool
	// uploads counts those that are open.
	uploads atomic.Int64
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
	case answer.StatusCode == http.StatusPreconditionFailed: // the only condition is ifAbsent
		return fs.ErrExist
	case answer.Code == minio.NotImplemented:
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w (check accessId, accessKey and what they may do in the bucket)", answer.Code, err)
	case answer.StatusCode >= 500 && answer.StatusCode != http.StatusNotImplemented,
		answer.StatusCode == http.StatusTooManyRequests, answer.Code == "RequestTimeout", answer.Code == "ConditionalRequestConflict",
		answer.StatusCode == http.StatusOK, // completing an upload can fail after its answer has begun
		answer.Code == minio.NoSuchUpload:  // it was completed, and the answer was lost
		return plugin.Transient(fmt.Errorf("%s: %w", answer.Code, err))
	default:
		return fmt.Errorf("%s: %w", answer.Code, err)
	}
}

var errReplaced = errors.New("the object was replaced while it was being read")

func (b *bucket) stat(ctx context.Context, name string) (driver.Info, error) {
	if key := keyOf(name); key != "" {
		object, err := b.core.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
		if err = b.explain(ctx, err); !errors.Is(err, fs.ErrNotExist) {
			return infoOf(path.Base(key), object), err
		}
	}
	dir := driver.Info{Name: path.Base(name), Dir: true}
	for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: below(name), Recursive: true, MaxKeys: 1}) {
		return dir, b.explain(ctx, object.Err)
	}
	if ctx.Err() == nil && keyOf(name) != "" {
		return driver.Info{}, fs.ErrNotExist
	}
	return dir, context.Cause(ctx)
}

func infoOf(name string, object minio.ObjectInfo) driver.Info {
	// A listing has milliseconds and a header has none, and the ETag says more than either.
	return driver.Info{Name: name, Size: object.Size, ModTime: object.LastModified.Truncate(1e9), Version: object.ETag}
}

func (b *bucket) list(ctx context.Context, dir string) ([]driver.Info, error) {
	var infos []driver.Info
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
			infos = append(infos, driver.Info{Name: name, Dir: true})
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
