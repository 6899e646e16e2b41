package container

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/sluice-etl/sluice/exchanger"
)

// attemptRejects takes the rejects of one attempt to the error limit, the state, the report
// and the hooks. They wait in a spool for as long as the attempt may yet be repeated.
type attemptRejects[T any] struct {
	*taskRun[T]
	spool spool
	count atomic.Int64
	// all is false if nobody would see more than the report shows.
	all bool

	delivered  bool
	deliverErr error
}

func (t *taskRun[T]) newRejects() *attemptRejects[T] {
	return &attemptRejects[T]{taskRun: t, all: t.storesTasks() || slices.ContainsFunc(t.job.Hooks, func(h Hooks) bool { return h.Reject != nil })}
}

// take is [exchanger.Attempt.Reject].
func (a *attemptRejects[T]) take(ctx context.Context, describe func() exchanger.Reject) error {
	limit := a.job.ErrorLimit.checkCount(a.rejected.Add(1))
	keep := a.count.Add(1) <= reportedRejects || a.all
	if !keep && limit == nil {
		return nil
	}
	reject := describe()
	var err error
	switch {
	case !keep:
	case a.source.Repeatable:
		err = a.spool.add(reject)
	default: // there will be no other attempt, and this one may never end
		err = a.announce(ctx, func(visit func(exchanger.Reject) error) error { return visit(reject) })
	}
	if err == nil && limit != nil {
		return fmt.Errorf("%w (%w)", &reject, limit)
	}
	return err
}

// secure is called before the commit, just after which a crash would lose the rejects.
func (a *attemptRejects[T]) secure(ctx context.Context) error {
	switch {
	case a.count.Load() == 0:
		return nil
	case a.storesTasks():
		return a.journal.saveRejects(ctx, a.plan.RunID, a.task.ID, a.spool.each)
	case a.mode == groupStep:
		return a.deliver(ctx) // no step holds the state while tasks run
	default:
		return nil
	}
}

// deliver announces the spool once, without what an earlier attempt has delivered.
func (a *attemptRejects[T]) deliver(ctx context.Context) error {
	if a.delivered {
		return nil
	}
	repeats := maps.Clone(a.earlier.counts)
	a.delivered, a.deliverErr = true, a.announce(ctx, func(visit func(exchanger.Reject) error) error {
		return a.spool.each(func(reject exchanger.Reject) error {
			if len(repeats) > 0 {
				if key := a.earlier.key(reject); repeats[key] > 0 {
					repeats[key]--
					return nil
				}
			}
			return visit(reject)
		})
	})
	return a.deliverErr
}

// retract takes the rejects of an attempt that will be repeated off the error limit.
func (a *attemptRejects[T]) retract() error {
	a.rejected.Add(-a.count.Load())
	if !a.delivered {
		return nil
	}
	return a.earlier.include(a.spool.each)
}

// A rejectSet counts rejects by their content, since another attempt may read the same
// records in another order.
type rejectSet struct {
	seed   maphash.Seed
	counts map[uint64]int
}

func (s *rejectSet) key(r exchanger.Reject) uint64 {
	return maphash.String(s.seed, string(r.Op)+string(r.Record)+string(r.Raw))
}

// include makes s the union of itself and rejects.
func (s *rejectSet) include(rejects eachReject) error {
	if s.counts == nil {
		s.seed, s.counts = maphash.MakeSeed(), map[uint64]int{}
	}
	counts := map[uint64]int{}
	return rejects(func(r exchanger.Reject) error {
		key := s.key(r)
		counts[key]++
		s.counts[key] = max(s.counts[key], counts[key])
		return nil
	})
}

// An eachReject calls visit with some rejects, until it fails.
type eachReject func(visit func(exchanger.Reject) error) error

// announce hands rejects of one task to the report and the hooks, with no other's among them.
func (s *session[T]) announce(ctx context.Context, rejects eachReject) error {
	s.announcing.Lock()
	defer s.announcing.Unlock()
	return rejects(func(reject exchanger.Reject) error {
		if s.tracker.noteReject(reject) {
			s.job.Logger.WarnContext(ctx, "record rejected", "position", reject.Position, "column", reject.Column, "cause", reject.Err)
		}
		return s.hooks.fire("Reject", func(h *Hooks) error { return h.Reject(ctx, reject) })
	})
}
