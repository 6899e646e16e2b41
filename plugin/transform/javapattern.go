package transform

import (
	"fmt"
	"regexp"
	"strings"
)

// dotMatchesAll finds the flag s, as in (?s) and (?is:...).
const dotMatchesAll = `\(\?[a-zA-Z]*s[a-zA-Z-]*[:)]`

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
		case strings.HasPrefix(rest, `\u`) && len(rest) >= 6:
			n, replacement = 6, `\x{`+rest[2:6]+`}`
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
