package file

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A piece is a staged file: a whole output file, or a part of one.
type piece struct {
	// Name lies in the staging directory.
	Name string `json:"name"`
	// Folder is the partition, such as "day=2024-03-05".
	Folder string `json:"folder,omitempty"`
	// Header is how many bytes to leave out when the piece follows another.
	Header int64 `json:"header,omitempty"`
	Size   int64 `json:"size"`
}

// A pieceWriter writes a piece.
type pieceWriter struct {
	piece
	packer
	upload   driver.Upload
	buffered *bufio.Writer
	records  driver.RecordWriter // nil for a piece that is made of others
}

func (s *sink) staged(p piece) string { return path.Join(s.staging(), p.Name) }

// newPieceName returns a name that no other attempt has, even at the same task.
func newPieceName() string { return strings.ToLower(rand.Text()) }

func newPieceWriter(name string, upload driver.Upload, compression driver.Compression) *pieceWriter {
	buffered := bufio.NewWriterSize(upload, 32<<10)
	return &pieceWriter{piece: piece{Name: name}, packer: packer{out: buffered, compression: compression}, upload: upload, buffered: buffered}
}

// create starts a piece. A lasting one is going to be synced as it is.
func (s *sink) create(ctx context.Context, compression driver.Compression, lasting bool) (*pieceWriter, error) {
	name := newPieceName()
	upload, err := s.volume.Create(ctx, s.staged(piece{Name: name}))
	if err != nil {
		return nil, err
	}
	if local, ok := upload.(*localUpload); ok {
		local.lasting = lasting
	}
	return newPieceWriter(name, upload, compression), nil
}

// beginPiece starts a piece of t for records. A leading one is known to start its file.
func (s *sink) beginPiece(ctx context.Context, t *target, folder string, leading bool) (*pieceWriter, error) {
	begin, compression := t.encoder.Begin, t.compression
	isPart := !s.config.filePerTask()
	if isPart && !t.concatenates() {
		compression = Uncompressed{}
	}
	if isPart && t.encoder.BeginPart != nil {
		begin = t.encoder.BeginPart
	}
	w, err := s.create(ctx, compression, s.env.Durable || !isPart || leading && t.joinsInPlace())
	if err != nil {
		return nil, err
	}
	w.Folder = folder
	return w, w.start(ctx, t.encoder.Header, isPart && !leading, begin)
}

// start writes the header, if need be so that it can be cut off, and begins the records.
// If it fails, it has aborted w.
func (w *pieceWriter) start(ctx context.Context, header []byte, cut bool, begin func(io.Writer) (driver.RecordWriter, error)) (err error) {
	if len(header) > 0 {
		_, err = w.Write(header)
	}
	if err == nil && cut {
		err = w.endStream()
		w.Header = w.size
	}
	if err == nil {
		var records driver.RecordWriter
		if records, err = begin(&w.packer); err == nil {
			w.records = records
			return nil
		}
	}
	return errors.Join(err, w.abort(ctx))
}

// commit ends the piece, or else aborts it.
func (w *pieceWriter) commit(ctx context.Context) (_ piece, err error) {
	if records := w.records; records != nil {
		w.records, err = nil, records.Close()
	}
	for _, step := range []func() error{w.close, w.buffered.Flush, w.upload.Commit} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return piece{}, errors.Join(err, w.abort(ctx))
	}
	w.Size = w.size
	return w.piece, nil
}

func (w *pieceWriter) abort(ctx context.Context) error {
	w.discard(w.records)
	return w.upload.Abort(context.WithoutCancel(ctx))
}
