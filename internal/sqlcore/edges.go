package sqlcore

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// The edges of an increment are the rows that no range can place: those that tie with the
// last run's cursor or with this one's, and those whose cursor is NULL. Each run notes
// them in its cursor, delivers exactly those that it noted, and skips those that the last
// run did.

const mostRemembered = 50_000

// A rowID holds a hash of a row's key, or else of all of it, and then one of all of it.
type rowID [2]uint64

const (
	byKey = iota
	byContent
	rowIDSize = 16
)

// A rowSet is a multiset of rows. Of more than mostRemembered it keeps only the sums.
type rowSet struct {
	Count int64  `json:"count"`
	Sums  rowID  `json:"sums"`
	IDs   []byte `json:"ids,omitempty"`

	// Changed says that a summarized set has the same keys as it had, but other content.
	Changed bool `json:"changed,omitempty"`
}

func (s *rowSet) summarized() bool { return s.Count > mostRemembered }

func (s *rowSet) add(id rowID) {
	s.Count++
	s.Sums = rowID{s.Sums[byKey] + id[byKey], s.Sums[byContent] + id[byContent]}
	if s.summarized() {
		s.IDs = nil
		return
	}
	s.IDs = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(s.IDs, id[byKey]), id[byContent])
}

// counts returns how often each hash of one sort occurs.
func (s *rowSet) counts(sort int) map[uint64]int {
	counts := make(map[uint64]int, len(s.IDs)/rowIDSize)
	for id := range slices.Chunk(s.IDs, rowIDSize) {
		counts[binary.BigEndian.Uint64(id[8*sort:])]++
	}
	return counts
}

// A rowHasher hashes records whose first columns are all of a table's.
type rowHasher struct {
	all, key []int
	buf      []byte
}

func newRowHasher(t *Table) *rowHasher {
	h := &rowHasher{}
	key := t.identity()
	for i, c := range t.Columns {
		if h.all = append(h.all, i); key == nil || slices.Contains(key, c.Name) {
			h.key = append(h.key, i)
		}
	}
	return h
}

func (h *rowHasher) id(rec *plugin.Record) (id rowID) {
	for sort, columns := range [...][]int{byKey: h.key, byContent: h.all} {
		h.buf = h.buf[:0]
		for _, i := range columns {
			v, start := rec.Get(i), len(h.buf)
			h.buf = v.AppendTo(append(h.buf, byte(v.Kind())))
			h.buf = binary.BigEndian.AppendUint32(h.buf, uint32(len(h.buf)-start))
		}
		id[sort] = hash(h.buf)
	}
	return id
}

