package jobfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

// A Note says something about one place in a job file. It holds no password.
type Note struct {
	File string
	// Line and Column count from 1.
	Line, Column int
	// Key is a path such as "job.content[0].reader.name". It is empty for faults of syntax.
	Key     string
	Message string
}

func (n Note) String() string {
	place := fmt.Sprintf("%s:%d:%d: ", n.File, n.Line, n.Column)
	if n.Key != "" {
		place += n.Key + ": "
	}
	return place + n.Message
}

// Faults is the error for a job file that cannot run: all that is wrong with it, in the
// file's order.
type Faults []Note

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, note := range f {
		lines[i] = note.String()
	}
	return strings.Join(lines, "\n")
}

// findings collects what one load has to say.
type findings struct {
	faults, warnings, differences []Note

	// faulty holds the paths of the values that have a fault, and tainted those of the
	// values around them. What else seems wrong there only follows from the first fault.
	faulty, tainted map[string]bool

	// What decoding learnt: which nodes are a plugin.Secret, which have no effect, and
	// which were read by a plugin's own code, which may mind the order of their members.
	secret, ignored, ordered map[*tree.Node]bool
}

func newFindings() *findings {
	return &findings{
		faulty: map[string]bool{}, tainted: map[string]bool{},
		secret: map[*tree.Node]bool{}, ignored: map[*tree.Node]bool{}, ordered: map[*tree.Node]bool{},
	}
}

// fault reports n.
func (f *findings) fault(n *tree.Node, format string, args ...any) {
	f.faultBelow(n, "", format, args...)
}

// faultBelow reports the value at path below n, at the nearest place that the file has.
func (f *findings) faultBelow(n *tree.Node, path, format string, args ...any) {
	note := f.note(n, path, format, args...)
	if !f.faulty[note.Key] {
		f.faults = append(f.faults, note)
		f.excuse(note.Key)
	}
}

// excuse keeps further faults at path from being reported.
func (f *findings) excuse(path string) {
	f.faulty[path] = true
	for _, outer := range outerPaths(path) {
		f.tainted[outer] = true
	}
}

// follows reports whether a fault at path may be no more than the result of an earlier one.
func (f *findings) follows(path string) bool {
	return f.faulty[path] || f.tainted[path] || slices.ContainsFunc(outerPaths(path), func(outer string) bool { return f.faulty[outer] })
}

func outerPaths(path string) (outer []string) {
	for i, c := range path {
		if c == '.' || c == '[' {
			outer = append(outer, path[:i])
		}
	}
	return outer
}

func (f *findings) warn(n *tree.Node, format string, args ...any) {
	f.warnings = append(f.warnings, f.note(n, "", format, args...))
}

func (f *findings) differs(n *tree.Node, format string, args ...any) {
	f.differences = append(f.differences, f.note(n, "", format, args...))
}

func (f *findings) note(n *tree.Node, path, format string, args ...any) Note {
	at, rest := n.Follow(path)
	return Note{at.File, at.Line, at.Column, tree.JoinPath(at.Path(), rest), fmt.Sprintf(format, args...)}
}

// masker hides the secrets below n in what a plugin or a library says about it.
func (f *findings) masker(n *tree.Node) *strings.Replacer {
	var pairs []string
	n.Walk(func(part *tree.Node) {
		public := f.publicText(part)
		if public == part.Text {
			return
		}
		pairs = append(pairs, strconv.Quote(part.Text), strconv.Quote(public))
		// A password such as "mysql" is a word of many messages, and hiding it there would give it away.
		if strings.Trim(part.Text, "abcdefghijklmnopqrstuvwxyz") != "" && len(part.Text) > 3 {
			pairs = append(pairs, part.Text, public)
		}
	})
	return strings.NewReplacer(pairs...)
}

func inFileOrder(notes []Note) []Note {
	slices.SortStableFunc(notes, func(a, b Note) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return slices.Compact(notes)
}
