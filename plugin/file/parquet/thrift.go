package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// maxThriftDepth is four times what the format's own structures reach.
const maxThriftDepth = 32

var errThriftShape = errors.New("it is not shaped as Parquet's structures are")

func marshal(v any) ([]byte, error) { return thrift.Marshal(new(thrift.CompactProtocol), v) }

// unmarshal decodes the structure at the start of data, and returns its length.
func unmarshal(data []byte, v any) (int, error) {
	input := newThriftReader(data)
	err := thrift.NewDecoder(&guardedReader{thriftReader: input, input: input, size: len(data)}).Decode(v)
	return input.BytesRead(), err
}

// thriftReader is embedded under this name because it has a method called Reader.
type thriftReader interface {
	thrift.Reader
	// Discard is how the decoder skips an unknown string. Without it, that is read as fields.
	Discard(n int) (int, error)
}

func newThriftReader(data []byte) thriftReader {
	return new(thrift.CompactProtocol).NewReaderFromBytes(data).(thriftReader)
}

// A guardedReader stands before the decoder, which allocates a list on trust, recurses as
// deep as it is led, and insists on a value for each key of the metadata.
type guardedReader struct {
	thriftReader // input, unless a value is being supplied
	input        thriftReader
	size         int

	// unended has, for each open field or list, how many structures have yet to end in it.
	unended [maxThriftDepth]int32
	depth   int
	// An element of a list is about to start, or has had only its first field, a string.
	atElement, afterKey bool
}

func (r *guardedReader) ReadField() (thrift.Field, error) {
	field, err := r.thriftReader.ReadField()
	keyAlone := r.afterKey && field.Type == thrift.STOP
	r.atElement, r.afterKey = false, r.atElement && field.ID == 1 && field.Type == thrift.BINARY
	switch {
	case err != nil:
	case keyAlone:
		r.thriftReader = newThriftReader([]byte("\x18\x00\x00")) // an empty string, and the end
		return r.ReadField()
	case field.Type == thrift.STRUCT:
		err = r.enter(1)
	case field.Type == thrift.MAP, field.Type == thrift.SET:
		err = errThriftShape
	case field.Type == thrift.STOP && r.depth > 0:
		r.thriftReader = r.input
		r.unended[r.depth-1]--
		if r.atElement = r.unended[r.depth-1] > 0; !r.atElement {
			r.depth--
		}
	}
	return field, err
}

func (r *guardedReader) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	switch {
	case err != nil || list.Size == 0:
	case int(list.Size) > r.size-r.BytesRead():
		err = io.ErrUnexpectedEOF
	case list.Type == thrift.LIST, list.Type == thrift.MAP, list.Type == thrift.SET:
		err = errThriftShape
	case list.Type == thrift.STRUCT:
		r.atElement, err = true, r.enter(list.Size)
	}
	return list, err
}

func (r *guardedReader) enter(structures int32) error {
	if r.depth == maxThriftDepth {
		return errThriftShape
	}
	r.unended[r.depth] = structures
	r.depth++
	return nil
}
