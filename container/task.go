package container

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/attempt"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// A taskRun is one task on its way through attempts.
type taskRun[T any] struct {
	*session[T]
	task     plugin.Task
	failures int       // attempts that count against the Retry
	earlier  rejectSet // what attempts that failed have delivered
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
	settlement, err := t.settle(ctx, t.task)
	if err != nil || !settlement.Committed {
		return false, err
	}
	result := TaskResult{RunID: t.plan.RunID, Task: t.task.ID, Receipts: [][]byte{settlement.Receipt}}
	if len(settlement.Entry) == 0 {
		t.job.Logger.WarnContext(ctx, "the target kept no ledger entry for a committed task, so the report lacks its counts", "task", t.task.ID)
	} else if result.Counts, err = attempt.ParseLedgerEntry[exchanger.Counts](settlement.Entry); err != nil {
		return false, err
	}
	t.tracker.end(TaskCommitted, result)
	if err := t.saveResult(ctx, result); err != nil {
		return true, err
	}
	return true, t.adopt(ctx, result)
}

// settle is the sink's Settle, with a deadline and retries.
func (t *taskRun[T]) settle(ctx context.Context, task plugin.Task) (settlement plugin.Settlement, err error) {
	err = t.job.Retry.do(ctx, func() (err error) {
		ctx := ctx
		if timeout := t.job.StallTimeout; timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		if settlement, err = t.sink.Settle(ctx, task); err != nil && ctx.Err() != nil {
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
	rejects := t.newRejects()
	defer rejects.spool.close()
	a := &exchanger.Attempt[T]{Task: t.task}
	t.tracker.start(t.task, a.Counts)

	ctx, err = t.hooks.start(ctx, "TaskStart", func(ctx context.Context, h *Hooks) context.Context { return h.TaskStart(ctx, t.task) })
	if err == nil {
		err = guard.Call(func() error { return t.exchange(ctx, a, rejects) })
	}
	result := TaskResult{RunID: t.plan.RunID, Task: t.task.ID, Counts: a.Counts(), Retries: t.task.Attempt - 1, Receipts: a.Receipts()}
	state := t.judge(err, ctx.Err() == nil && a.Repeatable() && rejects.deliverErr == nil)
	status := t.tracker.end(state, result)
	t.job.Logger.DebugContext(ctx, "attempt ended", "task", t.task.ID, "attempt", t.task.Attempt, "state", state, "read", result.Read)

	// What has happened must be recorded even if the job is being cancelled.
	ctx, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	var after error // of recording the attempt, which no retry mends
	switch state {
	case TaskCommitted:
		after = errors.Join(t.saveResult(ctx, result), rejects.deliver(ctx))
	case TaskRetrying:
		after = rejects.retract()
	default:
		after = rejects.deliver(ctx)
	}
	after = errors.Join(after, t.hooks.notify("TaskEnd", func(h *Hooks) { h.TaskEnd(ctx, status, err) }))
	return state == TaskRetrying && after == nil, also(err, after)
}

func (t *taskRun[T]) exchange(ctx context.Context, a *exchanger.Attempt[T], rejects *attemptRejects[T]) error {
	chain := t.chains[t.task.Split.Table]
	a.Source, a.Transformers, a.Sink, a.Table = t.source, chain.transformers(), t.sink, chain.output
	a.Alone, a.BeforeCommit = t.plan.channelsOf(t.task.Stage) == 1, rejects.secure
	a.Reject = func(describe func() exchanger.Reject) error { return rejects.take(ctx, describe) }
	if t.canSettle() {
		a.Sink.Settle = t.settle
	}
	e := t.takeExchanger()
	defer t.returnExchanger(e)
	return e.Run(ctx, a)
}

// judge decides what follows an attempt.
func (t *taskRun[T]) judge(err error, repeatable bool) TaskState {
	switch {
	case err == nil:
		return TaskCommitted
	case !repeatable || errors.Is(err, ErrErrorLimit):
		return TaskFailed
	case t.task.Stream && errors.Is(err, attempt.ErrUnlocated):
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
	if !t.storesTasks() {
		return nil
	}
	return t.journal.saveResults(ctx, result)
}
