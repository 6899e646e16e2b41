package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// mostShared is the most bytes of rows that share a savepoint.
const mostShared = 256 << 20

// A saver undoes a refused batch alone. Once a transaction has written under 64 savepoints,
// every snapshot in the server gets slower. So batches share one, and when a later one is
// refused, the earlier are sent again from a tape.
type saver struct {
	sqlcore.Loader
	*outlet
	resend func(ctx context.Context, piece []byte) error

	savepoint sqlcore.Savepoint
	// clean is the size of all that was stored since a batch was refused.
	clean int64
}

func (s *saver) Write(ctx context.Context, batch *sqlcore.Batch) error {
	kept, discarded := s.tape.size(), s.discarded
	if kept == 0 {
		if err := s.savepoint.Set(ctx, s.conn); err != nil {
			return err
		}
	}
	err := s.Loader.Write(ctx, batch)
	if plugin.IsBadRecord(err) {
		if failure := s.undo(ctx, kept); failure != nil {
			return fmt.Errorf("undo a batch (%s): %w", err.Error(), failure)
		}
		s.discarded = discarded
		return err
	}
	// The longer no batch is refused, the more share a savepoint, so that sending again never
	// costs more than sending did. Without room for the tape, fewer do.
	s.clean += s.tape.size() - kept
	if s.tape.size() > min(s.clean*2/3, mostShared) || s.tape.spill() != nil {
		s.tape.erase()
	}
	return err
}

// undo returns to when the tape had that size. Its error is no bad record.
func (s *saver) undo(ctx context.Context, size int64) error {
	defer s.tape.erase()
	s.clean = 0
	if err := s.savepoint.Undo(ctx, s.conn); err != nil {
		return err
	}
	err := s.tape.play(size, func(piece []byte) error { return s.resend(ctx, piece) })
	if plugin.IsBadRecord(err) {
		return plugin.Transient(errors.New("rows that had been stored were refused the second time: " + err.Error()))
	}
	return err
}

func (s *saver) Close() {
	s.Loader.Close()
	s.tape.close()
}
