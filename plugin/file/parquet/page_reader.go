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
)

// Limits on what one page may claim. DuckDB's pages, the largest in use, reach 100 MB.
const (
	maxPageBytes   = 1 << 30
	maxPageValues  = 1 << 27
	maxHeaderBytes = 16 << 20
)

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
	case packed < 0 || unpacked < 0 || count < 0 || int64(packed) > c.unread || int64(unpacked) > int64(packed)*mostGrowth(c.codec):
		return 0, errors.New("a page's header is damaged")
	case max(packed, unpacked) > maxPageBytes || count > maxPageValues:
		return 0, fmt.Errorf("a page has %d bytes and %d values, and the limits are %d and %d", unpacked, count, maxPageBytes, maxPageValues)
	}
	c.unread -= int64(packed)
	if header.Type == format.DictionaryPage {
		if c.dictionaryPage, err = c.readBody(c.dictionaryPage, &header, 0, true); err != nil {
			return 0, err
		}
		err = c.dictionary.decode(c.leaf, format.Plain, c.dictionaryPage, count)
		c.dictionaryIsText = c.holdsText(&c.dictionary)
		return 0, err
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

// readStored reads a page into buf as it is in the file.
func (c *chunkReader) readStored(buf []byte, header *format.PageHeader) ([]byte, error) {
	buf = resize(buf, int(header.CompressedPageSize))
	if _, err := io.ReadFull(c.in, buf); err != nil {
		return buf, err
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(buf) {
		return buf, errors.New("a page is damaged: its checksum is wrong")
	}
	return buf, nil
}

// readBody reads a page into buf and unpacks it, all but the first plain bytes.
func (c *chunkReader) readBody(buf []byte, header *format.PageHeader, plain int, compressed bool) (_ []byte, err error) {
	if !compressed || c.codec == format.Uncompressed {
		return c.readStored(buf, header)
	}
	u := c.unpacker
	if u.packed, err = c.readStored(u.packed, header); err != nil {
		return nil, err
	}
	buf = resize(buf, int(header.UncompressedPageSize))
	copy(buf, u.packed[:plain])
	return buf, u.decompress(c.codec, buf[plain:], u.packed[plain:])
}

func (c *chunkReader) readPageV1(header *format.PageHeader) (err error) {
	h := &header.DataPageHeader.V
	if int(header.UncompressedPageSize) > c.unpacker.largePage && c.codec == format.Snappy && h.Encoding == format.Plain && c.physical != format.Boolean {
		return c.readLargePage(header)
	}
	if c.page, err = c.readBody(c.page, header, 0, true); err != nil {
		return err
	}
	rest, err := c.cutAllLevels(h)
	if err != nil {
		return err
	}
	return c.decodeValues(h.Encoding, rest)
}

// cutAllLevels returns the values of a version 1 page.
func (c *chunkReader) cutAllLevels(h *format.DataPageHeader) (rest []byte, err error) {
	if rest, err = c.cutLevels(&c.repetition, c.maxRepetition, h.RepetitionLevelEncoding, c.page); err != nil {
		return nil, err
	}
	return c.cutLevels(&c.definition, c.maxDefinition, h.DefinitionLevelEncoding, rest)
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

func (c *chunkReader) holdsText(v *values) bool { return c.isText && v.gap > 0 && utf8.Valid(v.data) }

// countValues counts those of the page whose levels have been decoded.
func (c *chunkReader) countValues() int {
	count := c.entries
	if c.maxDefinition > 0 {
		count = bytes.Count(c.definition[:c.entries], []byte{c.maxDefinition})
	}
	c.hasNulls = count < c.entries
	return count
}

func (c *chunkReader) decodeValues(encoding format.Encoding, src []byte) error {
	count := c.countValues()
	if c.indexed = encoding == format.RLEDictionary || encoding == format.PlainDictionary; !c.indexed || count == 0 { //nolint:staticcheck // old files have it
		err := c.values.decode(c.leaf, encoding, src, count)
		c.allText = c.holdsText(&c.values)
		return err
	}
	c.allText = c.dictionaryIsText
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
