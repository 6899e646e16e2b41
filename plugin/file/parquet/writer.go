package parquet

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
)

const (
	defaultRowGroupRows  = 1 << 17
	defaultRowGroupBytes = 32 << 20
	stripeBytes          = 16 << 10

	// decimalsKey lists, in a file's metadata, the string columns that hold decimals.
	decimalsKey = "sluice.v1.decimals"
)

// A layout is what the files of one table have in common.
type layout struct {
	source                plugin.Schema
	columns               []storage
	formats               plugin.Formats
	codec                 format.CompressionCodec
	groupRows, groupBytes int64
	// idle holds the chunk writers of finished files, whose buffers are large.
	idle idle.List[[]chunkWriter]
}

// Encoder implements [driver.Format].
func (f Format) Encoder(table plugin.Table, options driver.WriteOptions) (driver.Encoder, error) {
	if err := f.validate(); err != nil {
		return driver.Encoder{}, err
	}
	stored, err := f.storedSchema(table.Schema)
	if err != nil {
		return driver.Encoder{}, err
	}
	l := &layout{
		source: table.Schema, formats: options.Env.Formats,
		groupRows: cmp.Or(f.RowGroupRows, defaultRowGroupRows), groupBytes: cmp.Or(f.RowGroupBytes, defaultRowGroupBytes),
	}
	if f.dataX {
		l.formats = l.formats.DataX()
	}
	l.codec, _ = codecNamed(f.Codec)
	for _, c := range stored {
		l.columns = append(l.columns, store(c, f.TimeUnit))
	}
	chunks, err := l.newChunks()
	if err != nil {
		return driver.Encoder{}, err
	}
	l.idle.Put(&chunks)
	return driver.Encoder{Begin: l.begin, Trailer: l.trailer, ReadBack: Format{}}, nil
}

// storedSchema returns source under the names and types that f asks for.
func (f Format) storedSchema(source plugin.Schema) (plugin.Schema, error) {
	switch {
	case len(source) == 0:
		return nil, errors.New("a Parquet file needs columns, and the source declares none")
	case f.byPlace != nil && len(f.byPlace) != len(source):
		return nil, fmt.Errorf("%d columns are named for the Parquet file, but the source has %d", len(f.byPlace), len(source))
	}
	stored, taken := slices.Clone(source), map[string]bool{}
	copy(stored, f.byPlace)
	for i := range stored {
		if taken[stored[i].Name] {
			return nil, fmt.Errorf("two columns are called %q, which a Parquet file cannot tell apart; rename one", stored[i].Name)
		}
		taken[stored[i].Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(f.Types)) {
		i := stored.Index(name)
		if i < 0 {
			return nil, fmt.Errorf("a Parquet type is given for %q, but the columns are %s", name, strings.Join(stored.Names(), ", "))
		}
		stored[i] = f.Types[name].Column(stored[i].Name)
	}
	return stored, nil
}

func (l *layout) newChunks() ([]chunkWriter, error) {
	chunks, shared := make([]chunkWriter, len(l.columns)), newPacker(l.codec)
	for i := range chunks {
		s := &l.columns[i]
		converter, err := plugin.NewConverter(plugin.Conversion{From: l.source[i], To: s.target, Formats: l.formats})
		if err != nil {
			return nil, err
		}
		chunks[i] = chunkWriter{storage: s, width: widthOf(&s.element), converter: converter, packer: shared}
		chunks[i].pageBytes = min(max(openPageBytes/len(chunks), minPageBytes), pageBytes)
	}
	return chunks, nil
}

// footer describes a file of groups.
func (l *layout) footer(groups []format.RowGroup) *format.FileMetaData {
	footer := &format.FileMetaData{Version: 1, CreatedBy: "sluice version 1", RowGroups: groups, Schema: []format.SchemaElement{{Name: "schema"}}}
	footer.Schema[0].NumChildren.Set(int32(len(l.columns)))
	var decimals []string
	for _, s := range l.columns {
		footer.Schema = append(footer.Schema, s.element)
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: new(format.TypeDefinedOrder)})
		if s.decimalAsText() {
			decimals = append(decimals, s.element.Name)
		}
	}
	if decimals != nil {
		names, _ := json.Marshal(decimals) // strings always marshal
		footer.KeyValueMetadata = []format.KeyValue{{Key: decimalsKey, Value: string(names)}}
	}
	for i := range groups {
		groups[i].Ordinal = int16(i)
		footer.NumRows += groups[i].NumRows
	}
	return footer
}

// A writer fills one file, a row group at a time.
type writer struct {
	*layout
	buffer *bufio.Writer
	out    countingWriter
	chunks []chunkWriter
	groups []format.RowGroup
	// The row group being filled.
	rows, bytes int64
	failed      error
}

