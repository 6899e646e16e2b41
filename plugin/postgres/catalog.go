package postgres

import (
	"context"
	"strconv"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

func (c *conn) Tables(ctx context.Context, schema string) ([]sqlcore.Name, error) {
	return queryJSON[sqlcore.Name](ctx, c, `
		SELECT json_build_object('table', c.relname,
			'schema', CASE WHEN wanted <> '' OR NOT pg_table_is_visible(c.oid) THEN n.nspname END)
		FROM (SELECT $1::json #>> '{}') arg (wanted), pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
			AND (n.nspname = wanted OR wanted = '' AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema')
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
		ORDER BY n.nspname, c.relname`, schema)
}

// baseType gives, as b, the type under the domains of the type a.atttypid.
// OFFSET keeps the planner from reading every type for each column.
const baseType = `LATERAL (
	WITH RECURSIVE chain (oid, modifier, depth) AS (
		SELECT a.atttypid, a.atttypmod, 0
		UNION ALL
		SELECT typbasetype, greatest(modifier, typtypmod), depth + 1
		FROM chain, LATERAL (SELECT typbasetype, typtypmod FROM pg_type WHERE oid = chain.oid AND typtype = 'd' OFFSET 0) under)
	SELECT oid::int8, modifier, format_type(oid, -1) AS base, (SELECT typtype = 'e' OR typname = 'citext' FROM pg_type WHERE oid = chain.oid) AS textual
	FROM chain ORDER BY depth DESC LIMIT 1) b`

const typeFields = `'Type', format_type(a.atttypid, a.atttypmod), 'OID', b.oid, 'Modifier', b.modifier, 'Base', b.base, 'Textual', b.textual,
	'MoneyScale', scale(0::money::numeric)`

// namesOf returns the SQL for the names of some columns of a table, in order.
func namesOf(table, numbers string) string {
	return `(SELECT json_agg(attname ORDER BY n) FROM unnest(` + numbers + `) WITH ORDINALITY u (number, n)
		JOIN pg_attribute ON attrelid = ` + table + ` AND attnum = number)`
}

func nameOf(table string) string {
	return `(SELECT json_build_object('schema', nspname, 'table', relname)
		FROM pg_class named JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE named.oid = ` + table + `)`
}

// withPartitions gives the array of the table c and its partitions.
const withPartitions = `CASE c.relkind WHEN 'p' THEN ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) ELSE ARRAY[c.oid] END`

// heirs defines the tables that inherit from c, at any depth.
const heirs = `WITH RECURSIVE heirs (heir) AS (
	SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid UNION SELECT inhrelid FROM pg_inherits, heirs WHERE inhparent = heir)`

// mayBeNull gives the columns of c that hold NULL in spite of their NOT NULL: an heir need
// not have it, and from version 18 it may be NOT VALID.
const mayBeNull = `ARRAY(
	SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
	WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated
	UNION ALL (` + heirs + `
		SELECT attname FROM heirs JOIN pg_attribute ON attrelid = heir WHERE c.relkind = 'r' AND c.relhassubclass AND NOT attnotnull))`

// foreignKeys gives the list of each wanted table. A table stands for its members, since its
// statements reach them: its partitions and heirs, and for a view the tables under it.
func foreignKeys() string {
	standIn := func(table, isMember string) string {
		return `CASE WHEN ` + isMember + ` THEN owner WHEN ` + table + ` IN (SELECT oid FROM wanted) THEN ` + table + `
			ELSE coalesce(pg_partition_root(` + table + `)::oid, ` + table + `) END`
	}
	return `members (owner, member, viewed) AS (
		SELECT oid, oid, false FROM wanted
		UNION
		SELECT owner, part, viewed OR under FROM members, LATERAL (
			SELECT inhrelid, false FROM pg_inherits WHERE inhparent = member
			UNION ALL
			SELECT refobjid, true FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
			WHERE ev_class = member AND rulename = '_RETURN' AND refclassid = 'pg_class'::regclass AND refobjid <> member) parts (part, under)),
	touched AS (
		SELECT owner, k.oid, ` + standIn("conrelid", "bool_or(member = conrelid AND NOT viewed)") + ` AS child,
			` + standIn("confrelid", "bool_or(member = confrelid)") + ` AS parent
		FROM pg_constraint k CROSS JOIN LATERAL (VALUES (conrelid, false), (confrelid, true)) ends (member, referred) JOIN members USING (member)
		WHERE contype = 'f' AND (referred OR NOT viewed) AND (conparentid = 0 OR pg_partition_root(owner) <> owner)
		GROUP BY owner, k.oid, conrelid, confrelid),
	foreign_keys AS MATERIALIZED (
		SELECT owner, json_agg(json_build_object('Child', ` + nameOf("child") + `, 'Parent', ` + nameOf("parent") + `,
			'Indirect', child <> conrelid OR parent <> confrelid,
			'Columns', ` + namesOf("conrelid", "conkey") + `, 'ParentColumns', ` + namesOf("confrelid", "confkey") + `) ORDER BY conname) AS list
		FROM touched JOIN pg_constraint USING (oid) GROUP BY owner)`
}

// inspectQuery gives a tableInfo, or NULL, for each name.
func inspectQuery() string {
	return `
	WITH RECURSIVE wanted AS MATERIALIZED (
		SELECT to_regclass(name)::oid AS oid, n FROM json_array_elements_text($1::json) WITH ORDINALITY u (name, n)),
	` + foreignKeys() + `
	SELECT CASE WHEN c.relkind IN ('r', 'p', 'v', 'm', 'f') THEN json_build_object(
		'Name', ` + nameOf("c.oid") + `,
		'View', c.relkind IN ('v', 'f'),
		'Restricted', c.relkind = 'v' OR NOT has_table_privilege(c.oid, 'SELECT'),
		'Unlogged', c.relpersistence = 'u' OR c.relkind = 'p' AND EXISTS (
			SELECT FROM pg_partition_tree(c.oid) JOIN pg_class part ON part.oid = relid WHERE part.relpersistence = 'u'),
		'NoBulk', c.relkind = 'v' OR c.relhasrules OR row_security_active(c.oid),
		'Triggered', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (` + withPartitions + `) AND tgtype & 7 = 7 AND tgenabled <> 'D'),
		'Columns', (
			SELECT json_agg(json_build_object('Name', attname, 'NotNull', attnotnull AND attname <> ALL (` + mayBeNull + `),
				'Identity', attidentity, 'Generated', attgenerated <> '',
				'HasDefault', atthasdef OR attidentity <> '' OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = atttypid),
				'Sequence', CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(c.oid::regclass::text, attname) WHEN atthasdef THEN (
					SELECT min(refobjid::regclass::text) FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
					WHERE adrelid = c.oid AND adnum = attnum AND refclassid = 'pg_class'::regclass AND refobjid IN (SELECT seqrelid FROM pg_sequence)
						AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%)') END,
				` + typeFields + `) ORDER BY attnum)
			FROM pg_attribute a, ` + baseType + ` WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
		'Keys', (
			SELECT json_agg(json_build_object('Primary', indisprimary, 'Deferrable', NOT indimmediate, 'Columns', ` + namesOf("c.oid", "indkey[0:indnkeyatts - 1]") + `) ORDER BY indexrelid)
			FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL),
		'ForeignKeys', k.list,
		'Heirs', CASE WHEN c.relkind = 'r' AND c.relhassubclass THEN (
			` + heirs + ` SELECT json_agg(` + nameOf("heir") + ` ORDER BY heir) FROM heirs) END,
		'Size', (
			SELECT json_build_object('Bytes', sum(pg_table_size(oid))::int8, 'Pages', max(pages),
				'Rows', sum(CASE WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages ELSE 60 END * pages)::int8,
				'Paged', bool_and(relkind IN ('r', 'm') AND NOT relhassubclass AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')))
			FROM pg_class, LATERAL (SELECT pg_relation_size(oid) / current_setting('block_size')::int) s (pages)
			WHERE oid = ANY (CASE c.relkind WHEN 'p' THEN ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid) WHERE isleaf) ELSE ARRAY[c.oid] END))
	) END
	FROM wanted LEFT JOIN pg_class c USING (oid) LEFT JOIN foreign_keys k ON owner = c.oid ORDER BY n`
}

type tableInfo struct {
	Name                               sqlcore.Name
	View, Restricted, Unlogged, NoBulk bool
	// Triggered says that a trigger sees each row first, and may fill in its columns.
	Triggered bool
	Columns   []struct {
		typeInfo
		Name, Identity, Sequence       string
		NotNull, Generated, HasDefault bool
	}
	Keys []struct {
		Primary, Deferrable bool
		Columns             []string
	}
	ForeignKeys []sqlcore.ForeignKey
	Heirs       []sqlcore.Name
	Size        struct {
		Rows, Bytes, Pages int64
		Paged              bool
	}
}

func (c *conn) Inspect(ctx context.Context, names []sqlcore.Name) ([]*sqlcore.Table, error) {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = spelling().QuoteName(name)
	}
	infos, err := queryJSON[*tableInfo](ctx, c, inspectQuery(), quoted)
	if err != nil {
		return nil, err
	}
	tables := make([]*sqlcore.Table, len(infos))
	for i, info := range infos {
		if info != nil {
			tables[i] = info.table()
		}
	}
	return tables, nil
}

