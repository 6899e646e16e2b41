package driver

import (
	"context"
	"io"

	"golang.org/x/text/encoding"

	"github.com/sluice-etl/sluice/plugin"
)

// A Format is the configuration of a way to keep records in bytes, such as CSV.
type Format interface {
	// Suffix ends the names that a writer makes up, as ".csv" does.
	Suffix() string

	// Inspect learns the columns of files, of which there is at least one, from as few of
	// them as it can. The same files must give the same answer in every process.
	Inspect(ctx context.Context, files []*Input, options ReadOptions) (Decoder, error)

	// Encoder checks that the format can hold table, and says how to write it.
	Encoder(table plugin.Table, options WriteOptions) (Encoder, error)
}

// A Decoder reads the files that its [Format] has inspected. Only Read is required. The
// funcs are called concurrently, and the caller adds the file's name to their errors.
type Decoder struct {
	Schema plugin.Schema

	// Split divides a large file that can be read anywhere into about want ranges, which
	// hold each record once, in order. [SplitLines] serves formats of one record a line.
	Split func(ctx context.Context, in *Input, want int) ([]Range, error)

	// Read sends the records of one range. Unless it calls out.Mark, they count from 1.
	// It must notice a file whose columns are not those of Schema.
	Read func(ctx context.Context, in *Input, part Range, out plugin.Sender[plugin.Record]) error

	// Locate renders a position in a range, as in "row 7". Nil means that ranges are
	// bytes and that positions are lines, counted from 1 at the start of the range.
	Locate func(in *Input, part Range, position int64) string

	// CREndsLine says that Read counts a lone CR as the end of a line, as it does LF and CRLF.
	CREndsLine bool
}

// A Range is a part of a file, from Start up to End, in the format's own unit: bytes, row
// groups. An End of 0 is the file's end, so the zero Range is the whole file.
type Range struct {
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end,omitempty"`
	// Records estimates the range's size, for progress. Zero means unknown.
	Records int64 `json:"-"`
}

// ReadOptions holds what the reader settles for all formats alike.
type ReadOptions struct {
	Env plugin.Env
	// Types holds the declared types, by column name, and under "*" that of all others.
	// The reader refuses a name that the schema turns out not to have.
	Types map[string]plugin.Type
	// Loose has a value that does not fit its declared type be read as text, and not rejected.
	Loose bool
	// SampleRows and SampleBytes end the sample that types are inferred from, whichever is
	// reached first. Both are positive.
	SampleRows, SampleBytes int64
}

// Declared returns the type that Types gives the column called name, if it gives one.
func (o ReadOptions) Declared(name string) (plugin.Type, bool) {
	t, ok := o.Types[name]
	if !ok {
		t, ok = o.Types["*"]
	}
	return t, ok
}

// WriteOptions holds what the writer settles for all formats alike.
type WriteOptions struct {
	Env plugin.Env
	// Encoding is nil for UTF-8, and is refused unless [Encoder.AnyEncoding] is set.
	Encoding encoding.Encoding
	// ByteOrderMark says that the Encoding needs one at the start of the file.
	ByteOrderMark bool
}

// An Encoder writes the files of one table. Its funcs are called concurrently.
//
// When several tasks fill one file, each writes a part. By default Begin writes the parts,
// and they simply stand in a row. A format for which that is not enough sets Trailer, or
// else BeginPart and Join.
type Encoder struct {
	// Header starts each file, but no later part.
	Header []byte

	// Begin starts a file, after its Header. w is not buffered.
	Begin func(w io.Writer) (RecordWriter, error)

	// Trailer writes what makes one file of several parts that stand in a row. The same
	// parts give the same bytes.
	Trailer func(ctx context.Context, w io.Writer, parts []*Input) error

	// BeginPart starts a part in a form that only Join reads, and Join writes the file
	// from all the parts in a row, even if there is only one.
	BeginPart func(w io.Writer) (RecordWriter, error)
	Join      func(w io.Writer, parts io.Reader) error

	// AnyEncoding says that the writers heed [WriteOptions.Encoding].
	AnyEncoding bool

	// ReadBack is the format that reads these files with the same values. Nil means the
	// format that made the Encoder. It is inspected with the table's kinds as
	// [ReadOptions.Types], which are Loose.
	ReadBack Format
}

// A RecordWriter writes one file or part. Its calls never overlap.
type RecordWriter interface {
	// Write is lent batch. It leaves out the records that the format cannot hold, writes
	// the others, and returns [plugin.BadRecords].
	Write(batch []plugin.Record) error
	// Close writes what is left, and releases the writer. It is also called after a
	// failure, when what it writes is thrown away. It does not close the [io.Writer].
	Close() error
}
