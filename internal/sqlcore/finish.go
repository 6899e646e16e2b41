package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A step is one part of Post in one database. Its number is its row in the ledger.
type step struct {
	server *server
	number int
}

const (
	copyStep      = -1
	firstPostStep = -2
)

// finish publishes the staged rows and runs postSql.
func (s *sink) finish(ctx context.Context, receipts []plugin.Receipt) error {
	rows := map[*target]int64{}
	for _, receipt := range receipts {
		n, _ := strconv.ParseInt(string(receipt.Data), 10, 64)
		rows[s.routes[receipt.Table].target] += n
	}
	err := s.eachServer(func(server *server, targets []*target) error {
		return server.with(ctx, func(c Conn) error {
			if err := s.copyStaged(ctx, c, server, targets, rows); err != nil {
				return fmt.Errorf("publish the rows in %s: %w", server.Label, err)
			}
			for some := range slices.Chunk(targets, mostTablesAtOnce) {
				if err := renameStaged(ctx, c, server, some); err != nil {
					return fmt.Errorf("publish the new tables in %s: %w", server.Label, err)
				}
			}
			return nil
		})
	})
	if err != nil {
		return fatal(err)
	}
	if err := s.eachServer(func(server *server, targets []*target) error { return afterLoad(ctx, server, targets) }); err != nil {
		return plugin.Published(fatal(err))
	}
	return plugin.Published(s.eachServer(func(server *server, targets []*target) error { return s.runPostSQL(ctx, server, targets) }))
}

func afterLoad(ctx context.Context, server *server, targets []*target) error {
	var loads []*Load
	for _, t := range targets {
		if !t.Created {
			loads = append(loads, t.finalLoad())
		}
	}
	if server.AfterLoad == nil || len(loads) == 0 {
		return nil
	}
	return server.with(ctx, func(c Conn) error { return server.AfterLoad(ctx, c, loads) })
}

// finalLoad returns the load as it reaches the target itself.
func (t *target) finalLoad() *Load {
	load := t.load
	load.Table, load.Distinct = t.table, true
	return &load
}

// once does work in a transaction, unless this run has taken the step before.
func (s *sink) once(ctx context.Context, c Conn, at step, locked []Name, work func() error) error {
	if s.finished[at] {
		return nil
	}
	tag := ownName(s.env.RunID, "post")
	statements := at.server.begin(tag, true)
	if at.server.Lock != nil && len(locked) > 0 {
		// Before any query, whose snapshot could miss the rows of a writer that it waits for.
		statements = slices.Insert(statements, 1, at.server.Lock(locked))
	}
	if s.ledgered {
		if at.server.Evict != nil {
			if err := at.server.Evict(ctx, c, tag); err != nil {
				return err
			}
		}
		statements = append(statements, s.ledger(at.server).enter(at.number))
	}
	if _, err := c.Exec(ctx, statements...); plugin.IsBadRecord(err) {
		_, err = c.Exec(ctx, "ROLLBACK")
		return err
	} else if err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	if _, err := c.Exec(ctx, "COMMIT"); err != nil {
		if !s.ledgered && errors.Is(err, plugin.ErrTransient) {
			return fmt.Errorf("outcome unknown: %s", err.Error()) // so it must not be repeated
		}
		return err
	}
	s.finished[at] = true
	return nil
}

