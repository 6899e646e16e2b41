package s3

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file"
)

// A patternStore shows only the objects that DataX's patterns match, in which "*" stands
// for slashes too.
type patternStore struct {
	Store
	// starts holds the text of each pattern before its first wildcard.
	starts  []string
	matches *regexp.Regexp
}

// matching returns a store, and the paths in it, that hold the objects of patterns.
func matching(s Store, patterns []string) (file.Store, []string) {
	store := patternStore{Store: s}
	var paths, expressions []string
	for _, pattern := range patterns {
		pattern = strings.ToValidUTF8(strings.TrimLeft(pattern, "/"), "\uFFFD")
		name := pattern
		if i := strings.IndexAny(pattern, "*?"); i >= 0 {
			name, store.starts = path.Dir(pattern[:i]+"x"), append(store.starts, pattern[:i])
			expressions = append(expressions, strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)))
		} else {
			store.starts = append(store.starts, below(pattern))
			expressions = append(expressions, regexp.QuoteMeta(below(pattern))+".*")
		}
		paths = append(paths, name)
	}
	store.matches = regexp.MustCompile("(?s)^(" + strings.Join(expressions, "|") + ")$")
	return store, slices.Compact(paths)
}

// Connect implements [file.Store].
func (s patternStore) Connect(ctx context.Context) (file.Volume, error) {
	volume, err := s.Store.Connect(ctx)
	list := volume.List
	volume.List = func(ctx context.Context, dir string) ([]file.Info, error) {
		infos, err := list(ctx, dir)
		return slices.DeleteFunc(infos, func(info file.Info) bool { return !s.shows(below(dir)+info.Name, info.Dir) }), err
	}
	return volume, err
}

func (s patternStore) shows(key string, isDir bool) bool {
	if !isDir {
		return s.matches.MatchString(key)
	}
	key += "/"
	return slices.ContainsFunc(s.starts, func(start string) bool { return strings.HasPrefix(key, start) || strings.HasPrefix(start, key) })
}
