package exchanger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// idempotentCommit is how many records an idempotent sink takes between commits: few
// enough that upserts seldom deadlock, and enough that syncing them costs little.
const idempotentCommit = 8192

// A receiver is the writer's side of an exchange.
type receiver[T any] struct {
	*exchange[T]
	tx       plugin.Tx[T] // nil between transactions
	inTx     int          // records offered to tx
	wrote    bool
	receipts [][]byte
	lost     error // of a commit whose outcome is unknown
}

// call runs one of the sink's funcs under the stall watch.
func (r *receiver[T]) call(f func() error) error {
	r.writing.beat()
	defer r.writing.rest()
	return guard.Call(f)
}

func (r *receiver[T]) begin(ctx context.Context) error {
	err := r.call(func() error {
		tx, err := r.Sink.Begin(ctx, r.Task)
		if err == nil {
			r.tx, r.inTx = tx, 0
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	return nil
}

// receive writes every batch, and commits once the reader has finished.
func (r *receiver[T]) receive(ctx context.Context) error {
	for {
		b, err := r.queue.Pull(ctx)
		r.Tally.setWaits(r.queue.Stats())
		if err == io.EOF { //nolint:errorlint // a failure that wraps io.EOF is no end
			break
		}
		if err != nil {
			return err
		}
		// A source that cannot be read again may also never end.
		if r.Sink.Idempotent && r.inTx >= idempotentCommit && (!r.Alone || !r.Source.Repeatable) {
			if err := r.commit(ctx); err != nil {
				return err
			}
			if err := r.begin(ctx); err != nil {
				return err
			}
		}
		r.wrote = true
		r.inTx += b.length
		if err := r.write(ctx, b.slots[:b.length:b.length], b.positions); err != nil {
			return err
		}
		r.pool.put(b)
	}
	if r.BeforeCommit != nil {
		if err := r.BeforeCommit(ctx); err != nil {
			return err
		}
	}
	return r.commit(ctx)
}

// write stores records, halving them until the bad ones stand alone.
func (r *receiver[T]) write(ctx context.Context, records []T, positions []int64) error {
	err := r.call(func() error { return r.tx.Write(ctx, records) })
	if err == nil {
		r.Tally.stored(len(records), r.Sink.AutoCommit)
		return nil
	}
	if bad, ok := errors.AsType[plugin.BadRecords](err); ok {
		return r.rejectKnown(bad, records, positions)
	}
	bad := plugin.IsBadRecord(err)
	switch half := len(records) / 2; {
	case !bad || ctx.Err() != nil:
		return fmt.Errorf("write: %w", err)
	case r.Task.Stream:
		return fmt.Errorf("%w: %w", ErrUnlocated, err)
	case !r.Sink.AtomicWrites:
		return fmt.Errorf("write the %d records from %s on: %w", len(records), r.locate(positions[0], &records[0]), err)
	case half == 0:
		return r.reject(OpWrite, positions[0], &records[0], nil, err)
	default:
		if err := r.write(ctx, records[:half:half], positions); err != nil {
			return err
		}
		return r.write(ctx, records[half:], positions[half:])
	}
}

func (r *receiver[T]) rejectKnown(bad plugin.BadRecords, records []T, positions []int64) error {
	r.Tally.stored(len(records)-len(bad), r.Sink.AutoCommit)
	for _, i := range slices.Sorted(maps.Keys(bad)) {
		if i < 0 || i >= len(records) || bad[i] == nil {
			return fmt.Errorf("write: the writer reported record %d of a batch of %d as bad, with the cause %v", i, len(records), bad[i]) //nolint:errorlint // may be nil
		}
		if err := r.reject(OpWrite, positions[i], &records[i], nil, bad[i]); err != nil {
			return err
		}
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
		r.tx = nil
		r.receipts = append(r.receipts, receipt)
		r.Tally.Committed()
		return nil
	case bad && r.Task.Stream:
		return fmt.Errorf("%w: %w", ErrUnlocated, err)
	case !r.Sink.Idempotent && (errors.Is(err, plugin.ErrTransient) || live.Err() != nil):
		r.lost = err
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	default:
		return fmt.Errorf("commit: %w", err)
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
