package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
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
	last    int // where the last row's value starts

	// The chunk so far. The pages' buffers are kept for the next.
	pages      [][]byte
	unpacked   int64
	nulls      int64
	bounds     bounds
	dictionary dictionary
	plainOnly  bool
	resting    int
}

// A packer holds the buffers in which the chunks of one writer finish their pages.
type packer struct {
	compressor
	body, runs []byte
	indexes    []int32
}

// add appends a row's value. A fault of the value leaves the chunk as it was.
func (c *chunkWriter) add(v plugin.Value) (err error) {
	if v, err = c.converter.Convert(v); err != nil {
		return err
	}
	c.last = len(c.plain)
	if v.IsNull() {
		c.defined = append(c.defined, 0)
		return nil
	}
	plain, err := c.encode(c.plain, v)
	if err != nil {
		return c.explain(v, err)
	}
	c.plain, c.defined = plain, append(c.defined, 1)
	return nil
}

func (c *chunkWriter) explain(v plugin.Value, cause error) error {
	return c.target.Misfit(fmt.Errorf("%.64q cannot be stored: %w", v, cause))
}

// undo takes back the last add.
func (c *chunkWriter) undo() {
	c.plain, c.defined = c.plain[:c.last], c.defined[:len(c.defined)-1]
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
	return c.addPage(&page, p.body)
}

// appendValues appends the page's values to its body, as dictionary indexes if that pays.
func (c *chunkWriter) appendValues(count int) (_ format.Encoding, err error) {
	p := c.packer
	if count > 0 && c.width != 1 && !c.plainOnly && c.resting == 0 {
		known, ok := len(c.dictionary.plain), false
		if p.indexes, ok = c.dictionary.index(p.indexes[:0], c.plain, c.width, count); ok {
			c.bounds.widen(c.dictionary.plain[known:], c.width, c.order)
			p.runs, err = new(rle.DictionaryEncoding).EncodeInt32(p.runs, p.indexes)
			p.body = append(p.body, p.runs...)
			return format.RLEDictionary, err
		}
		if c.plainOnly = true; len(c.dictionary.ends) == 0 {
			c.dictionary = dictionary{} // it will rest
		}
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

func (c *chunkWriter) addPage(header *format.PageHeader, body []byte) error {
	packed, err := c.packer.compress(body)
	if err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(packed))
	header.CRC = int32(crc32.ChecksumIEEE(packed))
	head, err := marshal(header)
	if err != nil {
		return err
	}
	c.pages = slices.Grow(c.pages, 1)[:len(c.pages)+1]
	page := &c.pages[len(c.pages)-1]
	if size := len(head) + len(packed); cap(*page) < size || cap(*page) > size+c.pageBytes {
		*page = make([]byte, 0, size+size/16)
	}
	*page = append(append((*page)[:0], head...), packed...)
	c.unpacked += int64(len(head) + len(body))
	return nil
}

// flush writes the chunk, describes it, and starts the next.
func (c *chunkWriter) flush(out *countingWriter, rows int64) (format.ColumnChunk, error) {
	if err := c.endPage(); err != nil {
		return format.ColumnChunk{}, err
	}
	start, dataPages := out.n, len(c.pages)
	meta := format.ColumnMetaData{
		Type: c.element.Type.V, PathInSchema: []string{c.element.Name}, Codec: c.packer.codec, NumValues: rows,
		Encoding: []format.Encoding{format.Plain, format.RLE}, Statistics: c.bounds.take(c.nulls, c.order),
	}
	if entries := len(c.dictionary.ends); entries > 0 {
		header := format.PageHeader{Type: format.DictionaryPage}
		header.DictionaryPageHeader.Set(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: format.Plain})
		if err := c.addPage(&header, c.dictionary.plain); err != nil {
			return format.ColumnChunk{}, err
		}
		if _, err := out.Write(c.pages[dataPages]); err != nil {
			return format.ColumnChunk{}, err
		}
		meta.DictionaryPageOffset, meta.Encoding = start, append(meta.Encoding, format.RLEDictionary)
	}
	meta.DataPageOffset = out.n
	for _, page := range c.pages[:dataPages] {
		if _, err := out.Write(page); err != nil {
			return format.ColumnChunk{}, err
		}
	}
	meta.TotalCompressedSize, meta.TotalUncompressedSize = out.n-start, c.unpacked

	if c.resting = max(c.resting-1, 0); c.plainOnly && len(c.dictionary.ends) == 0 {
		c.resting = dictionaryRest
	}
	c.pages, c.unpacked, c.nulls, c.plainOnly = c.pages[:0], 0, 0, false
	c.dictionary.reset()
	return format.ColumnChunk{MetaData: meta}, nil
}
