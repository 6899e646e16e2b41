package jsonl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A step leads into an object by a name, or into an array by an index.
type step struct {
	name  string
	index int
}

// The index of a step that is a name, and of "[*]".
const (
	byName = -1 - iota
	everyElement
)

// parsePath reads the part of JSONPath that leads to one place, and "[*]". Text that does
// not start with "$" starts with a name.
func parsePath(path string) ([]step, error) {
	rest, rooted := strings.CutPrefix(path, "$")
	if rest != "" && rest[0] != '[' && (!rooted || rest[0] != '.') {
		rest = "." + path
	}
	var steps []step
	for rest != "" {
		s, ok := step{index: byName}, false
		switch {
		case strings.HasPrefix(rest, "['"), strings.HasPrefix(rest, `["`):
			s.name, rest, ok = strings.Cut(rest[2:], rest[1:2]+"]")
		case strings.HasPrefix(rest, "[*]"):
			s.index, rest, ok = everyElement, rest[3:], true
		case rest[0] == '[':
			var digits string
			digits, rest, ok = strings.Cut(rest[1:], "]")
			index, err := strconv.ParseUint(digits, 10, 31)
			s.index, ok = int(index), ok && err == nil
		case rest[0] == '.':
			end := 1 + strings.IndexAny(rest[1:]+".", ".[")
			s.name, rest = rest[1:end], rest[end:]
			ok = s.name != "" && s.name != "*" && !strings.HasSuffix(s.name, "()")
		}
		if !ok {
			return nil, fmt.Errorf("%q is not a path of names and indexes, such as $.a.b, $.a[0] or $['a.b']; searches, filters and functions are not supported", path)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// rootNames returns the names on the way to the rows. Every array on that way is spread anyway.
func rootNames(steps []step) ([]string, error) {
	var names []string
	for _, s := range steps {
		if s.index >= 0 {
			return nil, errors.New("the path to the rows cannot have an index")
		}
		if s.index == byName {
			names = append(names, s.name)
		}
	}
	return names, nil
}

func spreads(steps []step) bool { return slices.Contains(steps, step{index: everyElement}) }
