package temporal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/guard"
)

// A Client runs jobs on the workers of a task queue.
type Client struct {
	Temporal  client.Client
	TaskQueue string

	// DataConverter is the one that Temporal was given, if any. Without it, progress moves
	// only when an activity ends.
	DataConverter converter.DataConverter

	// Progress, if set, is called about every ProgressInterval while Wait waits and tasks
	// run, one call at a time. Its snapshots have totals, and nothing by table or task.
	Progress func(ctx context.Context, snapshot container.Snapshot)
	// ProgressInterval is a second if it is zero.
	ProgressInterval time.Duration
}

// Run starts the job and waits for it. Cancelling ctx cancels the job, and then Run gives
// the workers up to a minute to roll back.
func (c Client) Run(ctx context.Context, request Request) (container.Report, error) {
	if ctx.Err() != nil {
		return container.Report{}, context.Cause(ctx)
	}
	live, release := guard.Outlive(ctx, 2*guard.Grace)
	defer release()
	run, err := c.Start(live, request)
	if err != nil {
		return container.Report{}, err
	}
	var canceling sync.WaitGroup
	defer canceling.Wait()
	defer release()
	canceling.Go(func() {
		select {
		case <-ctx.Done():
			// If this fails, so does Wait, which says that the job may go on.
			_ = c.Temporal.CancelWorkflow(live, run.GetID(), run.GetRunID())
		case <-live.Done():
		}
	})
	report, err := c.Wait(live, run)
	if cause := context.Cause(ctx); cause != nil && err == context.Canceled { //nolint:errorlint // only the bare one says less than its cause
		return report, cause
	}
	return report, err
}

// Start starts the job's workflow, which goes on whatever becomes of ctx and of this process.
// Its ID is made of the request's Job and Vars, so a job never runs twice at once: that
// would double its records.
func (c Client) Start(ctx context.Context, request Request) (client.WorkflowRun, error) {
	id := WorkflowID(request)
	run, err := c.Temporal.ExecuteWorkflow(ctx,
		client.StartWorkflowOptions{ID: id, TaskQueue: c.TaskQueue, WorkflowExecutionErrorWhenAlreadyStarted: true}, WorkflowName, request)
	if _, running := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); running {
		return nil, fmt.Errorf("%w, as workflow %s; wait for that, or cancel it", ErrRunning, id)
	}
	return run, err
}

// WorkflowID returns the ID that [Client.Start] gives the request's workflow, by which
// Temporal's client finds or cancels it.
func WorkflowID(request Request) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", request.Job, request.Vars)) // maps print in order
	return fmt.Sprintf("sluice-%s-%x", storable(filepath.Base(request.Job), 100), digest[:6])
}

// Wait waits for a run, which any process may have started. If ctx ends first, the job goes on.
//
// After a failure the report has totals only, and lacks what a lost worker had committed if
// no other took over. Its rejects come without their records. The error has the job's text,
// and wraps the same sentinel, such as [container.ErrErrorLimit].
func (c Client) Wait(ctx context.Context, run client.WorkflowRun) (report container.Report, err error) {
	if c.Progress != nil {
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		defer watcher.Wait()
		defer stop()
		watcher.Go(func() { c.watch(watching, run) })
	}
	switch err = run.Get(ctx, &report); {
	case err == nil:
		return report, nil
	case !errors.As(err, new(*sdk.WorkflowExecutionError)):
		return report, fmt.Errorf("workflow %s may still be running: %w", run.GetID(), cmp.Or(context.Cause(ctx), err))
	}
	done, err := decodeError(err)
	return done.Report, err
}

func (c Client) watch(ctx context.Context, run client.WorkflowRun) {
	const rateWindow = 5 * time.Second // longer than the workers take to tell of progress
	var begun, older, newer container.Snapshot
	for ticks := time.Tick(cmp.Or(c.ProgressInterval, time.Second)); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now, err := c.snapshot(ctx, run)
		if err != nil || now.Phase != container.PhaseSchedule {
			continue // a query fails while no worker answers, and the job need not
		}
		if begun.Phase == "" {
			begun = now
		}
		if now.Elapsed-newer.Elapsed >= rateWindow {
			older, newer = newer, now
		}
		if seconds := (now.Elapsed - older.Elapsed).Seconds(); seconds > 0 {
			now.RecordsPerSecond = max(0, float64(now.Read-older.Read)/seconds)
			now.BytesPerSecond = max(0, float64(now.Bytes-older.Bytes)/seconds)
		}
		if gained := now.Progress - begun.Progress; gained > 1e-6 {
			now.TimeLeft = time.Duration(float64(now.Elapsed-begun.Elapsed) * (1 - now.Progress) / gained)
		}
		c.Progress(ctx, now)
	}
}

// snapshot adds the heartbeats of the running activities to what the workflow knows.
func (c Client) snapshot(ctx context.Context, run client.WorkflowRun) (container.Snapshot, error) {
	description, err := c.Temporal.DescribeWorkflow(ctx, run.GetID(), run.GetRunID())
	if err != nil {
		return container.Snapshot{}, err
	}
	var total progress
	answer, err := c.Temporal.QueryWorkflow(ctx, run.GetID(), run.GetRunID(), progressQuery)
	if err == nil {
		err = answer.Get(&total)
	}
	decoder := c.DataConverter
	if decoder == nil {
		decoder = converter.GetDefaultDataConverter()
	}
	for _, pending := range description.RawResponse.GetPendingActivities() {
		var part progress
		// One that has ended since the description is in the total already.
		if share, running := total.Running[pending.GetActivityId()]; running && decoder.FromPayloads(pending.GetHeartbeatDetails(), &part) == nil {
			addTo(&total.Report, part.Report)
			total.Done += share * part.Done
		}
	}
	total.Report.Elapsed = time.Since(total.Report.Started)
	return container.Snapshot{Report: total.Report, Phase: total.Phase, Progress: min(1, total.Done)}, err
}
