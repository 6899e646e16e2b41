package sqlcore

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// mostShared is the most bytes of records that are kept for one savepoint.
const mostShared = 4 << 20

// A savepoint lets a refused batch be undone alone. Where savepoints are costly, several
// batches share one, and the earlier of them are kept, to be written again.
type savepoint struct {
	set bool
	// kept holds the records that were stored since it was set, unless it must be set anew.
	kept []plugin.Record
	// size is that of kept, and clean that of all records since a batch was refused.
	size, clean int
}

// save comes before each batch.
func (t *tx) save(ctx context.Context) error {
	p := t.savepoint
	if len(p.kept) > 0 {
		return nil
	}
	statements := []string{"RELEASE SAVEPOINT batch", "SAVEPOINT batch"}
	if !p.set {
		statements = statements[1:]
	}
	p.set = true
	_, err := t.conn.Exec(ctx, statements...)
	return err
}

// keep follows a batch that was stored. The longer no batch is refused, the more share a
// savepoint, so that writing again is a small part of the work.
func (t *tx) keep(b *Batch) {
	p := t.savepoint
	if !t.server.CostlySavepoints {
		return
	}
	for i := range b.records {
		const overhead = 80 // of a Record itself
		size := b.records[i].ByteSize() + overhead
		p.size, p.clean = p.size+size, p.clean+size
	}
	if p.size > min(p.clean/3, mostShared) {
		p.forget()
		return
	}
	for i := range b.records {
		if b.bad[i] != nil {
			continue
		}
		if n := len(p.kept); n < cap(p.kept) {
			p.kept = p.kept[:n+1]
		} else {
			p.kept = append(p.kept, plugin.Record{})
		}
		p.kept[len(p.kept)-1].CopyFrom(&b.records[i])
	}
}

// undo takes back the batch that was refused, and no other.
func (t *tx) undo(ctx context.Context) error {
	p := t.savepoint
	defer p.forget()
	p.clean = 0
	if _, err := t.conn.Exec(ctx, "ROLLBACK TO SAVEPOINT batch"); err != nil || len(p.kept) == 0 {
		return err
	}
	t.batch.records, t.batch.bad = p.kept, nil
	err := t.loader.Write(ctx, t.batch)
	if refusal := errors.Join(err, t.batch.bad.Err()); plugin.IsBadRecord(err) || err == nil && refusal != nil {
		return plugin.Transient(fmt.Errorf("rows that had been stored were refused the second time: %s", refusal.Error()))
	}
	return err
}

func (p *savepoint) forget() {
	for i := range p.kept {
		p.kept[i].Recycle()
	}
	p.kept, p.size = p.kept[:0], 0
}
