package file

import (
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// A Compression packs the bytes of a file.
type Compression interface {
	// Suffix ends the names of such files, as ".gz" does.
	Suffix() string
	// NewReader unpacks r, which may hold several packed streams in a row.
	NewReader(r io.Reader) (io.ReadCloser, error)
	// NewWriter packs one stream. Closing it does not close w.
	NewWriter(w io.Writer) (io.WriteCloser, error)
}

// Uncompressed is the [Compression] that leaves bytes as they are, whatever a file's name.
type Uncompressed struct{}

// Suffix implements [Compression].
func (Uncompressed) Suffix() string { return "" }

// NewReader implements [Compression].
func (Uncompressed) NewReader(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil }

// NewWriter implements [Compression].
func (Uncompressed) NewWriter(w io.Writer) (io.WriteCloser, error) { return nopWriteCloser{w}, nil }

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// Gzip is the [Compression] of ".gz" files.
type Gzip struct {
	// Level runs from 1, the fastest, to 9, the smallest. Zero means 5.
	Level int
}

// Suffix implements [Compression].
func (Gzip) Suffix() string { return ".gz" }

// NewReader implements [Compression].
func (Gzip) NewReader(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

// NewWriter implements [Compression].
func (g Gzip) NewWriter(w io.Writer) (io.WriteCloser, error) {
	if g.Level == 0 {
		return gzip.NewWriter(w), nil
	}
	return gzip.NewWriterLevel(w, g.Level)
}

// Bzip2 is the [Compression] of ".bz2" files, which can only be read.
type Bzip2 struct{}

// Suffix implements [Compression].
func (Bzip2) Suffix() string { return ".bz2" }

// NewReader implements [Compression].
func (Bzip2) NewReader(r io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(r)), nil
}

// NewWriter implements [Compression]. It always fails.
func (Bzip2) NewWriter(io.Writer) (io.WriteCloser, error) {
	return nil, errBzip2
}

var errBzip2 = errors.New("bzip2 can be read but not written; use gzip or zstd")