func (l *layout) begin(w io.Writer) (_ driver.RecordWriter, err error) {
	pw := &writer{layout: l, buffer: bufio.NewWriterSize(w, 64<<10)}
	if chunks := l.idle.Take(); chunks != nil {
		pw.chunks = *chunks
	} else if pw.chunks, err = l.newChunks(); err != nil {
		return nil, err
	}
	pw.out.w = pw.buffer
	_, err = io.WriteString(&pw.out, magic)
	return pw, err
}

// Write implements [driver.RecordWriter]. It takes a stripe of records a column at a time,
// and goes through one that has a bad record again, record by record.
func (w *writer) Write(batch []plugin.Record) error {
	var bad plugin.BadRecords
	for at, singly := 0, 0; at < len(batch) && w.failed == nil; {
		n := 1
		if at >= singly {
			n = w.stripe(batch[at:])
		}
		switch err := w.add(batch[at : at+n]); {
		case err == nil:
			w.failed = w.endRows(n)
		case !plugin.IsBadRecord(err):
			w.failed = err
		case n == 1:
			bad.Add(at, err)
		default:
			singly, n = at+n, 0
		}
		at += n
	}
	return cmp.Or(w.failed, bad.Err())
}

// stripe returns how many of records to take at once: no more than the processor's cache
// and the row group have room for.
func (w *writer) stripe(records []plugin.Record) int {
	records = records[:min(int64(len(records)), w.groupRows-w.rows)]
	room := min(stripeBytes, w.groupBytes-w.bytes)
	for i := range records {
		if room -= int64(records[i].ByteSize()); room <= 0 {
			return i + 1
		}
	}
	return len(records)
}

// add appends records to every chunk, or to none.
func (w *writer) add(records []plugin.Record) error {
	for i := range records {
		if n := records[i].Len(); n != len(w.chunks) {
			return plugin.BadRecord("", fmt.Errorf("it has %d values, and the file has %d columns", n, len(w.chunks)))
		}
	}
	for i := range w.chunks {
		if err := w.chunks[i].add(records, i); err != nil {
			for j := range i {
				w.chunks[j].undo(len(records))
			}
			return err
		}
	}
	return nil
}

// endRows follows the add of n records, and ends the pages and the row group that are full.
func (w *writer) endRows(n int) error {
	for i := range w.chunks {
		c := &w.chunks[i]
		if w.bytes += int64(len(c.plain) - c.kept + n); !c.pageIsFull() {
			c.makeRoom()
		} else if err := c.endPage(); err != nil {
			return err
		}
	}
	if w.rows += int64(n); w.rows < w.groupRows && w.bytes < w.groupBytes {
		return nil
	}
	return w.endGroup()
}

func (w *writer) endGroup() error {
	if w.rows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: w.rows, FileOffset: w.out.n}
	for i := range w.chunks {
		chunk, err := w.chunks[i].flush(&w.out, w.rows)
		if err != nil {
			return err
		}
		group.Columns = append(group.Columns, chunk)
		group.TotalByteSize += chunk.MetaData.TotalUncompressedSize
	}
	w.chunks[0].packer.release()
	group.TotalCompressedSize = w.out.n - group.FileOffset
	w.groups, w.rows, w.bytes = append(w.groups, group), 0, 0
	return w.buffer.Flush()
}

// Close implements [driver.RecordWriter].
func (w *writer) Close() error {
	if w.failed != nil {
		return w.failed
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	chunks := w.chunks
	w.idle.Put(&chunks)
	w.chunks, w.failed = nil, errors.New("the Parquet file is closed")
	if err := writeFooter(&w.out, w.footer(w.groups)); err != nil {
		return err
	}
	return w.buffer.Flush()
}

// trailer describes the row groups of parts in a new footer. Their own footers stay where
// they are: readers go by offsets, and so never see them.
func (l *layout) trailer(ctx context.Context, w io.Writer, parts []*driver.Input) error {
	var groups []format.RowGroup
	var offset int64
	for _, part := range parts {
		f, err := open(ctx, part, nil)
		if err != nil {
			return fmt.Errorf("%s: %w", part.Name, err)
		}
		for _, group := range f.groups {
			groups = append(groups, moved(group, offset))
		}
		offset += f.size
		if err := f.Close(); err != nil {
			return err
		}
	}
	return writeFooter(w, l.footer(groups))
}

// moved returns group as it is described once it lies so many bytes later in a file.
func moved(group format.RowGroup, by int64) format.RowGroup {
	group.FileOffset += by
	for i := range group.Columns {
		meta := &group.Columns[i].MetaData
		if meta.DataPageOffset += by; meta.DictionaryPageOffset > 0 {
			meta.DictionaryPageOffset += by
		}
	}
	return group
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}
