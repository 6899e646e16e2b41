package file

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// A dataXPattern picks among all the files below the directory that a path spells out.
type dataXPattern struct {
	// start is how each match begins.
	start string
	// In loose, as in DataX, a dot is any character.
	strict, loose *regexp.Regexp
	// missed is a name that only loose matches.
	missed string
}

func compileDataXPattern(pattern string) (*dataXPattern, error) {
	expression := func(dot string) string {
		return "(?s:" + strings.NewReplacer(`\.`, `\.`, ".", dot, "*", ".*", "?", ".?").Replace(pattern) + ")"
	}
	var compiled [3]*regexp.Regexp
	for i, e := range [...]string{expression("."), "^" + expression(`\.`) + "$", "^" + expression(".") + "$"} {
		var err error
		if compiled[i], err = regexp.Compile(e); err != nil {
			return nil, fmt.Errorf("the pattern %q is a regular expression, as in DataX, so put a backslash before a plain bracket: %w", pattern, err)
		}
	}
	start, _ := compiled[0].LiteralPrefix()
	return &dataXPattern{start: start, strict: compiled[1], loose: compiled[2]}, nil
}

// admits reports whether name is a file to read, or a directory that may hold one.
func (p *dataXPattern) admits(name string, isDir bool) bool {
	switch {
	case isDir:
		return strings.HasPrefix(name+"/", p.start) || strings.HasPrefix(p.start, name+"/")
	case p.strict.MatchString(name):
		return true
	case p.missed == "" && p.loose.MatchString(name):
		p.missed = name
	}
	return false
}

func (l *lister) walkAsDataX(ctx context.Context, name string) (err error) {
	dir, _ := path.Split(name[:strings.IndexAny(name, "*?")])
	if l.pattern, err = compileDataXPattern(name[len(dir):]); err != nil {
		return err
	}
	l.root = path.Clean(dir)
	err = l.walk(ctx, l.root, []string{"**", "*"}, 0)
	if l.pattern.missed != "" {
		l.logger.WarnContext(ctx, fmt.Sprintf("%s%s does not match %s%s, though it does in DataX, where a dot is any character; to read it, write ? for the dot",
			l.volume.Prefix, name, dir, l.pattern.missed))
	}
	return err
}
