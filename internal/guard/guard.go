// Package guard makes calls into plugins and hooks safe for the host, and waits end with their context.
package guard

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// ErrExited stands for the result of a call that has neither returned nor panicked.
var ErrExited = errors.New("a plugin or hook ended its goroutine, as runtime.Goexit and t.Fatal do")

// Call returns f's error, or its panic as one.
func Call(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return f()
}

// Grace is how long committing, rolling back and closing may go on after cancellation.
const Grace = 30 * time.Second

// Outlive returns a context that ends grace after ctx does, for work that is better
// finished than cut off.
func Outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	live, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
		context.AfterFunc(live, func() { timer.Stop() })
	})
	return live, func() {
		stop()
		cancel(nil)
	}
}

// Probe asks a plugin that has not moved for stallTimeout what it is doing.
func Probe(ctx context.Context, life plugin.Lifecycle, task plugin.Task, stallTimeout time.Duration) (activity plugin.Activity) {
	if life.Probe == nil {
		return activity
	}
	ctx, cancel := context.WithTimeout(ctx, min(Grace, stallTimeout))
	defer cancel()
	if err := Call(func() (err error) {
		activity, err = life.Probe(ctx, task)
		return err
	}); err != nil {
		return plugin.Activity{Detail: "asking why failed too: " + err.Error()}
	}
	return activity
}

// Sleep waits for d, or returns the cause with which ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
