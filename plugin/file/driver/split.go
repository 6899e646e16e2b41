package driver

import (
	"bufio"
	"context"
	"errors"
	"io"
)

// SplitLines divides a text file into about want ranges that end at line feeds. It leaves
// one whole whose encoding could hide them.
func SplitLines(ctx context.Context, in *Input, want int) ([]Range, error) {
	return SplitText(ctx, in, want, "", func(r io.Reader, _ int64) (int64, bool, error) {
		lines := bufio.NewReader(r)
		for skipped := int64(0); ; {
			line, err := lines.ReadSlice('\n')
			skipped += int64(len(line))
			if err == io.EOF {
				return skipped, false, nil
			}
			if !errors.Is(err, bufio.ErrBufferFull) {
				return skipped, err == nil, err
			}
		}
	})
}

// SplitText divides a text file into about want ranges, at the starts of records. find reads
// the stored bytes from offset on, and says how many lie before one, if it can tell. It
// may look for line ends and for the characters in marks.
func SplitText(ctx context.Context, in *Input, want int, marks string, find func(r io.Reader, offset int64) (int64, bool, error)) ([]Range, error) {
	ranges := []Range{{}}
	if can, err := in.CanCut(ctx, marks+"\r\n"); !can || err != nil {
		return ranges, err
	}
	for i := 1; i < want; i++ {
		last := &ranges[len(ranges)-1]
		offset := in.Size * int64(i) / int64(want)
		if offset < max(last.Start, int64(len("\uFEFF"))) {
			continue
		}
		r, err := in.Open(ctx, Range{Start: offset})
		if err != nil {
			return nil, err
		}
		skipped, found, err := find(r, offset)
		_ = r.Close()
		if err != nil {
			return nil, err
		}
		if cut := offset + skipped; found && cut > last.Start && cut < in.Size {
			last.End = cut
			ranges = append(ranges, Range{Start: cut})
		}
	}
	return ranges, nil
}
