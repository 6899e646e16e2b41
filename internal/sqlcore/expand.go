package sqlcore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// tableMark stands for each target in preSql and postSql.
const tableMark = "@table"

// expand returns the statements that are not blank, with those that hold tableMark once for
// each target.
func expand(statements []string, targets []*target) ([]string, error) {
	var expanded []string
	for _, statement := range statements {
		switch {
		case trimStatement(statement) == "":
		case !strings.Contains(statement, tableMark):
			expanded = append(expanded, statement)
		default:
			for _, t := range targets {
				pasted, err := t.paste(statement)
				if err != nil {
					return nil, err
				}
				expanded = append(expanded, pasted)
			}
		}
	}
	return expanded, nil
}

// paste puts the target's name in place of each tableMark: in quotes where the mark stands
// alone, and bare where it is inside a word, a string or the job's own quotes.
func (t *target) paste(statement string) (string, error) {
	pieces := strings.Split(statement, tableMark)
	pasted := pieces[0]
	for _, after := range pieces[1:] {
		inString := strings.Count(pasted, "'")%2 == 1
		alone := strings.TrimRight(pasted, " \t\r\n,(") != pasted && (after == "" || strings.TrimLeft(after, " \t\r\n,;().") != after)
		switch bare := (Name{t.spellings[0].Schema, t.name.Table}).String(); {
		case alone && !inString:
			pasted += t.QuoteName(t.name)
		case isWord("_"+strings.NewReplacer(".", "", "-", "").Replace(bare)) && !strings.Contains(bare, "--"):
			pasted += bare
		default:
			return "", fmt.Errorf("the name %q cannot stand for %s inside a word or quotes, as in %s", bare, tableMark, excerpt(statement))
		}
		pasted += after
	}
	return pasted, nil
}

// definedBy reports whether statements may create the target, or change its columns.
func (t *target) definedBy(statements []string) bool {
	name := `(\S*[."\x60\[])?(@table|` + regexp.QuoteMeta(t.name.Table) + `)(["\x60\]]|\b|$)`
	patterns := []string{
		`\b(drop|replace|rename)\s+(table|view)\s+(if\s+exists\s+)?([^;]*(,|\sto\s)\s*)?` + name,
		`\brename\s+to\s+` + name,
		`\balter\s+table\s+(if\s+exists\s+)?(only\s+)?` + name + `\s+(add|alter|modify|change|rename|drop\s+column)\b`,
		`\bdrop\s+(schema|database)\b`,
	}
	if t.table == nil {
		patterns = append(patterns, `\bcreate\b[^;(]*\s`+name, `^\s*(call|do|exec|execute|select)\b`)
	}
	return slices.ContainsFunc(statements, regexp.MustCompile("(?is)"+strings.Join(patterns, "|")).MatchString)
}
