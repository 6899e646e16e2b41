package sqlcore

import (
	"context"
	"errors"
	"strconv"

	"github.com/sluice-etl/sluice/plugin"
)

// A tx is the transaction of one attempt.
type tx struct {
	sink   *sink
	server *server
	task   plugin.Task
	trace  *trace

	conn   Conn // nil once the transaction has ended
	loader Loader
	batch  *Batch

	// undoes says that the loader undoes a refused batch alone.
	undoes bool
	// overtaken says that the rows are written only to learn which are rejects, and then undone.
	overtaken bool
	// failure is what ended the transaction.
	failure error
	rows    int64
}

// recordsTasks reports whether each task is entered in the ledger.
func (s *sink) recordsTasks() bool { return s.ledgered && !s.promised.Idempotent }

func (s *sink) begin(ctx context.Context, task plugin.Task) (plugin.Tx[plugin.Record], error) {
	r := s.routes[task.Split.Table]
	server, load := r.target.server, r.target.load
	load.Stream = task.Stream
	batch, err := s.newBatch(r)
	if err != nil {
		return nil, err
	}
	if s.lastTrace(task) != nil || !s.recordsTasks() { // otherwise Settle has seen to it
		if err := s.evict(ctx, server, task); err != nil {
			return nil, err
		}
	}
	trace := &trace{tag: s.tag(task)}
	s.traces.Store(task.ID, trace)

	statements := server.begin(trace.tag, task.Stream)
	if s.recordsTasks() {
		// Entering the task first makes any other attempt at it wait for this one.
		statements = append(statements, s.ledger(server).enter(task.ID))
	} else if s.ledgered {
		statements = append(statements, s.ledger(server).advance(s.fence(r.target), task))
	}
	c, err := server.acquire(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{sink: s, server: server, task: task, trace: trace, conn: c, batch: batch}
	t.undoes = !task.Stream && s.promised.AtomicWrites
	if _, err = c.Exec(ctx, statements...); err == nil && s.ledgered && !s.recordsTasks() && r.target.ordered() {
		t.overtaken, err = s.ledger(server).overtaken(ctx, c, s.fence(r.target), task)
	}
	if err == nil {
		t.loader, err = c.Load(ctx, &load)
	}
	if err != nil {
		server.release(c, err)
		trace.lost = !plugin.IsBadRecord(err)
		if plugin.IsBadRecord(err) && s.recordsTasks() {
			return committedElsewhere{}, nil
		}
		return nil, fatal(err)
	}
	if t.undoes && !server.LoaderUndoes {
		t.loader = &saver{Loader: t.loader, conn: c}
	}
	return t, nil
}

func (t *tx) Write(ctx context.Context, records []plugin.Record) (err error) {
	t.batch.records, t.batch.bad = records, nil
	if err = t.loader.Write(ctx, t.batch); err == nil {
		t.rows += int64(len(records) - len(t.batch.bad))
		plugin.Count(ctx, "rounded", t.batch.rounded())
		return t.batch.bad.Err()
	}
	if !t.undoes || !plugin.IsBadRecord(err) {
		t.failure = err
	}
	return err
}

func (t *tx) Commit(ctx context.Context) ([]byte, error) {
	if t.failure = t.loader.Flush(ctx); t.failure != nil {
		return nil, t.failure
	}
	t.loader.Close()
	t.loader = nil

	receipt := strconv.AppendInt(nil, t.rows, 10)
	statements := []string{"COMMIT"}
	if t.overtaken {
		statements = []string{"ROLLBACK"}
	} else if t.sink.recordsTasks() {
		statements = []string{t.sink.ledger(t.server).complete(t.task.ID, receipt, plugin.LedgerEntry(ctx)), "COMMIT"}
	}
	t.trace.outcome = t.outcome(receipt)
	if _, t.failure = t.conn.Exec(ctx, statements...); t.failure != nil {
		if t.trace.lost = true; ctx.Err() != nil {
			t.failure = plugin.Transient(t.failure)
		}
		return nil, t.failure
	}
	t.server.release(t.conn, nil)
	t.conn = nil
	return receipt, nil
}

func (t *tx) Rollback(ctx context.Context) error {
	if t.conn == nil {
		return nil
	}
	if t.loader != nil {
		t.loader.Close()
	}
	// Closing the connection rolls back too, but its locks might outlast this call.
	t.trace.lost = true
	if t.failure == nil && !t.task.Stream || plugin.IsBadRecord(t.failure) {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		_, err := t.conn.Exec(ctx, "ROLLBACK")
		t.trace.lost = err != nil
	}
	t.server.release(t.conn, errors.Join(t.failure, errUnfinished))
	t.conn = nil
	return nil
}
