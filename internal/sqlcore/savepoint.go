package sqlcore

import (
	"context"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// A Savepoint is the point to which one transaction can return. Its errors are no bad records.
type Savepoint struct{ set bool }

// Set moves it to the present.
func (p *Savepoint) Set(ctx context.Context, c Conn) error {
	statements := []string{"RELEASE SAVEPOINT batch", "SAVEPOINT batch"}
	if !p.set {
		statements = statements[1:]
	}
	p.set = true
	_, err := c.Exec(ctx, statements...)
	return fatal(err)
}

// Undo takes back all that was written since Set.
func (*Savepoint) Undo(ctx context.Context, c Conn) error {
	_, err := c.Exec(ctx, "ROLLBACK TO SAVEPOINT batch")
	return fatal(err)
}

// A saver gives each batch a savepoint, so that one that is refused is undone alone.
type saver struct {
	Loader
	conn      Conn
	savepoint Savepoint
}

func (s *saver) Write(ctx context.Context, batch *Batch) error {
	if err := s.savepoint.Set(ctx, s.conn); err != nil {
		return err
	}
	err := s.Loader.Write(ctx, batch)
	if plugin.IsBadRecord(err) {
		if failure := s.savepoint.Undo(ctx, s.conn); failure != nil {
			return fmt.Errorf("undo a batch (%s): %w", err.Error(), failure)
		}
	}
	return err
}
