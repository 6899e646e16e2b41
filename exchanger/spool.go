package exchanger

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// spoolMemory is how many bytes of an attempt's rejects wait in memory.
const spoolMemory = 1 << 20

// A spool holds rejects until their attempt has ended: the first in memory and the rest
// in a temporary file, so that memory does not grow with their number.
type spool struct {
	first []Reject
	bytes int
	file  *os.File
	out   *bufio.Writer
}

// countReject reports whether the reject is to be kept.
func (t *Tally) countReject(op Op) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Rejected++
	if op != OpWrite {
		t.counts.Read++ // it never reached the channel, where the others are counted
	}
	return t.counts.Rejected <= t.Keep
}

func (t *Tally) keepReject(r Reject) (err error) {
	const overhead = 256
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.rejects
	if s.bytes < spoolMemory {
		s.first = append(s.first, r)
		s.bytes += overhead + len(r.Record) + len(r.Raw)
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "sluice-rejects-"); err != nil {
			return fmt.Errorf("keep rejects: %w", err)
		}
		// Where an open file can be removed, even a crash leaves no data behind.
		_ = os.Remove(s.file.Name())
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

// Rejects calls visit with each reject that was kept, until it fails. It must not be
// called while the attempt is reading or writing.
func (t *Tally) Rejects(visit func(Reject) error) error {
	s := &t.rejects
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
	return ReadRejects(io.NewSectionReader(s.file, 0, 1<<62), visit)
}

// ReadRejects calls visit with each reject of a rejects file, until it fails.
func ReadRejects(file io.Reader, visit func(Reject) error) error {
	for decoder := json.NewDecoder(file); ; {
		var r Reject
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read rejects: %w", err)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
}

// Close frees the rejects.
func (t *Tally) Close() {
	if file := t.rejects.file; file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
	t.rejects = spool{}
}
