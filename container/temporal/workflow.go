package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/sluice-etl/sluice/container"
)

// A run is the state of the workflow. Its coroutines never run at the same time.
type run struct {
	request Request
	layout
	progress
	started   int              // portions
	results   []blob[[]result] // of the portions that are done
	published bool

	// err is the first failure, and stop cancels what is under way.
	err  error
	stop workflow.CancelFunc

	sending workflow.Mutex
	sent    int // bytes of input, since the last pause
}

// runJob is the workflow. A change to the order or the number of its activities and timers
// breaks the runs that are under way, and so needs workflow.GetVersion.
func runJob(ctx workflow.Context, request Request) (container.Report, error) {
	work, stop := workflow.WithCancel(ctx)
	r := &run{request: request, stop: stop, sending: workflow.NewMutex(ctx)}
	r.Report.Started, r.Running = workflow.Now(ctx), map[string]float64{}
	r.fail(r.listen(ctx))

	r.plan(work)
	for _, stage := range runsOf(r.Portions, func(p portion) int { return p.Stage }) {
		r.runStage(work, stage)
	}
	r.publish(work)
	r.close(ctx)

	r.Report.Elapsed = workflow.Now(ctx).Sub(r.Report.Started)
	switch {
	case r.err == nil:
		return r.Report, nil
	case ctx.Err() != nil && errors.Is(r.err, context.Canceled):
		return container.Report{}, sdk.NewCanceledError(account{Report: r.Report})
	default:
		return container.Report{}, encodeError(r.err, false, account{Report: r.Report})
	}
}

func (r *run) fail(err error) {
	if err != nil && r.err == nil {
		r.err = err
		r.stop()
	}
}

// listen answers the activities and the client. A large plan and its results do not fit in
// one payload, so they come and go in pages.
func (r *run) listen(ctx workflow.Context) error {
	return errors.Join(
		workflow.SetUpdateHandler(ctx, prepareUpdate, func(_ workflow.Context, b blob[brief]) error {
			if r.Phase != container.PhaseInit {
				return errors.New("a worker was lost while it prepared the target, which is not safe to repeat while that worker may live; no record was written, so run the job again")
			}
			r.Brief, r.Phase = b, container.PhasePrepare
			return nil
		}),
		workflow.SetUpdateHandler(ctx, portionsUpdate, func(_ workflow.Context, page []portion) error {
			r.Portions = append(r.Portions, page...)
			return nil
		}),
		workflow.SetQueryHandler(ctx, briefQuery, func() (blob[brief], error) { return r.Brief, nil }),
		workflow.SetQueryHandler(ctx, resultsQuery, func(from int) ([]blob[[]result], error) { return resultsPage(r.results[from:]), nil }),
		workflow.SetQueryHandler(ctx, progressQuery, func() (progress, error) { return r.progress, nil }),
	)
}

// execute runs an activity to its end, even after cancellation.
func (r *run) execute(ctx workflow.Context, activity, id string, p pulse, input any) workflow.Future {
	const unlimited = 100 * 365 * 24 * time.Hour // the job's own timeouts bound an attempt
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID: id, StartToCloseTimeout: unlimited, HeartbeatTimeout: p.timeout(r.request), WaitForCancellation: true,
		RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: int32(min(max(1, cmp.Or(r.request.Attempts, 6)), math.MaxInt32)), MaximumInterval: time.Minute},
		// Otherwise the worker that runs the workflow would take more than its share.
		DisableEagerExecution: true,
	}), activity, input)
}

// assign runs an activity that follows the plan's.
func (r *run) assign(ctx workflow.Context, activity, id string, in assignment) (done account, err error) {
	if len(r.Brief)*len(r.Portions) <= maxBriefBytes || activity == closeActivity {
		in.Brief = r.Brief
	}
	if err = r.pace(ctx, len(in.Brief)+len(in.Steps)); err == nil {
		err = r.execute(ctx, activity, id, in.Pulse, in).Get(ctx, &done)
	}
	if err != nil {
		return decodeError(err)
	}
	return done, nil
}

// pace keeps the inputs of the activities that start at one moment within one message.
func (r *run) pace(ctx workflow.Context, bytes int) error {
	if err := r.sending.Lock(ctx); err != nil {
		return err
	}
	defer r.sending.Unlock()
	if r.sent += bytes; r.sent <= maxBlobBytes {
		return nil
	}
	r.sent = bytes
	return workflow.Sleep(ctx, time.Millisecond)
}

