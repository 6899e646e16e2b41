package container

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// A taskRun is one task on its way through attempts.
type taskRun[T any] struct {
	*session[T]
	task     plugin.Task
	failures int // attempts that count against the Retry
}

// runTask makes attempts at a task until one commits or no more are allowed.
func (s *session[T]) runTask(ctx context.Context, task plugin.Task, gate gate) error {
	t := &taskRun[T]{session: s, task: task}
	t.task.Idempotent = s.sink.Idempotent
	for {
		failures := t.failures
		again, err := t.admitted(ctx, gate)
		if again && t.failures > failures {
			t.job.Logger.WarnContext(ctx, "task will be retried", "task", task.ID, "attempt", t.task.Attempt, "error", err)
			if cause := t.job.Retry.wait(ctx, t.failures); cause != nil {
				again, err = false, fmt.Errorf("%w, while waiting to retry after: %s", cause, err.Error())
			}
		}
		switch {
		case again:
		case err != nil:
			return &TaskError{Task: t.task, Table: s.plan.Tables[task.Split.Table].Name, Err: err}
		default:
			return nil
		}
	}
}

// admitted waits for the task's turn, and takes it.
func (t *taskRun[T]) admitted(ctx context.Context, gate gate) (again bool, err error) {
	if err := t.tracker.limiter.WaitResumed(ctx); err != nil {
		return false, err
	}
	// Tasks that keep deadlocking with each other get through one at a time.
	leave, err := gate.enter(ctx, t.failures >= 2)
	defer leave()
	if err != nil {
		return false, err
	}
	if err := t.job.Budget.acquire(ctx, &t.holder); err != nil {
		return false, err
	}
	defer t.job.Budget.release(&t.holder)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if t.tracker.limiter.Paused() {
		return true, nil // it was paused while it waited, and other jobs can use the channel
	}

	if t.found >= planned && t.canSettle() {
		if done, err := t.adoptIfCommitted(ctx); done || err != nil {
			return false, err
		}
	}
	return t.attempt(ctx)
}

func (t *taskRun[T]) canSettle() bool { return t.sink.Settle != nil && !t.sink.Idempotent }

// adoptIfCommitted asks the target whether another process has done the task.
func (t *taskRun[T]) adoptIfCommitted(ctx context.Context) (done bool, err error) {
	settlement, err := t.settle(ctx)
	if err != nil || !settlement.Committed {
		return false, err
	}
	result := TaskResult{RunID: t.plan.RunID, Task: t.task.ID, Receipts: [][]byte{settlement.Receipt}}
	if len(settlement.Entry) == 0 {
		t.job.Logger.WarnContext(ctx, "the target kept no ledger entry for a committed task, so the report lacks its counts", "task", t.task.ID)
	} else if result.Counts, err = exchanger.ParseLedgerEntry(settlement.Entry); err != nil {
		return false, err
	}
	t.tracker.end(TaskCommitted, result)
	if err := t.saveResult(ctx, result); err != nil {
		return true, err
	}
	return true, t.adopt(ctx, result)
}

func (t *taskRun[T]) settle(ctx context.Context) (settlement plugin.Settlement, err error) {
	err = t.job.Retry.do(ctx, func() (err error) {
		ctx := ctx
		if timeout := t.job.StallTimeout; timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		if settlement, err = t.sink.Settle(ctx, t.task); err != nil && ctx.Err() != nil {
			return plugin.Transient(err)
		}
		return err
	})
	if err != nil {
		return settlement, fmt.Errorf("ask the target whether the task has committed: %w", err)
	}
	return settlement, nil
}

