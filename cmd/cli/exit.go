package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice-etl/sluice/internal/jobfile"
)

// The exit statuses, beside 0.
const (
	statusFailure    = 1
	statusUsage      = 2
	statusSignalBase = 128

	statusDataXSignal   = 143 // whichever signal it was
	statusDataXJobCount = 255
)

var (
	// errReported is a failure that has been printed already.
	errReported = errors.New("failed")

	errJobCount = errors.New("give exactly one job file")
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// An interruption is the cause of a cancellation by a signal.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by a signal (" + i.signal.String() + ")" }
func (interruption) Unwrap() error   { return context.Canceled }

// watchSignals cancels the context at the first signal, and leaves a second one to end the process.
func (a *app) watchSignals(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	go func() {
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			fmt.Fprintln(a.stderr, "stopping cleanly; a second signal stops at once")
			cancel(interruption{received.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// exitStatus prints err, and returns the status for it. A job that has succeeded gives 0
// even if a signal came too late to stop it.
func (a *app) exitStatus(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if faults, ok := errors.AsType[jobfile.Faults](err); ok {
		fmt.Fprintln(a.stderr, faults)
	} else if !errors.Is(err, errReported) {
		fmt.Fprintf(a.stderr, "%s: %v\n", a.Name, err)
	}
	stopped, interrupted := errors.AsType[interruption](context.Cause(ctx))
	_, usage := errors.AsType[usageError](err)
	switch {
	case interrupted && a.asDataX:
		return statusDataXSignal
	case interrupted:
		return statusSignalBase + int(stopped.signal)
	case a.asDataX && errors.Is(err, errJobCount):
		return statusDataXJobCount
	case usage:
		return statusUsage
	default:
		return statusFailure
	}
}