func (info *tableInfo) table() *sqlcore.Table {
	t := &sqlcore.Table{
		Name: info.Name, ForeignKeys: info.ForeignKeys, Heirs: info.Heirs, Rows: info.Size.Rows, Bytes: info.Size.Bytes,
		View: info.View, Restricted: info.Restricted, NoBulk: info.NoBulk,
		Columns: make([]sqlcore.Column, 0, len(info.Columns)),
	}
	if info.Size.Paged {
		t.Pages = max(info.Size.Pages, 1)
	}
	if info.Unlogged {
		t.Volatile = "it is UNLOGGED"
	}
	for _, a := range info.Columns {
		c := a.column(a.Name)
		c.NotNull, c.Generated, c.HasDefault = a.NotNull, a.Generated, a.HasDefault
		c.InsertOnly, c.FillsNull = a.Identity == "a", info.Triggered
		if c.Kind == plugin.KindInt || c.Kind == plugin.KindDecimal {
			c.Sequence = a.Sequence
		}
		t.Columns = append(t.Columns, c)
	}
	for _, key := range info.Keys {
		if key.Deferrable {
			t.DeferrableKeys = append(t.DeferrableKeys, key.Columns)
		}
		if key.Primary {
			t.PrimaryKey = key.Columns
		} else {
			t.UniqueKeys = append(t.UniqueKeys, key.Columns)
		}
	}
	return t
}

