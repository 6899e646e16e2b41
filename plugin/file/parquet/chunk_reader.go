package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

// Limits on what one page may claim. DuckDB's pages, the largest in use, reach 100 MB.
const (
	maxPageBytes   = 1 << 30
	maxPageValues  = 1 << 27
	maxHeaderBytes = 16 << 20
)

var errShortChunk = errors.New("it holds fewer values than its row group has rows")

// A chunkReader walks through the entries of one leaf in a row group, a page at a time.
// An entry is a value, or a NULL or an empty list somewhere on the leaf's path.
type chunkReader struct {
	*leaf
	decodeValue valueDecoder
	spelt       []byte // the text that decodeValue has made
	isText      bool
	unpacker    *unpacker

	in     *bufio.Reader
	unread int64 // bytes of the chunk
	unseen int64 // entries in pages not yet read
	codec  format.CompressionCodec

	dictionary     values
	dictionaryPage []byte

	// The current page.
	page                   []byte
	entry, entries         int
	repetition, definition []uint8 // only where the leaf has such levels
	value                  int
	values                 values
	hasNulls, indexed      bool
	indexes                []uint32
}

// An unpacker holds what the chunks of one task can share.
type unpacker struct {
	decompressor
	packed []byte
}

// bind makes c a reader of l.
func (c *chunkReader) bind(l *leaf) {
	column, decode := l.interpret(&c.spelt)
	c.leaf, c.decodeValue, c.isText = l, decode, column.Kind == plugin.KindText && l.physical == format.ByteArray
}

// start positions c before the first entry of a chunk.
func (c *chunkReader) start(file io.ReaderAt, size int64, chunk *format.ColumnChunk) error {
	meta := &chunk.MetaData
	offset := meta.DataPageOffset
	if first := meta.DictionaryPageOffset; first > 0 && (first < offset || offset == 0) {
		offset = first
	}
	switch {
	case chunk.FilePath != "":
		return fmt.Errorf("its data is in another file, %q; read that one", chunk.FilePath)
	case offset < 0 || meta.TotalCompressedSize < 0 || meta.TotalCompressedSize > size-offset:
		return errors.New("it lies outside the file")
	case meta.Type != c.physical:
		return fmt.Errorf("it holds %s, but the schema says %s", meta.Type, c.physical)
	}
	c.in.Reset(io.NewSectionReader(file, offset, meta.TotalCompressedSize))
	c.unread, c.unseen, c.codec = meta.TotalCompressedSize, meta.NumValues, meta.Codec
	c.entry, c.entries, c.dictionary.count = 0, 0, 0
	return nil
}

// more reports whether the chunk has another entry, and makes it the current one.
func (c *chunkReader) more() (bool, error) {
	for c.entry == c.entries {
		if c.unseen <= 0 {
			return false, nil
		}
		if _, err := c.readPage(0); err != nil {
			return false, c.fault(err)
		}
	}
	return true, nil
}

// need is more for an entry that must be there.
func (c *chunkReader) need() error {
	ok, err := c.more()
	if err == nil && !ok {
		return c.fault(errShortChunk)
	}
	return err
}

func (c *chunkReader) fault(err error) error { return fmt.Errorf("column %q: %w", c.path, err) }

// take consumes the current entry, and returns its value if it has one.
func (c *chunkReader) take() (raw []byte, ok bool) {
	entry := c.entry
	c.entry++
	if c.maxDefinition > 0 && c.definition[entry] != c.maxDefinition {
		return nil, false
	}
	i := c.value
	c.value++
	if c.indexed {
		return c.dictionary.at(int(c.indexes[i])), true
	}
	return c.values.at(i), true
}

// takeValues consumes as many entries of the current page as out has room for, and reports
// those that have no meaning. The values last until the next call.
func (c *chunkReader) takeValues(out []plugin.Value, report func(i int, err error)) {
	from, next := &c.values, c.value
	var indexes []uint32
	if c.indexed {
		from, indexes = &c.dictionary, c.indexes
	}
	var definition []uint8
	if c.hasNulls {
		definition = c.definition[c.entry:]
	}
	c.spelt = c.spelt[:0]
	for i := range out {
		if definition != nil && definition[i] == 0 {
			out[i] = plugin.Value{}
			continue
		}
		at := next
		if next++; indexes != nil {
			at = int(indexes[at])
		}
		var err error
		if raw := from.at(at); from.isUTF8 {
			out[i] = plugin.Text(raw)
		} else if out[i], err = c.decodeValue(raw); err != nil {
			report(i, err)
		}
	}
	c.entry, c.value = c.entry+len(out), next
}

