package sqlcore

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A ledger is a table in the target with a row for each task that has committed, written
// in the task's own transaction. Negative numbers stand for the steps of Post, and for fences.
//
// Each run has its own, dropped when the run is over. A process that wakes after that can
// therefore commit nothing, as it could if only the rows were deleted.
type ledger struct {
	*server
	name Name
}

func (s *sink) ledger(server *server) ledger {
	// The number keeps apart the ledgers of two URLs that lead to one database.
	name := Name{Table: ownName(s.env.RunID, fmt.Sprintf("ledger%d_v%d", slices.Index(s.shards.servers(), server), formatVersion))}
	if i := slices.IndexFunc(s.targets, func(t *target) bool { return t.server == server }); i >= 0 {
		name.Schema = s.targets[i].name.Schema
	}
	return ledger{server, name}
}

// planLedger decides whether the run keeps one.
func (s *sink) planLedger(ctx context.Context) error {
	if !s.env.Durable || !s.promised.Rollback {
		return nil
	}
	refused, err := s.cannotCreate(ctx, func(t *target) bool { return t.name.Schema == s.ledger(t.server).name.Schema })
	if s.ledgered = refused == nil; !s.ledgered && err == nil && !s.promised.Idempotent {
		s.env.Logger.Warn("this user may not create the table in which a run records its commits, so an interrupted run cannot be resumed", "database", refused.Label)
	}
	return err
}

func (s *sink) createLedgers(ctx context.Context) error {
	if !s.ledgered {
		return nil
	}
	table := &Table{PrimaryKey: []string{"task"}, Columns: []Column{
		{Column: plugin.Column{Name: "task", Kind: plugin.KindInt, Bits: 32, NotNull: true}},
		{Column: plugin.Column{Name: "receipt", Kind: plugin.KindText, Length: 40}},
		{Column: plugin.Column{Name: "entry", Kind: plugin.KindText}},
	}}
	return s.eachServer(func(server *server, targets []*target) error {
		l := s.ledger(server)
		statements := []string{server.dropTable(l.name), server.createTable(l.name, table, true)}
		for _, t := range targets {
			if s.promised.Idempotent && t.ordered() {
				statements = append(statements, l.enter(s.fence(t)))
			}
		}
		if err := server.exec(ctx, statements); err != nil {
			return fmt.Errorf("create the ledger of commits in %s: %w", server.Label, err)
		}
		return nil
	})
}

// enter returns the statement that adds a task. It waits for any other transaction that
// has added the same, and is a bad record if that one commits.
func (l ledger) enter(task int) string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%d)", l.QuoteName(l.name), l.Quote("task"), task)
}

// entered follows an enter that was a bad record. It ends the transaction, and returns that
// refusal unless the row is there: a server has other reasons to refuse one.
func (l ledger) entered(ctx context.Context, c Conn, number int, refusal error) error {
	if _, err := c.Exec(ctx, "ROLLBACK"); err != nil {
		return err
	}
	if there, err := l.has(ctx, c, number); err != nil || there {
		return err
	}
	return fatal(refusal)
}

// has reports whether there is a row of that number, which meets the conditions.
func (l ledger) has(ctx context.Context, c Conn, number int, conditions ...string) (bool, error) {
	conditions = append(conditions, fmt.Sprintf("%s = %d", l.Quote("task"), number))
	n, err := count(ctx, c, "SELECT COUNT(*) FROM "+l.QuoteName(l.name)+" WHERE "+strings.Join(conditions, " AND "))
	return n > 0, err
}

// complete returns the statement that stores a task's account. In base64 it needs no
// arguments, and so shares a round trip with COMMIT.
func (l ledger) complete(task int, receipt, entry []byte) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("UPDATE %s SET %s = '%s', %s = '%s' WHERE %s = %d", l.QuoteName(l.name),
		l.Quote("receipt"), encode(receipt), l.Quote("entry"), encode(entry), l.Quote("task"), task)
}

// settle tries to enter the task, since reading alone would miss a commit in flight.
func (l ledger) settle(ctx context.Context, task int) (settled plugin.Settlement, err error) {
	err = l.with(ctx, func(c Conn) error {
		_, err := c.Exec(ctx, append(l.begin("", true), l.enter(task), "ROLLBACK")...)
		if !plugin.IsBadRecord(err) {
			return err
		}
		if err := l.entered(ctx, c, task, err); err != nil {
			return err
		}
		query := fmt.Sprintf("SELECT %s FROM %s WHERE %s = %d", l.QuoteAll([]string{"receipt", "entry"}), l.QuoteName(l.name), l.Quote("task"), task)
		settled.Committed = true
		return c.Query(ctx, query, nil, func(row []plugin.Value) (err error) {
			if settled.Receipt, err = base64.StdEncoding.AppendDecode(nil, row[0].AppendTo(nil)); err == nil {
				settled.Entry, err = base64.StdEncoding.AppendDecode(nil, row[1].AppendTo(nil))
			}
			return err
		})
	})
	if err != nil {
		return plugin.Settlement{}, fmt.Errorf("ask the ledger %s: %w", l.name, err)
	}
	return settled, nil
}
