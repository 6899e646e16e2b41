package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A jsonParser reads JSON as job files have it: with comments, trailing commas, line
// breaks and tabs inside strings, and variables in the place of values. No library takes
// the last two, or says what is likely wrong with the rest.
type jsonParser struct {
	rest string
	at   Position
	budget

	// longString is where the last string began, if it held a line break.
	longString Position
}

func parseJSON(name, text string) (*Node, error) {
	p := jsonParser{rest: text, at: Position{name, 1, 1}}
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if err := p.skipSpace(); err != nil {
		return nil, err
	}
	if p.rest != "" {
		return nil, p.unexpected("there is text after the end of the job; is there one closing bracket too many before it?")
	}
	return root, nil
}

// take consumes n bytes.
func (p *jsonParser) take(n int) string {
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	lastLine := taken
	if i := strings.LastIndexByte(taken, '\n'); i >= 0 {
		p.at.Line += strings.Count(taken, "\n")
		p.at.Column, lastLine = 1, taken[i+1:]
	}
	p.at.Column += utf8.RuneCountInString(lastLine)
	return taken
}

// accept consumes prefix if it comes next.
func (p *jsonParser) accept(prefix string) bool {
	found := strings.HasPrefix(p.rest, prefix)
	if found {
		p.take(len(prefix))
	}
	return found
}

func (p *jsonParser) skipSpace() error {
	for {
		p.take(len(p.rest) - len(strings.TrimLeftFunc(p.rest, unicode.IsSpace)))
		switch {
		case strings.HasPrefix(p.rest, "//"):
			line, _, _ := strings.Cut(p.rest, "\n")
			p.take(len(line))
		case strings.HasPrefix(p.rest, "/*"):
			end := strings.Index(p.rest[2:], "*/")
			if end < 0 {
				return &Error{p.at, "this comment is never closed with */"}
			}
			p.take(end + len("/**/"))
		default:
			return nil
		}
	}
}

func (p *jsonParser) value(depth int) (*Node, error) {
	if err := errors.Join(p.skipSpace(), p.spend(p.at, depth, 0)); err != nil {
		return nil, err
	}
	n := &Node{Position: p.at}
	var err error
	switch {
	case p.accept("{"):
		n.Kind, err = Object, p.children(n, "}", func() (*Node, error) { return p.member(depth + 1) })
	case p.accept("["):
		n.Kind, err = Array, p.children(n, "]", func() (*Node, error) { return p.value(depth + 1) })
	case strings.HasPrefix(p.rest, `"`):
		n.Kind = String
		n.Text, err = p.quoted()
	default:
		err = p.word(n)
	}
	return n, err
}

// children reads up to the bracket that closes n.
func (p *jsonParser) children(n *Node, closer string, next func() (*Node, error)) error {
	for separated := true; ; {
		if err := p.skipSpace(); err != nil {
			return err
		}
		switch {
		case p.accept(closer):
			return nil
		case p.rest == "":
			return p.unexpected("the file ends before the %s that closes what line %d opened", closer, n.Line)
		case p.rest[0] == '}' || p.rest[0] == ']':
			return p.unexpected("found %c where %s should close what line %d opened", p.rest[0], closer, n.Line)
		case !separated && p.accept(","):
			separated = true
			continue
		case p.rest[0] == ',':
			return p.unexpected("there is one comma too many")
		case !separated && p.rest[0] == ':' && closer == "]":
			return p.unexpected("a list holds no keys; is the ] missing for what line %d opened?", n.Line)
		case !separated:
			return p.unexpected(`a comma is missing before this, or a quote inside the text before it is not written \"`)
		}
		child, err := next()
		if err != nil {
			return err
		}
		n.adopt(child)
		separated = false
	}
}

func (p *jsonParser) member(depth int) (*Node, error) {
	at := p.at
	if p.rest[0] != '"' {
		return nil, p.unexpected("expected a key in double quotes")
	}
	name, err := p.quoted()
	if err != nil {
		return nil, err
	}
	if err := p.skipSpace(); err != nil {
		return nil, err
	}
	if !p.accept(":") {
		return nil, p.unexpected("a colon is missing after the key")
	}
	n, err := p.value(depth)
	if err != nil {
		return nil, err
	}
	n.Name, n.Position = name, at
	return n, nil
}

// word reads a value that has no quotes or brackets.
func (p *jsonParser) word(n *Node) error {
	end := 0
	for end < len(p.rest) {
		if _, size := reference(p.rest[end:]); size > 0 {
			end += size
			n.bare = true
		} else if c := p.rest[end]; isNameByte(c) || c == '-' || c == '+' || c == '.' {
			end++
		} else {
			break
		}
	}
	switch word := p.rest[:end]; {
	case n.bare:
		n.Kind, n.Text = String, word
	case word == "null":
	case word == "true" || word == "false":
		n.Kind, n.Text = Bool, word
	case isNumber(word):
		n.Kind, n.Text = Number, word
	case word == "":
		return p.unexpected("a value is missing")
	default:
		return p.unexpected("this is not a number, true, false or null; text needs double quotes")
	}
	p.take(end)
	return nil
}

func isNumber(word string) bool {
	return word != "" && strings.IndexByte("-0123456789", word[0]) >= 0 && word == strings.TrimSpace(word) && json.Valid([]byte(word))
}

// quoted reads a string.
func (p *jsonParser) quoted() (string, error) {
	start := p.at
	strict := []byte{'"'}
	for i := 1; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == '"':
			raw := p.take(i + 1)
			if !utf8.ValidString(raw) {
				return "", &Error{start, "this text is not UTF-8; save the file as UTF-8 (it may be GBK now)"}
			}
			if p.longString = (Position{}); p.at.Line > start.Line {
				p.longString = start
			}
			var text string
			if json.Unmarshal(append(strict, '"'), &text) != nil {
				return "", &Error{start, `this text has a \u without four hex digits; a backslash itself is written \\`}
			}
			return text, nil
		case c == '\\' && i+1 < len(p.rest):
			if strings.IndexByte(`"\/bfnrtu`, p.rest[i+1]) < 0 {
				p.take(i)
				return "", &Error{p.at, `JSON has no such escape; a backslash itself is written \\, and a control character as in \u0001`}
			}
			i++
			strict = append(strict, c, p.rest[i])
		case c < ' ':
			strict = fmt.Appendf(strict, `\u%04x`, c)
		default:
			strict = append(strict, c)
		}
	}
	return "", &Error{start, "this text has no closing quote"}
}

// unexpected reports what comes next. A likelier cause than the caller's takes its place.
func (p *jsonParser) unexpected(format string, args ...any) error {
	next, _ := utf8.DecodeRuneInString(p.rest)
	switch {
	case p.longString.Line > 0 && p.longString.Line < p.at.Line && p.rest != "" && !strings.ContainsRune(`"{}[]`, next):
		return &Error{p.longString, fmt.Sprintf("this text runs on to line %d; is its closing quote missing?", p.at.Line)}
	case strings.ContainsRune("，：；“”‘’｛｝［］【】", next):
		return &Error{p.at, fmt.Sprintf("%c is a full-width or typographic character; type the plain one", next)}
	case next == '\'':
		return &Error{p.at, "JSON takes double quotes, not single ones"}
	case next == '#':
		return &Error{p.at, "a comment starts with //, not #"}
	}
	return &Error{p.at, fmt.Sprintf(format, args...)}
}
