package file

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

const (
	defaultMaxExpansion = 1000
	// freeExpansion is the unpacked size below which no ratio is suspect.
	freeExpansion = 256 << 20
)

// A sourceFile is an input, and where it was found.
type sourceFile struct {
	*input
	found found
	// plainName is the name that tells the format: that of the entry, in an archive.
	plainName string
}

// stored returns the input for the bytes of f as they lie in the volume.
func (s *source) stored(ctx context.Context, f found) *input {
	in := s.volume.input(f.name, f.Size)
	switch {
	case f.Size < 0: // a named pipe, which is opened once and only when it is read
		pipe := &lazyReader{open: func() (io.ReadCloser, error) { return s.volume.Open(context.WithoutCancel(ctx), f.name, 0) }}
		s.closers = append(s.closers, pipe)
		return s.streamed(in.Name, pipe)
	case s.volume.probe:
		if r, err := in.openAt(ctx); err != nil || r.Close() != nil {
			in.openAt = nil
		}
	}
	return in
}

func (s *source) streamed(name string, r io.Reader) *input {
	stream := &recording{r: r}
	in := newInput(name, -1, stream.open)
	in.stream = stream
	s.streams = append(s.streams, in)
	return in
}

// unpack returns the files that in holds: itself or, in an archive, its entries.
func (s *source) unpack(ctx context.Context, in *input, f found) ([]sourceFile, error) {
	compression, err := s.catalog.compressionOf(f.name, s.config.Compression)
	if err != nil {
		return nil, err
	}
	if !isZip(compression) {
		return []sourceFile{{s.decompressed(in, compression), f, f.name}}, nil
	}
	files, err := s.entries(ctx, in, f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	return files, nil
}

func (s *source) entries(ctx context.Context, in *input, f found) ([]sourceFile, error) {
	// The archive stays open for the run, which outlives the context of Open.
	r, size, err := in.OpenAt(s.lifetime)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	s.closers = append(s.closers, r)
	archive, err := openZip(r, size)
	if err != nil {
		return nil, err
	}
	var files []sourceFile
	var unpacked uint64
	ignored := func(element string) bool {
		return isMarker(element) || len(element) > 2 && element[0] == '.' && !s.config.Hidden
	}
	for _, entry := range archive.File {
		if entry.FileInfo().IsDir() || slices.ContainsFunc(strings.Split(entry.Name, "/"), ignored) {
			continue
		}
		if entry.Flags&1 != 0 {
			return nil, fmt.Errorf("%s is encrypted; unpack the archive first", entry.Name)
		}
		// Package zip holds an entry to the size that it claims.
		unpacked += min(entry.UncompressedSize64, 1<<60)
		if err := s.checkExpansion(size, int64(unpacked)); err != nil {
			return nil, err
		}
		compression, err := s.catalog.compressionOf(entry.Name, nil)
		if err != nil {
			return nil, err
		}
		member := f
		member.below = path.Join(path.Dir(f.below), entry.Name)
		stored := newInput(in.Name+"/"+entry.Name, int64(entry.CompressedSize64), func(context.Context, int64) (io.ReadCloser, error) { return entry.Open() })
		files = append(files, sourceFile{s.decompressed(stored, compression), member, entry.Name})
	}
	return files, nil
}

func (s *source) decompressed(in *input, compression driver.Compression) *input {
	if compression.Suffix() == "" || in.Size == 0 {
		return in
	}
	out := newInput(in.Name, in.Size, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
		packed, err := in.open(ctx, 0)
		if err != nil {
			return nil, err
		}
		u := &unpacker{source: s, suffix: compression.Suffix(), packed: packed}
		if u.unpacked, err = compression.NewReader(bufio.NewReaderSize(readerFunc(u.readPacked), int(min(uint64(in.Size), 64<<10)))); err != nil {
			return nil, errors.Join(u.explain(err), packed.Close())
		}
		return u, nil
	})
	if out.stream = in.stream; in.stream != nil {
		s.streams = append(s.streams, out)
	}
	return out
}

// An unpacker reads a compressed file, and watches how much it grows.
type unpacker struct {
	source           *source
	suffix           string
	packed, unpacked io.ReadCloser
	in, out          int64
	storeErr         error
}

func (u *unpacker) readPacked(p []byte) (int, error) {
	n, err := u.packed.Read(p)
	u.in, u.storeErr = u.in+int64(n), ignoreEOF(err)
	return n, err
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.unpacked.Read(p)
	if u.out += int64(n); ignoreEOF(err) != nil {
		return n, u.explain(err)
	}
	return n, cmp.Or(u.source.checkExpansion(u.in, u.out), err)
}

func (u *unpacker) explain(err error) error {
	if u.storeErr != nil {
		return u.storeErr
	}
	return fmt.Errorf(`it is cut short, damaged or no %s file (then set "compress"): %w`, u.suffix, err)
}

func (u *unpacker) Close() error { return errors.Join(u.unpacked.Close(), u.packed.Close()) }

func (s *source) checkExpansion(packed, unpacked int64) error {
	most := int64(cmp.Or(s.config.MaxExpansion, defaultMaxExpansion))
	if most > 0 && unpacked > freeExpansion && unpacked/most > packed {
		return fmt.Errorf(`it unpacks to more than %d times its size; if you trust it, raise "maxExpansion"`, most)
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
