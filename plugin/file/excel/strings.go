package excel

import (
	"fmt"
	"io"
	"slices"

	"github.com/sluice-etl/sluice/internal/tempfile"
)

const (
	// heldStringBytes is how much of the shared strings stays in memory. Those that repeat
	// most come first, and the rest wait in a temporary file.
	heldStringBytes = 16 << 20
	spillBytes      = 256 << 10
	maxStrings      = 1 << 27
)

// sharedStrings is the table that text cells refer to. It is read only as far as it is needed.
type sharedStrings struct {
	open    func() (io.Reader, error) // nil if the workbook has none
	scanner xmlScanner
	ends    []uint32 // of each string, in head, spill and tail joined

	head    []byte
	spill   *tempfile.File
	spilled int64
	tail    []byte
}

// appendString appends the string with index i.
func (s *sharedStrings) appendString(dst []byte, i int) ([]byte, error) {
	for i >= len(s.ends) {
		if err := s.readOne(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return dst, fmt.Errorf("%w: a cell refers to string %d of %d", errXML, i, len(s.ends))
		} else if err != nil {
			return dst, err
		}
	}
	start, end := int64(0), int64(s.ends[i])
	if i > 0 {
		start = int64(s.ends[i-1])
	}
	switch head := int64(len(s.head)); {
	case end <= head:
		return append(dst, s.head[start:end]...), nil
	case start >= head+s.spilled:
		return append(dst, s.tail[start-head-s.spilled:][:end-start]...), nil
	default:
		grown := slices.Grow(dst, int(end-start))[:len(dst)+int(end-start)]
		_, err := s.spill.ReadAt(grown[len(dst):], start-head)
		return grown, err
	}
}

func (s *sharedStrings) readOne() (err error) {
	if s.open == nil {
		return io.EOF
	}
	if s.scanner.r == nil {
		if s.scanner.r, err = s.open(); err != nil {
			return err
		}
	}
	for err = s.scanner.next(); err == nil && !s.scanner.opens("si"); {
		err = s.scanner.next()
	}
	if err == nil {
		err = s.scanner.readString("si")
	}
	if err != nil {
		return err
	}
	return s.add(s.scanner.text)
}

func (s *sharedStrings) add(text []byte) (err error) {
	if len(s.ends) == maxStrings {
		return fmt.Errorf("the workbook has more than %d different strings", maxStrings)
	}
	if len(s.head) < heldStringBytes {
		s.head = append(s.head, text...)
	} else {
		s.tail = append(s.tail, text...)
	}
	if s.ends = append(s.ends, uint32(int64(len(s.head)+len(s.tail))+s.spilled)); len(s.tail) < spillBytes {
		return nil
	}
	if s.spill == nil {
		if s.spill, err = tempfile.New(); err != nil {
			return err
		}
	}
	_, err = s.spill.Write(s.tail)
	s.spilled, s.tail = s.spilled+int64(len(s.tail)), s.tail[:0]
	return err
}

// verify reads on to the checksum of what has been used.
func (s *sharedStrings) verify() error {
	if s.scanner.r == nil {
		return nil
	}
	_, err := io.Copy(io.Discard, s.scanner.r)
	return err
}

func (s *sharedStrings) close() error {
	return s.spill.Close()
}
