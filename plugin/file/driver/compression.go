package driver

import "io"

// A Compression packs the bytes of a file.
type Compression interface {
	// Suffix ends the names of such files, as ".gz" does.
	Suffix() string
	// NewReader unpacks r, which may hold several packed streams in a row.
	NewReader(r io.Reader) (io.ReadCloser, error)
	// NewWriter packs one stream. Closing it does not close w. One that has a method
	// Reset(io.Writer) is used again after that.
	NewWriter(w io.Writer) (io.WriteCloser, error)
}
