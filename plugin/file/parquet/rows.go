package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

// maxNestedBytes bounds the JSON of one nested value, since a few bytes of runs can stand
// for a list of any length.
const maxNestedBytes = 256 << 20

// A rowReader puts rows together from the chunks of a row group.
type rowReader struct {
	file io.ReaderAt
	size int64
	// chunks has a reader for each leaf of the fields that are read, and nil for others.
	chunks   []*chunkReader
	made     []*chunkReader
	unpacker unpacker

	json []byte
	// bad is the first value of the current field that has no meaning. The row is read to
	// its end all the same, to keep the chunks in step.
	bad error
}

// open makes r read fields of f. It keeps the buffers that it had for the last file, which
// are as large as that one's pages.
func (r *rowReader) open(f *openFile, fields []*node) {
	r.file, r.size, r.chunks = f, f.size, make([]*chunkReader, len(f.schema.leaves))
	// Every read may be a request to a server, so buffers are as large as the width allows.
	buffer := min(max(4<<20/len(r.chunks), 4<<10), 256<<10)
	used := 0
	for _, field := range fields {
		for i := field.first; i < field.end; i, used = i+1, used+1 {
			if used == len(r.made) {
				r.made = append(r.made, &chunkReader{unpacker: &r.unpacker, in: bufio.NewReaderSize(nil, buffer)})
			}
			r.chunks[i] = r.made[used]
			r.chunks[i].bind(f.schema.leaves[i])
		}
	}
	r.unpacker.largePage = max(wholePageBytes/used, 2*snappyBlockBytes)
}

// start positions r at a row of group.
func (r *rowReader) start(group *format.RowGroup, row int64) error {
	if len(group.Columns) != len(r.chunks) {
		return fmt.Errorf("it has %d columns, but the schema has %d", len(group.Columns), len(r.chunks))
	}
	for i, c := range r.chunks {
		if c == nil {
			continue
		}
		if err := c.start(r.file, r.size, &group.Columns[i]); err != nil {
			return c.fault(err)
		}
		if err := c.skipRows(row); err != nil {
			return err
		}
	}
	return nil
}

// finish checks that the last row of a group was the last of every chunk.
func (r *rowReader) finish() error {
	for _, c := range r.chunks {
		if c != nil && (c.entry < c.entries || c.laterEntries > 0 || c.unseen > 0) {
			return c.fault(errors.New("it holds more values than its row group has rows"))
		}
	}
	return nil
}

// readNested returns the next value of a top-level field that is not flat. bad concerns
// this value alone, while err ends the reading.
func (r *rowReader) readNested(field *node) (v plugin.Value, bad, err error) {
	r.json, r.bad = r.json[:0], nil
	if err := r.appendField(field); err != nil || string(r.json) == "null" {
		return plugin.Value{}, nil, err
	}
	return plugin.JSON(r.json), r.bad, nil
}

// appendField appends a field as JSON: null, one occurrence, or an array of them.
func (r *rowReader) appendField(n *node) error {
	if n.repetition == format.Repeated {
		return r.appendAll(n, "[]", (*rowReader).appendOne)
	}
	present, err := r.enter(n)
	if err != nil || !present {
		r.json = append(r.json, "null"...)
		return err
	}
	return r.appendOne(n)
}

// enter reports whether n occurs. If not, it consumes the entry that says so in each leaf.
func (r *rowReader) enter(n *node) (bool, error) {
	c := r.chunks[n.first]
	if err := c.need(); err != nil || n.definedAt == 0 || c.definition[c.entry] >= n.definedAt {
		return true, err
	}
	for _, c := range r.chunks[n.first:n.end] {
		if err := c.need(); err != nil {
			return false, err
		}
		c.take()
	}
	return false, nil
}

// appendAll appends the occurrences of a repeated field between brackets.
func (r *rowReader) appendAll(n *node, brackets string, appendItem func(*rowReader, *node) error) error {
	c := r.chunks[n.first]
	r.json = append(r.json, brackets[0])
	more, err := r.enter(n)
	for more && err == nil {
		if err = appendItem(r, n); err != nil {
			return err
		}
		if len(r.json) > maxNestedBytes {
			return c.fault(fmt.Errorf("a value has more than %d bytes as JSON", maxNestedBytes))
		}
		if more, err = c.more(); more {
			if more = c.repetition[c.entry] >= n.repeatsAt; more {
				r.json = append(r.json, ',')
			}
		}
	}
	r.json = append(r.json, brackets[1])
	return err
}

func (r *rowReader) appendOne(n *node) error {
	switch n.shape {
	case wrapper:
		return r.appendField(n.children[0])
	case mapping:
		return r.appendAll(n.children[0], "{}", (*rowReader).appendPair)
	case object:
		separator := byte('{')
		for _, child := range n.children {
			r.json = append(plugin.Text(child.name).AppendJSON(append(r.json, separator)), ':')
			if err := r.appendField(child); err != nil {
				return err
			}
			separator = ','
		}
		r.json = append(r.json, '}')
		return nil
	}
	c := r.chunks[n.first]
	if err := c.need(); err != nil {
		return err
	}
	raw, ok := c.take()
	if !ok {
		return c.fault(errors.New("it is out of step with the fields beside it"))
	}
	c.spelt = c.spelt[:0]
	v, err := c.decodeValue(raw)
	if r.bad == nil {
		r.bad = err
	}
	r.json = v.AppendJSON(r.json)
	return nil
}

// appendPair appends an entry of a map. A key that is no string is spelt as one.
func (r *rowReader) appendPair(pair *node) error {
	start := len(r.json)
	if err := r.appendField(pair.children[0]); err != nil {
		return err
	}
	if end := len(r.json); r.json[start] != '"' {
		r.json = plugin.Text(r.json[start:]).AppendJSON(r.json)
		r.json = append(r.json[:start], r.json[end:]...)
	}
	r.json = append(r.json, ':')
	return r.appendField(pair.children[1])
}
