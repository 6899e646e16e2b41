package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

const (
	// copyPartSize keeps each copy within a server's patience, and 5 TB within maxParts.
	copyPartSize = 512 << 20
	copiesAtOnce = 4
)

// errNoCopy stands for the error that S3 may send after it has answered "200 OK".
var errNoCopy = errors.New("the server gave up on a copy")

func (b *bucket) rename(ctx context.Context, from, to string) error {
	source, err := b.core.StatObject(ctx, b.name, keyOf(from), minio.StatObjectOptions{})
	if err != nil {
		return b.explain(ctx, err)
	}
	if source.Size > copyPartSize {
		err = b.concat(ctx, to, []driver.Section{{Name: from, End: source.Size}})
	} else {
		err = b.copy(ctx, keyOf(from), keyOf(to))
	}
	if err != nil {
		return err
	}
	return b.remove(ctx, from)
}

// renameNew puts the condition on an upload, since MinIO ignores it on a copy.
func (b *bucket) renameNew(ctx context.Context, from, to string) error {
	source, err := b.core.StatObject(ctx, b.name, keyOf(from), minio.StatObjectOptions{})
	if err != nil {
		return b.explain(ctx, err)
	}
	whole := driver.Section{Name: from, End: source.Size}
	if source.Size > minPartSize {
		err = b.join(ctx, to, []driver.Section{whole}, ifAbsent(minio.PutObjectOptions{}))
	} else {
		var p *part
		if p, err = b.fetch(ctx, whole); err == nil {
			err = b.putPart(ctx, keyOf(to), p, ifAbsent(b.put))
		}
	}
	if errors.Is(err, fs.ErrExist) {
		// A request whose answer was lost is sent again, and then meets its own object.
		if there, statErr := b.stat(ctx, to); statErr == nil && there.Version == source.ETag {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return b.remove(ctx, from)
}

func ifAbsent(options minio.PutObjectOptions) minio.PutObjectOptions {
	options.SetMatchETagExcept("*")
	return options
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

func (b *bucket) concat(ctx context.Context, to string, sections []driver.Section) error {
	return b.join(ctx, to, sections, minio.PutObjectOptions{})
}

// join has the server copy sections into the parts of a new object.
func (b *bucket) join(ctx context.Context, to string, sections []driver.Section, completion minio.PutObjectOptions) error {
	pieces := cutForCopying(sections)
	tooSmall := func(s driver.Section) bool { return s.End-s.Start < minPartSize }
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
			m.parts[i], err = m.copyPart(copying, i+1, piece)
			return err
		})
	}
	err := copies.Wait()
	if err == nil {
		err = m.complete(ctx, completion)
	}
	if err != nil {
		live, cancel := context.WithTimeout(context.WithoutCancel(ctx), lingering)
		defer cancel()
		return errors.Join(err, m.abort(live))
	}
	return nil
}

func (m *multipart) copyPart(ctx context.Context, number int, piece driver.Section) (minio.CompletePart, error) {
	// Amazon copies a range only of an object that has more than 5 MB.
	if piece.End <= minPartSize {
		p, err := m.fetch(ctx, piece)
		if err != nil {
			return minio.CompletePart{}, err
		}
		return m.send(ctx, number, p)
	}
	copied, err := m.core.CopyObjectPart(ctx, m.name, keyOf(piece.Name), m.name, m.key, m.id, number, piece.Start, piece.End-piece.Start, nil)
	if err == nil && copied.ETag == "" {
		return copied, plugin.Transient(errNoCopy)
	}
	return copied, m.explain(ctx, err)
}

// fetch downloads a small section.
func (b *bucket) fetch(ctx context.Context, s driver.Section) (*part, error) {
	r, err := b.open(ctx, s.Name, s.Start)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	p := b.newPart()
	_, err = io.CopyN(p, r, s.End-s.Start)
	return p, err
}

// cutForCopying drops the empty sections, and cuts each large one into equal pieces.
func cutForCopying(sections []driver.Section) (pieces []driver.Section) {
	for _, s := range sections {
		size := s.End - s.Start
		count := (size + copyPartSize - 1) / copyPartSize
		for i := range count {
			pieces = append(pieces, driver.Section{Name: s.Name, Start: s.Start + size*i/count, End: s.Start + size*(i+1)/count})
		}
	}
	return pieces
}
