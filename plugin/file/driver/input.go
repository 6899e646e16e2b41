package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// An Input is one file, or one entry of an archive, as a [Format] sees it: unpacked.
// Its funcs may be called concurrently, and what they open is read until ctx ends.
type Input struct {
	// Name is for messages.
	Name string
	// Size counts the bytes as they are stored. It is negative for a stream.
	Size int64

	// Open reads the bytes of part, which is the zero Range unless the file was split.
	// While the format inspects them, streams too can be opened again and again.
	Open func(ctx context.Context, part Range) (io.ReadCloser, error)

	// OpenText is Open for text: it drops a byte-order mark and decodes to UTF-8. Bytes that
	// the encoding lacks come out as bytes that UTF-8 lacks, for the format to report with
	// [ErrEncoding]. part is the whole file, or one that [SplitText] gave.
	OpenText func(ctx context.Context, part Range) (io.ReadCloser, error)

	// OpenAt opens the file for random access, and returns its unpacked size. What its
	// store cannot read so is first copied to a temporary file.
	OpenAt func(ctx context.Context) (ReaderAtCloser, int64, error)

	// CanCut reports whether the file can be opened at any offset, and the characters in
	// marks be found there without decoding.
	CanCut func(ctx context.Context, marks string) (bool, error)
}

// ErrEncoding is the cause to give for text from [Input.OpenText] that is not UTF-8.
var ErrEncoding = errors.New(`the bytes are not text in the file's encoding; set "encoding" to the right one, such as "GBK" or "windows-1252" (the default is UTF-8)`)

// A LineError is a fault that ends the reading of a file. The reader names the file, and
// the line as counted from its top.
type LineError struct {
	// Line counts from 1 at the start of the range that is read.
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }
