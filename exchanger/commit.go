package exchanger

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/internal/attempt"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

func (r *receiver[T]) begin(ctx context.Context) error {
	err := r.call(func() error {
		tx, err := r.Sink.Begin(ctx, r.Task)
		if err == nil {
			r.tx = tx
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	return nil
}

func (r *receiver[T]) commit(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	live, release := r.outlive(ctx)
	defer release()
	var receipt []byte
	err := r.call(func() (err error) {
		receipt, err = r.tx.Commit(live)
		return err
	})
	if err != nil && live.Err() != nil && !errors.Is(err, context.Cause(live)) {
		err = fmt.Errorf("%w: %w", context.Cause(live), err) // a driver says only "canceled"
	}
	bad := plugin.IsBadRecord(err)
	switch {
	case err == nil:
		r.committed(receipt)
		return nil
	case bad && r.Task.Stream:
		return fmt.Errorf("%w: %w", attempt.ErrUnlocated, err)
	case !r.Sink.Idempotent && (errors.Is(err, plugin.ErrTransient) || live.Err() != nil):
		r.lost = err
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	default:
		return fmt.Errorf("commit: %w", err)
	}
}

func (r *receiver[T]) committed(receipt []byte) {
	r.tx, r.receipts = nil, append(r.receipts, receipt)
	r.tally.committed()
}

// settle asks the target about the commit whose answer was lost, even if ctx has ended.
func (r *receiver[T]) settle(ctx context.Context, unknown error) error {
	if r.Sink.Settle == nil {
		return unknown
	}
	ctx, release := guard.Outlive(ctx, guard.Grace)
	defer release()
	var settlement plugin.Settlement
	err := guard.Call(func() (err error) {
		settlement, err = r.Sink.Settle(ctx, r.Task)
		return err
	})
	switch {
	case err != nil:
		return errors.Join(unknown, err)
	case settlement.Committed:
		r.committed(settlement.Receipt)
		return nil
	default:
		return plugin.Transient(fmt.Errorf("the commit did not take effect: %w", r.lost))
	}
}

// rollback ends the open transaction, if any, and returns cause.
func (r *receiver[T]) rollback(ctx context.Context, cause error) error {
	if r.tx == nil {
		return cause
	}
	live, release := r.outlive(ctx)
	defer release()
	if err := guard.Call(func() error { return r.tx.Rollback(live) }); err != nil {
		// The cause alone decides what follows, so this error is told but not wrapped.
		return fmt.Errorf("%w (rollback: %s)", cause, err.Error())
	}
	return cause
}

func (r *receiver[T]) outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.StallTimeout > 0 {
		return guard.Outlive(ctx, min(guard.Grace, r.StallTimeout))
	}
	return guard.Outlive(ctx, guard.Grace)
}
