package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

const (
	// A page is small enough to be encoded and compressed within the processor's cache.
	pageBytes = 256 << 10
	pageRows  = 1 << 15
	// The pages of a wide table share openPageBytes, down to minPageBytes each.
	openPageBytes = 4 << 20
	minPageBytes  = 4 << 10

	// dictionaryRest is how many chunks of a column go without a dictionary after one
	// for which it did not pay.
	dictionaryRest = 7
)

// A chunkWriter collects one column of a row group.
type chunkWriter struct {
	*storage
	width     int
	pageBytes int
	converter *plugin.Converter
	packer    *packer

	// The page being filled: its values, and for each row whether it has one.
	plain   []byte
	defined []uint8
	kept    int // the length of plain before the last add

	// The chunk so far.
	pages      pages
	nulls      int64
	bounds     bounds
	dictionary dictionary
	plainOnly  bool
	resting    int
}

// add appends one column of records. A fault of any value leaves the chunk as it was.
func (c *chunkWriter) add(records []plugin.Record, column int) error {
	plain, rows := c.plain, len(c.defined)
	defined := slices.Grow(c.defined, len(records))[:rows+len(records)]
	for i := range records {
		v, err := c.converter.Convert(records[i].Get(column))
		if err != nil {
			return err
		}
		if v.IsNull() {
			defined[rows+i] = 0
			continue
		}
		defined[rows+i] = 1
		if plain, err = c.encode(plain, v); err != nil {
			return c.explain(v, err)
		}
	}
	c.kept, c.plain, c.defined = len(c.plain), plain, defined
	return nil
}

func (c *chunkWriter) explain(v plugin.Value, cause error) error {
	return c.target.Misfit(fmt.Errorf("%.64q cannot be stored: %w", v, cause))
}

// undo takes back the last add, which was of so many rows.
func (c *chunkWriter) undo(rows int) {
	c.plain, c.defined = c.plain[:c.kept], c.defined[:len(c.defined)-rows]
}

// makeRoom lets the page grow in a few steps, where append would take dozens.
func (c *chunkWriter) makeRoom() {
	if full := c.pageBytes + c.pageBytes/8; len(c.plain) > cap(c.plain)/2 && cap(c.plain) < full {
		c.plain = append(make([]byte, 0, min(8*cap(c.plain), full)), c.plain...)
	}
}

func (c *chunkWriter) pageIsFull() bool {
	return len(c.plain) >= c.pageBytes || len(c.defined) >= pageRows
}

// endPage encodes and compresses the rows that were added since the last page.
func (c *chunkWriter) endPage() (err error) {
	if len(c.defined) == 0 {
		return nil
	}
	p, count := c.packer, bytes.Count(c.defined, []byte{1})
	p.body = p.body[:0]
	if !c.target.NotNull {
		if p.runs, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(p.runs, c.defined); err != nil {
			return err
		}
		p.body = append(binary.LittleEndian.AppendUint32(p.body, uint32(len(p.runs))), p.runs...)
	}
	header := format.DataPageHeader{NumValues: int32(len(c.defined)), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}
	if header.Encoding, err = c.appendValues(count); err != nil {
		return err
	}
	c.nulls += int64(len(c.defined) - count)
	header.Statistics.NullCount = int64(len(c.defined) - count)
	c.plain, c.defined = c.plain[:0], c.defined[:0]
	page := format.PageHeader{Type: format.DataPage}
	page.DataPageHeader.Set(header)
	return p.pack(&c.pages, page, p.body)
}

// appendValues appends the page's values to its body, as dictionary indexes if that pays.
func (c *chunkWriter) appendValues(count int) (_ format.Encoding, err error) {
	p := c.packer
	if count > 0 && c.width != 1 && !c.plainOnly && c.resting == 0 {
		if known := len(c.dictionary.plain); c.index(count) {
			c.bounds.widen(c.dictionary.plain[known:], c.width, c.order)
			p.runs, err = new(rle.DictionaryEncoding).EncodeInt32(p.runs, p.indexes)
			p.body = append(p.body, p.runs...)
			return format.RLEDictionary, err
		}
		c.plainOnly = true
	}
	c.bounds.widen(c.plain, c.width, c.order)
	if c.width != 1 {
		p.body = append(p.body, c.plain...)
		return format.Plain, nil
	}
	for booleans := range slices.Chunk(c.plain, 8) {
		var packed byte
		for i, b := range booleans {
			packed |= b << i
		}
		p.body = append(p.body, packed)
	}
	return format.Plain, nil
}

// index puts the page's indexes in the packer, and reports whether a dictionary pays.
func (c *chunkWriter) index(count int) (pays bool) {
	p, d := c.packer, &c.dictionary
	onTrial := d.slots == nil
	if onTrial {
		d = &p.trial
		d.reset()
	}
	if p.indexes, pays = d.index(p.indexes[:0], c.plain, c.width, count); pays && onTrial {
		c.dictionary, p.trial = p.trial, dictionary{}
	}
	return pays
}

// flush writes the chunk, describes it, and starts the next.
func (c *chunkWriter) flush(out *countingWriter, rows int64) (format.ColumnChunk, error) {
	if err := c.endPage(); err != nil {
		return format.ColumnChunk{}, err
	}
	start := out.n
	meta := format.ColumnMetaData{
		Type: c.element.Type.V, PathInSchema: []string{c.element.Name}, Codec: c.packer.codec, NumValues: rows,
		Encoding: []format.Encoding{format.Plain, format.RLE}, Statistics: c.bounds.take(c.nulls, c.order),
	}
	if entries := len(c.dictionary.ends); entries > 0 {
		header := format.PageHeader{Type: format.DictionaryPage}
		header.DictionaryPageHeader.Set(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: format.Plain})
		var page pages
		err := c.packer.pack(&page, header, c.dictionary.plain)
		if err == nil {
			meta.TotalUncompressedSize, err = page.moveTo(out)
		}
		if err != nil {
			return format.ColumnChunk{}, err
		}
		meta.DictionaryPageOffset, meta.Encoding = start, append(meta.Encoding, format.RLEDictionary)
	}
	meta.DataPageOffset = out.n
	unpacked, err := c.pages.moveTo(out)
	if err != nil {
		return format.ColumnChunk{}, err
	}
	meta.TotalCompressedSize = out.n - start
	meta.TotalUncompressedSize += unpacked

	if c.resting = max(c.resting-1, 0); c.plainOnly && len(c.dictionary.ends) == 0 {
		c.resting = dictionaryRest
	}
	c.nulls, c.plainOnly = 0, false
	c.dictionary.reset()
	return format.ColumnChunk{MetaData: meta}, nil
}
