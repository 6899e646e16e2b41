package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A rule is a constraint, with the condition under which a row of u breaks it. The condition
// may miss a bad row, but must hold for none that the server would take.
type rule struct {
	Name, Broken string
	Columns      []string
	// Parent is the table that a foreign key refers to.
	Parent sqlcore.Name

	cause error
}

func (r *rule) explain(format string, args ...any) {
	column := ""
	if len(r.Columns) == 1 {
		column = r.Columns[0]
	}
	r.cause = plugin.BadRecord(column, fmt.Errorf(format, args...))
}

// screened is the table in a query of findRules.
const screened = `($1::json #>> '{}')::regclass`

// findRules returns those that a query gives, if the load writes all their columns.
func findRules(ctx context.Context, c *conn, load *sqlcore.Load, query string) ([]*rule, error) {
	rules, err := queryJSON[*rule](ctx, c, query, spelling().QuoteName(load.Table.Name))
	return slices.DeleteFunc(rules, func(r *rule) bool { return !load.Writes(r.Columns) }), err
}

func checkRules(ctx context.Context, c *conn, load *sqlcore.Load) ([]*rule, error) {
	rules, err := findRules(ctx, c, load, `
		SELECT json_build_object('Name', conname, 'Broken', 'NOT (' || pg_get_expr(conbin, conrelid) || ')', 'Columns', `+namesOf("conrelid", "conkey")+`)
		FROM pg_constraint c WHERE contype = 'c' AND conrelid = `+screened+` AND 0 < ALL (conkey)
			AND to_json(c) ->> 'conenforced' IS DISTINCT FROM 'false'
			AND NOT EXISTS (SELECT FROM pg_attribute JOIN pg_collation o ON o.oid = attcollation
				WHERE attrelid = conrelid AND attnum = ANY (conkey) AND collname <> 'default')
		ORDER BY conname`)
	for _, r := range rules {
		r.explain("the row violates check constraint %q", r.Name)
	}
	return rules, err
}

// foreignKeyRules compares with each key's own operators. It passes over a key that old rows
// may break, one with a period, and one whose parents the rows themselves or a trigger may add.
func foreignKeyRules(ctx context.Context, c *conn, load *sqlcore.Load) ([]*rule, error) {
	const onInsert, onUpdate = 4, 16 // in tgtype
	events := onInsert
	if load.Mode == database.Upsert {
		events |= onUpdate
	}
	rules, err := findRules(ctx, c, load, `
		SELECT json_build_object('Parent', `+nameOf("confrelid")+`, 'Columns', `+namesOf("conrelid", "conkey")+`, 'Broken', (
			SELECT string_agg(format('t.%I::%s OPERATOR(%s.%s) u.%I::%s',
				its.attname, format_type(oprleft, -1), oprnamespace::regnamespace, oprname, ours.attname, format_type(oprright, -1)), ' AND ')
			FROM unnest(confkey, conpfeqop, conkey) pairs (referred, op, referring) JOIN pg_operator o ON o.oid = op
				JOIN pg_attribute its ON its.attrelid = confrelid AND its.attnum = referred
				JOIN pg_attribute ours ON ours.attrelid = conrelid AND ours.attnum = referring))
		FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_class parent ON parent.oid = confrelid
		WHERE contype = 'f' AND conrelid = `+screened+` AND convalidated AND to_json(k) ->> 'conperiod' IS DISTINCT FROM 'true'
			AND NOT EXISTS (SELECT FROM pg_constraint whole WHERE whole.oid = k.conparentid AND whole.confrelid <> k.confrelid)
			AND coalesce(pg_partition_root(conrelid)::oid, conrelid) <> coalesce(pg_partition_root(confrelid)::oid, confrelid)
			AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (`+withPartitions+`) AND tgtype & `+fmt.Sprint(events)+` <> 0
				AND tgisinternal = (tgenabled = 'D'))
			AND has_schema_privilege(parent.relnamespace, 'USAGE') AND has_table_privilege(confrelid, 'SELECT') AND NOT row_security_active(confrelid)
		ORDER BY conname`)
	for _, r := range rules {
		r.Broken = present(r.Columns) + " AND NOT " + exists(spelling().QuoteName(r.Parent), r.Broken)
		if load.Mode == database.InsertIgnore {
			for _, key := range load.WrittenKeys() {
				r.Broken += " AND NOT " + taken(load.Table, key)
			}
		}
		r.explain("the row violates the foreign key on (%s): table %s has no such key", strings.Join(r.Columns, ", "), r.Parent)
	}
	return rules, err
}

// uniqueRules passes over an index with a collation or operators of its own, which its definition names.
func uniqueRules(ctx context.Context, c *conn, load *sqlcore.Load) ([]*rule, error) {
	rules, err := findRules(ctx, c, load, `
		SELECT json_build_object('Columns', names) FROM pg_index, LATERAL `+namesOf("indrelid", "indkey[0:indnkeyatts - 1]")+` columns (names)
		WHERE indrelid = `+screened+` AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
			AND strpos(pg_get_indexdef(indexrelid), (SELECT ' USING btree (' || string_agg(quote_ident(value), ', ') || ')' FROM json_array_elements_text(names))) > 0
		ORDER BY indisprimary DESC, indexrelid`)
	for _, r := range rules {
		r.Broken = taken(load.Table, r.Columns)
		r.explain("duplicate key value violates the unique constraint on (%s)", strings.Join(r.Columns, ", "))
	}
	return rules, err
}

// taken returns the condition that the table has a row with the key of u. No key covers its heirs.
func taken(table *sqlcore.Table, key []string) string {
	d, terms := spelling(), make([]string, len(key))
	for i, name := range key {
		terms[i] = "t." + d.Quote(name) + " = u." + d.Quote(name)
	}
	from := d.QuoteName(table.Name)
	if len(table.Heirs) > 0 {
		from = "ONLY " + from
	}
	return exists(from, strings.Join(terms, " AND "))
}

// exists calls the table t. OFFSET keeps the planner from reading it whole into a hash for each batch.
func exists(table, condition string) string {
	return "EXISTS (SELECT FROM " + table + " t WHERE " + condition + " OFFSET 0)"
}

func present(columns []string) string { return "num_nulls(" + spelling().QuoteAll(columns) + ") = 0" }