// copyStaged moves the rows of every staging table in one transaction.
func (s *sink) copyStaged(ctx context.Context, c Conn, server *server, targets []*target, rows map[*target]int64) error {
	var names []Name
	var deletes, inserts []string
	cyclic := false
	for _, t := range targets {
		if err := checkSurvived(ctx, c, t, rows[t]); err != nil {
			return err
		}
		if t.Via != byCopy {
			continue
		}
		names, cyclic = append(names, t.name), cyclic || t.cyclic
		if s.mode == database.Refresh {
			deletes = slices.Insert(deletes, 0, "DELETE FROM "+server.QuoteName(t.name))
		}
		staged := "SELECT " + server.QuoteAll(t.load.Names()) + " FROM " + server.QuoteName(t.stagingName()) + " WHERE 1 = 1"
		inserts = append(inserts, server.InsertStatement(t.finalLoad(), staged))
	}
	if len(names) == 0 {
		return nil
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
		if _, err := c.Exec(ctx, statements...); err != nil || !together || server.TogetherChecks {
			return err
		}
		for _, t := range targets {
			if err := checkParents(ctx, c, t); err != nil {
				return err
			}
		}
		return nil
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

// InsertStatement returns the statement that stores rows, as [Dialect.Insert] describes.
func (d *Dialect) InsertStatement(load *Load, rows string) string {
	if d.Insert == nil {
		return "INSERT " + d.Into(load) + " " + rows
	}
	return d.Insert(load, rows)
}

// checkSurvived fails if a restart of the server has emptied a table during the run.
func checkSurvived(ctx context.Context, c Conn, t *target, written int64) error {
	loaded := t.load.Table
	if loaded.Volatile == "" || !t.troubled.Load() {
		return nil
	}
	n, err := count(ctx, c, "SELECT COUNT(*) FROM "+t.QuoteName(loaded.Name))
	if err == nil && n < written {
		err = fmt.Errorf("table %s has %d rows, though %d were written: %s, and the server may have crashed; run the job again", loaded.Name, n, written, loaded.Volatile)
	}
	return err
}

// checkParents fails if a staged row refers to a row that does not exist.
func checkParents(ctx context.Context, c Conn, t *target) error {
	for _, k := range t.table.ForeignKeys {
		if t.Via != byCopy || k.Child != t.name || !subset(k.Columns, t.load.Names()) {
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
	targets = slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.Via != byRename })
	if len(targets) == 0 {
		return nil
	}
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
	_, err = c.Exec(ctx, server.atomically(statements)...)
	return err
}

// runPostSQL runs each statement that this run has not. One that changes rows commits
// together with its row in the ledger. Any other might refuse a transaction, so it runs
// outside one, and again if the process dies before that is noted.
func (s *sink) runPostSQL(ctx context.Context, server *server, targets []*target) error {
	statements, err := expand(s.post, targets)
	if len(statements) == 0 {
		return err
	}
	return server.with(ctx, func(c Conn) error {
		for i, statement := range statements {
			at := step{server, firstPostStep - i}
			run := func() error {
				_, err := c.Exec(ctx, statement)
				return err
			}
			var err error
			if changesRows(statement) {
				err = s.once(ctx, c, at, nil, run)
			} else {
				err = s.onceOutside(ctx, c, at, run)
			}
			if err != nil {
				return fmt.Errorf("postSql %s: %w", excerpt(statement), fatal(err))
			}
		}
		return nil
	})
}

func changesRows(statement string) bool {
	verb := strings.ToLower(strings.Fields(statement)[0])
	return slices.Contains([]string{"insert", "update", "delete", "merge", "replace", "with"}, verb)
}

// onceOutside does work outside a transaction, unless the step is known to have been taken.
func (s *sink) onceOutside(ctx context.Context, c Conn, at step, work func() error) error {
	if s.finished[at] {
		return nil
	}
	l := s.ledger(at.server)
	if s.ledgered {
		n, err := count(ctx, c, fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE %s = %d", l.QuoteName(l.name), l.Quote("task"), at.number))
		if err != nil || n > 0 {
			return err
		}
	}
	if err := work(); errors.Is(err, plugin.ErrTransient) {
		return fmt.Errorf("outcome unknown: %s", err.Error())
	} else if err != nil {
		return err
	}
	if s.finished[at] = true; s.ledgered {
		_, err := c.Exec(ctx, l.enter(at.number))
		return err
	}
	return nil
}

func (s *sink) cleanup(ctx context.Context, cause error) error {
	var errs []error
	_ = s.eachServer(func(server *server, targets []*target) error {
		var statements []string
		unplanned := s.env.Joining && s.env.Memo == nil
		for _, t := range targets {
			if t.Via == byCopy || t.Via == byRename && cause != nil || unplanned {
				statements = append(statements, server.dropTable(t.stagingName()))
			}
			if cause != nil && t.Made && t.inferred() {
				// The next run must be free to create it with other types.
				statements = append(statements, server.dropTable(t.name))
			}
		}
		if s.ledgered {
			statements = append(statements, server.dropTable(s.ledger(server).name))
		}
		if err := server.exec(ctx, statements); err != nil {
			errs = append(errs, fmt.Errorf("drop the run's own tables, %s, from %s: %w", ownName(s.env.RunID, "*"), server.Label, err))
		}
		return nil
	})
	return errors.Join(errs...)
}
