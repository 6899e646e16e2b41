package s3

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

const (
	minPartSize     = 5 << 20
	defaultPartSize = minPartSize
	maxPartSize     = 256 << 20
	maxParts        = 10000
	partsPerSize    = 2000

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

func (m *multipart) complete(ctx context.Context, options minio.PutObjectOptions) error {
	m.versions.Delete(m.key)
	_, err := m.core.CompleteMultipartUpload(ctx, m.name, m.key, m.id, m.parts, options)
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

// send uploads a part.
func (m *multipart) send(ctx context.Context, number int, p *part) (minio.CompletePart, error) {
	options := minio.PutObjectPartOptions{Md5Base64: p.checksum(), DisableContentSha256: true}
	sent, err := m.core.PutObjectPart(ctx, m.name, m.key, m.id, number, p.reader(), p.size, options)
	if err == nil { // or the transport may still be reading it
		p.release()
	}
	return minio.CompletePart{PartNumber: number, ETag: sent.ETag}, m.explain(ctx, err)
}

// putPart uploads an object in one request.
func (b *bucket) putPart(ctx context.Context, key string, p *part, options minio.PutObjectOptions) error {
	b.versions.Delete(key)
	_, err := b.core.PutObject(ctx, b.name, key, p.reader(), p.size, p.checksum(), "", options)
	if err == nil {
		p.release()
	}
	return b.explain(ctx, err)
}

// An upload fills a part and sends it. One that is alone fills its next part meanwhile;
// several keep the network busy in turn, with half the memory.
type upload struct {
	multipart
	ctx     context.Context
	end     func()
	sending errgroup.Group
	filling *part
	count   int // of the parts that were begun
}

func (b *bucket) create(ctx context.Context, name string) (driver.Upload, error) {
	u := &upload{multipart: multipart{bucket: b, key: keyOf(name)}, filling: b.newPart()}
	ctx, cancel := context.WithCancel(ctx)
	b.uploads.Add(1)
	u.ctx, u.end = ctx, sync.OnceFunc(func() { cancel(); b.uploads.Add(-1) })
	return u, nil
}

func (u *upload) Write(p []byte) (written int, err error) {
	for len(p) > 0 {
		room := u.partSize<<min(u.count/partsPerSize, 4) - u.filling.size
		if room == 0 {
			if err := u.endPart(); err != nil {
				return written, err
			}
			continue
		}
		n, _ := u.filling.Write(p[:min(int64(len(p)), room)])
		p, written = p[n:], written+n
	}
	return written, nil
}

// endPart starts to send the part that is filled, once the one before it has arrived.
func (u *upload) endPart() error {
	if err := u.sending.Wait(); err != nil {
		return err
	}
	if u.count == maxParts {
		return fmt.Errorf("the object needs more than %d parts; make them larger", maxParts)
	}
	if u.count == 0 {
		if err := u.start(u.ctx); err != nil {
			return err
		}
	}
	u.count++
	full, number := u.filling, u.count
	u.filling = u.newPart()
	u.sending.Go(func() error {
		sent, err := u.send(u.ctx, number, full)
		u.parts = append(u.parts, sent)
		return err
	})
	if u.uploads.Load() == 1 {
		return nil
	}
	return u.sending.Wait()
}

func (u *upload) Commit() error {
	defer u.end()
	if u.count == 0 {
		return u.putPart(u.ctx, u.key, u.filling, u.put)
	}
	if err := u.endPart(); err != nil {
		return err
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	return u.complete(u.ctx, minio.PutObjectOptions{})
}

func (u *upload) Abort(ctx context.Context) error {
	u.end()
	_ = u.sending.Wait() // its part is thrown away
	return u.abort(ctx)
}
