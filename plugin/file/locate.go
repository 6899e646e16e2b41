package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
)

func (s *source) locate(task plugin.Task, position int64) string {
	table, sh, err := s.shareOf(task)
	if err != nil || int(position>>positionBits) >= sh.Files {
		return task.Split.Label
	}
	f := table.files[sh.File+int(position>>positionBits)]
	position &= 1<<positionBits - 1
	if table.decoder.Locate != nil {
		return f.Name + " " + table.decoder.Locate(&f.Input, sh.Range, position)
	}
	return f.Name + " " + table.locateLine(s.lifetime, f, sh.Range, position)
}

// explain adds the name of f to an error from part, and its line where that is known.
func (t *sourceTable) explain(ctx context.Context, f sourceFile, part driver.Range, err error) error {
	if at, ok := errors.AsType[*driver.LineError](err); ok {
		return fmt.Errorf("%s %s: %w", f.Name, t.locateLine(ctx, f, part, at.Line), at.Err)
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}

// locateLine renders a line of part as counted from the top of f.
func (t *sourceTable) locateLine(ctx context.Context, f sourceFile, part driver.Range, line int64) string {
	before, err := f.linesBefore(ctx, part.Start, t.decoder.CREndsLine)
	if err != nil {
		return fmt.Sprintf("line %d after byte %d", line, part.Start)
	}
	return fmt.Sprintf("line %d", before+line)
}

// A lineIndex remembers what has been counted of a file, since each reject asks again.
type lineIndex struct {
	mu     sync.Mutex
	before map[int64]int64 // by offset
}

// linesBefore counts the lines up to offset, where one starts.
func (in *input) linesBefore(ctx context.Context, offset int64, crEndsLine bool) (int64, error) {
	index := &in.lines
	index.mu.Lock()
	defer index.mu.Unlock()
	if lines, known := index.before[offset]; known || offset == 0 {
		return lines, nil
	}
	var from int64
	for counted := range index.before {
		if counted < offset {
			from = max(from, counted)
		}
	}
	r, err := in.Open(ctx, driver.Range{Start: from, End: offset})
	if err != nil {
		return 0, err
	}
	defer r.Close()
	counter := lineCounter{lines: index.before[from], crEndsLine: crEndsLine}
	if _, err := io.Copy(&counter, r); err != nil {
		return 0, err
	}
	if index.before == nil {
		index.before = map[int64]int64{}
	}
	index.before[offset] = counter.lines
	return counter.lines, nil
}

type lineCounter struct {
	lines      int64
	crEndsLine bool
	afterCR    bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	if !c.crEndsLine {
		c.lines += int64(bytes.Count(p, []byte{'\n'}))
		return len(p), nil
	}
	if c.lines += delimited.CountLines(p); c.afterCR && bytes.HasPrefix(p, []byte{'\n'}) {
		c.lines--
	}
	c.afterCR = bytes.HasSuffix(p, []byte{'\r'})
	return len(p), nil
}