// skipRows passes over rows, and over whole pages without unpacking them where it can.
func (c *chunkReader) skipRows(rows int64) error {
	for rows > 0 && c.maxRepetition == 0 && c.entry == c.entries && c.unseen > 0 {
		skipped, err := c.readPage(rows)
		if err != nil {
			return c.fault(err)
		}
		rows -= skipped
	}
	for rows > 0 || c.maxRepetition > 0 {
		if err := c.need(); err != nil {
			return err
		}
		if c.maxRepetition == 0 || c.repetition[c.entry] == 0 {
			if rows == 0 {
				break
			}
			rows--
		}
		c.take()
	}
	return nil
}

// readPage reads the next page, unless it is one of at most skip entries.
func (c *chunkReader) readPage(skip int64) (skipped int64, err error) {
	header, err := c.readHeader()
	if err != nil {
		return 0, err
	}
	packed, unpacked := int(header.CompressedPageSize), int(header.UncompressedPageSize)
	var count int
	switch header.Type {
	case format.DataPage:
		count = int(header.DataPageHeader.V.NumValues)
	case format.DataPageV2:
		count = int(header.DataPageHeaderV2.V.NumValues)
	case format.DictionaryPage:
		count = int(header.DictionaryPageHeader.V.NumValues)
	}
	switch {
	case packed < 0 || unpacked < 0 || count < 0 || int64(packed) > c.unread:
		return 0, errors.New("a page's header is damaged")
	case max(packed, unpacked) > maxPageBytes || count > maxPageValues:
		return 0, fmt.Errorf("a page has %d bytes and %d values, and the limits are %d and %d", unpacked, count, maxPageBytes, maxPageValues)
	}
	c.unread -= int64(packed)
	if header.Type == format.DictionaryPage {
		if c.dictionaryPage, err = c.readBody(c.dictionaryPage, &header, 0, true); err != nil {
			return 0, err
		}
		return 0, c.decodeInto(&c.dictionary, format.Plain, c.dictionaryPage, count)
	}
	if c.unseen -= int64(count); c.unseen < 0 {
		return 0, errors.New("its pages hold more values than the footer says")
	}
	if int64(count) <= skip {
		_, err := c.in.Discard(packed)
		return int64(count), err
	}
	c.entry, c.entries, c.value = 0, count, 0
	if header.Type == format.DataPage {
		return 0, c.readPageV1(&header)
	}
	return 0, c.readPageV2(&header)
}

// readHeader decodes a page's header, whose length shows only in decoding it.
func (c *chunkReader) readHeader() (format.PageHeader, error) {
	for size := int64(512); ; size *= 8 {
		if size = min(size, c.unread); int(size) > c.in.Size() {
			c.in = bufio.NewReaderSize(c.in, int(size))
		}
		data, err := c.in.Peek(int(size))
		if err != nil {
			return format.PageHeader{}, err
		}
		var header format.PageHeader
		n, err := unmarshal(data, &header)
		if err == nil {
			c.unread -= int64(n)
			_, err = c.in.Discard(n)
			return header, err
		}
		if size == c.unread || size >= maxHeaderBytes {
			return header, fmt.Errorf("a page's header is damaged: %v", err) //nolint:errorlint // its EOF is not the file's
		}
	}
}