func (c *conn) Describe(ctx context.Context, query string) (plugin.Schema, error) {
	statement, err := c.pg.Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, classify(ctx, err)
	}
	if len(statement.Fields) == 0 {
		return nil, sqlcore.ErrNoColumns
	}
	fields := make([][2]string, len(statement.Fields))
	for i, f := range statement.Fields {
		fields[i] = [2]string{strconv.FormatUint(uint64(f.DataTypeOID), 10), strconv.Itoa(int(f.TypeModifier))}
	}
	types, err := queryJSON[typeInfo](ctx, c, `
		SELECT json_build_object(`+typeFields+`)
		FROM (SELECT (f ->> 0)::oid AS atttypid, (f ->> 1)::int AS atttypmod, n
			FROM unnest(ARRAY(SELECT json_array_elements($1::json))) WITH ORDINALITY u (f, n)) a, `+baseType+` ORDER BY n`, fields)
	if err != nil {
		return nil, err
	}
	schema := make(plugin.Schema, len(types))
	for i, t := range types {
		schema[i] = t.column(statement.Fields[i].Name).Column
	}

	// Privileges are checked only when a query starts to run. Not every query can be a
	// subquery, so any other fault is left for Read to find.
	if _, err := c.Exec(ctx, "BEGIN READ ONLY", "SELECT FROM ("+query+"\n) q LIMIT 0", "COMMIT"); hasCode(err, "42501") {
		return nil, err
	} else if err != nil {
		_, err = c.Exec(ctx, "ROLLBACK")
		return schema, err
	}
	return schema, nil
}

func missingTypes(ctx context.Context, c sqlcore.Conn, types []string) ([]string, error) {
	return queryJSON[string](ctx, c, `SELECT to_json(name) FROM json_array_elements_text($1::json) name
		WHERE to_regtype(name) IS NULL OR (SELECT typtype FROM pg_type WHERE oid = to_regtype(name)) = 'p'`, types)
}
