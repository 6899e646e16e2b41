package stream

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/plugin"
)

// A Call is a point at which a [Fault] can strike.
type Call int

// The calls. A fault strikes before the plugin is called, except at AfterCommit.
const (
	Open Call = iota + 1
	Prepare
	Post

	Split // of a reader
	Read
	Send // each record that a reader sends

	Begin // of a writer
	Write
	Commit
	AfterCommit // the commit takes effect, and its answer is late or lost
)

// A Fault delays a call, fails it, or both.
type Fault struct {
	At Call
	// Nth is the call to strike, counting from 1 over all the tasks and runs of the
	// wrapper. Zero means every call.
	Nth int64

	Delay time.Duration
	// Err is what the call returns after the delay. With nil it goes ahead.
	Err error
}

type saboteur struct {
	faults []Fault
	calls  [AfterCommit + 1]atomic.Int64
}

func (s *saboteur) strike(ctx context.Context, at Call) error {
	n := s.calls[at].Add(1)
	for _, fault := range s.faults {
		if fault.At != at || fault.Nth != 0 && fault.Nth != n {
			continue
		}
		if err := guard.Sleep(ctx, fault.Delay); err != nil {
			return err
		}
		if fault.Err != nil {
			return fault.Err
		}
	}
	return nil
}

func (s *saboteur) wrap(inner plugin.Lifecycle) plugin.Lifecycle {
	outer := inner
	outer.Prepare = func(ctx context.Context) error {
		if err := s.strike(ctx, Prepare); err != nil || inner.Prepare == nil {
			return err
		}
		return inner.Prepare(ctx)
	}
	outer.Post = func(ctx context.Context, receipts []plugin.Receipt) error {
		if err := s.strike(ctx, Post); err != nil || inner.Post == nil {
			return err
		}
		return inner.Post(ctx, receipts)
	}
	return outer
}

// FaultyReader returns r with faults. Those at Split strike only a reader that splits.
func FaultyReader[T any](r plugin.Reader[T], faults ...Fault) plugin.Reader[T] {
	s := &saboteur{faults: faults}
	return opener.Reader[T](func(ctx context.Context, env plugin.Env) (plugin.Source[T], error) {
		if err := s.strike(ctx, Open); err != nil {
			return plugin.Source[T]{}, err
		}
		inner, err := r.Open(ctx, env)
		outer := inner
		outer.Lifecycle = s.wrap(inner.Lifecycle)
		if inner.Split != nil {
			outer.Split = func(ctx context.Context, want int) ([]plugin.Split, error) {
				if err := s.strike(ctx, Split); err != nil {
					return nil, err
				}
				return inner.Split(ctx, want)
			}
		}
		outer.Read = func(ctx context.Context, task plugin.Task, out plugin.Sender[T]) error {
			if err := s.strike(ctx, Read); err != nil {
				return err
			}
			return inner.Read(ctx, task, faultySender[T]{out, ctx, s})
		}
		return outer, err
	})
}

type faultySender[T any] struct {
	plugin.Sender[T]
	ctx context.Context
	*saboteur
}

func (s faultySender[T]) Send(rec T) error {
	if err := s.strike(s.ctx, Send); err != nil {
		return err
	}
	return s.Sender.Send(rec)
}

func (s faultySender[T]) Emit() error {
	if err := s.strike(s.ctx, Send); err != nil {
		return err
	}
	return s.Sender.Emit()
}

// FaultyWriter returns w with faults.
func FaultyWriter[T any](w plugin.Writer[T], faults ...Fault) plugin.Writer[T] {
	s := &saboteur{faults: faults}
	return opener.Writer[T](func(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[T], error) {
		if err := s.strike(ctx, Open); err != nil {
			return plugin.Sink[T]{}, err
		}
		inner, err := w.Open(ctx, env, tables)
		outer := inner
		outer.Lifecycle = s.wrap(inner.Lifecycle)
		outer.Begin = func(ctx context.Context, task plugin.Task) (plugin.Tx[T], error) {
			if err := s.strike(ctx, Begin); err != nil {
				return nil, err
			}
			tx, err := inner.Begin(ctx, task)
			if err != nil {
				return nil, err
			}
			return &faultyTx[T]{tx: tx, saboteur: s}, nil
		}
		return outer, err
	})
}

type faultyTx[T any] struct {
	*saboteur
	tx        plugin.Tx[T]
	committed bool
}

func (f *faultyTx[T]) Write(ctx context.Context, batch []T) error {
	if err := f.strike(ctx, Write); err != nil {
		return err
	}
	return f.tx.Write(ctx, batch)
}

func (f *faultyTx[T]) Commit(ctx context.Context) ([]byte, error) {
	if err := f.strike(ctx, Commit); err != nil {
		return nil, err
	}
	receipt, err := f.tx.Commit(ctx)
	if err != nil {
		return nil, err
	}
	f.committed = true
	return receipt, f.strike(ctx, AfterCommit)
}

func (f *faultyTx[T]) Rollback(ctx context.Context) error {
	if f.committed {
		return nil
	}
	return f.tx.Rollback(ctx)
}
