package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/text/encoding"
)

// An Input is one file, or one entry of an archive, as a [Format] sees it: unpacked.
type Input struct {
	// Name is for messages.
	Name string
	// Size counts the bytes as they are stored. It is negative for a stream.
	Size int64

	open    func(ctx context.Context, offset int64) (io.ReadCloser, error)
	openAt  func(ctx context.Context) (ReaderAtCloser, error) // nil unless seekable
	charset encoding.Encoding                                 // nil for UTF-8
	stream  *recording                                        // nil for what can be opened twice

	spoolLock sync.Mutex
	spool     *os.File // a stream's copy, kept until the reader closes

	linesLock sync.Mutex
	lines     map[int64]int64 // by offset, the line ends before it
}

// seekable reports whether in can be opened at an offset, and so be split.
func (in *Input) seekable() bool { return in.openAt != nil }

// Open reads the bytes of part, which is the zero Range unless in is seekable. While the
// format inspects them, streams too can be opened again and again.
func (in *Input) Open(ctx context.Context, part Range) (io.ReadCloser, error) {
	r, err := in.open(ctx, part.Start)
	if err != nil || part.End == 0 {
		return r, err
	}
	return readCloser{&exactReader{r, part.End - part.Start}, r.Close}, nil
}

// OpenText is Open for text: it drops a byte-order mark and decodes to UTF-8. Bytes that
// the encoding lacks come out as bytes that UTF-8 lacks, for the format to report with
// [ErrEncoding]. part is the whole file, or one that [SplitLines] gave.
func (in *Input) OpenText(ctx context.Context, part Range) (io.ReadCloser, error) {
	r, err := in.Open(ctx, part)
	if err != nil || part.Start > 0 && in.charset == nil {
		return r, err
	}
	var text io.Reader = r
	var charset encoding.Encoding
	if part.Start == 0 {
		text, charset, err = findCharset(r, in.charset)
	} else {
		charset, err = in.storedCharset(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return readCloser{decodeText(text, charset), r.Close}, nil
}

// storedCharset returns the encoding of a seekable file, or nil for UTF-8.
func (in *Input) storedCharset(ctx context.Context) (encoding.Encoding, error) {
	r, err := in.Open(ctx, Range{End: min(in.Size, int64(len(byteOrderMark)))})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	_, charset, err := findCharset(r, in.charset)
	return charset, err
}

// OpenAt opens in for random access, and returns its unpacked size. What is not seekable
// is first copied to a temporary file.
func (in *Input) OpenAt(ctx context.Context) (ReaderAtCloser, int64, error) {
	if in.seekable() {
		r, err := in.openAt(ctx)
		return r, in.Size, err
	}
	if in.stream == nil {
		f, size, err := in.copyToDisk(ctx)
		return temporaryFile{f}, size, err
	}
	in.spoolLock.Lock()
	defer in.spoolLock.Unlock()
	if in.spool == nil {
		in.stream.stopRecording()
		f, _, err := in.copyToDisk(ctx)
		if err != nil {
			return nil, 0, err
		}
		in.spool = f
	}
	size, err := in.spool.Seek(0, io.SeekEnd)
	return keptOpen{in.spool}, size, err
}

func (in *Input) copyToDisk(ctx context.Context) (*os.File, int64, error) {
	r, err := in.open(ctx, 0)
	if err != nil {
		return nil, 0, err
	}
	defer r.Close()
	f, err := createTemporary()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(f, contextReader{ctx, r})
	if err != nil {
		return nil, 0, errors.Join(err, temporaryFile{f}.Close())
	}
	return f, size, nil
}

// Line returns the number, in the whole file, of a line of part.
func (in *Input) Line(ctx context.Context, part Range, line int64) (int64, error) {
	if part.Start == 0 {
		return line, nil
	}
	in.linesLock.Lock()
	defer in.linesLock.Unlock()
	var from int64
	for offset := range in.lines {
		if offset <= part.Start {
			from = max(from, offset)
		}
	}
	before := lineCounter(in.lines[from])
	if from < part.Start {
		r, err := in.Open(ctx, Range{Start: from, End: part.Start})
		if err != nil {
			return 0, err
		}
		defer r.Close()
		if _, err := io.Copy(&before, contextReader{ctx, r}); err != nil {
			return 0, err
		}
		if in.lines == nil {
			in.lines = map[int64]int64{}
		}
		in.lines[part.Start] = int64(before)
	}
	return int64(before) + line, nil
}

// locate renders a line of part for people.
func (in *Input) locate(ctx context.Context, part Range, line int64) string {
	absolute, err := in.Line(ctx, part, line)
	if err != nil {
		return fmt.Sprintf("line %d after byte %d", line, part.Start)
	}
	return fmt.Sprintf("line %d", absolute)
}

// explain adds the file's name to an error from part, and its line where that is known.
func (in *Input) explain(ctx context.Context, part Range, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s %s: %w", in.Name, in.locate(ctx, part, at.line), at.err)
	}
	return fmt.Errorf("%s: %w", in.Name, err)
}

// SplitLines divides a text file into about want ranges that end at line feeds. It leaves
// one whole whose encoding could hide them.
func SplitLines(ctx context.Context, in *Input, want int) ([]Range, error) {
	return splitText(ctx, in, want, "", func(r io.Reader, _ int64) (int64, bool, error) {
		lines := bufio.NewReader(r)
		for skipped := int64(0); ; {
			line, err := lines.ReadSlice('\n')
			skipped += int64(len(line))
			if !errors.Is(err, bufio.ErrBufferFull) {
				return skipped, err == nil, ignoreEOF(err)
			}
		}
	})
}

// splitText cuts in at the record boundaries that find reports: it reads r, which starts
// at offset, and returns how many bytes lie before one. It looks for line ends and marks.
func splitText(ctx context.Context, in *Input, want int, marks string, find func(r io.Reader, offset int64) (int64, bool, error)) ([]Range, error) {
	ranges := []Range{{}}
	if !in.seekable() {
		return ranges, nil
	}
	if charset, err := in.storedCharset(ctx); err != nil || !standsAlone(marks+"\r\n", charset) {
		return ranges, err
	}
	for i := 1; i < want; i++ {
		last := &ranges[len(ranges)-1]
		offset := in.Size * int64(i) / int64(want)
		if offset < max(last.Start, int64(len(byteOrderMark))) {
			continue
		}
		r, err := in.Open(ctx, Range{Start: offset})
		if err != nil {
			return nil, err
		}
		skipped, found, err := find(contextReader{ctx, r}, offset)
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

func ignoreEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection, not the end.
		return nil
	}
	return err
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.r.Read(p)
}

// An exactReader reads so many bytes, and fails if there are fewer.
type exactReader struct {
	r    io.Reader
	left int64
}

func (e *exactReader) Read(p []byte) (int, error) {
	if e.left == 0 {
		return 0, io.EOF
	}
	n, err := e.r.Read(p[:min(int64(len(p)), e.left)])
	e.left -= int64(n)
	if err != nil && ignoreEOF(err) == nil && e.left > 0 {
		err = fmt.Errorf("it ends %d bytes early; was it changed while it was read?", e.left)
	}
	return n, err
}

func createTemporary() (*os.File, error) {
	f, err := os.CreateTemp("", "sluice-*")
	if err == nil {
		// Where an open file can lose its name, not even a killed process leaves it behind.
		_ = os.Remove(f.Name())
	}
	return f, err
}

type temporaryFile struct{ *os.File }

func (t temporaryFile) Close() error {
	defer os.Remove(t.Name())
	return t.File.Close()
}

type keptOpen struct{ io.ReaderAt }

func (keptOpen) Close() error { return nil }
