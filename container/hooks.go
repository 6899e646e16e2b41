package container

import (
	"context"
	"errors"
	"fmt"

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
	// Init sees the tables as they will reach the writer, before anything is changed.
	Init func(ctx context.Context, tables []plugin.Table) error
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

	// Reject is called for each reject, one call at a time, once its task has committed
	// or failed for good; so never twice for a retry. A resumed run first repeats those
	// of the tasks that were already done.
	Reject func(ctx context.Context, reject exchanger.Reject) error

	// Progress is called every ProgressInterval while tasks run, one call at a time.
	Progress func(ctx context.Context, snapshot Snapshot)
}

type hookList []Hooks

// fire calls one hook of each set, until one fails. bind returns nil for a set without it.
func (list hookList) fire(name string, bind func(Hooks) func() error) error {
	for _, set := range list {
		if call := bind(set); call != nil {
			if err := guard.Call(call); err != nil {
				return fmt.Errorf("%s hook: %w", name, err)
			}
		}
	}
	return nil
}

// fireWith is fire for the hooks that take an argument and return an error.
func fireWith[A any](ctx context.Context, list hookList, name string, arg A, pick func(Hooks) func(context.Context, A) error) error {
	return list.fire(name, func(set Hooks) func() error {
		if hook := pick(set); hook != nil {
			return func() error { return hook(ctx, arg) }
		}
		return nil
	})
}

// fireBare is fire for the hooks that take no argument.
func fireBare(ctx context.Context, list hookList, name string, pick func(Hooks) func(context.Context) error) error {
	return list.fire(name, func(set Hooks) func() error {
		if hook := pick(set); hook != nil {
			return func() error { return hook(ctx) }
		}
		return nil
	})
}

// fireStart threads a context through the hooks that start something.
func fireStart[A any](ctx context.Context, list hookList, name string, arg A, pick func(Hooks) func(context.Context, A) context.Context) (context.Context, error) {
	err := list.fire(name, func(set Hooks) func() error {
		hook := pick(set)
		if hook == nil {
			return nil
		}
		return func() error {
			if next := hook(ctx, arg); next != nil {
				ctx = next
			}
			return nil
		}
	})
	return ctx, err
}

// fireEnd tells every set that something has ended with cause, even if one of them
// panics, and returns such panics.
func fireEnd[A any](ctx context.Context, list hookList, name string, arg A, cause error, pick func(Hooks) func(context.Context, A, error)) (panics error) {
	for _, set := range list {
		if hook := pick(set); hook != nil {
			if err := guard.Call(func() error { hook(ctx, arg, cause); return nil }); err != nil {
				panics = errors.Join(panics, fmt.Errorf("%s hook: %w", name, err))
			}
		}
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