func (r *run) plan(ctx workflow.Context) {
	r.Phase = container.PhaseInit
	var planned layout
	if err := r.execute(ctx, planActivity, "plan", pulseFor(1), r.request).Get(ctx, &planned); err != nil {
		_, err = decodeError(err)
		r.fail(err)
		return
	}
	planned.Portions = append(r.Portions, planned.Portions...)
	r.layout, r.Phase = planned, container.PhaseSchedule
	r.Report.Job, r.Report.RunID, r.Report.Tasks = r.Job, r.RunID, r.Tasks
	if r.Timeout > 0 {
		workflow.Go(ctx, func(ctx workflow.Context) {
			if workflow.Sleep(ctx, max(0, r.Timeout-workflow.Now(ctx).Sub(r.Report.Started))) == nil {
				r.fail(fmt.Errorf("the job's timeout of %v has passed: %w", r.Timeout, context.DeadlineExceeded))
			}
		})
	}
}

// runStage gives each channel of each queue a coroutine, which takes the queue's portions in order.
func (r *run) runStage(ctx workflow.Context, stage []portion) {
	queues, channels := runsOf(stage, func(p portion) int { return p.Queue }), 0
	for _, queue := range queues {
		channels += min(queue[0].Channels, len(queue))
	}
	all := workflow.NewWaitGroup(ctx)
	for _, queue := range queues {
		for range min(queue[0].Channels, len(queue)) {
			all.Go(ctx, func(ctx workflow.Context) {
				for len(queue) > 0 && r.err == nil {
					next := queue[0]
					queue = queue[1:]
					r.fail(r.runPortion(ctx, next, pulseFor(channels)))
				}
			})
		}
	}
	all.Wait(ctx)
}

func (r *run) runPortion(ctx workflow.Context, p portion, pulse pulse) error {
	r.started++
	id := "portion-" + strconv.Itoa(r.started)
	r.Running[id] = p.Share
	done, err := r.assign(ctx, portionActivity, id, assignment{Pulse: pulse, Steps: p.Steps})
	delete(r.Running, id)
	addTo(&r.Report, done.Report)
	if err != nil {
		return err
	}
	r.results, r.Done = append(r.results, done.Results), r.Done+p.Share
	switch {
	case r.MaxRejects > 0 && r.Report.Rejected > r.MaxRejects:
		return fmt.Errorf("%w: %d rejects, and the job allows %d", container.ErrErrorLimit, r.Report.Rejected, r.MaxRejects)
	case workflow.GetInfo(ctx).GetCurrentHistorySize() > maxHistory:
		return fmt.Errorf("%w: its tasks' results are more than a workflow's history holds; divide the job", ErrNotDistributable)
	}
	return nil
}

func (r *run) publish(ctx workflow.Context) {
	if r.err != nil {
		return
	}
	r.Phase = container.PhasePost
	done, err := r.assign(ctx, publishActivity, "publish",
		assignment{Pulse: pulseFor(1), Results: resultsPage(r.results), Portions: len(r.results), Tasks: r.Tasks})
	if r.published = done.Published; r.published {
		r.Report.Counts, r.Report.Staged, r.Report.Tables = done.Report.Counts, done.Report.Staged, done.Report.Tables
		r.Report.TasksCommitted = done.Report.TasksCommitted
		// A timeout that came too late to stop it must not call that a failure.
		r.err = nil
	}
	r.fail(err)
}

// close cleans up, or aborts a run that cannot resume. As in one process, what goes wrong here
// changes no data and fails no job: a caller who ran it again because of that would double its records.
func (r *run) close(ctx workflow.Context) {
	r.Phase = container.PhaseClose
	r.stop()
	if r.Brief == nil {
		return
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if _, err := r.assign(ctx, closeActivity, "close", assignment{Pulse: pulseFor(1), Published: r.published}); err != nil {
		workflow.GetLogger(ctx).Warn("the run may have left staging behind", "run", r.RunID, "error", err)
	}
}

// runsOf cuts portions wherever key changes.
func runsOf(portions []portion, key func(portion) int) (runs [][]portion) {
	for len(portions) > 0 {
		end := slices.IndexFunc(portions, func(p portion) bool { return key(p) != key(portions[0]) })
		if end < 0 {
			end = len(portions)
		}
		runs, portions = append(runs, portions[:end]), portions[end:]
	}
	return runs
}