// attempt makes one attempt, between its hooks, and settles its accounts.
func (t *taskRun[T]) attempt(ctx context.Context) (again bool, err error) {
	t.task.Attempt++
	t.task.Stream = t.sink.Streams && t.source.Repeatable && (t.sink.Rollback || t.sink.Idempotent) && !t.careful.Load()
	tally := &exchanger.Tally{
		Admit: func() error { return t.job.ErrorLimit.checkCount(t.rejected.Add(1)) },
		Keep:  reportedRejects,
	}
	if slices.ContainsFunc(t.job.Hooks, func(h Hooks) bool { return h.Reject != nil }) {
		tally.Keep = math.MaxInt64
	}
	defer tally.Close()
	t.tracker.start(t.task, tally)

	var outcome exchanger.Outcome
	ctx, err = t.hooks.start(ctx, "TaskStart", func(ctx context.Context, h *Hooks) context.Context { return h.TaskStart(ctx, t.task) })
	if err == nil {
		err = guard.Call(func() (err error) {
			outcome, err = t.exchange(ctx, tally)
			return err
		})
	}
	// What has happened must be recorded even if the job is being cancelled.
	live, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	if outcome.LostCommit != nil {
		outcome, err = t.resolveCommit(live, tally, outcome, err)
	}

	result := TaskResult{RunID: t.plan.RunID, Task: t.task.ID, Counts: tally.Counts(), Retries: t.task.Attempt - 1, Receipts: outcome.Receipts}
	state := t.judge(ctx, outcome, err)
	status := t.tracker.end(state, result)
	t.job.Logger.DebugContext(ctx, "attempt ended", "task", t.task.ID, "attempt", t.task.Attempt, "state", state, "read", result.Read)

	var after error // of recording the attempt, which no retry mends
	if state == TaskCommitted {
		after = t.saveResult(live, result)
	}
	if state == TaskRetrying {
		t.rejected.Add(-result.Rejected)
	} else {
		after = errors.Join(after, t.publishRejects(live, tally.Rejects))
	}
	after = errors.Join(after, t.hooks.notify("TaskEnd", func(h *Hooks) { h.TaskEnd(live, status, err) }))
	if after != nil {
		return false, errors.Join(err, after)
	}
	return state == TaskRetrying, err
}

func (t *taskRun[T]) exchange(ctx context.Context, tally *exchanger.Tally) (exchanger.Outcome, error) {
	lane := t.takeLane()
	defer t.returnLane(lane)
	chain := t.chains[t.task.Split.Table]
	return lane.exchanger.Run(ctx, exchanger.Attempt[T]{
		Task: t.task, Source: t.source, Transformers: chain.transformers(), Sink: t.sink, Table: chain.output,
		Alone: t.plan.channelsOf(t.task.Stage) == 1, Limiters: lane.limiters, StallTimeout: t.job.StallTimeout, Tally: tally,
		// Rejects are stored first, or a crash just after the commit would lose them.
		BeforeCommit: func(ctx context.Context) error {
			if !t.resumable() || tally.Counts().Rejected == 0 {
				return nil
			}
			return t.journal.saveRejects(ctx, t.plan.RunID, t.task.ID, tally)
		},
	})
}

// resolveCommit asks the target about a commit whose answer was lost.
func (t *taskRun[T]) resolveCommit(ctx context.Context, tally *exchanger.Tally, outcome exchanger.Outcome, lost error) (exchanger.Outcome, error) {
	if !t.canSettle() {
		return outcome, lost
	}
	settlement, err := t.settle(ctx)
	switch {
	case err != nil:
		return outcome, errors.Join(lost, err)
	case settlement.Committed:
		tally.Committed()
		outcome.Receipts = append(outcome.Receipts, settlement.Receipt)
		return outcome, nil
	default:
		return outcome, plugin.Transient(fmt.Errorf("the commit did not take effect: %w", outcome.LostCommit))
	}
}

// judge decides what follows an attempt.
func (t *taskRun[T]) judge(ctx context.Context, outcome exchanger.Outcome, err error) TaskState {
	switch {
	case err == nil:
		return TaskCommitted
	case ctx.Err() != nil || !outcome.Repeatable || errors.Is(err, exchanger.ErrOutcomeUnknown) || errors.Is(err, ErrErrorLimit):
		return TaskFailed
	case t.task.Stream && errors.Is(err, exchanger.ErrUnlocated):
		t.careful.Store(true)
		return TaskRetrying
	case errors.Is(err, plugin.ErrTransient) && t.failures+1 < t.job.Retry.Attempts:
		t.failures++
		return TaskRetrying
	default:
		return TaskFailed
	}
}

func (t *taskRun[T]) saveResult(ctx context.Context, result TaskResult) error {
	if !t.resumable() {
		return nil
	}
	return t.journal.saveResult(ctx, result)
}

// publishRejects hands the rejects of one task to the report and the hooks.
func (s *session[T]) publishRejects(ctx context.Context, each func(func(exchanger.Reject) error) error) error {
	s.rejects.Lock()
	defer s.rejects.Unlock()
	return each(func(reject exchanger.Reject) error {
		if s.tracker.noteReject(reject) {
			s.job.Logger.WarnContext(ctx, "record rejected", "position", reject.Position, "column", reject.Column, "cause", reject.Err)
		}
		return s.hooks.fire("Reject", func(h *Hooks) error { return h.Reject(ctx, reject) })
	})
}
