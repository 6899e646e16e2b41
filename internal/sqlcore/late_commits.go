package sqlcore

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
)

const (
	longestCommitWait = 10 * time.Minute
	// quietCommitWait is how long a wait goes without a warning.
	quietCommitWait = 5 * time.Second
)

// awaitCommits waits for the writes that were under way when the increment's upper bound was
// read: their rows may lie below it, where no later run looks. Writes that begin later do not
// count, so a busy table does not keep it waiting.
func (r *relation) awaitCommits(ctx context.Context, c Conn, logger *slog.Logger) error {
	in, f := r.increment, r.filter()
	if in.From != nil {
		f.and(f.compare(in.column, ">=", *in.From))
	}
	f.and(f.compare(in.column, "<", *in.New.At))
	if f.err != nil {
		return f.err
	}
	name := r.Quote(in.column.Name)
	latest := r.selectFrom(name, f) + " ORDER BY " + name + " DESC"

	awaited, err := r.Uncommitted(ctx, c, latest, f.args)
	if err != nil || len(awaited) == 0 {
		return err
	}
	logger.DebugContext(ctx, "waiting for commits", "table", r.out.Name, "awaited", len(awaited))
	for start, warned := time.Now(), false; len(awaited) > 0; {
		waited := time.Since(start)
		if waited > longestCommitWait {
			return fmt.Errorf("%s has not committed in %v, and the cursor would pass its rows; end that transaction, or set a lookback",
				awaited[0], longestCommitWait)
		}
		if waited > quietCommitWait && !warned {
			warned = true
			logger.WarnContext(ctx, "still waiting for a commit, whose rows the cursor would pass", "table", r.out.Name, "awaited", awaited[0])
		}
		var open []string
		if err = guard.Sleep(ctx, min(10*time.Millisecond+waited/4, quietCommitWait)); err == nil {
			open, err = r.Uncommitted(ctx, c, latest, f.args)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s to commit: %w", awaited[0], err)
		}
		slices.Sort(open)
		awaited = slices.DeleteFunc(awaited, func(write string) bool {
			_, found := slices.BinarySearch(open, write)
			return !found
		})
	}
	return nil
}
