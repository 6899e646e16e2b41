package file

import (
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
)

// Uncompressed is the [driver.Compression] that leaves bytes as they are, whatever a file's name.
type Uncompressed struct{}

// Suffix implements [driver.Compression].
func (Uncompressed) Suffix() string { return "" }

// NewReader implements [driver.Compression].
func (Uncompressed) NewReader(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil }

// NewWriter implements [driver.Compression].
func (Uncompressed) NewWriter(w io.Writer) (io.WriteCloser, error) { return nopWriteCloser{w}, nil }

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// Gzip is the [driver.Compression] of ".gz" files.
type Gzip struct {
	// Level runs from 1, the fastest, to 9, the smallest. Zero means 5.
	Level int
}

// Suffix implements [driver.Compression].
func (Gzip) Suffix() string { return ".gz" }

// NewReader implements [driver.Compression].
func (Gzip) NewReader(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

// NewWriter implements [driver.Compression].
func (g Gzip) NewWriter(w io.Writer) (io.WriteCloser, error) {
	if g.Level == 0 {
		return gzip.NewWriter(w), nil
	}
	return gzip.NewWriterLevel(w, g.Level)
}

// Bzip2 is the [driver.Compression] of ".bz2" files, which can only be read.
type Bzip2 struct{}

// Suffix implements [driver.Compression].
func (Bzip2) Suffix() string { return ".bz2" }

// NewReader implements [driver.Compression].
func (Bzip2) NewReader(r io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(r)), nil
}

// NewWriter implements [driver.Compression]. It always fails.
func (Bzip2) NewWriter(io.Writer) (io.WriteCloser, error) {
	return nil, errBzip2
}

var errBzip2 = errors.New("bzip2 can be read but not written; use gzip or zstd")

// reusing is a compression that uses its finished streams again, if they can be Reset,
// since a short task would otherwise spend much of its time on making one.
type reusing struct {
	driver.Compression
	idle idle.List[reusedStream]
}

type resettable interface {
	io.WriteCloser
	Reset(w io.Writer)
}

func (c *reusing) NewWriter(w io.Writer) (io.WriteCloser, error) {
	if used := c.idle.Take(); used != nil {
		used.Reset(w)
		return used, nil
	}
	stream, err := c.Compression.NewWriter(w)
	if fresh, ok := stream.(resettable); ok && err == nil {
		return &reusedStream{fresh, c}, nil
	}
	return stream, err
}

type reusedStream struct {
	resettable
	owner *reusing
}

func (s *reusedStream) Close() error {
	defer s.owner.idle.Put(s)
	return s.resettable.Close()
}
