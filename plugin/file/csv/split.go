package csv

import (
	"cmp"
	"context"
	"io"

	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
)

func (d *decoder) split(ctx context.Context, in *driver.Input, want int) ([]driver.Range, error) {
	text, err := in.OpenText(ctx, driver.Range{})
	if err != nil {
		return nil, err
	}
	defer text.Close()
	var s delimited.Scanner
	s.Reset(text, d.dialect)
	// Only here are the lines of a faulty header counted from the top, and not from a cut.
	top, err := d.readTop(&s)
	if err == nil {
		_, _, err = d.layout(top)
	}
	if err != nil {
		return []driver.Range{{}}, scanFault(&s, err)
	}
	// Decoded text is at least half as long as it was stored.
	rowsStart := 2*s.Offset() + int64(len(byteOrderMark))
	cutter := delimited.Cutter{Dialect: s.Dialect}
	ranges, err := driver.SplitText(ctx, in, want, s.Marks(), func(r io.Reader, offset int64) (int64, bool, error) {
		if offset < rowsStart {
			return 0, false, nil
		}
		return cutter.Boundary(r, offset)
	})
	return estimateRecords(ranges, in.Size, d.recordSize), err
}

func estimateRecords(ranges []driver.Range, size, recordSize int64) []driver.Range {
	for i, r := range ranges {
		if recordSize > 0 {
			ranges[i].Records = (cmp.Or(r.End, size) - r.Start) / recordSize
		}
	}
	return ranges
}
