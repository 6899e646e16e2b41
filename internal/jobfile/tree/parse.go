package tree

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
	// Windows programs save a byte-order mark, or UTF-16.
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, &Error{Position{name, 1, 1}, err.Error()}
	}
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
