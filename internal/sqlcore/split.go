package sqlcore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

const (
	// A channel is worth its connection from fewestRows or fewestBytes on, and one more task
	// on a channel is worth its round trips from spareBytes on.
	fewestRows  = 5_000
	fewestBytes = 1 << 20
	spareBytes  = 4 << 20
	mostRounds  = 32 // of spare tasks, each of which costs some round trips
	// mostBytes bounds the work that a retry repeats. mostRows stands in where sizes are unknown.
	mostBytes = 256 << 20
	mostRows  = 1_000_000

	// fewestPages is how many a task must have for ranges of pages to be about equal.
	fewestPages = 8

	// sampledRows is about how many keys are looked at, where a table can be sampled.
	sampledRows = 50_000
)

// A part is the data of a split. The zero part is the whole relation.
type part struct {
	Version int `json:"v"`

	// The rows whose Key lies from From up to but not including To, either of which may be
	// open. With Nulls, the rows where part of Key is NULL instead.
	Key   []string  `json:"key,omitempty"`
	From  []literal `json:"from,omitempty"`
	To    []literal `json:"to,omitempty"`
	Nulls bool      `json:"nulls,omitempty"`

	// The range with index Page among so many Pages.
	Page  int `json:"page,omitempty"`
	Pages int `json:"pages,omitempty"`

	// Edges says that the part also holds the rows at the ends of an increment.
	Edges bool `json:"edges,omitempty"`

	rows int64
}

// restrict narrows f to the part.
func (p *part) restrict(r *relation, f *filter) error {
	key := make([]Column, len(p.Key))
	for i, name := range p.Key {
		if key[i] = r.table.column(name); key[i].Name == "" {
			return fmt.Errorf("the split key %s has %w", name, plugin.ErrChanged)
		}
	}
	switch {
	case p.Pages > 0:
		f.and(r.Pages(r.table, p.Pages)[p.Page])
	case p.Nulls:
		f.partlyNull(key)
	default:
		f.whole(key)
		if p.From != nil {
			f.and(f.compareRow(key, ">=", p.From))
		}
		if p.To != nil {
			f.and(f.compareRow(key, "<", p.To))
		}
	}
	return f.err
}

func (p *part) label(r *relation) string {
	key := strings.Join(p.Key, ", ")
	bound := func(word string, row []literal) string {
		for i, l := range row {
			if word += " " + l.Text; i < len(row)-1 {
				word += ","
			}
		}
		if row == nil {
			return ""
		}
		return word
	}
	switch {
	case p.Pages > 0:
		return fmt.Sprintf("%s, part %d of %d", r.out.Name, p.Page+1, p.Pages)
	case p.Nulls:
		return r.out.Name + ", " + key + " NULL"
	case key != "":
		return r.out.Name + ", " + key + bound(" from", p.From) + bound(" below", p.To)
	default:
		return r.out.Name
	}
}

// A demand is what the job asks of splitting.
type demand struct {
	// channels is how many tasks run at once, and tasks how many the engine would like.
	channels, tasks int64
	// durable says that the parts must hold without the snapshot.
	durable bool
}

// taskCount returns into how many tasks so many of the relation's rows are divided.
func (r *relation) taskCount(rows int64, want demand) int {
	var bytes int64
	needed := rows/mostRows + 1
	if t := r.table; t.Bytes > 0 && t.Rows > 0 {
		bytes = int64(float64(t.Bytes) * float64(rows) / float64(t.Rows))
		needed = bytes/mostBytes + 1
	}
	n := max(needed, min(want.channels, max(rows/fewestRows, bytes/fewestBytes)), min(want.tasks, mostRounds*want.channels, bytes/spareBytes))
	if n > want.channels { // whole rounds, so that no channel idles in the last
		n = (n + want.channels - 1) / want.channels * want.channels
	}
	return int(n)
}

// divide returns the parts of the relation: at least one.
func (r *relation) divide(ctx context.Context, want demand) (parts []part, err error) {
	t := r.table
	whole := []part{{}}
	if r.where == "" && r.increment == nil {
		whole[0].rows = t.Rows
	}
	if r.where != "" {
		want.tasks = want.channels // each task may run its subqueries again
	}
	n := r.taskCount(t.Rows, want)
	switch {
	case r.query != "":
		return whole, nil
	case r.keyNamed:
	case t.SelfReferring(): // in one statement, its rows can be loaded in any order
		return whole, nil
	case t.Pages > 0 && n == 1: // the size is known, not guessed
		return whole, nil
	case t.Pages < fewestPages*int64(n) && len(r.key) > 0: // its large values lie elsewhere
	case !want.durable && r.increment == nil && r.Pages != nil && r.Pages(t, n) != nil:
		for i := range n {
			parts = append(parts, part{Page: i, Pages: n, rows: whole[0].rows / int64(n)})
		}
		return parts, nil
	}
	if len(r.key) == 0 {
		return whole, nil
	}

	if r.Snapshot == nil || !r.keyIndexed() {
		want.tasks = want.channels // each range may cost a scan, or see another moment
	}
	var bounds [][]literal
	var rows int64
	err = r.with(ctx, func(c Conn) error {
		if r.canWalk() {
			bounds, rows, err = r.walkKeys(ctx, c, want)
		} else {
			bounds, rows, err = r.scanKeys(ctx, c, want)
		}
		return err
	})
	if err != nil || len(bounds) == 0 {
		return whole, err
	}
	key := columnNames(r.key)
	var from []literal
	for _, to := range append(bounds, nil) {
		parts = append(parts, part{Key: key, From: from, To: to, rows: rows / int64(len(bounds)+1)})
		from = to
	}
	if slices.ContainsFunc(r.key, func(c Column) bool { return !c.NotNull }) {
		parts = append(parts, part{Key: key, Nulls: true})
	}
	return parts, nil
}

