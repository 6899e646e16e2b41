package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// An upsert may be repeated, so the ledger does not turn a second attempt away. But a worker that
// was given up for lost may wake, and must not put older values over newer ones. So each
// transaction touches the ledger, and fails once the run is over. And where the order of tasks
// matters, the target has a fence there: a row that holds the latest stage to have written.

// firstFence lies beyond the steps of Post.
const firstFence = -1 << 30

// fence returns the number of the target's row in the ledger.
func (s *sink) fence(t *target) int { return firstFence - slices.Index(s.targets, t) }

// stageText spells a task's stage so that text has the order of numbers.
func stageText(task plugin.Task) string { return fmt.Sprintf("'%010d'", task.Stage) }

// advance returns the statement that locks a fence and moves it to task, unless it is beyond.
func (l ledger) advance(fence int, task plugin.Task) string {
	return fmt.Sprintf("UPDATE %s SET %[2]s = %s WHERE %s = %d AND (%[2]s IS NULL OR %[2]s <= %[3]s)",
		l.QuoteName(l.name), l.Quote("receipt"), stageText(task), l.Quote("task"), fence)
}

// overtaken follows advance, and reports whether a later task has written since this one did.
func (l ledger) overtaken(ctx context.Context, c Conn, fence int, task plugin.Task) (bool, error) {
	beyond, err := l.has(ctx, c, fence, l.Quote("receipt")+" > "+stageText(task))
	if err != nil {
		return false, err
	}
	wrote, err := l.has(ctx, c, task.ID)
	switch {
	case err != nil || wrote:
		return beyond, err
	case beyond:
		return false, errors.New("a later stage has written to the table, and this task would put older values over its own; run the stages in order")
	default:
		_, err = c.Exec(ctx, l.enter(task.ID))
		return false, err
	}
}