// readBody reads a page into buf and unpacks it, all but the first plain bytes.
func (c *chunkReader) readBody(buf []byte, header *format.PageHeader, plain int, compressed bool) ([]byte, error) {
	stored := &c.unpacker.packed
	if compressed = compressed && c.codec != format.Uncompressed; !compressed {
		stored = &buf
	}
	*stored = resize(*stored, int(header.CompressedPageSize))
	if _, err := io.ReadFull(c.in, *stored); err != nil {
		return nil, err
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(*stored) {
		return nil, errors.New("a page is damaged: its checksum is wrong")
	}
	if !compressed {
		return buf, nil
	}
	buf = resize(buf, int(header.UncompressedPageSize))
	copy(buf, (*stored)[:plain])
	return buf, c.unpacker.decompress(c.codec, buf[plain:], (*stored)[plain:])
}

func (c *chunkReader) readPageV1(header *format.PageHeader) (err error) {
	if c.page, err = c.readBody(c.page, header, 0, true); err != nil {
		return err
	}
	h, rest := &header.DataPageHeader.V, c.page
	if rest, err = c.cutLevels(&c.repetition, c.maxRepetition, h.RepetitionLevelEncoding, rest); err != nil {
		return err
	}
	if rest, err = c.cutLevels(&c.definition, c.maxDefinition, h.DefinitionLevelEncoding, rest); err != nil {
		return err
	}
	return c.decodeValues(h.Encoding, rest)
}

func (c *chunkReader) readPageV2(header *format.PageHeader) (err error) {
	h := &header.DataPageHeaderV2.V
	first, second := int64(h.RepetitionLevelsByteLength), int64(h.DefinitionLevelsByteLength)
	if first < 0 || second < 0 || first+second > int64(min(header.CompressedPageSize, header.UncompressedPageSize)) {
		return errShortPage
	}
	if c.page, err = c.readBody(c.page, header, int(first+second), h.IsCompressed.V || !h.IsCompressed.Valid); err != nil {
		return err
	}
	if err := c.decodeLevels(&c.repetition, c.maxRepetition, c.page[:first]); err != nil {
		return err
	}
	if err := c.decodeLevels(&c.definition, c.maxDefinition, c.page[first:first+second]); err != nil {
		return err
	}
	return c.decodeValues(h.Encoding, c.page[first+second:])
}

// cutLevels decodes the levels at the start of a version 1 page.
func (c *chunkReader) cutLevels(levels *[]uint8, most uint8, encoding format.Encoding, src []byte) (rest []byte, err error) {
	if most == 0 {
		return src, nil
	}
	if encoding == format.BitPacked {
		width := bits.Len8(most)
		size := (c.entries*width + 7) / 8
		if size > len(src) {
			return nil, errShortPage
		}
		*levels, err = (&bitpacked.Encoding{BitWidth: width}).DecodeLevels(*levels, src[:size])
		return src[size:], err
	}
	runs, rest, err := cutSized(src)
	if err != nil {
		return nil, err
	}
	return rest, c.decodeLevels(levels, most, runs)
}

func (c *chunkReader) decodeLevels(levels *[]uint8, most uint8, runs []byte) error {
	if most == 0 {
		return nil
	}
	*levels = resize(*levels, c.entries)
	if err := decodeRuns(*levels, runs, bits.Len8(most)); err != nil {
		return err
	}
	if most&(most+1) != 0 && slices.Max(*levels) > most {
		return errors.New("a page is nested deeper than its schema")
	}
	return nil
}

func (c *chunkReader) decodeInto(v *values, encoding format.Encoding, src []byte, count int) error {
	err := v.decode(c.leaf, encoding, src, count)
	v.isUTF8 = err == nil && c.isText && v.gap > 0 && utf8.Valid(v.data)
	return err
}

func (c *chunkReader) decodeValues(encoding format.Encoding, src []byte) error {
	count := c.entries
	if c.maxDefinition > 0 {
		count = bytes.Count(c.definition[:c.entries], []byte{c.maxDefinition})
	}
	c.hasNulls = count < c.entries
	if c.indexed = encoding == format.RLEDictionary || encoding == format.PlainDictionary; !c.indexed || count == 0 { //nolint:staticcheck // old files have it
		return c.decodeInto(&c.values, encoding, src, count)
	}
	if len(src) == 0 || src[0] > 32 {
		return errShortPage
	}
	c.indexes = resize(c.indexes, count)
	if err := decodeRuns(c.indexes, src[1:], int(src[0])); err != nil {
		return err
	}
	if int64(slices.Max(c.indexes)) >= int64(c.dictionary.count) {
		return errors.New("a page refers to a value that its dictionary lacks")
	}
	return nil
}
