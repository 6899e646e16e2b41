package jobfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/jobfile/redact"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

// Stdout says what a job file writes to standard output.
type Stdout int

// The uses of standard output, from the least to the most demanding.
const (
	StdoutUnused Stdout = iota
	// StdoutLines is streamwriter's rows, which DataX mixes with its log.
	StdoutLines
	// StdoutFile is a file, into which nothing else may be mixed.
	StdoutFile
)

func (l *load) stdout() (use Stdout) {
	for _, entry := range l.doc.Job.Content {
		params := entry.Writer.Parameter.node
		path, printing := params.Member("path"), params.Member("print")
		switch {
		case path != nil && (path.Text == "-" || path.Text == "/dev/stdout"):
			return StdoutFile
		case entry.Writer.Name == "streamwriter" && path == nil && (printing == nil || !strings.EqualFold(printing.Text, "false")):
			use = StdoutLines
		}
	}
	return use
}

// rejects returns the hooks that keep the rejects of job.content[index].
func (l *load) rejects(index int) []container.Hooks {
	const key = "job.setting.rejects"
	path := l.doc.Job.Setting.Rejects
	if path == "" {
		return nil
	}
	if path == "-" || redact.Scheme(path) != "" {
		l.faultAt(key, "must be a local file")
	}
	if index > 0 {
		path = withInfix(path, strconv.Itoa(index))
	}
	replaced := append(taskFiles(path), path, path+partialSuffix)
	for _, entry := range l.doc.Job.Content {
		isInput := func(file string) bool { return covers(entry.Reader.Parameter.node.Member("path"), file, true) }
		if slices.ContainsFunc(replaced, isInput) {
			l.faultAt(key, "is among the job's own input, which it would replace; keep the rejects in another place")
		}
		if covers(entry.Writer.Parameter.node.Member("path"), path, false) {
			l.faultAt(key, "is the job's own output; keep the rejects in another file")
		}
	}
	return []container.Hooks{rejectsHooks(path)}
}

// covers reports whether one of paths is file or, for an input, a glob that matches it or a
// folder around it.
func covers(paths *tree.Node, file string, input bool) bool {
	if paths == nil {
		return false
	}
	for _, item := range paths.Items() {
		pattern, _ := filepath.Abs(item.Text)
		named, _ := os.Stat(item.Text)
		if item.Text == "-" && input {
			named, _ = os.Stdin.Stat()
		}
		for at, _ := filepath.Abs(file); at != filepath.Dir(at); at = filepath.Dir(at) {
			if matched, _ := filepath.Match(pattern, at); matched || pattern == at || isFile(at, named) {
				return true
			}
			if !input {
				break
			}
		}
	}
	return false
}

func isFile(path string, want fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, want)
}
