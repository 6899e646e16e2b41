package temporal

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/sluice-etl/sluice/plugin"
)

// A pulse is the time between the heartbeats of an activity.
type pulse time.Duration

// pulseFor keeps a run to 50 heartbeats a second, since each is a write to its workflow.
func pulseFor(channels int) pulse {
	return pulse(max(time.Second, time.Duration(channels)*20*time.Millisecond))
}

func (p pulse) timeout(request Request) time.Duration {
	return max(cmp.Or(request.HeartbeatTimeout, 15*time.Second), 3*time.Duration(p))
}

var errGivenUp = plugin.Transient(errors.New("this worker has lost touch with Temporal, which gives its work to another"))

// keepAlive does work, and sends heartbeats with the latest progress meanwhile. It cancels
// work when the run is cancelled, and when this attempt no longer counts.
//
// The SDK's own heartbeats would be held back for most of their timeout, and with them
// progress and cancellation, unless every host tuned its worker.
func (p pulse) keepAlive(ctx context.Context, work func(ctx context.Context, latest *atomic.Pointer[progress]) error) error {
	info, client := activity.GetInfo(ctx), activity.GetClient(ctx)
	var latest atomic.Pointer[progress]
	latest.Store(&progress{})

	// Heartbeats go on while cancelled work rolls back, so that the workflow waits for that.
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lease := time.AfterFunc(info.HeartbeatTimeout, func() { cancel(errGivenUp) })
	defer lease.Stop()

	var beats sync.WaitGroup
	defer beats.Wait()
	defer stop()
	beats.Go(func() {
		for ticks := time.Tick(time.Duration(p)); ; {
			select {
			case <-beating.Done():
				return
			case <-ticks:
			}
			err := client.RecordActivityHeartbeat(beating, info.TaskToken, latest.Load())
			_, unknown := errors.AsType[*serviceerror.NotFound](err)
			switch {
			case err == nil:
				lease.Reset(info.HeartbeatTimeout)
			case sdk.IsCanceledError(err):
				cancel(errCanceled)
			case errors.Is(err, activity.ErrActivityPaused) || errors.Is(err, activity.ErrActivityReset):
				cancel(plugin.Transient(err)) // an operator wants this attempt to end
			case unknown:
				cancel(errGivenUp)
			}
		}
	})
	return work(ctx, &latest)
}

var errCanceled = remoteError{"the run was stopped", context.Canceled}
