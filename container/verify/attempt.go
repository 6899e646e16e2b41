package verify

import (
	"context"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// An attempt adds up the records of one attempt at a task. Its pair learns of them only
// when it commits, so a task that is retried counts once.
type attempt struct {
	route
	side        side
	normalizers []*normalizer

	// Of the record in hand: its normal values, and their hashes followed by its own.
	values []plugin.Value
	hashes []uint64
	keyBuf []byte

	count      int64
	sums       []uint64
	ranges     []tally
	collection collection
}

func (c *comparison) begin(s side, table int) (*attempt, error) {
	a := &attempt{route: c.routes[table], side: s}
	for _, column := range a.columns {
		n, err := c.newNormalizer(column, s)
		if err != nil {
			return nil, err
		}
		a.normalizers = append(a.normalizers, n)
	}
	a.values = make([]plugin.Value, len(a.columns))
	a.hashes, a.sums = make([]uint64, len(a.balances)), make([]uint64, len(a.balances))
	a.ranges = make([]tally, len(a.pair.ranges))
	a.collection = collection{limit: a.pair.collection.limit}
	return a, nil
}

func (a *attempt) Write(_ context.Context, batch []plugin.Record) error {
	for i := range batch {
		rec := &batch[i]
		if rec.Len() != len(a.fields) {
			return fmt.Errorf("a record has %d columns, and its table %d", rec.Len(), len(a.fields))
		}
		var row uint64
		for column, n := range a.normalizers {
			a.values[column] = n.normal(rec.Get(a.fields[column]))
			a.hashes[column] = n.hash(a.values[column])
			row = mix(row + a.hashes[column])
		}
		a.hashes[len(a.columns)] = row
		a.add(rec, row)
	}
	return nil
}

func (a *attempt) add(rec *plugin.Record, row uint64) {
	switch a.purpose {
	case summing:
		// Sums, since exclusive or would not notice a row that is there twice more.
		a.count++
		for i, hash := range a.hashes {
			a.sums[i] += hash
		}
		if len(a.key) > 0 && a.sample.wants(row) {
			a.sample.add(row, a.sortKey())
		}
	case narrowing:
		a.ranges[a.rangeOf(a.sortKey())].add(a.side, row)
	case collecting:
		key := a.sortKey()
		if !a.suspects(key) {
			return
		}
		if a.sample.wants(row) {
			a.sample.add(row, key)
		}
		if a.collection.takes(key) {
			a.collection.add(key, a.side, a.hashes, func() plugin.Record { return a.shownKey(rec) })
		}
	}
}

func (a *attempt) sortKey() []byte {
	a.keyBuf = a.keyBuf[:0]
	for _, column := range a.key {
		a.keyBuf = appendSortable(a.keyBuf, a.values[column])
	}
	return a.keyBuf
}

func (a *attempt) shownKey(rec *plugin.Record) plugin.Record {
	key := plugin.NewRecord(a.keySchema)
	for i, column := range a.key {
		key.Set(i, rec.Get(a.fields[column]))
	}
	return key
}

func (a *attempt) Commit(context.Context) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rows[a.side] += a.count
	for i, sum := range a.sums {
		a.balances[i] += a.side.signed(sum)
	}
	for i, t := range a.ranges {
		a.pair.ranges[i].merge(t)
	}
	a.pair.collection.merge(&a.collection)
	return nil, nil
}

func (*attempt) Rollback(context.Context) error { return nil }

// signed returns what a hash adds to a balance.
func (s side) signed(hash uint64) uint64 {
	if s == target {
		return -hash
	}
	return hash
}

// A tally is some rows of both sides: how many, and the balance of their hashes.
type tally struct {
	rows    [2]int64
	balance uint64
}

func (t *tally) add(s side, hash uint64) {
	t.rows[s]++
	t.balance += s.signed(hash)
}

func (t *tally) merge(other tally) {
	t.rows[source] += other.rows[source]
	t.rows[target] += other.rows[target]
	t.balance += other.balance
}

func (t tally) differs() bool { return t.rows[source] != t.rows[target] || t.balance != 0 }
