package tree

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf16"
)

// The limits of a file.
const (
	MaxSize  = 8 << 20
	maxDepth = 64
	maxNodes = 500_000
)

// Parse reads the file called name. It is YAML if it is called so, or is not called .json
// and does not start as JSON does. The error is an [*Error].
func Parse(name string, data []byte) (*Node, error) {
	if len(data) > MaxSize {
		return nil, &Error{Position{name, 1, 1}, fmt.Sprintf("the file is over %d MiB; is it a job file?", MaxSize>>20)}
	}
	text := decodeText(data)
	start := strings.TrimLeft(text, " \t\r\n")
	if start == "" {
		return nil, &Error{Position{name, 1, 1}, "the file is empty"}
	}
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".yaml", extension == ".yml", extension != ".json" && start[0] != '{' && start[0] != '/':
		return parseYAML(name, text)
	default:
		return parseJSON(name, text)
	}
}

// decodeText drops a byte-order mark, and reads the UTF-16 that Windows programs save.
func decodeText(data []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		order = binary.BigEndian
	default:
		return strings.TrimPrefix(string(data), "\uFEFF")
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = order.Uint16(data[2+2*i:])
	}
	return string(utf16.Decode(units))
}

// A budget keeps a file within the limits, whatever its aliases multiply.
type budget struct{ nodes, bytes int }

func (b *budget) spend(at Position, depth, size int) error {
	b.nodes++
	b.bytes += size
	switch {
	case depth > maxDepth:
		return &Error{at, fmt.Sprintf("values are nested more than %d deep", maxDepth)}
	case b.nodes > maxNodes:
		return &Error{at, fmt.Sprintf("the file has more than %d values", maxNodes)}
	case b.bytes > 2*MaxSize:
		return &Error{at, fmt.Sprintf("the file grows to over %d MiB", 2*MaxSize>>20)}
	}
	return nil
}
