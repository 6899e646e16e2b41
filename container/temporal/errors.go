package temporal

import (
	"context"
	"errors"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

var (
	// ErrNotDistributable is wrapped by the error of a job that must run in one process.
	ErrNotDistributable = errors.New("the job cannot be distributed")

	// ErrRunning is wrapped by the error of a [Client.Start] whose workflow is running already.
	ErrRunning = errors.New("the job is running already")
)

// An error crosses Temporal as its text and a kind. A sentinel is what errors.Is finds in
// an error of that kind.
type sentinel struct {
	kind string
	err  error
}

func sentinels() []sentinel {
	return []sentinel{
		{"Published", plugin.ErrPublished},
		{"OutcomeUnknown", exchanger.ErrOutcomeUnknown},
		{"NotDistributable", ErrNotDistributable},
		{"ErrorLimit", container.ErrErrorLimit},
		{"TooFewRecords", container.ErrTooFewRecords},
		{"CannotResume", container.ErrCannotResume},
		{"Locked", state.ErrLocked},
		{"Changed", plugin.ErrChanged},
		{"DeadlineExceeded", context.DeadlineExceeded},
		{"Canceled", context.Canceled},
	}
}

// A remoteError is an error that has crossed Temporal.
type remoteError struct {
	text     string
	sentinel error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.sentinel }

// encodeError returns err as Temporal stores it, with what was done before it.
func encodeError(err error, retry bool, done account) error {
	kind := "Failed"
	for _, s := range sentinels() {
		if errors.Is(err, s.err) {
			kind = s.kind
			break
		}
	}
	return sdk.NewApplicationErrorWithOptions(storable(err.Error(), 2000), kind,
		sdk.ApplicationErrorOptions{NonRetryable: !retry, Details: []any{done}})
}

// decodeError reverses encodeError, for the error of an activity or of the workflow.
func decodeError(err error) (done account, _ error) {
	if canceled, ok := errors.AsType[*sdk.CanceledError](err); ok {
		_ = canceled.Details(&done) // there are none if nothing had started
		return done, context.Canceled
	}
	// A timeout comes first, since it wraps the error of the attempt before it.
	if timeout, ok := errors.AsType[*sdk.TimeoutError](err); ok {
		if _, ofActivity := errors.AsType[*sdk.ActivityError](err); ofActivity {
			return done, errors.New("no attempt is left, and the worker of the last one was lost: " + timeout.Message())
		}
	}
	failure, ok := errors.AsType[*sdk.ApplicationError](err)
	if !ok {
		return done, err
	}
	_ = failure.Details(&done) // there are none in the SDK's own errors
	remote := remoteError{text: failure.Message()}
	for _, s := range sentinels() {
		if s.kind == failure.Type() {
			remote.sentinel = s.err
		}
	}
	return done, remote
}
