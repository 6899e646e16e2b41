package container

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// plugins is a job's reader, transformers and writer, opened.
type plugins[T any] struct {
	source plugin.Source[T]
	chains []chain[T] // by table
	sink   plugin.Sink[T]
}

// A chain is the transformers, bound to one table.
type chain[T any] struct {
	output plugin.Table
	makers []func() plugin.Transformer[T]
}

func (c chain[T]) transformers() []plugin.Transformer[T] {
	transformers := make([]plugin.Transformer[T], len(c.makers))
	for i, newTransformer := range c.makers {
		transformers[i] = newTransformer()
	}
	return transformers
}

func (s *session[T]) env(joining bool, memo []byte) plugin.Env {
	return plugin.Env{
		RunID: s.plan.RunID, Logger: s.job.Logger, Formats: s.job.Formats, Channels: s.job.Channels,
		Durable: s.mode.inSteps() || s.job.State.Store != nil, Joining: joining, Memo: memo,
		Stateful: s.job.State.Store != nil, Cursor: s.plan.Cursor,
	}
}

// open opens the plugins for s.plan, and checks that together they can do the job.
func (s *session[T]) open(ctx context.Context) error {
	tables, err := s.openSource(ctx, s.env(s.found >= planned, s.plan.SourceMemo))
	if err != nil {
		return err
	}
	if s.found == untouched {
		s.plan.Tables = tables
	} else if err := sameTables(s.plan.Tables, tables); err != nil {
		return err
	}
	outputs, err := s.openSink(ctx, s.env(s.found >= prepared, s.plan.SinkMemo), tables)
	if err != nil {
		return err
	}
	if err := s.checkPromises(outputs); err != nil {
		return err
	}
	if s.found == untouched {
		s.plan.ExactlyOnce = s.exactlyOnce()
	}
	return s.hooks.fire("Init", func(h *Hooks) error { return h.Init(ctx, outputs) })
}

func (s *session[T]) openSource(ctx context.Context, env plugin.Env) ([]plugin.Table, error) {
	source, err := s.job.Reader.Open(ctx, env)
	if err != nil {
		return nil, fmt.Errorf("open the reader: %w", err)
	}
	s.source = source
	if source.Read == nil {
		return nil, errors.New("the reader's Source has no Read")
	}
	if len(source.Tables) == 0 {
		return []plugin.Table{{}}, nil
	}
	return source.Tables, nil
}

// openSink binds the transformers to the source's tables, and opens the writer for what
// they make of them.
func (s *session[T]) openSink(ctx context.Context, env plugin.Env, tables []plugin.Table) (outputs []plugin.Table, err error) {
	s.chains = make([]chain[T], len(tables))
	for i, table := range tables {
		if s.chains[i], err = bind(env, s.job.Transformers, table); err != nil {
			return nil, err
		}
		outputs = append(outputs, s.chains[i].output)
	}
	sink, err := s.job.Writer.Open(ctx, env, outputs)
	if err != nil {
		return nil, fmt.Errorf("open the writer: %w", err)
	}
	s.sink = sink
	if sink.Begin == nil {
		return nil, errors.New("the writer's Sink has no Begin")
	}
	return outputs, nil
}

func bind[T any](env plugin.Env, transformers []plugin.Transformer[T], table plugin.Table) (chain[T], error) {
	c := chain[T]{output: table}
	for i, t := range transformers {
		binder, ok := t.(plugin.Binder[T])
		if !ok {
			c.makers = append(c.makers, func() plugin.Transformer[T] { return t })
			continue
		}
		binding, err := binder(env, c.output)
		if err == nil && binding.New == nil {
			err = errors.New("its Binding has no New")
		}
		switch {
		case err != nil && table.Name != "":
			return c, fmt.Errorf("transformer %d, on %s: %w", i+1, table.Name, err)
		case err != nil:
			return c, fmt.Errorf("transformer %d: %w", i+1, err)
		}
		// No transformer can undo how the rows were chosen.
		binding.Table.Incremental, binding.Table.Overlaps = table.Incremental, table.Overlaps
		c.output, c.makers = binding.Table, append(c.makers, binding.New)
	}
	return c, nil
}

