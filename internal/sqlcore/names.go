package sqlcore

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An identifier is one part of a name as a user wrote it, less its quotes.
type identifier struct {
	text   string
	quoted bool
}

// closingQuote returns what ends the quotes that c opens, in any dialect, or zero.
func closingQuote(c byte) byte {
	switch c {
	case '"', '`', '\'':
		return c
	case '[':
		return ']'
	default:
		return 0
	}
}

// splitOutside cuts text at each separator that is outside quotes and parentheses.
func splitOutside(text string, separator byte) []string {
	var parts []string
	var closer byte
	depth, start := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case closer != 0:
			if c == closer {
				closer = 0
			}
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == separator && depth == 0:
			parts = append(parts, strings.TrimSpace(text[start:i]))
			start = i + 1
		default:
			closer = closingQuote(c)
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// SplitList returns the entries of a list with commas between.
func SplitList(text string) []string {
	return slices.DeleteFunc(splitOutside(text, ','), func(entry string) bool { return entry == "" })
}

func parseIdentifier(text string) identifier {
	text = strings.TrimSpace(text)
	if len(text) < 2 || text[0] == '\'' || closingQuote(text[0]) != text[len(text)-1] {
		return identifier{text: text}
	}
	closer, inner := text[len(text)-1:], text[1:len(text)-1]
	if strings.Contains(strings.ReplaceAll(inner, closer+closer, ""), closer) {
		return identifier{text: text}
	}
	return identifier{strings.ReplaceAll(inner, closer+closer, closer), true}
}

// isWord reports whether text could stand in SQL as one name without quotes.
func isWord(text string) bool {
	return text != "" && !unicode.IsDigit(rune(text[0])) && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '_' && r != '$' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

// meaning returns the name that SQL takes id for.
func (d *Dialect) meaning(id identifier) string {
	if id.quoted || d.Fold == nil || !isWord(id.text) {
		return id.text
	}
	return d.Fold(id.text)
}

// findColumn returns the index among names of the column that a user wrote, or -1.
func (d *Dialect) findColumn(names []string, written string) int {
	id := parseIdentifier(written)
	if i := slices.Index(names, d.meaning(id)); i >= 0 {
		return i
	}
	return indexAnyCase(names, id.text)
}

// indexAnyCase finds a name or else the only one that differs in letter case alone.
func indexAnyCase(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	alike := func(other string) bool { return strings.EqualFold(other, name) }
	i := slices.IndexFunc(names, alike)
	if slices.ContainsFunc(names[i+1:], alike) {
		return -1
	}
	return i
}

// spellings returns the tables that a user may mean by text: first the one that SQL would.
func (d *Dialect) spellings(text string) []Name {
	parts := splitOutside(text, '.')
	var schema identifier
	table := parseIdentifier(text)
	if len(parts) == 2 {
		schema, table = parseIdentifier(parts[0]), parseIdentifier(parts[1])
	}
	return slices.Compact([]Name{{d.meaning(schema), d.meaning(table)}, {schema.text, table.text}})
}

const mostTablesInRange = 100_000

// expandTables returns the entries of a list, with one for each number of a range.
func expandTables(list string) ([]string, error) {
	var entries []string
	for _, entry := range SplitList(list) {
		var m []string
		if strings.Contains(entry, "[") {
			m = regexp.MustCompile(`^([^\s(]*[^\s(.])\[(\d{1,9})-(\d{1,9})\](\S*)$`).FindStringSubmatch(entry)
		}
		if m == nil {
			entries = append(entries, entry)
			continue
		}
		low, _ := strconv.Atoi(m[2])
		high, _ := strconv.Atoi(m[3])
		if low > high {
			low, high, m[2] = high, low, m[3]
		}
		if high-low >= mostTablesInRange {
			return nil, fmt.Errorf("the range %s has more than %d tables", entry, mostTablesInRange)
		}
		for n := low; n <= high; n++ {
			entries = append(entries, fmt.Sprintf("%s%0*d%s", m[1], len(m[2]), n, m[4]))
		}
	}
	return entries, nil
}

// parseGlob returns the schema and the pattern of an entry such as "sales.order_*".
func (d *Dialect) parseGlob(entry string) (schema, pattern string, ok bool) {
	parts := splitOutside(entry, '.')
	if len(parts) == 2 {
		schema = d.meaning(parseIdentifier(parts[0]))
	}
	pattern = parts[len(parts)-1]
	isGlob := strings.ContainsAny(pattern, "*?") && !strings.ContainsAny(pattern, "( ") && !parseIdentifier(pattern).quoted
	return schema, pattern, isGlob && len(parts) <= 2
}

// glob returns the tables of a schema that match pattern in any letter case.
func glob(ctx context.Context, c Conn, schema, pattern string) ([]Name, error) {
	names, err := c.Tables(ctx, schema)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(n Name) bool {
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(strings.ReplaceAll(n.Table, "/", "_")))
		return !matches || isOwnTable(n.Table)
	}), nil
}

// inspectAny returns, for each list of spellings, the first table that exists, or nil.
func inspectAny(ctx context.Context, c Conn, spellings [][]Name) ([]*Table, error) {
	found, err := c.Inspect(ctx, slices.Concat(spellings...))
	if err != nil {
		return nil, err
	}
	tables := make([]*Table, len(spellings))
	for i, names := range spellings {
		for _, t := range slices.Backward(found[:len(names)]) {
			if t != nil {
				tables[i] = t
			}
		}
		found = found[len(names):]
	}
	return tables, nil
}

// ownName names something that a run keeps in a database for itself.
func ownName(runID, what string) string { return "sluice_" + runID + "_" + what }

// isOwnTable reports whether name came from ownName, or holds the state of jobs.
func isOwnTable(name string) bool {
	rest, ok := strings.CutPrefix(name, "sluice_")
	return ok && (rest == "state" || strings.IndexByte(rest, '_') == 16)
}

// trimStatement drops the blanks and the semicolon after a piece of SQL.
func trimStatement(text string) string {
	return strings.TrimRightFunc(strings.TrimSpace(text), func(r rune) bool { return r == ';' || r == '；' || unicode.IsSpace(r) })
}

// enclose puts a user's SQL in parentheses, even if it ends in a comment.
func enclose(text string) string { return "(" + text + "\n)" }

// excerpt quotes the start of a statement for an error, up to its first string literal,
// which could be a password.
func excerpt(statement string) string {
	const most = 60
	whole := strings.Join(strings.Fields(statement), " ")
	start, _, _ := strings.Cut(whole, "'")
	if runes := []rune(start); len(runes) > most {
		start = string(runes[:most])
	}
	if start != whole {
		start += "..."
	}
	return strconv.Quote(start)
}

// LowerASCII lowers the case of ASCII letters alone, as PostgreSQL and SQLite do in names.
func LowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
