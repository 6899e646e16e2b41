package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// A receipt lists the pieces of one task, in order.
type receipt struct {
	Version int     `json:"version"`
	Pieces  []piece `json:"pieces,omitempty"`
}

// A tx stages the records of one attempt.
type tx struct {
	sink   *sink
	target *target
	// lifetime covers the uploads, which outlive the call that starts them.
	lifetime context.Context
	end      context.CancelFunc
	leading  bool // no task comes before this one

	open   map[string]*pieceWriter // by folder
	done   []piece
	router *router // nil without partitions
}

func (s *sink) begin(ctx context.Context, task plugin.Task) (plugin.Tx[plugin.Record], error) {
	x := &tx{sink: s, target: s.byTable[task.Split.Table], leading: task.ID == 0, open: map[string]*pieceWriter{}}
	x.lifetime, x.end = context.WithCancel(context.WithoutCancel(ctx))
	if x.target.folderColumns != nil {
		x.router = newRouter(x)
	}
	if s.relay != nil {
		// Even a task without records has to pass the turn on.
		w, err := s.beginLeg(x.lifetime, task.ID)
		if err != nil {
			x.end()
			return nil, x.explain(err)
		}
		x.open[""] = w
	}
	return x, nil
}

func (x *tx) Write(ctx context.Context, batch []plugin.Record) error {
	if !x.sink.volume.local { // Only there could an upload be interrupted.
		defer context.AfterFunc(ctx, x.end)()
	}
	if x.router != nil {
		return x.explain(x.router.write(batch))
	}
	return x.explain(x.write("", batch))
}

func (x *tx) explain(err error) error {
	if err == nil {
		return nil
	}
	return explainWrite(x.sink.volume.Prefix+x.sink.config.Path, err)
}

func explainWrite(name string, err error) error {
	if _, bad := err.(plugin.BadRecords); bad || err == nil { //nolint:errorlint // Only bare ones are the batch's.
		return err
	}
	return fmt.Errorf("writing %s: %w", name, err)
}

// write adds records to the file of a folder, and starts the next when that is full.
func (x *tx) write(folder string, records []plugin.Record) (err error) {
	var bad plugin.BadRecords
	limit := x.sink.config.MaxFileSize
	for start := 0; start < len(records); {
		w := x.open[folder]
		if w == nil {
			if w, err = x.sink.beginPiece(x.lifetime, x.target, folder, x.leading); err != nil {
				return err
			}
			x.open[folder] = w
		}
		n := len(records) - start
		if limit > 0 {
			n = surelyFitting(records[start:], limit-w.size)
		}
		if err := collect(&bad, w.records.Write(records[start:start+n]), func(i int) int { return start + i }); err != nil {
			return err
		}
		if start += n; limit > 0 && w.size >= limit {
			if err := x.finish(folder); err != nil {
				return err
			}
		}
	}
	return bad.Err()
}

// surelyFitting returns how many records hardly take more than room, but at least one.
func surelyFitting(records []plugin.Record, room int64) int {
	const growth = 6 // from memory to text, at the worst
	for i := range records {
		if room -= growth * int64(records[i].ByteSize()); room < 0 {
			return max(i, 1)
		}
	}
	return len(records)
}

// collect adds the bad records of err to bad, under the indexes that place gives them.
// It returns any other error.
func collect(bad *plugin.BadRecords, err error, place func(int) int) error {
	some, ok := errors.AsType[plugin.BadRecords](err)
	if !ok {
		return err
	}
	for i, cause := range some {
		bad.Add(place(i), cause)
	}
	return nil
}

func (x *tx) finish(folder string) error {
	w := x.open[folder]
	if w == nil {
		return nil
	}
	delete(x.open, folder)
	p, err := w.commit(x.lifetime)
	if err == nil && x.sink.relay == nil {
		x.done = append(x.done, p)
	}
	return err
}

func (x *tx) Commit(ctx context.Context) ([]byte, error) {
	defer context.AfterFunc(ctx, x.end)()
	for folder := range x.open {
		if err := x.finish(folder); err != nil {
			return nil, x.explain(err)
		}
	}
	if x.router != nil {
		if err := x.router.drain(); err != nil {
			return nil, x.explain(err)
		}
	}
	// Without state nothing outlives a crash, and what is published is synced then.
	if x.sink.env.Durable {
		var names []string
		for _, p := range x.done {
			names = append(names, x.sink.staged(p))
		}
		if err := x.sink.sync(ctx, names); err != nil {
			return nil, x.explain(err)
		}
	}
	x.end()
	return json.Marshal(receipt{storedVersion, x.done})
}

// settle lets any task run again, since only the pieces that receipts name are published.
// But a relay cannot take back what it has joined.
func (s *sink) settle(_ context.Context, task plugin.Task) (settled plugin.Settlement, err error) {
	if settled.Committed = s.relay != nil && s.relay.hasCommitted(task.ID); settled.Committed {
		settled.Receipt, err = json.Marshal(receipt{Version: storedVersion})
	}
	return settled, err
}

func (x *tx) Rollback(ctx context.Context) error {
	// The run's cleanup gets whatever cannot be deleted now, so that is no reason to fail.
	x.end()
	for _, w := range x.open {
		_ = w.abort(ctx)
	}
	for _, p := range x.done {
		_ = x.sink.volume.Remove(ctx, x.sink.staged(p))
	}
	if x.router != nil {
		x.router.close()
	}
	x.open, x.done = nil, nil
	return nil
}
