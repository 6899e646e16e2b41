package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A found is a file that a path has led to.
type found struct {
	driver.Info
	name string
	// below is the end of name that the path did not spell out; it is empty for a file
	// that was named.
	below string
}

// A lister turns paths into files.
type lister struct {
	volume   volume
	hidden   bool
	maxDepth int
	dataX    bool // see ReaderConfig.DataXPatterns
	logger   *slog.Logger

	root    string
	pattern *dataXPattern // nil for a glob
	files   []found
}

const defaultMaxDepth = 100

// expand returns the files that a name, a directory or a glob stands for, sorted.
func (l lister) expand(ctx context.Context, name string) ([]found, error) {
	l.maxDepth = cmp.Or(l.maxDepth, defaultMaxDepth)
	info, err := l.volume.Stat(ctx, name)
	magic := strings.IndexAny(name, "*?[")
	switch {
	case err == nil && !info.Dir:
		return []found{{Info: info, name: name}}, nil
	case err == nil:
		l.root = name
		err = l.walk(ctx, name, []string{"**", "*"}, 0)
	case l.dataX && strings.ContainsAny(name, "*?"):
		err = l.walkAsDataX(ctx, name)
	case magic >= 0: // Some stores call a wildcard invalid, not missing.
		dir, _ := path.Split(name[:magic])
		l.root = path.Clean(dir)
		err = l.walk(ctx, l.root, strings.Split(name[len(dir):], "/"), 0)
	}
	slices.SortFunc(l.files, func(a, b found) int { return cmp.Compare(a.name, b.name) })
	return l.files, err
}

// walk adds the files below dir that match pattern. A directory that matches is read whole.
func (l *lister) walk(ctx context.Context, dir string, pattern []string, depth int) error {
	if depth > l.maxDepth {
		return fmt.Errorf("%s%s lies more than %d directories deep", l.volume.Prefix, dir, l.maxDepth)
	}
	entries, err := l.volume.List(ctx, dir)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	deep := pattern[0] == "**"
	here := pattern
	for len(here) > 0 && here[0] == "**" {
		here = here[1:]
	}
	if len(here) == 0 {
		here = []string{"*"}
	}
	for _, entry := range entries {
		if l.ignores(entry.Name, here[0]) {
			continue
		}
		name := path.Join(dir, entry.Name)
		if l.pattern != nil && !l.pattern.admits(l.below(name), entry.Dir) {
			continue
		}
		matches, err := path.Match(here[0], entry.Name)
		if matches = matches || here[0] == entry.Name; err != nil && !matches {
			continue // It may be the plain name of another entry, such as "[old".
		}
		switch {
		case entry.Dir && matches && len(here) == 1:
			err = l.walk(ctx, name, []string{"**", "*"}, depth+1)
		case entry.Dir:
			if err = nil; matches {
				err = l.walk(ctx, name, here[1:], depth+1)
			}
			if err == nil && deep {
				err = l.walk(ctx, name, pattern, depth+1)
			}
		case matches && len(here) == 1:
			err = nil
			l.files = append(l.files, found{Info: entry, name: name, below: l.below(name)})
		}
		if err != nil && entry.Dir {
			return err
		}
	}
	return nil
}

func (l *lister) below(name string) string {
	if l.root == "." {
		return name
	}
	return strings.TrimPrefix(name[len(l.root):], "/")
}

// ignores reports whether an entry holds no data, unless pattern asks for it in so many words.
func (l *lister) ignores(name, pattern string) bool {
	switch {
	case name == pattern:
		return false
	case strings.HasPrefix(name, stagingPrefix), isMarker(name):
		return true
	default:
		return !l.hidden && strings.HasPrefix(name, ".") && !strings.HasPrefix(pattern, ".")
	}
}

// isMarker knows what Hadoop, Spark, macOS, Windows and Excel leave beside data.
func isMarker(name string) bool {
	switch name {
	case successMarker, "_temporary", "_metadata", "_common_metadata", "__MACOSX", "Thumbs.db":
		return true
	default:
		return strings.HasPrefix(name, "_started_") || strings.HasPrefix(name, "_committed_") || strings.HasPrefix(name, "~$")
	}
}

// list returns the files of all paths, each once.
func (c ReaderConfig) list(ctx context.Context, volume volume, logger *slog.Logger) ([]found, error) {
	var all []found
	seen := map[string]bool{}
	l := lister{volume: volume, hidden: c.Hidden, maxDepth: c.MaxDepth, dataX: c.DataXPatterns, logger: logger}
	for _, name := range c.paths() {
		files, err := l.expand(ctx, volume.clean(name))
		switch missing := errors.Is(err, fs.ErrNotExist) && len(files) == 0; {
		case missing && !c.AllowNone:
			return nil, fmt.Errorf("%s%s: %w", volume.Prefix, name, fs.ErrNotExist)
		case err != nil && !missing:
			return nil, err
		}
		for _, f := range files {
			if !seen[f.name] {
				all, seen[f.name] = append(all, f), true
			}
		}
	}
	if len(all) == 0 && !c.AllowNone {
		return nil, fmt.Errorf("there is no file to read in %s%s: %w", volume.Prefix, strings.Join(c.paths(), ", "), fs.ErrNotExist)
	}
	return all, nil
}
