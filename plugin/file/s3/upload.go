package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
)

const (
	minPartSize     = 5 << 20
	defaultPartSize = minPartSize
	maxPartSize     = 256 << 20
	maxParts        = 10000
	partsPerSize    = 2000

	// copyPartSize keeps each copy within a server's patience, and 5 TB within maxParts.
	copyPartSize = 512 << 20
	copiesAtOnce = 4

	// lingering is how long a request that must not be left half done outlasts its context.
	lingering = 30 * time.Second
)

// A multipart is an upload in parts, which starts with the first of them.
type multipart struct {
	*bucket
	key, id string
	parts   []minio.CompletePart
}

func (m *multipart) start(ctx context.Context) (err error) {
	// An upload whose id we never learn could not be aborted.
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), lingering)
	defer cancel()
	m.id, err = m.core.NewMultipartUpload(patient, m.name, m.key, m.put)
	return m.explain(ctx, err)
}

func (m *multipart) complete(ctx context.Context) error {
	m.versions.Delete(m.key)
	_, err := m.core.CompleteMultipartUpload(ctx, m.name, m.key, m.id, m.parts, minio.PutObjectOptions{})
	return m.explain(ctx, err)
}

func (m *multipart) abort(ctx context.Context) error {
	if m.id == "" {
		return nil
	}
	err := m.core.AbortMultipartUpload(ctx, m.name, m.key, m.id)
	if minio.ToErrorResponse(err).Code == minio.NoSuchUpload {
		return nil
	}
	return m.explain(ctx, err)
}

// An upload fills one part while it sends another.
type upload struct {
	multipart
	ctx     context.Context
	cancel  context.CancelFunc
	sending errgroup.Group
	filling []byte
	spare   []byte
	count   int // of the parts that were begun
}

func (b *bucket) create(ctx context.Context, name string) (file.Upload, error) {
	u := &upload{multipart: multipart{bucket: b, key: keyOf(name)}}
	u.ctx, u.cancel = context.WithCancel(ctx)
	return u, nil
}

func (u *upload) Write(p []byte) (written int, err error) {
	for len(p) > 0 {
		size := int(u.partSize << min(u.count/partsPerSize, 4))
		if len(u.filling) == size {
			if err := u.send(); err != nil {
				return written, err
			}
			continue
		}
		n := min(len(p), size-len(u.filling))
		// A small file takes little, and a large one does not grow in many steps.
		if needed := len(u.filling) + n; needed > cap(u.filling) && needed > size/8 {
			u.filling = slices.Grow(u.filling, size-len(u.filling))
		}
		u.filling, p, written = append(u.filling, p[:n]...), p[n:], written+n
	}
	return written, nil
}

// send starts to send the part that is filled, once the one before it has arrived.
func (u *upload) send() error {
	if err := u.sending.Wait(); err != nil {
		return err
	}
	if u.count == maxParts {
		return fmt.Errorf(`the object needs more than %d parts; raise "blockSizeInMB"`, maxParts)
	}
	if u.count == 0 {
		if err := u.start(u.ctx); err != nil {
			return err
		}
	}
	u.count++
	data, number := u.filling, u.count
	u.filling, u.spare = u.spare[:0], data
	u.sending.Go(func() error {
		options := minio.PutObjectPartOptions{Md5Base64: checksum(data), DisableContentSha256: true}
		part, err := u.core.PutObjectPart(u.ctx, u.name, u.key, u.id, number, bytes.NewReader(data), int64(len(data)), options)
		u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
		return u.explain(u.ctx, err)
	})
	return nil
}

// checksum is the Content-MD5 of data, which every such server checks.
func checksum(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) Commit() error {
	defer u.cancel()
	if u.count == 0 {
		u.versions.Delete(u.key)
		_, err := u.core.PutObject(u.ctx, u.name, u.key, bytes.NewReader(u.filling), int64(len(u.filling)), checksum(u.filling), "", u.put)
		return u.explain(u.ctx, err)
	}
	if err := u.send(); err != nil {
		return err
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	return u.complete(u.ctx)
}

func (u *upload) Abort(ctx context.Context) error {
	u.cancel()
	_ = u.sending.Wait() // its part is thrown away
	return u.abort(ctx)
}

// errNoCopy stands for the error that S3 may send after it has answered "200 OK".
var errNoCopy = errors.New("the server gave up on a copy")

func (b *bucket) rename(ctx context.Context, from, to string) error {
	source, err := b.core.StatObject(ctx, b.name, keyOf(from), minio.StatObjectOptions{})
	if err != nil {
		return b.explain(ctx, err)
	}
	if source.Size > copyPartSize {
		err = b.concat(ctx, to, []file.Section{{Name: from, End: source.Size}})
	} else {
		err = b.copy(ctx, keyOf(from), keyOf(to))
	}
	if err != nil {
		return err
	}
	return b.remove(ctx, from)
}

func (b *bucket) copy(ctx context.Context, from, to string) error {
	headers := map[string]string{}
	if b.put.ServerSideEncryption != nil {
		headers["X-Amz-Server-Side-Encryption"] = "AES256"
	}
	b.versions.Delete(to)
	copied, err := b.core.CopyObject(ctx, b.name, from, b.name, to, headers, minio.CopySrcOptions{}, minio.PutObjectOptions{})
	if err == nil && copied.ETag == "" {
		return plugin.Transient(errNoCopy)
	}
	return b.explain(ctx, err)
}

// concat has the server copy sections into the parts of a new object.
func (b *bucket) concat(ctx context.Context, to string, sections []file.Section) error {
	pieces := cutForCopying(sections)
	tooSmall := func(s file.Section) bool { return s.End-s.Start < minPartSize }
	if len(pieces) == 0 || len(pieces) > maxParts || slices.ContainsFunc(pieces[:len(pieces)-1], tooSmall) {
		return errors.ErrUnsupported
	}
	m := &multipart{bucket: b, key: keyOf(to), parts: make([]minio.CompletePart, len(pieces))}
	if err := m.start(ctx); err != nil {
		return err
	}
	copies, copying := errgroup.WithContext(ctx)
	copies.SetLimit(copiesAtOnce)
	for i, piece := range pieces {
		copies.Go(func() (err error) {
			m.parts[i], err = b.core.CopyObjectPart(copying, b.name, keyOf(piece.Name), b.name, m.key, m.id, i+1, piece.Start, piece.End-piece.Start, nil)
			if err == nil && m.parts[i].ETag == "" {
				return plugin.Transient(errNoCopy)
			}
			if minio.ToErrorResponse(err).Code == minio.NotImplemented {
				return fmt.Errorf("the server cannot copy parts: %w", errors.ErrUnsupported)
			}
			return b.explain(copying, err)
		})
	}
	err := copies.Wait()
	if err == nil {
		err = m.complete(ctx)
	}
	if err != nil {
		live, cancel := context.WithTimeout(context.WithoutCancel(ctx), lingering)
		defer cancel()
		return errors.Join(err, m.abort(live))
	}
	return nil
}

// cutForCopying drops the empty sections, and cuts each large one into equal pieces.
func cutForCopying(sections []file.Section) (pieces []file.Section) {
	for _, s := range sections {
		size := s.End - s.Start
		count := (size + copyPartSize - 1) / copyPartSize
		for i := range count {
			pieces = append(pieces, file.Section{Name: s.Name, Start: s.Start + size*i/count, End: s.Start + size*(i+1)/count})
		}
	}
	return pieces
}
