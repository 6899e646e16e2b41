package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// createLike copies a table's affinities, unique keys and CHECK constraints.
func createLike(ctx context.Context, c sqlcore.Conn, name sqlcore.Name, load *sqlcore.Load, _ bool) ([]string, error) {
	d := spelling()
	var lines []string
	for _, column := range load.Columns {
		declared := column.Base
		if column.Kind == plugin.KindFloat64 {
			declared = "real"
		}
		lines = append(lines, d.Quote(column.Name)+" "+declared)
	}
	for _, key := range load.KeysToCheck() {
		lines = append(lines, "UNIQUE ("+d.QuoteAll(key)+")")
	}

	var definition string
	err := c.Query(ctx, "SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?", []plugin.Value{plugin.Text(load.Table.Name.Table)},
		func(row []plugin.Value) error {
			definition = row[0].String()
			return nil
		})
	// A check that needs what the staging table lacks is left to the table itself.
	for _, check := range checksIn(definition) {
		trial := fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s)", check, d.QuoteAll(load.Names()), d.QuoteName(load.Table.Name))
		if _, _, err := c.(conn).columns(ctx, trial); err == nil {
			lines = append(lines, "CHECK "+check)
		}
	}
	return []string{fmt.Sprintf("CREATE TABLE %s (%s)", d.QuoteName(name), strings.Join(lines, ", "))}, err
}

// checksIn returns the conditions, in their parentheses, of the CHECK constraints in a
// CREATE TABLE, which no PRAGMA lists. It returns none if a collation could bear on them.
func checksIn(definition string) (checks []string) {
	tokens := regexp.MustCompile("(?s)'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^\\]]*\\]|--[^\\n]*|/\\*.*?\\*/|[()]|[\\w$\\x{80}-\\x{10FFFF}]+")
	inCheck, depth, start := false, 0, 0
	for _, at := range tokens.FindAllStringIndex(definition, -1) {
		switch token := strings.ToUpper(definition[at[0]:at[1]]); {
		case token == "COLLATE":
			return nil
		case token == "CHECK":
			inCheck = true
		case inCheck && token == "(":
			if depth++; depth == 1 {
				start = at[0]
			}
		case inCheck && token == ")":
			if depth--; depth == 0 {
				checks, inCheck = append(checks, definition[start:at[1]]), false
			}
		}
	}
	return checks
}