func (p *plugins[T]) exactlyOnce() bool {
	return p.source.Repeatable && (p.sink.Idempotent || p.sink.Rollback && p.sink.Settle != nil)
}

// checkPromises refuses a job that could double or lose records.
func (s *session[T]) checkPromises(tables []plugin.Table) error {
	stateful := s.job.State.Store != nil
	switch {
	case s.source.Cursor != nil && !stateful:
		return errors.New("the reader is incremental, so the job needs state in which to keep its cursor")
	case !s.sink.Idempotent && slices.ContainsFunc(tables, func(t plugin.Table) bool { return t.Overlaps }):
		return errors.New("each run reads some rows again, which this writer would double; have it upsert")
	case stateful && !s.source.Repeatable:
		return errors.New("the job has state, but its source cannot be read twice, so it could never resume; remove the state")
	case stateful && !s.exactlyOnce():
		return errors.New("the job has state, but its target can neither tell which tasks have committed nor take a record twice, so resuming could double records; remove the state, or upsert")
	}
	return nil
}

func sameTables(known, found []plugin.Table) error {
	if len(known) != len(found) {
		return fmt.Errorf("the source has %w: it had %d tables, and has %d", plugin.ErrChanged, len(known), len(found))
	}
	for i, was := range known {
		is := found[i]
		if was.Name != is.Name {
			return fmt.Errorf("the source has %w: it has %q in place of %q", plugin.ErrChanged, is.Name, was.Name)
		}
		if !slices.Equal(was.Schema.Names(), is.Schema.Names()) {
			return fmt.Errorf("the columns of %q have %w: they were %q, and are %q", is.Name, plugin.ErrChanged, was.Schema.Names(), is.Schema.Names())
		}
		for c, column := range was.Schema {
			if column != is.Schema[c] {
				return fmt.Errorf("the type of column %q of %q has %w", column.Name, is.Name, plugin.ErrChanged)
			}
		}
	}
	return nil
}

func (p *plugins[T]) cleanup(ctx context.Context, cause error) error {
	clean := func(side string, life plugin.Lifecycle) error {
		if life.Cleanup == nil {
			return nil
		}
		return call(ctx, "clean up the "+side, func(ctx context.Context) error { return life.Cleanup(ctx, cause) })
	}
	return errors.Join(clean("writer", p.sink.Lifecycle), clean("reader", p.source.Lifecycle))
}

func (p *plugins[T]) close(ctx context.Context) error {
	err := errors.Join(call(ctx, "close the writer", p.sink.Close), call(ctx, "close the reader", p.source.Close))
	*p = plugins[T]{}
	return err
}

// call runs a plugin's step, if it has one.
func call(ctx context.Context, what string, step func(context.Context) error) error {
	if step == nil {
		return nil
	}
	if err := guard.Call(func() error { return step(ctx) }); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

// watched is call for a step of the side that life belongs to. The engine cannot see it move,
// so it has stalled when it is late and the plugin does not say that it is working.
func (s *session[T]) watched(ctx context.Context, side string, life plugin.Lifecycle, what string, step func(context.Context) error) error {
	timeout := s.job.StallTimeout
	if step == nil || life.Probe == nil || timeout == 0 {
		return call(ctx, what, step)
	}
	ctx, fail := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer fail(nil)
	watcher.Go(func() {
		for guard.Sleep(ctx, timeout) == nil {
			if activity := guard.Probe(ctx, life, plugin.Task{ID: plugin.NoTask}, timeout); !activity.Working {
				fail(&exchanger.StallError{Side: side, Idle: timeout, Detail: activity.Detail})
			}
		}
	})
	return call(ctx, what, func(ctx context.Context) error { return withCause(ctx, step(ctx)) })
}

// withCause adds to err why ctx has ended, which drivers report in words of their own.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

func memo(life plugin.Lifecycle) ([]byte, error) {
	if life.Memo == nil {
		return nil, nil
	}
	return life.Memo()
}
