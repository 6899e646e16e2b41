package sqlcore

import (
	"fmt"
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
