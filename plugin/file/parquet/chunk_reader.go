package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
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

	dictionary       values
	dictionaryPage   []byte
	dictionaryIsText bool

	// The current page.
	page                   []byte
	entry, entries         int
	repetition, definition []uint8 // only where the leaf has such levels
	value                  int
	values                 values
	hasNulls, indexed      bool
	indexes                []uint32
	// allText: one look at all the values has shown that they are UTF-8.
	allText bool

	// A large page is unpacked in windows. entries is then where the window ends.
	blocks                    snappyBlocks
	undecoded                 []byte // the end of page
	laterEntries, laterValues int
}

// An unpacker holds what the chunks of one task can share.
type unpacker struct {
	decompressor
	packed    []byte
	largePage int // the size above which a page is large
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
	c.entry, c.entries, c.laterEntries, c.dictionary.count = 0, 0, 0, 0
	return nil
}

// more reports whether the chunk has another entry, and makes it the current one.
func (c *chunkReader) more() (bool, error) {
	for c.entry == c.entries {
		var err error
		switch {
		case c.laterEntries > 0:
			err = c.nextWindow()
		case c.unseen > 0:
			_, err = c.readPage(0)
		default:
			return false, nil
		}
		if err != nil {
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
		if raw := from.at(at); c.allText {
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
	for first := true; rows > 0 || c.maxRepetition > 0; first = false {
		if err := c.need(); err != nil {
			return err
		}
		if c.maxRepetition == 0 || c.repetition[c.entry] == 0 {
			if rows == 0 {
				break
			}
			rows--
		} else if first {
			return c.fault(errors.New("it is damaged: it starts in the middle of a list"))
		}
		c.take()
	}
	return nil
}
