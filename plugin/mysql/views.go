package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// qualifiedName matches `a`.`b`, as the server spells each table in a view's definition.
const qualifiedName = "`((?:[^`]|``)+)`\\.`((?:[^`]|``)+)`"

// readViews finds the views of tables without transactions, through which a retry would
// double rows, as far as the user may see their definitions.
func (in *inspection) readViews(ctx context.Context) error {
	for _, view := range in.tables {
		if view == nil || !view.View {
			continue
		}
		var under []sqlcore.Name
		query := "SELECT view_definition FROM information_schema.views WHERE table_schema = " +
			literal(view.Name.Schema) + " AND table_name = " + literal(view.Name.Table)
		err := in.ask(ctx, query, nil, func(row []plugin.Value) error {
			for _, parts := range regexp.MustCompile(qualifiedName).FindAllStringSubmatch(row[0].String(), -1) {
				name := sqlcore.Name{Schema: strings.ReplaceAll(parts[1], "``", "`"), Table: strings.ReplaceAll(parts[2], "``", "`")}
				if name != view.Name && !slices.Contains(under, name) {
					under = append(under, name)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		tables, err := in.Inspect(ctx, under) // an alias and its column find nothing
		if err != nil {
			return err
		}
		for _, t := range tables {
			if t != nil && t.NoRollback != "" {
				view.NoRollback = "it is a view of " + t.Name.String() + ", and " + t.NoRollback
			}
		}
	}
	return nil
}
