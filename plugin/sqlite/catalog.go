package sqlite

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

func (c conn) Tables(ctx context.Context, _ string) (names []sqlcore.Name, err error) {
	// The virtual tables of FTS and R*Tree keep their data in tables that are named after them.
	const query = `WITH virtual AS MATERIALIZED (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage = 0)
		SELECT name, rootpage FROM sqlite_master t WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
		AND NOT EXISTS (SELECT 1 FROM virtual v WHERE instr(t.name, v.name || '_') = 1 AND substr(t.name, length(v.name) + 2)
			IN ('config', 'content', 'data', 'docsize', 'idx', 'segdir', 'segments', 'stat', 'node', 'parent', 'rowid')) ORDER BY name`
	err = c.rows(ctx, query, nil, func(row []plugin.Value) error {
		if name := row[0].String(); row[1].Int() == 0 {
			c.logger.Warn("a virtual table matches no glob", "table", name)
		} else {
			names = append(names, sqlcore.Name{Table: name})
		}
		return nil
	})
	return names, err
}

// fold returns the form in which SQLite compares names: it ignores the case of ASCII letters.
func fold(name string) string { return sqlcore.LowerASCII(name) }

// A catalog holds tables by their folded names.
type catalog map[string]*sqlcore.Table

func (c conn) Inspect(ctx context.Context, names []sqlcore.Name) ([]*sqlcore.Table, error) {
	wanted := make([]string, len(names))
	for i, name := range names {
		if wanted[i] = fold(name.Table); name.Schema != "" && fold(name.Schema) != "main" {
			wanted[i] = fold(name.String())
		}
	}
	list, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	if err := c.checkJournal(ctx); err != nil {
		return nil, err
	}
	const tables = `(SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND lower(name) IN (SELECT value FROM json_each(?))) t`
	found := catalog{}
	for _, part := range []struct {
		query string
		add   func([]plugin.Value) error
	}{
		{`SELECT t.name, t.type, c.name, c.type, c."notnull", c.dflt_value IS NOT NULL, c.pk, c.hidden,
				EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk'),
				CASE upper(c.type) WHEN 'ANY' THEN (SELECT strict FROM pragma_table_list(t.name) WHERE schema = 'main') ELSE 0 END
			FROM ` + tables + `, pragma_table_xinfo(t.name) c WHERE c.hidden <> 1 ORDER BY t.name, c.cid`, found.addColumn},
		{`SELECT t.name, c.name FROM ` + tables + `, pragma_table_info(t.name) c WHERE c.pk > 0 ORDER BY t.name, c.pk`, found.addPrimaryKey},
		{`SELECT t.name, c.seqno, c.name FROM ` + tables + `, pragma_index_list(t.name) i, pragma_index_info(i.name) c
			WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk' AND NOT EXISTS (SELECT 1 FROM pragma_index_info(i.name) WHERE cid < 0)
			ORDER BY t.name, i.name, c.seqno`, found.addUniqueKey},
		// A trigger or an ON CONFLICT clause may keep the rows that came before a refused one.
		{`SELECT t.name FROM ` + tables + ` WHERE t.sql LIKE '%conflict%'
			OR lower(t.name) IN (SELECT lower(tbl_name) FROM sqlite_master WHERE type = 'trigger')`, found.forbidGroups},
	} {
		if err := c.rows(ctx, part.query, []plugin.Value{plugin.Text(list)}, part.add); err != nil {
			return nil, err
		}
	}
	if err := c.addForeignKeys(ctx, found); err != nil {
		return nil, err
	}
	result := make([]*sqlcore.Table, len(names))
	for i, name := range wanted {
		result[i] = found[name]
	}
	return result, nil
}

// checkJournal refuses a target in which a retry, or a refused row, would double rows.
func (c conn) checkJournal(ctx context.Context) error {
	if !c.writing {
		return nil
	}
	return c.rows(ctx, "SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'off'", nil, func([]plugin.Value) error {
		return errors.New("with journal_mode=off SQLite cannot undo a failed write; journal_mode=memory is about as fast")
	})
}

func (all catalog) forbidGroups(row []plugin.Value) error {
	if t := all[fold(row[0].String())]; t != nil {
		t.NoBulk = true
	}
	return nil
}

func (all catalog) addColumn(row []plugin.Value) error {
	name := row[0].String()
	t := all[fold(name)]
	if t == nil {
		t = &sqlcore.Table{Name: sqlcore.Name{Table: name}, View: row[1].String() == "view"}
		all[fold(name)] = t
	}
	c := describeColumn(row[2].String(), row[3].String())
	if isStrictAny := row[9].Int() == 1; isStrictAny { // in another table, ANY makes numbers of text
		c.Type, c.Base = "", asItIs
	}
	c.NotNull, c.HasDefault, c.Generated = row[4].Int() == 1, row[5].Int() == 1, row[7].Int() > 1
	if isRowID := row[6].Int() > 0 && row[8].Int() == 0; isRowID {
		c.NotNull, c.FillsNull = true, true
	}
	t.Columns = append(t.Columns, c)
	return nil
}

func (all catalog) addPrimaryKey(row []plugin.Value) error {
	if t := all[fold(row[0].String())]; t != nil {
		t.PrimaryKey = append(t.PrimaryKey, row[1].String())
	}
	return nil
}

func (all catalog) addUniqueKey(row []plugin.Value) error {
	if t := all[fold(row[0].String())]; t != nil {
		if row[1].Int() == 0 {
			t.UniqueKeys = append(t.UniqueKeys, nil)
		}
		last := &t.UniqueKeys[len(t.UniqueKeys)-1]
		*last = append(*last, row[2].String())
	}
	return nil
}

func (c conn) addForeignKeys(ctx context.Context, all catalog) error {
	if len(all) == 0 {
		return nil
	}
	// A key that lists no columns of its parent means the primary key.
	const query = `SELECT t.name, k."table", k.seq, k."from",
			coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1), 'rowid')
		FROM (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0) t, pragma_foreign_key_list(t.name) k
		ORDER BY t.name, k.id, k.seq`
	var keys []sqlcore.ForeignKey
	err := c.rows(ctx, query, nil, func(row []plugin.Value) error {
		if row[2].Int() == 0 {
			keys = append(keys, sqlcore.ForeignKey{Child: sqlcore.Name{Table: row[0].String()}, Parent: sqlcore.Name{Table: row[1].String()}})
		}
		k := &keys[len(keys)-1]
		k.Columns, k.ParentColumns = append(k.Columns, row[3].String()), append(k.ParentColumns, row[4].String())
		return nil
	})
	for _, k := range keys {
		child, parent := all[fold(k.Child.Table)], all[fold(k.Parent.Table)]
		if parent != nil {
			k.Parent = parent.Name
		}
		for _, t := range slices.Compact([]*sqlcore.Table{child, parent}) {
			if t != nil {
				t.ForeignKeys = append(t.ForeignKeys, k)
			}
		}
	}
	return err
}
