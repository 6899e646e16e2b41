package parquet

import "github.com/parquet-go/parquet-go/format"

// wholePageBytes is what the columns of a reader share for pages that are unpacked whole.
// DuckDB makes one page of a whole chunk. A page above its share is unpacked a window at a
// time, which takes twice as long.
const wholePageBytes = 32 << 20

// readLargePage starts on a version 1 page of plain values under Snappy.
func (c *chunkReader) readLargePage(header *format.PageHeader) (err error) {
	b, size := &c.blocks, int(header.UncompressedPageSize)
	if b.packed, err = c.readStored(b.packed, header); err != nil {
		return err
	}
	if c.page = c.page[:0]; !b.find(size) {
		c.page = resize(c.page, size)
		if err := c.unpacker.decompress(c.codec, c.page, b.packed); err != nil {
			return err
		}
	}
	// The levels come first, and end where they turn out to.
	for want := 1; ; want = 2 * len(c.page) {
		for len(c.page) < want && b.left > 0 {
			if c.page, err = b.appendNext(c.page); err != nil {
				return err
			}
		}
		if c.undecoded, err = c.cutAllLevels(&header.DataPageHeader.V); err == nil {
			break
		} else if b.left == 0 {
			return err
		}
	}
	c.laterValues = c.countValues()
	c.entries, c.laterEntries, c.indexed = 0, c.entries, false
	return c.nextWindow()
}

// nextWindow unpacks on until there are whole values, and makes their entries the current ones.
func (c *chunkReader) nextWindow() (err error) {
	v := &c.values
	for {
		if c.undecoded = v.decodePlain(c.width, c.undecoded, c.laterValues); v.count > 0 || c.laterValues == 0 {
			break
		}
		if c.blocks.left == 0 {
			return errShortPage
		}
		if len(c.undecoded) < len(c.page) {
			c.page = append(c.page[:0], c.undecoded...)
		}
		if c.page, err = c.blocks.appendNext(c.page); err != nil {
			return err
		}
		c.undecoded = c.page
	}
	n := v.count
	if c.laterValues -= v.count; c.laterValues == 0 {
		n = c.laterEntries
	} else if c.hasNulls {
		n = 0
		for values := v.count; values > 0; n++ {
			if c.definition[c.entries+n] == c.maxDefinition {
				values--
			}
		}
	}
	c.entries, c.laterEntries = c.entries+n, c.laterEntries-n
	c.value, c.allText = 0, c.holdsText(v)
	return nil
}
