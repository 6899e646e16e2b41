package container

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/guard"
)

// runStages runs groups stage by stage, and reports progress meanwhile.
func (s *session[T]) runStages(ctx context.Context, stages [][]TaskGroup) error {
	all, ctx := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	all.Go(func() error { return s.reportProgress(ctx, finished) })
	all.Go(func() error {
		defer close(finished)
		for _, groups := range stages {
			if err := s.runStage(ctx, groups); err != nil {
				return err
			}
		}
		return nil
	})
	return all.Wait()
}

// runStage gives each channel of each group a goroutine, which takes the group's tasks
// in order. The first failure stops them all.
func (s *session[T]) runStage(ctx context.Context, groups []TaskGroup) error {
	channels := 0
	for _, group := range groups {
		channels += group.Channels
	}
	// The plan may have been made when the job had more channels.
	gate := newGate(min(channels, s.job.Channels))

	workers, stageCtx := errgroup.WithContext(ctx)
	var failures failures
	for _, group := range groups {
		var taken atomic.Int64
		for range min(group.Channels, len(group.Tasks)) {
			workers.Go(func() error {
				for next := taken.Add(1); next <= int64(len(group.Tasks)); next = taken.Add(1) {
					if task, pending := s.tracker.pending(group.Tasks[next-1]); pending {
						if err := guard.Call(func() error { return s.runTask(stageCtx, task, gate) }); err != nil {
							return failures.add(err)
						}
					}
				}
				return nil
			})
		}
	}
	if workers.Wait() != nil {
		return failures.err
	}
	for _, group := range groups {
		for _, id := range group.Tasks {
			if _, pending := s.tracker.pending(id); pending {
				return guard.ErrExited
			}
		}
	}
	return nil
}

// failures keeps the first error of a stage, which caused the others, and any later one
// that leaves a commit in doubt, which the user must know of.
type failures struct {
	mu  sync.Mutex
	err error
}

func (f *failures) add(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = err
	} else if errors.Is(err, exchanger.ErrOutcomeUnknown) && !errors.Is(err, f.err) {
		f.err = errors.Join(f.err, err)
	}
	return f.err
}

func (s *session[T]) reportProgress(ctx context.Context, finished <-chan struct{}) error {
	if !slices.ContainsFunc(s.job.Hooks, func(h Hooks) bool { return h.Progress != nil }) {
		return nil
	}
	ticker := time.NewTicker(s.job.ProgressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-finished:
			return nil
		case <-ticker.C:
		}
		snapshot := s.tracker.snapshot()
		if err := s.hooks.notify("Progress", func(h *Hooks) { h.Progress(ctx, snapshot) }); err != nil {
			return err
		}
	}
}

// A gate lets the attempts of a stage run together, or one of them alone.
type gate struct {
	door   chan struct{} // held while taking places, so that one who wants all gets them
	places chan struct{}
}

func newGate(channels int) gate {
	return gate{make(chan struct{}, 1), make(chan struct{}, channels)}
}

// enter returns the func that leaves, which must be called even with an error.
func (g gate) enter(ctx context.Context, alone bool) (leave func(), err error) {
	want, held := 1, 0
	if alone {
		want = cap(g.places)
	}
	leave = func() {
		for range held {
			<-g.places
		}
	}
	select {
	case g.door <- struct{}{}:
		defer func() { <-g.door }()
	case <-ctx.Done():
		return leave, context.Cause(ctx)
	}
	for ; held < want; held++ {
		select {
		case g.places <- struct{}{}:
		case <-ctx.Done():
			return leave, context.Cause(ctx)
		}
	}
	return leave, nil
}

// exchangers holds those that no attempt is using. Each is what a channel keeps from task to
// task: its batches and its own limiter.
type exchangers[T any] struct {
	mu   sync.Mutex
	free []*exchanger.Exchanger[T]
}

func (s *session[T]) takeExchanger() *exchanger.Exchanger[T] {
	idle := &s.exchangers
	idle.mu.Lock()
	defer idle.mu.Unlock()
	if last := len(idle.free) - 1; last >= 0 {
		e := idle.free[last]
		idle.free = idle.free[:last]
		return e
	}
	limiters := []*channel.Limiter{channel.NewLimiter(s.job.ChannelLimits), s.tracker.limiter}
	if s.job.Budget != nil {
		limiters = append(limiters, s.job.Budget.limiter)
	}
	return &exchanger.Exchanger[T]{Buffer: s.job.Buffer, Limiters: limiters, StallTimeout: s.job.StallTimeout}
}

func (s *session[T]) returnExchanger(e *exchanger.Exchanger[T]) {
	if s.job.Budget.boundsBytes() { // the bytes of its batches go with the channel
		e = &exchanger.Exchanger[T]{Buffer: e.Buffer, Limiters: e.Limiters, StallTimeout: e.StallTimeout}
	}
	idle := &s.exchangers
	idle.mu.Lock()
	defer idle.mu.Unlock()
	idle.free = append(idle.free, e)
}
