package plugin

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sluice-etl/sluice/internal/slot"
)

// Map turns a reader of A into a reader of B. For each input, which is lent until it
// returns, f sends any number of outputs to out, or returns a [BadRecord] to reject it.
// Calls for different tasks overlap. The job counts the outputs as the records read.
//
// The tables keep their names but not their schemas. A Map to [Record] can be given
// one with stream.WithSchema.
func Map[A, B any](r Reader[A], f func(ctx context.Context, in *A, out Sender[B]) error) Reader[B] {
	return mapReader[A, B]{r, func(_ Env, table Table) (Table, func() mapFunc[A, B], error) {
		table.Schema, table.Key = nil, nil
		return table, func() mapFunc[A, B] { return f }, nil
	}}
}

type mapFunc[A, B any] func(ctx context.Context, in *A, out Sender[B]) error

type mapReader[A, B any] struct {
	inner Reader[A]
	// bind returns what becomes of a table, and makes the func of each attempt at it.
	bind func(Env, Table) (Table, func() mapFunc[A, B], error)
}

func (r mapReader[A, B]) Open(ctx context.Context, env Env) (Source[B], error) {
	inner, err := r.inner.Open(ctx, env)
	if err != nil {
		return Source[B]{}, err
	}
	tables := make([]Table, max(1, len(inner.Tables)))
	copy(tables, inner.Tables)
	makers := make([]func() mapFunc[A, B], len(tables))
	for i := range tables {
		if tables[i], makers[i], err = r.bind(env, tables[i]); err != nil {
			if inner.Close != nil {
				err = errors.Join(err, inner.Close(ctx))
			}
			return Source[B]{}, err
		}
	}
	return Source[B]{
		Tables: tables, Repeatable: inner.Repeatable, Split: inner.Split, CheapSplits: inner.CheapSplits,
		Locate: inner.Locate, Cursor: inner.Cursor, Release: inner.Release, Lifecycle: inner.Lifecycle,
		Read: func(ctx context.Context, task Task, out Sender[B]) error {
			s := &mapSender[A, B]{ctx: ctx, f: makers[task.Split.Table](), empty: slot.Emptier[A](), out: pinnedSender[B]{Sender: out, position: 1}}
			// The first error counts, even if the reader has swallowed or reworded it.
			return s.out.fail(inner.Read(ctx, task, s))
		},
	}, nil
}

// A mapSender takes the inputs of one attempt.
type mapSender[A, B any] struct {
	ctx      context.Context
	f        mapFunc[A, B]
	empty    func(*A)
	in, lent A
	filling  bool // in has been handed out
	out      pinnedSender[B]
}

func (s *mapSender[A, B]) Send(rec A) error {
	s.lent = rec
	slot.Copy(s.Next(), &s.lent)
	return s.Emit()
}

func (s *mapSender[A, B]) Next() *A {
	s.empty(&s.in)
	s.filling = true
	return &s.in
}

func (s *mapSender[A, B]) Emit() error {
	if !s.filling || s.out.err != nil {
		return s.out.fail(slot.ErrNotFilled)
	}
	s.filling = false
	err := s.f(s.ctx, &s.in, &s.out)
	if err == nil || errors.Is(err, ErrSkip) {
		// Inputs without outputs are work too, which the engine would take for a stall.
		const idleInputs = 4096
		s.out.position++
		if s.out.idle++; s.out.idle%idleInputs == 0 {
			return s.Flush()
		}
		return s.out.err
	}
	if !IsBadRecord(err) || s.out.err != nil {
		return s.out.fail(err)
	}
	raw, _ := json.Marshal(&s.in) // the cause alone is better than no reject
	return s.Reject(raw, err)
}

func (s *mapSender[A, B]) Reject(raw []byte, cause error) error {
	s.filling = false
	err := s.out.Reject(raw, cause)
	s.out.position++
	return err
}

func (s *mapSender[A, B]) Mark(position int64) { s.out.position = position }

func (s *mapSender[A, B]) Flush() error {
	s.filling = false
	return s.out.fail(s.out.Flush())
}

// A pinnedSender gives all the outputs of one input that input's position.
type pinnedSender[B any] struct {
	Sender[B]
	position int64
	idle     int // inputs since the last output
	err      error
}

func (s *pinnedSender[B]) Send(rec B) error {
	s.Mark(s.position)
	return s.sent(s.Sender.Send(rec))
}

func (s *pinnedSender[B]) Emit() error {
	s.Mark(s.position)
	return s.sent(s.Sender.Emit())
}

func (s *pinnedSender[B]) Reject(raw []byte, cause error) error {
	s.Mark(s.position)
	return s.sent(s.Sender.Reject(raw, cause))
}

func (s *pinnedSender[B]) sent(err error) error {
	s.idle = 0
	return s.fail(err)
}

// fail keeps the first error, and returns it.
func (s *pinnedSender[B]) fail(err error) error {
	if s.err == nil {
		s.err = err
	}
	return s.err
}
