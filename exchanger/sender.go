package exchanger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice-etl/sluice/internal/slot"
	"github.com/sluice-etl/sluice/plugin"
)

// linger is how long a slow reader's batch stays open before the next record closes it.
const linger = 250 * time.Millisecond

// A sender is the reader's side of an exchange. It implements plugin.Sender.
type sender[T any] struct {
	// The batch being filled, unpacked so that a record costs no more than it must.
	slots               []T
	positions           []int64
	length, bytes       int
	maxLength, maxBytes int
	position            int64
	sizer               slot.Sizer[T]
	recycle             func(*T) // nil unless T is reusable
	transforms          bool
	filling             bool // the slot after the last record has been handed out

	// attention is set when ctx ends or the linger timer fires. Loading it is all that
	// a record pays for either. It lies apart, since the runtime may hold a stopped timer for
	// a while, which must not keep the batches.
	attention *atomic.Bool
	timer     *time.Timer
	handed    bool // a batch has left since the timer was set

	x        *exchange[T]
	ctx      context.Context
	batch    *batch[T]
	filtered int64
	lent     T // Send's argument; its own address would move every record to the heap
	err      error
}

// send runs the reader to its end.
func (x *exchange[T]) send(ctx context.Context) error {
	attention := new(atomic.Bool)
	s := &sender[T]{
		x: x, ctx: ctx, position: 1, attention: attention,
		sizer: x.pool.sizer, recycle: x.pool.recycle, transforms: len(x.Transformers) > 0,
	}
	alert := func() { attention.Store(true) }
	s.timer = time.AfterFunc(linger, alert)
	defer s.timer.Stop()
	defer context.AfterFunc(ctx, alert)()
	s.take()
	defer x.reading.rest()

	x.reading.beat()
	err := x.Source.Read(ctx, x.Task, s)
	if s.err != nil {
		return s.err // even if the reader has swallowed or reworded it
	}
	if err != nil {
		return err
	}
	if err := s.Flush(); err != nil {
		return err
	}
	s.batch.length = 0
	x.pool.put(s.batch)
	return nil
}

func (s *sender[T]) Send(rec T) error {
	if s.recycle != nil {
		s.lent = rec
		slot.Copy(s.Next(), &s.lent)
	} else {
		s.slots[s.length], s.filling = rec, true
	}
	return s.Emit()
}

func (s *sender[T]) Next() *T {
	rec := &s.slots[s.length]
	if s.recycle != nil {
		s.recycle(rec)
	} else {
		var zero T
		*rec = zero
	}
	s.filling = true
	return rec
}

func (s *sender[T]) Emit() error {
	if !s.filling {
		return s.fail(slot.ErrNotFilled)
	}
	s.filling = false
	rec := &s.slots[s.length]
	if s.transforms {
		if err := s.transform(rec); err != nil {
			return s.drop(rec, err)
		}
	}
	s.positions[s.length] = s.position
	s.position++
	s.length++
	s.bytes += s.sizer.Size(rec)
	if s.length >= s.maxLength || s.bytes >= s.maxBytes {
		return s.Flush()
	}
	if s.attention.Load() {
		return s.attend()
	}
	return nil
}

func (s *sender[T]) transform(rec *T) error {
	for _, t := range s.x.Transformers {
		if err := t.Transform(s.ctx, rec); err != nil {
			return err
		}
	}
	return nil
}

// drop deals with a record that a transformer did not pass.
func (s *sender[T]) drop(rec *T, err error) error {
	if errors.Is(err, plugin.ErrSkip) {
		s.filtered++
		return s.skip(nil)
	}
	if plugin.IsBadRecord(err) {
		return s.skip(s.x.reject(OpTransform, s.position, rec, nil, err))
	}
	return s.fail(fmt.Errorf("transform %s: %w", s.x.locate(s.position, rec), err))
}

func (s *sender[T]) Reject(raw []byte, cause error) error {
	s.filling = false
	if cause == nil {
		cause = errors.New("the reader gave no cause")
	}
	return s.skip(s.x.reject(OpRead, s.position, nil, raw, cause))
}

// skip moves past a record that is not sent.
func (s *sender[T]) skip(err error) error {
	s.position++
	switch {
	case err != nil || s.err != nil:
		return s.fail(err)
	case s.attention.Load():
		return s.attend()
	default:
		return nil
	}
}

func (s *sender[T]) Mark(position int64) { s.position = position }

// attend notices a cancellation, or hands over a batch that has lingered.
func (s *sender[T]) attend() error {
	s.attention.Store(false)
	s.timer.Reset(linger)
	if s.handed && s.ctx.Err() == nil {
		s.handed = false
		s.x.reading.beat()
		return nil
	}
	err := s.Flush()
	s.handed = false
	return err
}

func (s *sender[T]) Flush() error {
	s.filling = false
	if s.err != nil || s.ctx.Err() != nil {
		return s.fail(context.Cause(s.ctx))
	}
	s.x.reading.rest()
	defer s.x.reading.beat()
	counts := Counts{Read: int64(s.length) + s.filtered, Filtered: s.filtered, Bytes: int64(s.bytes)}
	s.filtered = 0

	start := time.Now()
	for _, limiter := range s.x.Limiters {
		if err := limiter.Wait(s.ctx, s.length, s.bytes); err != nil {
			return s.fail(err)
		}
	}
	counts.LimitWait = time.Since(start)
	s.x.tally.add(counts) // before the writer can count them as written
	if s.length == 0 {
		return nil
	}

	s.batch.length, s.batch.bytes = s.length, s.bytes
	if err := s.x.queue.Push(s.ctx, s.batch); err != nil {
		return s.fail(err)
	}
	s.handed = true
	s.take()
	return nil
}

// take starts a new batch, as small as the limiters want it.
func (s *sender[T]) take() {
	s.batch = s.x.pool.get()
	s.slots, s.positions, s.length, s.bytes = s.batch.slots, s.batch.positions, 0, 0
	s.maxLength, s.maxBytes = s.x.pool.records, s.x.pool.bytes
	for _, limiter := range s.x.Limiters {
		records, bytes := limiter.Step()
		s.maxLength, s.maxBytes = min(s.maxLength, records), min(s.maxBytes, bytes)
	}
}

// fail makes this and every later call return the first error.
func (s *sender[T]) fail(err error) error {
	if s.err == nil {
		s.err = err
	}
	s.length, s.maxLength = 0, 0
	return s.err
}
