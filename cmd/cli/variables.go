package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// variables collects the -Dname=value items of -j, -p and -D. A later one wins.
func (f *fileFlags) variables() (map[string]string, error) {
	vars := map[string]string{}
	define := func(item string) {
		name, value, _ := strings.Cut(item, "=")
		vars[name] = value
	}
	for i, line := range slices.Concat(f.jvm, f.params) {
		words, err := splitWords(line)
		if err != nil {
			return nil, err
		}
		for k, word := range words {
			if item, ok := strings.CutPrefix(word, "-D"); ok {
				define(item)
			} else if i >= len(f.jvm) {
				// The word is not shown: it may be the second half of a password.
				return nil, fmt.Errorf(`item %d of -p does not start with -D; a value with spaces needs quotes of its own, as in -p "-Dt='a b'"`, k+1)
			}
		}
	}
	for _, item := range f.defines {
		if !strings.Contains(item, "=") {
			return nil, errors.New("-D takes name=value")
		}
		define(item)
	}
	return vars, nil
}

// splitWords splits as the shell does to which datax.py hands its flags, but expands nothing.
func splitWords(line string) (words []string, err error) {
	var word strings.Builder
	var quote rune
	var escaped bool
	for _, c := range line + " " {
		switch {
		case escaped:
			// Any other backslash stays, so that a Windows path needs no quotes.
			if !strings.ContainsRune(`"\$`, c) && (quote != 0 || c != '\'' && c != ' ') {
				word.WriteByte('\\')
			}
			word.WriteRune(c)
			escaped = false
		case c == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote != 0 || !unicode.IsSpace(c):
			word.WriteRune(c)
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	if quote != 0 || word.Len() > 0 {
		return nil, errors.New("-p or -j has a quote that is not closed, or ends in a backslash; -Dname=value, on its own, takes any value as it is")
	}
	return words, nil
}
