package temporal

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
)

// plan is the first activity. Any number of its attempts may open and validate the job, but
// the workflow lets only one go on to prepare the target.
func (a activities) plan(ctx context.Context, request Request) (out layout, err error) {
	preparing := false
	err = pulseFor(1).keepAlive(ctx, func(ctx context.Context, _ *atomic.Pointer[progress]) error {
		job, err := a.resolve(ctx, request)
		if err != nil {
			return err
		}
		var refusal error
		plan, err := job.with(container.Hooks{Approve: func(ctx context.Context, plan *container.Plan) error {
			refusal = job.askToPrepare(ctx, request, plan)
			preparing = refusal == nil
			return refusal
		}}, request.Policy).Plan(ctx)
		if err != nil {
			return cmp.Or(refusal, err)
		}
		if err := job.checkDistributable(plan); err != nil { // a resumed run has not been approved
			return err
		}
		out = layout{Job: job.name, RunID: plan.RunID, Tasks: len(plan.Tasks), Timeout: job.timeout, MaxRejects: job.maxRejects}
		if out.Brief, err = packBrief(request, *plan); err != nil {
			return err
		}
		if out.Portions, err = divide(plan); err != nil {
			return err
		}
		for {
			page := firstPage(out.Portions, portion.size)
			if len(page) == len(out.Portions) {
				return nil
			}
			if err := tell(ctx, portionsUpdate, strconv.Itoa(len(out.Portions)), page); err != nil {
				return err
			}
			out.Portions = out.Portions[len(page):]
		}
	})
	if err != nil {
		return layout{}, encodeError(err, !preparing && (interrupted(ctx, err) || transient(err)), account{})
	}
	return out, nil
}

func (j Job) askToPrepare(ctx context.Context, request Request, plan *container.Plan) error {
	if err := j.checkDistributable(plan); err != nil {
		return err
	}
	brief, err := packBrief(request, *plan)
	if err != nil {
		return err
	}
	return tell(ctx, prepareUpdate, plan.RunID, brief)
}

func (j Job) checkDistributable(plan *container.Plan) error {
	switch {
	case !plan.ExactlyOnce:
		return fmt.Errorf("%w: a lost worker's tasks could not be repeated without losing or doubling records. "+
			"That takes a source that can be read twice, and a target that is upserted, or that has transactions and lets the run create a table of its commits", ErrNotDistributable)
	case j.channels > maxChannels:
		return fmt.Errorf("%w: it has %d channels, and a workflow has room for %d", ErrNotDistributable, j.channels, maxChannels)
	}
	return nil
}

// tell sends an update to the activity's own workflow, which takes each id once.
func tell(ctx context.Context, update, id string, arg any) error {
	run := activity.GetInfo(ctx).WorkflowExecution
	handle, err := activity.GetClient(ctx).UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: run.ID, RunID: run.RunID, UpdateName: update, UpdateID: update + "-" + id,
		Args: []any{arg}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = handle.Get(ctx, nil)
	}
	switch {
	case sdk.IsApplicationError(err):
		_, refusal := decodeError(err)
		return refusal
	case err != nil:
		return plugin.Transient(fmt.Errorf("update the workflow: %w", err))
	}
	return nil
}
