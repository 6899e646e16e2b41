package container

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/tempfile"
)

// spoolMemory is how many bytes of an attempt's rejects wait in memory.
const spoolMemory = 1 << 20

// A spool holds rejects until their attempt has ended: the first in memory and the rest
// in a temporary file, so that memory does not grow with their number.
type spool struct {
	mu    sync.Mutex
	first []exchanger.Reject
	bytes int
	file  *tempfile.File
	out   *bufio.Writer
}

func (s *spool) add(r exchanger.Reject) (err error) {
	const overhead = 256
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes < spoolMemory {
		s.first = append(s.first, r)
		s.bytes += overhead + len(r.Record) + len(r.Raw)
		return nil
	}
	if s.file == nil {
		if s.file, err = tempfile.New(); err != nil {
			return fmt.Errorf("keep rejects: %w", err)
		}
		s.out = bufio.NewWriter(s.file)
	}
	line, err := r.MarshalJSON()
	if err == nil {
		_, err = s.out.Write(line)
	}
	if err != nil {
		return fmt.Errorf("keep rejects: %w", err)
	}
	return nil
}

// each calls visit with each reject, until it fails. Nothing may be added meanwhile.
func (s *spool) each(visit func(exchanger.Reject) error) error {
	for _, r := range s.first {
		if err := visit(r); err != nil {
			return err
		}
	}
	if s.file == nil {
		return nil
	}
	if err := s.out.Flush(); err != nil {
		return fmt.Errorf("keep rejects: %w", err)
	}
	return decodeEach(io.NewSectionReader(s.file, 0, 1<<62), visit)
}

func (s *spool) close() { _ = s.file.Close() }

// decodeEach calls visit with each JSON value of in, until it fails.
func decodeEach[V any](in io.Reader, visit func(V) error) error {
	for decoder := json.NewDecoder(in); ; {
		var value V
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read a stored %T: %w", value, err)
		}
		if err := visit(value); err != nil {
			return err
		}
	}
}
