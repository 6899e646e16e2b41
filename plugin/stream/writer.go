package stream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/internal/slot"
	"github.com/sluice-etl/sluice/plugin"
)

// A Collector is a writer that keeps copies of what is committed to it. It behaves as a
// database does, so a job that writes to it can roll back, retry and resume.
type Collector[T any] struct {
	mu    sync.Mutex
	runs  []string // in order of arrival
	tasks map[string]map[int]collected[T]
}

type collected[T any] struct {
	records []T
	entry   []byte
}

// NewCollector returns an empty collector.
func NewCollector[T any]() *Collector[T] { return &Collector[T]{} }

// Records returns what has been committed, run by run, in source order whatever the
// number of channels.
func (c *Collector[T]) Records() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	var records []T
	for _, run := range c.runs {
		for _, task := range slices.Sorted(maps.Keys(c.tasks[run])) {
			records = append(records, c.tasks[run][task].records...)
		}
	}
	return records
}

// Open implements [plugin.Writer].
func (c *Collector[T]) Open(_ context.Context, env plugin.Env, _ []plugin.Table) (plugin.Sink[T], error) {
	return plugin.Sink[T]{
		Promises: plugin.Promises{AtomicWrites: true, Rollback: true},
		Begin: func(_ context.Context, task plugin.Task) (plugin.Tx[T], error) {
			return &collectorTx[T]{collector: c, run: env.RunID, task: task.ID}, nil
		},
		Settle: func(_ context.Context, task plugin.Task) (plugin.Settlement, error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			done, committed := c.tasks[env.RunID][task.ID]
			return plugin.Settlement{Committed: committed, Entry: done.entry}, nil
		},
	}, nil
}

type collectorTx[T any] struct {
	collector *Collector[T]
	run       string
	task      int
	records   []T
}

func (tx *collectorTx[T]) Write(_ context.Context, batch []T) error {
	tx.records = append(tx.records, slot.Clone(batch)...)
	return nil
}

func (tx *collectorTx[T]) Commit(ctx context.Context) ([]byte, error) {
	c := tx.collector
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tasks == nil {
		c.tasks = map[string]map[int]collected[T]{}
	}
	if c.tasks[tx.run] == nil {
		c.runs, c.tasks[tx.run] = append(c.runs, tx.run), map[int]collected[T]{}
	}
	if _, done := c.tasks[tx.run][tx.task]; done {
		return nil, plugin.Transient(errors.New("another attempt has committed this task"))
	}
	c.tasks[tx.run][tx.task] = collected[T]{tx.records, plugin.LedgerEntry(ctx)}
	return nil, nil
}

func (tx *collectorTx[T]) Rollback(context.Context) error { return nil }

// Discard returns a writer that drops every record.
func Discard[T any]() plugin.Writer[T] {
	drop := plugin.WriterFunc[T](func(context.Context, []T) error { return nil })
	return opener.Writer[T](func(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
		sink, err := drop.Open(ctx, env, tables)
		sink.Idempotent = true
		return sink, err
	})
}

// ToChan returns a writer that sends a copy of each record to records, so that a job's
// results can be consumed while it runs. It never closes the channel.
func ToChan[T any](records chan<- T) plugin.Writer[T] {
	return plugin.WriterFunc[T](func(ctx context.Context, batch []T) error {
		for _, rec := range slot.Clone(batch) {
			select {
			case records <- rec:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	})
}
