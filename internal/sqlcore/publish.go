package sqlcore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// publish makes the staged rows visible. New tables come first, since Cleanup can take them back.
func (s *sink) publish(ctx context.Context, receipts []plugin.Receipt) error {
	rows := map[*target]int64{}
	for _, receipt := range receipts {
		n, _ := strconv.ParseInt(string(receipt.Data), 10, 64)
		rows[s.routes[receipt.Table].target] += n
	}
	if err := s.eachTarget(func(t *target) error { return checkSurvived(ctx, t, rows[t]) }); err != nil {
		return err
	}
	err := s.eachServer(func(server *server, targets []*target) error {
		for some := range slices.Chunk(reachedBy(byRename, targets), mostTablesAtOnce) {
			if err := server.with(ctx, func(c Conn) error { return renameStaged(ctx, c, server, some) }); err != nil {
				return fmt.Errorf("publish the new tables in %s: %w", server.Label, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err = s.copyEverywhere(ctx, s.shards.servers()); err != nil {
		for _, server := range s.shards.servers() {
			if s.finished[step{server, copyStep}] {
				err = fmt.Errorf("%w; %s has its rows all the same", err, server.Label)
			}
		}
	}
	return err
}

// reachedBy returns the targets that rows reach in that way.
func reachedBy(via way, targets []*target) []*target {
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.Via != via })
}

// copyEverywhere commits in no database until every one has taken its rows.
func (s *sink) copyEverywhere(ctx context.Context, servers []*server) error {
	if len(servers) == 0 {
		return nil
	}
	server, targets := servers[0], reachedBy(byCopy, s.targetsIn(servers[0]))
	var elsewhere error
	others := sync.OnceValue(func() error {
		elsewhere = s.copyEverywhere(ctx, servers[1:])
		return elsewhere
	})
	if len(targets) > 0 {
		err := server.with(ctx, func(c Conn) error { return s.copyStaged(ctx, c, server, targets, others) })
		if err != nil && elsewhere == nil {
			return fmt.Errorf("publish the rows in %s: %w", server.Label, err)
		}
	}
	return others()
}

// copyStaged moves the rows of every staging table in one transaction.
func (s *sink) copyStaged(ctx context.Context, c Conn, server *server, targets []*target, beforeCommit func() error) error {
	var names []Name
	var deletes, inserts []string
	cyclic := false
	for _, t := range targets {
		names, cyclic = append(names, t.name), cyclic || t.cyclic
		if s.mode == database.Refresh {
			deletes = slices.Insert(deletes, 0, "DELETE FROM "+server.QuoteName(t.name))
		}
		staged := "SELECT " + server.QuoteAll(t.load.Names()) + " FROM " + server.QuoteName(t.stagingName()) + " WHERE 1 = 1"
		inserts = append(inserts, server.InsertStatement(t.finalLoad(), staged))
	}
	together := cyclic && server.Together != nil
	if together {
		inserts = server.Together(inserts)
	}
	// Unchecked, a DELETE also cannot cascade into a table that the catalog hides from this user.
	if len(deletes) > 0 && (together || server.Together != nil && !server.TogetherChecks) {
		deletes = server.Together(deletes)
	}
	if len(deletes) == 0 {
		names = nil
	}
	statements := append(deletes, inserts...)
	if together && server.TogetherScans {
		statements = withKeysIndexed(statements, targets)
	}
	return s.once(ctx, c, step{server, copyStep}, names, func() error {
		if _, err := c.Exec(ctx, statements...); err != nil {
			return err
		}
		for _, t := range targets {
			if !together || server.TogetherChecks {
				break
			}
			if err := checkParents(ctx, c, t); err != nil {
				return err
			}
		}
		return beforeCommit()
	})
}

// withKeysIndexed surrounds statements with those that create and drop an index on each
// foreign key of the targets that close a cycle.
func withKeysIndexed(statements []string, targets []*target) []string {
	for _, t := range targets {
		for i, k := range t.table.ForeignKeys {
			if t.cyclic && k.Child == t.name {
				index := t.Quote(fmt.Sprintf("%s_key%d", t.staging, i))
				create := "CREATE INDEX " + index + " ON " + t.QuoteName(t.name) + " (" + t.QuoteAll(k.Columns) + ")"
				statements = slices.Concat([]string{create}, statements, []string{"DROP INDEX " + index})
			}
		}
	}
	return statements
}

// checkSurvived fails if a restart of the server has emptied a table during the run.
func checkSurvived(ctx context.Context, t *target, written int64) error {
	loaded := t.load.Table
	if loaded.Volatile == "" || !t.troubled.Load() {
		return nil
	}
	return t.with(ctx, func(c Conn) error {
		n, err := count(ctx, c, "SELECT COUNT(*) FROM "+t.QuoteName(loaded.Name))
		if err == nil && n < written {
			err = fmt.Errorf("%s has %d rows, though %d were written: %s, and the server may have crashed; run the job again", loaded.Name, n, written, loaded.Volatile)
		}
		return err
	})
}

// checkParents fails if a staged row refers to a row that does not exist.
func checkParents(ctx context.Context, c Conn, t *target) error {
	for _, k := range t.table.ForeignKeys {
		if k.Child != t.name || !subset(k.Columns, t.load.Names()) {
			continue
		}
		var present, equal []string
		for i, name := range k.Columns {
			present = append(present, "c."+t.Quote(name)+" IS NOT NULL")
			equal = append(equal, "p."+t.Quote(k.ParentColumns[i])+" = c."+t.Quote(name))
		}
		n, err := count(ctx, c, fmt.Sprintf("SELECT COUNT(*) FROM %s c WHERE %s AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s)",
			t.QuoteName(t.stagingName()), strings.Join(present, " AND "), t.QuoteName(k.Parent), strings.Join(equal, " AND ")))
		if err != nil {
			return err
		}
		if n > 0 {
			return fmt.Errorf("%d rows for table %s break its foreign key (%s): %s has no such row", n, t.name, strings.Join(k.Columns, ", "), k.Parent)
		}
	}
	return nil
}

// renameStaged gives the new tables their names and their keys, unless they have them.
func renameStaged(ctx context.Context, c Conn, server *server, targets []*target) error {
	names := make([]Name, len(targets))
	for i, t := range targets {
		names[i] = t.stagingName()
	}
	staged, err := c.Inspect(ctx, names)
	if err != nil {
		return err
	}
	var statements []string
	for i, t := range targets {
		if staged[i] == nil {
			// It has been renamed already, or else this fails.
			statements = append(statements, "DELETE FROM "+server.QuoteName(t.name)+" WHERE 1 = 0")
			continue
		}
		renamed := t.name
		if server.CreateSchema != nil {
			renamed.Schema = ""
		}
		statements = append(statements, "ALTER TABLE "+server.QuoteName(names[i])+" RENAME TO "+server.QuoteName(renamed))
		if t.LateKey != nil {
			statements = append(statements, "ALTER TABLE "+server.QuoteName(t.name)+" ADD PRIMARY KEY ("+server.QuoteAll(t.LateKey)+")")
		}
	}
	if _, err = c.Exec(ctx, server.atomically(statements)...); err != nil {
		return err
	}
	for i, t := range targets {
		t.renamed = t.renamed || staged[i] != nil
	}
	return nil
}
