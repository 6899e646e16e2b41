package exchanger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/internal/attempt"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/plugin"
)

// An idempotent sink commits as it goes, after so many records or so long: soon enough that
// upserts seldom deadlock and a trickle shows, and late enough that syncing costs little.
const (
	commitRecords = 8192
	commitDelay   = time.Second
)

var errCommitDue = errors.New("a commit is due")

// A receiver is the writer's side of an exchange.
type receiver[T any] struct {
	*exchange[T]
	tx           plugin.Tx[T] // nil between transactions
	reads, wrote bool         // the reader has started; the sink has been offered a record
	lost         error        // of a commit whose outcome is unknown
}

// call runs one of the sink's funcs under the stall watch.
func (r *receiver[T]) call(f func() error) error {
	r.writing.beat()
	defer r.writing.rest()
	return guard.Call(f)
}

// receive writes every batch, and commits once the reader has finished.
func (r *receiver[T]) receive(ctx context.Context) error {
	err := r.fill(ctx)
	for errors.Is(err, errCommitDue) {
		if err = r.commit(ctx); err == nil {
			err = r.fill(ctx)
		}
	}
	if err == nil && r.BeforeCommit != nil {
		err = r.BeforeCommit(ctx)
	}
	if err != nil || r.tx == nil {
		return err
	}
	return r.commit(ctx)
}

// fill writes the batches of one transaction: all that are left, or else until errCommitDue.
func (r *receiver[T]) fill(ctx context.Context) error {
	// A source that cannot be read again may also never end.
	piecemeal := r.Sink.Idempotent && (!r.Alone || !r.Source.Repeatable)
	waiting := ctx
	for records := 0; !piecemeal || records < commitRecords; {
		b, err := r.queue.Pull(waiting)
		r.tally.setWaits(r.queue.Stats())
		if err == io.EOF { //nolint:errorlint // a failure that wraps io.EOF is no end
			return nil
		}
		if err == nil && r.tx == nil {
			err = r.begin(ctx)
		}
		if err != nil {
			return err
		}
		if piecemeal && records == 0 && !r.Sink.AutoCommit {
			var stop context.CancelFunc
			waiting, stop = context.WithTimeoutCause(ctx, commitDelay, errCommitDue)
			defer stop()
		}
		r.wrote = true
		records += b.length
		if err := r.write(ctx, b.slots[:b.length:b.length], b.positions); err != nil {
			return err
		}
		r.pool.put(b)
	}
	return errCommitDue
}

// write stores records, halving them until the bad ones stand alone.
func (r *receiver[T]) write(ctx context.Context, records []T, positions []int64) error {
	err := r.call(func() error { return r.tx.Write(ctx, records) })
	if err == nil {
		r.stored(len(records))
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
		return fmt.Errorf("%w: %w", attempt.ErrUnlocated, err)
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
	r.stored(len(records) - len(bad))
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

func (r *receiver[T]) stored(records int) {
	if r.tally.stored(records); r.Sink.AutoCommit {
		r.tally.committed()
	}
}
