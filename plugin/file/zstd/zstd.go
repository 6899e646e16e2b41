// Package zstd is the Zstandard compression for package file.
package zstd

import (
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/sluice-etl/sluice/plugin/file"
)

// Compression is the [driver.Compression] of ".zst" files.
type Compression struct {
	// Level runs from 1, the fastest, to 22, the smallest. Zero means 3.
	Level int
}

// maxWindow is the most memory that a file can ask of its reader: the limit of zstd itself.
const maxWindow = 128 << 20

// Suffix implements [driver.Compression].
func (Compression) Suffix() string { return ".zst" }

// NewReader implements [driver.Compression].
func (Compression) NewReader(r io.Reader) (io.ReadCloser, error) {
	// Channels are the parallelism; the library's own would multiply the memory.
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

// NewWriter implements [driver.Compression].
func (c Compression) NewWriter(w io.Writer) (io.WriteCloser, error) {
	level := zstd.SpeedDefault
	if c.Level != 0 {
		level = zstd.EncoderLevelFromZstd(c.Level)
	}
	return zstd.NewWriter(w, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithZeroFrames(true))
}

// Extension lets filereader and filewriter use "compress": "zstd" and ".zst" files.
func Extension() file.Extension { return file.CompressionExtension("zstd", Compression{}) }
