package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// A trace is what this process knows of its last attempt at a task.
type trace struct {
	tag string
	// lost says that its connection broke, so that its session may still be there.
	lost bool
	// outcome finds out whether its commit took effect. Nil means that none was sent.
	outcome func(context.Context) (plugin.Settlement, error)
}

// A session's tag tells a task's first attempts apart. A process that comes new to a task
// evicts them all, and one that retries only its own last. So of two that are both alive,
// one soon waits for the other, where they would otherwise evict each other for ever.
const taggedAttempts = 3

func (s *sink) tag(task plugin.Task) string {
	return ownName(s.env.RunID, fmt.Sprintf("w%d_%d", task.ID, min(task.Attempt, taggedAttempts)))
}

func (s *sink) lastTrace(task plugin.Task) *trace {
	stored, _ := s.traces.Load(task.ID)
	last, _ := stored.(*trace)
	return last
}

// evict ends the sessions of earlier attempts at a task that may still hold its locks.
func (s *sink) evict(ctx context.Context, server *server, task plugin.Task) error {
	var tags []string
	if last := s.lastTrace(task); last != nil && last.lost {
		tags = []string{last.tag}
	} else if last == nil && s.env.Joining {
		for task.Attempt = 1; task.Attempt <= taggedAttempts; task.Attempt++ {
			tags = append(tags, s.tag(task))
		}
	}
	if server.Evict == nil || len(tags) == 0 {
		return nil
	}
	return server.with(ctx, func(c Conn) error {
		for _, tag := range tags {
			if err := server.Evict(ctx, c, tag); err != nil {
				return err
			}
		}
		return nil
	})
}

// grace is how long another attempt may take to commit before it is evicted.
const grace = time.Second

func (s *sink) settle(ctx context.Context, task plugin.Task) (plugin.Settlement, error) {
	server := s.routes[task.Split.Table].target.server
	ask := func(ctx context.Context) (plugin.Settlement, error) { return s.ledger(server).settle(ctx, task.ID) }
	if !s.ledgered {
		last := s.lastTrace(task)
		if last == nil || last.outcome == nil {
			return plugin.Settlement{}, nil
		}
		ask = last.outcome
	}
	if server.Evict != nil {
		briefly, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if settled, err := ask(briefly); err == nil || briefly.Err() == nil {
			return settled, err
		}
		if err := s.evict(ctx, server, task); err != nil {
			return plugin.Settlement{}, err
		}
	}
	return ask(ctx)
}

// outcome returns the [trace.outcome] of the commit that is about to be sent.
func (t *tx) outcome(receipt []byte) func(context.Context) (plugin.Settlement, error) {
	server := t.server
	if server.Outcome == nil {
		return func(context.Context) (plugin.Settlement, error) {
			return plugin.Settlement{}, fmt.Errorf("%s cannot say what became of a transaction; a job with state keeps a ledger there, which can", server.Label)
		}
	}
	ask := server.Outcome(t.conn)
	return func(ctx context.Context) (settled plugin.Settlement, err error) {
		err = server.with(ctx, func(c Conn) error {
			settled.Committed, err = ask(ctx, c)
			return err
		})
		settled.Receipt = receipt
		return settled, err
	}
}

// committedElsewhere is the transaction of a task that the ledger already has. Its commit
// is of unknown outcome, so that the engine asks Settle for the real one's account.
type committedElsewhere struct{}

func (committedElsewhere) Write(context.Context, []plugin.Record) error { return nil }
func (committedElsewhere) Rollback(context.Context) error               { return nil }
func (committedElsewhere) Commit(context.Context) ([]byte, error) {
	return nil, plugin.Transient(errors.New("another attempt has committed this task"))
}
