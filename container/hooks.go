package container

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// A Phase is one step of a job's lifecycle.
type Phase string

// The phases, in DataX's order. Each runs only if those before it succeeded, except that
// close always does.
const (
	PhasePreHandle  Phase = "preHandle"  // the host's own preparations
	PhaseInit       Phase = "init"       // the plugins open and validate, and change nothing
	PhasePrepare    Phase = "prepare"    // the reader, then the writer, make their first changes
	PhaseSplit      Phase = "split"      // the source becomes tasks
	PhaseSchedule   Phase = "schedule"   // the tasks are dealt into groups, and run
	PhasePost       Phase = "post"       // the writer, then the reader, publish
	PhasePostHandle Phase = "postHandle" // the host's own last changes
	PhaseHooks      Phase = "hooks"      // the host is told of success
	PhaseClose      Phase = "close"      // the writer, then the reader, clean up and close
)

// Hooks let a host follow and steer a job. Nil funcs are skipped. An error or a panic
// from any of them fails the job. Only TaskStart, TaskEnd, Reject and Progress overlap
// with others.
//
// A resumed run skips the phases that it has already been through, from prepare to the
// dealing of groups, and so their hooks.
type Hooks struct {
	// Start is called first, and Done last, after close, whatever happened. Start,
	// PhaseStart and TaskStart return the context for what they start, or nil to keep ctx.
	Start func(ctx context.Context, job string) context.Context
	Done  func(ctx context.Context, report Report, err error)

	PhaseStart func(ctx context.Context, phase Phase) context.Context
	PhaseEnd   func(ctx context.Context, phase Phase, err error)

	// PreHandle runs before the plugins are opened.
	PreHandle func(ctx context.Context) error
	// Init sees the tables as they will reach the writer, whenever the plugins are opened.
	Init func(ctx context.Context, tables []plugin.Table) error
	// Approve has the last word on a new run before anything is changed. The plan has its
	// RunID, Tables and ExactlyOnce, which is enough for [Job.Cleanup] should this process die.
	Approve func(ctx context.Context, plan *Plan) error
	// Prepare runs after the plugins' own.
	Prepare func(ctx context.Context) error
	// Split may drop, add and reorder plan.Tasks, which are then numbered anew.
	Split func(ctx context.Context, plan *Plan) error
	// Schedule may rearrange plan.Groups, as long as each task is in one of them.
	Schedule func(ctx context.Context, plan *Plan) error
	// Post runs after the plugins have published, PostHandle after it, and Success, which
	// is DataX's "hooks" phase, after that.
	Post       func(ctx context.Context, report Report) error
	PostHandle func(ctx context.Context, report Report) error
	Success    func(ctx context.Context, report Report) error

	// TaskStart and TaskEnd surround each attempt. Calls for different tasks overlap.
	TaskStart func(ctx context.Context, task plugin.Task) context.Context
	TaskEnd   func(ctx context.Context, task TaskStatus, err error)

	// Reject is called for each reject, one call at a time, and never twice for a retry: once
	// its task has committed or failed for good, or at once if the source cannot be read
	// twice. A resumed run first repeats those of the tasks that were already done.
	// [Job.RunGroup] calls it just before the commit, so that a crash loses none.
	Reject func(ctx context.Context, reject exchanger.Reject) error

	// Progress is called every ProgressInterval while tasks run, one call at a time.
	Progress func(ctx context.Context, snapshot Snapshot)
}

// A hookList is a job's hooks, with funcs that do nothing in place of nil ones.
type hookList []Hooks

func newHookList(sets []Hooks) hookList {
	list := slices.Clone(sets)
	for i := range list {
		h := &list[i]
		fillStart(&h.Start)
		fillStart(&h.PhaseStart)
		fillStart(&h.TaskStart)
		fillEnd(&h.Done)
		fillEnd(&h.PhaseEnd)
		fillEnd(&h.TaskEnd)
		fill(&h.Init)
		fill(&h.Approve, &h.Split, &h.Schedule)
		fill(&h.Post, &h.PostHandle, &h.Success)
		fill(&h.Reject)
		for _, hook := range []*func(context.Context) error{&h.PreHandle, &h.Prepare} {
			if *hook == nil {
				*hook = func(context.Context) error { return nil }
			}
		}
		if h.Progress == nil {
			h.Progress = func(context.Context, Snapshot) {}
		}
	}
	return list
}

func fill[A any](hooks ...*func(context.Context, A) error) {
	for _, hook := range hooks {
		if *hook == nil {
			*hook = func(context.Context, A) error { return nil }
		}
	}
}

func fillStart[A any](hook *func(context.Context, A) context.Context) {
	if *hook == nil {
		*hook = func(context.Context, A) context.Context { return nil }
	}
}

func fillEnd[A any](hook *func(context.Context, A, error)) {
	if *hook == nil {
		*hook = func(context.Context, A, error) {}
	}
}

// fire calls the hook of each set, until one fails.
func (list hookList) fire(name string, hook func(*Hooks) error) error {
	for i := range list {
		if err := guard.Call(func() error { return hook(&list[i]) }); err != nil {
			return fmt.Errorf("%s hook: %w", name, err)
		}
	}
	return nil
}

// start threads a context through the hooks that start something.
func (list hookList) start(ctx context.Context, name string, hook func(context.Context, *Hooks) context.Context) (context.Context, error) {
	err := list.fire(name, func(h *Hooks) error {
		if next := hook(ctx, h); next != nil {
			ctx = next
		}
		return nil
	})
	return ctx, err
}

// notify calls the hook of every set, even if one panics, and returns such panics.
func (list hookList) notify(name string, hook func(*Hooks)) (panics error) {
	for i := range list {
		panics = errors.Join(panics, list[i:i+1].fire(name, func(h *Hooks) error {
			hook(h)
			return nil
		}))
	}
	return panics
}

// also is errors.Join, except that an error on its own stays as it is.
func also(err, other error) error {
	if other == nil {
		return err
	}
	return errors.Join(err, other)
}