// keyFilter keeps the rows that key ranges divide.
func (r *relation) keyFilter() *filter {
	f := r.filter()
	if r.increment != nil {
		r.increment.restrict(f)
	}
	f.whole(r.key)
	return f
}

// canSample reports whether a sample is cheaper than an index. An increment is usually a
// small part of its table, which a sample would have to search.
func (r *relation) canSample() bool {
	return r.Sample != nil && !r.table.View && r.table.Rows > sampledRows && (r.increment == nil || r.increment.From == nil)
}

// canWalk reports whether the key's index can be stepped through by the server.
func (r *relation) canWalk() bool {
	return r.Offset != nil && !r.canSample() && r.keyIndexed()
}

func (r *relation) keyIndexed() bool {
	return slices.ContainsFunc(r.table.keys(), func(key []string) bool { return slices.Equal(key, columnNames(r.key)) })
}

// walkKeys finds bounds by skipping a task's worth of keys at a time.
func (r *relation) walkKeys(ctx context.Context, c Conn, want demand) (bounds [][]literal, rows int64, err error) {
	if rows = r.table.Rows; rows < 2*fewestRows || r.where != "" || r.increment != nil {
		f := r.keyFilter()
		if rows, err = count(ctx, c, r.selectFrom("COUNT(*)", f), f.args...); err != nil {
			return nil, 0, err
		}
	}
	n := int64(r.taskCount(rows, want))
	if n == 1 {
		return nil, rows, nil
	}
	key := r.QuoteAll(columnNames(r.key))
	for step := rows/n + 1; ; {
		f := r.keyFilter()
		skip := step
		if len(bounds) > 0 {
			f.and(f.compareRow(r.key, ">", bounds[len(bounds)-1]))
			skip--
		}
		bound, err := firstRow(ctx, c, r.selectFrom(key, f)+" ORDER BY "+key+" "+r.Offset(skip), f)
		if err != nil || bound == nil || len(bounds) > 0 && slices.Equal(bound, bounds[len(bounds)-1]) {
			return bounds, rows, err
		}
		bounds = append(bounds, bound)
	}
}

// scanKeys finds bounds by reading the keys, or a sample of them, in the database's order.
func (r *relation) scanKeys(ctx context.Context, c Conn, want demand) (bounds [][]literal, rows int64, err error) {
	const mostKept = 4096
	f, key, from, share := r.keyFilter(), r.QuoteAll(columnNames(r.key)), r.from, 1.0
	if r.canSample() {
		share = sampledRows / float64(r.table.Rows)
		from += " " + r.Sample(share)
	}
	var kept [][]literal // every step-th key
	step := int64(1)
	err = c.Query(ctx, "SELECT "+key+" FROM "+from+f.clause()+" ORDER BY "+key, f.args, func(row []plugin.Value) error {
		if rows%step == 0 {
			kept = append(kept, literals(row))
		}
		if rows++; len(kept) == mostKept {
			for i := range mostKept / 2 {
				kept[i] = kept[2*i]
			}
			kept, step = kept[:mostKept/2], step*2
		}
		return nil
	})
	if err != nil || rows == 0 {
		return nil, 0, err
	}
	rows = int64(float64(rows) / share)
	n, last := r.taskCount(rows, want), kept[0]
	for i := 1; i < n; i++ {
		if bound := kept[i*len(kept)/n]; !slices.Equal(bound, last) {
			bounds, last = append(bounds, bound), bound
		}
	}
	return bounds, rows, nil
}

// checkNotEmptied fails if a relation that had rows to divide has none. Without a shared
// snapshot, a task that comes after a TRUNCATE would otherwise find nothing, and succeed.
func (r *relation) checkNotEmptied(ctx context.Context, c Conn) error {
	if r.Offset == nil || !r.inCatalog() || r.table.View {
		return nil
	}
	row, err := firstRow(ctx, c, "SELECT 1 FROM "+r.from+" "+r.Offset(0), &filter{})
	if err == nil && row == nil {
		err = fmt.Errorf("table %s was emptied while it was being read", r.table.Name)
	}
	return err
}
