package transform

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// dotMatchesAll finds the flag s, as in (?s) and (?is:...).
const dotMatchesAll = `\(\?[a-zA-Z]*s[a-zA-Z-]*[:)]`

// unicodeClasses finds the flag U at the start. To Go it means "ungreedy".
const unicodeClasses = `^\(\?[a-zA-Z]*U`

// compileJavaPattern compiles a regular expression of Java's that must match a whole text.
// It rewrites what Go spells differently, and refuses what Go would read differently.
func compileJavaPattern(java string) (*regexp.Regexp, error) {
	dot := `[^\n\r\x{85}\x{2028}\x{2029}]`
	if regexp.MustCompile(dotMatchesAll).MatchString(java) {
		dot = "."
	}
	var pattern strings.Builder
	inClass := false
	for rest := java; rest != ""; {
		n, replacement := 1, ""
		switch {
		case strings.HasPrefix(rest, `\Q`):
			quoted, after, _ := strings.Cut(rest[2:], `\E`)
			n, replacement = len(rest)-len(after), regexp.QuoteMeta(quoted)
			if quoted == "" {
				replacement = "(?:)"
			}
		case strings.HasPrefix(rest, `\u`):
			var r rune
			if r, n = unicodeEscape(rest); n == 0 {
				return nil, fmt.Errorf(`the pattern %q has a \u that is not a whole character`, java)
			}
			replacement = fmt.Sprintf(`\x{%x}`, r)
		case !inClass && rest[0] == '(' && regexp.MustCompile(unicodeClasses).MatchString(rest):
			return nil, fmt.Errorf(`the pattern %q has the flag U; write classes such as \p{L} and \p{N}`, java)
		case strings.HasPrefix(rest, `\v`):
			return nil, fmt.Errorf(`the pattern %q has \v; list the line ends that you mean`, java)
		case rest[0] == '\\':
			n = min(2, len(rest))
		case inClass && (rest[0] == '[' || strings.HasPrefix(rest, "&&")):
			return nil, fmt.Errorf("the pattern %q has a character class within another; write it as one", java)
		case rest[0] == '[':
			inClass, n = true, len(rest)-len(strings.TrimPrefix(strings.TrimPrefix(rest[1:], "^"), "]"))
		case rest[0] == ']':
			inClass = false
		case rest[0] == '.' && !inClass:
			replacement = dot
		}
		if replacement == "" {
			replacement = rest[:n]
		}
		pattern.WriteString(replacement)
		rest = rest[n:]
	}
	// By itself first, or a stray bracket could pair up with those put around it.
	if _, err := regexp.Compile(pattern.String()); err != nil {
		return nil, fmt.Errorf("the pattern %q cannot be used (lookaround, backreferences and possessive repeats are not supported): %w", java, err)
	}
	return regexp.Compile(`\A(?:` + pattern.String() + `)\z`)
}

// unicodeEscape reads the \uXXXX that text starts with, or the two that make an emoji, and
// returns how many bytes that took, or 0.
func unicodeEscape(text string) (r rune, n int) {
	const size = len(`\uXXXX`)
	unit := func(text string) rune {
		if len(text) >= size && strings.HasPrefix(text, `\u`) {
			if code, err := strconv.ParseUint(text[2:size], 16, 16); err == nil {
				return rune(code)
			}
		}
		return -1
	}
	switch r = unit(text); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, size
	}
	if r = utf16.DecodeRune(r, unit(text[size:])); r == unicode.ReplacementChar {
		return 0, 0
	}
	return r, 2 * size
}
