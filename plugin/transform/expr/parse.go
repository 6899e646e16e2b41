package expr

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

const (
	maxLength = 1 << 20 // of an expression, in bytes
	maxNodes  = 100_000
)

// An expression is parsed text. It never changes, so any number of machines can share it.
type expression struct {
	text []rune // as the parser counts positions
	root ast.Node
}

func parse(text string) (*expression, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("the expression is empty")
	case len(text) > maxLength:
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxLength)
	case !utf8.ValidString(text):
		return nil, errors.New("the expression is not UTF-8")
	}
	e := &expression{text: []rune(text)}

	// The parser would make floats of numbers, and refuse long ones. It gets zeros
	// instead, and the compiler reads the digits from the text.
	tokens, err := lexer.Lex(file.NewSource(text))
	zeroed := []rune(text)
	for _, token := range tokens {
		if token.Kind == lexer.Number && !strings.ContainsAny(token.Value, "xXoObB") {
			for i := token.From; i < token.To; i++ {
				zeroed[i] = '0'
			}
		}
	}
	var tree *parser.Tree
	if err == nil {
		config := conf.CreateNew()
		config.MaxNodes = maxNodes
		tree, err = parser.ParseWithConfig(string(zeroed), config)
	}
	if fault, ok := errors.AsType[*file.Error](err); ok {
		return nil, e.errorAt(fault.Location, e.explain(fault))
	}
	if err != nil {
		return nil, err
	}
	e.root = tree.Node
	return e, nil
}

// explain words a syntax error, with advice for those who wrote SQL.
func (e *expression) explain(fault *file.Error) string {
	word := e.at(fault.Location)
	switch {
	case strings.HasPrefix(fault.Message, "invalid char escape"):
		return `unknown escape; double the backslash, or put the text in backquotes`
	case strings.HasPrefix(fault.Message, "unexpected token EOF"):
		return "the expression ends too soon"
	case !strings.HasPrefix(fault.Message, "unexpected token"):
		return fault.Message
	}
	advice := map[string]string{
		"=": "compare with ==", ">": "for <> write !=", "and": "write and in lower case", "or": "write or in lower case",
		"in": "write in in lower case", "is": "write == nil or != nil", "like": "use contains, startsWith, endsWith or matches",
		"between": "write 1 <= x <= 9", "when": "write condition ? a : b", ",": "a list is written [1, 2]",
	}[strings.ToLower(word)]
	if advice == "" && strings.HasPrefix(fault.Message, "unexpected token Identifier") {
		advice = `a name with spaces is written column("Unit Cost")`
	}
	if advice == "" || word == "and" || word == "or" || word == "in" {
		return fmt.Sprintf("unexpected %q", word)
	}
	return fmt.Sprintf("unexpected %q; %s", word, advice)
}

func (e *expression) at(l file.Location) string {
	from := min(max(l.From, 0), len(e.text))
	return string(e.text[from:min(max(l.To, from), len(e.text))])
}

// errorAt returns an error that quotes the text at a place.
func (e *expression) errorAt(l file.Location, message string) error {
	const reach = 40
	from, to := max(l.From-reach, 0), l.From+reach
	near := strings.Join(strings.Fields(e.at(file.Location{From: from, To: to})), " ")
	if from > 0 {
		near = "..." + near
	}
	if to < len(e.text) {
		near += "..."
	}
	return fmt.Errorf("%s, at character %d of `%s`", message, max(l.From, 0)+1, near)
}

// excerpt returns the start of the text, for the cause of a reject.
func (e *expression) excerpt() string {
	const most = 80
	text := strings.Join(strings.Fields(e.at(file.Location{To: most})), " ")
	if len(e.text) > most {
		text += "..."
	}
	return "`" + text + "`"
}
