package file

import (
	"archive/zip"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Zip is the [driver.Compression] of ".zip" archives. A reader takes each entry for a file of its
// own, and a writer writes one entry.
type Zip struct {
	// Entry names the entry that is written. Empty means a name after the archive's.
	Entry string
}

// Suffix implements [driver.Compression].
func (Zip) Suffix() string { return ".zip" }

// NewReader implements [driver.Compression]. It always fails, since an archive is no stream.
func (Zip) NewReader(io.Reader) (io.ReadCloser, error) {
	return nil, errors.New("an archive inside an archive cannot be read; unpack the outer one")
}

// NewWriter implements [driver.Compression].
func (z Zip) NewWriter(w io.Writer) (io.WriteCloser, error) {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.DefaultCompression)
	})
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: cmp.Or(z.Entry, "data"), Method: zip.Deflate, Modified: time.Now()})
	return struct {
		io.Writer
		io.Closer
	}{entry, archive}, err
}

func isZip(c driver.Compression) bool {
	_, ok := c.(interface{ archive() })
	return ok
}

func (Zip) archive() {}

func openZip(r io.ReaderAt, size int64) (*zip.Reader, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // Entries are never written out.
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return archive, nil
}