func hash(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// layout changes whenever a table's rows would hash differently. It is never zero.
func layout(t *Table) uint64 {
	var text []byte
	key := t.identity()
	for _, c := range t.Columns {
		if key == nil || slices.Contains(key, c.Name) {
			text = fmt.Appendf(text, "%q %s ", c.Name, c.Kind)
		}
	}
	return hash(text) | 1
}

// edgeScan returns the scan of the rows whose cursor is at, or NULL for nil. Its columns
// are the table's own, and then any that the job selects.
func (r *relation) edgeScan(scan Scan, at *literal) (Scan, error) {
	f := r.filter()
	if column := r.increment.column; at != nil {
		f.and(f.compare(column, "=", *at))
	} else {
		f.partlyNull([]Column{column})
	}
	columns := r.QuoteAll(columnNames(r.table.Columns))
	if scan.Schema = r.table.Schema(); r.selected != "" {
		columns, scan.Schema = columns+", "+r.selected, append(scan.Schema, r.out.Schema...)
	}
	scan.Query, scan.Args = r.selectFrom(columns, f), f.args
	return scan, f.err
}

// rowsAt returns the rows whose cursor is at, or NULL for nil.
func (r *relation) rowsAt(ctx context.Context, c Conn, at *literal) (set rowSet, err error) {
	if at == nil && r.increment.column.NotNull {
		return set, nil
	}
	scan, err := r.edgeScan(Scan{}, at)
	if err != nil {
		return set, err
	}
	hasher := newRowHasher(r.table)
	err = c.Read(ctx, scan, &sieve{Sender: &discard{}, keep: func(rec *plugin.Record) bool {
		set.add(hasher.id(rec))
		return false
	}})
	return set, err
}

func (r *relation) rememberEdges(ctx context.Context, c Conn) (err error) {
	in := r.increment
	in.New.Layout = layout(r.table)
	if in.New.At != nil {
		if in.New.Ties, err = r.rowsAt(ctx, c, in.New.At); err != nil {
			return err
		}
	}
	if in.New.Nulls, err = r.rowsAt(ctx, c, nil); err != nil {
		return err
	}

	oldTies := in.New.Ties
	if in.Old.Ties.summarized() && *in.Old.At != *in.New.At {
		if oldTies, err = r.rowsAt(ctx, c, in.Old.At); err != nil {
			return err
		}
	}
	for old, now := range map[*rowSet]rowSet{&in.Old.Ties: oldTies, &in.Old.Nulls: in.New.Nulls} {
		switch {
		case in.Old.Column == "":
		case in.Old.Layout != in.New.Layout, old.summarized() && now.Count > 0 && old.Sums[byKey] != now.Sums[byKey]:
			*old, in.Overlaps = rowSet{}, true
		case old.summarized():
			old.Changed = old.Sums != now.Sums
		}
	}
	return nil
}

// readEdges sends the rows that [increment.restrict] leaves out. A sink that is idempotent
// also gets those that have changed while their cursor stood still.
func (r *relation) readEdges(ctx context.Context, c Conn, scan Scan, idempotent bool, out plugin.Sender[plugin.Record]) error {
	in := r.increment
	type edge struct {
		at         *literal
		skip, only *rowSet
	}
	var edges []edge
	switch {
	case in.New.Layout == 0 || in.New.At == nil:
	case in.Old.At == nil:
		edges = []edge{{in.New.At, &rowSet{}, &in.New.Ties}}
	case *in.Old.At == *in.New.At:
		edges = []edge{{in.New.At, &in.Old.Ties, &in.New.Ties}}
	default:
		edges = []edge{{in.Old.At, &in.Old.Ties, nil}, {in.New.At, &rowSet{}, &in.New.Ties}}
	}
	switch {
	case in.column.NotNull:
	case in.New.Layout != 0:
		edges = append(edges, edge{nil, &in.Old.Nulls, &in.New.Nulls})
	default:
		f := r.filter()
		f.partlyNull([]Column{in.column})
		scan.Query, scan.Args = r.selectFrom(r.columnList(), f), nil
		return c.Read(ctx, scan, out)
	}

	sort := byKey
	if idempotent {
		sort = byContent
	}
	for _, e := range edges {
		if e.skip.summarized() && (!e.skip.Changed || !idempotent) {
			continue
		}
		scan, err := r.edgeScan(scan, e.at)
		if err != nil {
			return err
		}
		if err := c.Read(ctx, scan, &sieve{Sender: out, keep: r.unseen(e.skip, e.only, sort)}); err != nil {
			return err
		}
	}
	return nil
}

// unseen returns the test for the records of an edgeScan that are in only, unless that is
// nil, and not in skip. It leaves them with the selected columns.
func (r *relation) unseen(skip, only *rowSet, sort int) func(*plugin.Record) bool {
	hasher, skipped := newRowHasher(r.table), skip.counts(sort)
	var wanted map[uint64]int
	if only != nil && !only.summarized() {
		wanted = only.counts(sort)
	}
	selected := make([]int, len(r.out.Schema))
	for i := range selected {
		if selected[i] = i; r.selected != "" {
			selected[i] += len(r.table.Columns)
		}
	}
	return func(rec *plugin.Record) bool {
		id := hasher.id(rec)[sort]
		if wanted != nil {
			if wanted[id] == 0 {
				return false
			}
			wanted[id]--
		}
		if skipped[id] > 0 {
			skipped[id]--
			return false
		}
		rec.Reshape(r.out.Schema, selected)
		return true
	}
}

// A sieve passes on the records that keep wants.
type sieve struct {
	plugin.Sender[plugin.Record]
	keep func(*plugin.Record) bool
	slot *plugin.Record
}

func (s *sieve) Next() *plugin.Record {
	s.slot = s.Sender.Next()
	return s.slot
}

func (s *sieve) Emit() error {
	if !s.keep(s.slot) {
		return nil
	}
	return s.Sender.Emit()
}

func (s *sieve) Send(rec plugin.Record) error {
	s.Next().CopyFrom(&rec)
	return s.Emit()
}

// discard is a sender that keeps nothing.
type discard struct{ slot plugin.Record }

func (d *discard) Next() *plugin.Record     { return &d.slot }
func (*discard) Send(plugin.Record) error   { return nil }
func (*discard) Emit() error                { return nil }
func (*discard) Reject([]byte, error) error { return nil }
func (*discard) Mark(int64)                 {}
func (*discard) Flush() error               { return nil }
