package postgres

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/sluice-etl/sluice/internal/tempfile"
)

// tapeMemory is how much of a tape stays in memory from batch to batch.
const tapeMemory = 256 << 10

// A tape holds the pieces that a loader has sent: the last in memory, and the others in a
// temporary file. One that is not recording holds nothing.
type tape struct {
	recording bool
	recent    []byte
	file      *tempfile.File
	spilled   int64
}

func (t *tape) size() int64 { return t.spilled + int64(len(t.recent)) }

func (t *tape) record(piece []byte) {
	if t.recording {
		t.recent = append(binary.AppendUvarint(t.recent, uint64(len(piece))), piece...)
	}
}

// spill frees the tape's memory, if it holds much.
func (t *tape) spill() (err error) {
	if len(t.recent) < tapeMemory {
		return nil
	}
	if t.file == nil {
		if t.file, err = tempfile.New(); err != nil {
			return err
		}
	}
	if _, err = t.file.WriteAt(t.recent, t.spilled); err == nil {
		t.spilled, t.recent = t.size(), t.recent[:0]
	}
	return err
}

// play lends to send each piece that the tape held when it had that size.
func (t *tape) play(size int64, send func(piece []byte) error) error {
	t.recording = false
	defer func() { t.recording = true }()
	in := bufio.NewReader(io.MultiReader(io.NewSectionReader(t.file, 0, t.spilled), bytes.NewReader(t.recent[:size-t.spilled])))
	var piece []byte
	for {
		length, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		piece = slices.Grow(piece[:0], int(length))[:length]
		if _, err := io.ReadFull(in, piece); err != nil {
			return err
		}
		if err := send(piece); err != nil {
			return err
		}
	}
}

func (t *tape) erase() { t.spilled, t.recent = 0, t.recent[:0] }

func (t *tape) close() { _ = t.file.Close() }
