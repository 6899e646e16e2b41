package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// assemble sets f.whole, unless f is already published.
func (s *sink) assemble(ctx context.Context, f *outputFile) (err error) {
	if f.pieces == nil {
		w, err := s.beginPiece(ctx, f.target, "", true)
		if err != nil {
			return err
		}
		empty, err := w.commit(ctx)
		if f.pieces = []piece{empty}; err != nil {
			return err
		}
	}
	first := s.staged(f.pieces[0])
	switch info, err := s.volume.Stat(ctx, first); {
	case errors.Is(err, fs.ErrNotExist):
		return s.checkPublished(ctx, f)
	case err != nil:
		return err
	case info.Size < f.pieces[0].Size:
		return fmt.Errorf("%s has %d of its %d bytes; start the job over", first, info.Size, f.pieces[0].Size)
	}

	t := f.target
	lone := len(f.pieces) == 1 && (t.concatenates() || t.encoder.BeginPart == nil && t.compression.Suffix() == "")
	if f.whole = first; lone || s.config.filePerTask() {
		return nil
	}
	sections := make([]driver.Section, len(f.pieces))
	for i, p := range f.pieces {
		if sections[i] = (driver.Section{Name: s.staged(p), End: p.Size}); i > 0 {
			sections[i].Start = p.Header
		}
	}
	if f.whole, err = s.joinInPlace(ctx, t, sections); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	joined, err := s.join(ctx, t, sections)
	f.whole = s.staged(joined)
	return err
}

// joinInPlace has the store put the sections in a row, and returns the name of the result.
func (s *sink) joinInPlace(ctx context.Context, t *target, sections []driver.Section) (string, error) {
	if !t.joinsInPlace() || !s.volume.local && s.volume.Concat == nil {
		return "", errors.ErrUnsupported
	}
	if !t.concatenates() {
		trailer, err := s.writePiece(ctx, Uncompressed{}, func(w io.Writer) error { return t.encoder.Trailer(ctx, w, s.inputs(sections)) })
		if err != nil {
			return "", err
		}
		sections = append(slices.Clip(sections), driver.Section{Name: s.staged(trailer), End: trailer.Size})
	}
	if s.volume.local {
		return sections[0].Name, s.volume.appendTo(ctx, sections)
	}
	whole := s.staged(piece{Name: newPieceName()})
	return whole, s.volume.Concat(ctx, whole, sections)
}

func (s *sink) inputs(sections []driver.Section) []*driver.Input {
	parts := make([]*driver.Input, len(sections))
	for i, section := range sections {
		parts[i] = &s.volume.input(section.Name, section.End).Input
	}
	return parts
}

// join writes a new piece from the sections of others.
func (s *sink) join(ctx context.Context, t *target, sections []driver.Section) (piece, error) {
	compression := t.compression
	if t.concatenates() {
		compression = Uncompressed{}
	}
	return s.writePiece(ctx, compression, func(w io.Writer) error {
		parts := &sectionsReader{ctx: ctx, volume: s.volume, sections: sections}
		defer parts.close()
		if t.encoder.Join != nil {
			return t.encoder.Join(w, parts)
		}
		if _, err := io.CopyBuffer(w, parts, make([]byte, 256<<10)); err != nil || t.encoder.Trailer == nil {
			return err
		}
		return t.encoder.Trailer(ctx, w, s.inputs(sections))
	})
}

func (s *sink) writePiece(ctx context.Context, compression driver.Compression, write func(io.Writer) error) (piece, error) {
	w, err := s.create(ctx, compression, true)
	if err != nil {
		return piece{}, err
	}
	if err := write(w); err != nil {
		return piece{}, errors.Join(err, w.abort(ctx))
	}
	return w.commit(ctx)
}

// A sectionsReader reads sections in a row, with one file open at a time.
type sectionsReader struct {
	ctx      context.Context
	volume   volume
	sections []driver.Section // those that have not been opened
	open     io.ReadCloser
}

func (r *sectionsReader) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if r.open == nil {
			err = r.next()
		} else if n, err = r.open.Read(p); err != nil {
			r.close()
			err = ignoreEOF(err)
		}
	}
	return n, err
}

func (r *sectionsReader) next() (err error) {
	if len(r.sections) == 0 {
		return io.EOF
	}
	section := r.sections[0]
	r.sections = r.sections[1:]
	if r.open, err = r.volume.input(section.Name, section.End).Open(r.ctx, driver.Range{End: section.End}); err == nil {
		_, err = io.CopyN(io.Discard, r.open, section.Start)
	}
	return err
}

func (r *sectionsReader) close() {
	if r.open != nil {
		_ = r.open.Close()
	}
	r.open = nil
}
