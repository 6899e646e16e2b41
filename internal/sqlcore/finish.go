package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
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
	if err := s.publish(ctx, receipts); err != nil {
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
	tag := ownName(s.env.RunID, fmt.Sprint("post", slices.Index(s.shards.servers(), at.server)))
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
	if _, err := c.Exec(ctx, statements...); plugin.IsBadRecord(err) && s.ledgered {
		return s.ledger(at.server).entered(ctx, c, at.number, err)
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
		if taken, err := l.has(ctx, c, at.number); err != nil || taken {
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
			if cause != nil && (t.renamed || t.Made && t.inferred()) {
				// The next run must neither add its rows to these, nor be bound to guessed types.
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
