package verify

import (
	"maps"
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/sluice-etl/sluice/plugin"
)

// A search finds the first keys at which a pair differs, in bounded memory and whatever
// the order in which the sides deliver their rows. Each pass has one purpose.
type search struct {
	purpose   purpose
	keySchema plugin.Schema
	sample    *sample

	// bounds cuts the keys into ranges: the range i ends with bounds[i].
	bounds []string
	ranges []tally
	// suspected says which ranges are collected, and nil that all are.
	suspected []bool
	// floor is the last key that an earlier collection has found in order.
	floor      string
	collection collection

	differences []Difference
}

type purpose int

const (
	summing    purpose = iota // the checksums are taken, and a sample of the keys
	narrowing                 // the ranges between the sampled keys get checksums of their own
	collecting                // each key in the first ranges that differ gets one, and those are sampled
	finished
)

// These are rough, and leave out the bytes of keys and the balances of columns.
const (
	entryBytes  = 320
	sampleBytes = 48
)

// advance moves on after a pass. limit is the bytes that one collection may hold.
func (p *pair) advance(maxKeys, limit int) {
	switch p.purpose {
	case summing:
		for _, column := range p.key {
			p.keySchema = append(p.keySchema, p.columns[column].target)
		}
		p.purpose = collecting
		if max(p.rows[source], p.rows[target]) > int64(limit/(entryBytes+8*len(p.columns))/2) {
			p.narrow()
		}
	case narrowing:
		p.suspected = make([]bool, len(p.ranges))
		for i, wanted := 0, maxKeys; i < len(p.ranges) && wanted > 0; i++ {
			if p.suspected[i] = p.ranges[i].differs(); p.suspected[i] {
				wanted-- // each holds a key at least
			}
		}
		p.purpose, p.ranges = collecting, nil
	case collecting:
		p.differences = p.collected(maxKeys)
		if p.floor = p.collection.ceiling; p.differences != nil || p.floor == "" {
			p.purpose = finished
		} else {
			p.narrow() // the collection was full before it came to a difference
		}
	}
	p.sample.reset()
	p.collection = collection{limit: limit}
}

// narrow cuts the ranges at the sampled keys, and has them tallied if that has made more.
func (s *search) narrow() {
	bounds := slices.AppendSeq(slices.Clone(s.bounds), maps.Values(s.sample.keys))
	slices.Sort(bounds)
	if bounds = slices.Compact(bounds); len(bounds) > len(s.bounds) {
		s.purpose, s.bounds, s.ranges = narrowing, bounds, make([]tally, len(bounds)+1)
	}
}

func (s *search) rangeOf(key []byte) int {
	return sort.Search(len(s.bounds), func(i int) bool { return s.bounds[i] >= string(key) })
}

func (s *search) suspects(key []byte) bool {
	return string(key) > s.floor && (s.suspected == nil || s.suspected[s.rangeOf(key)])
}

func (p *pair) collected(maxKeys int) (differences []Difference) {
	for _, key := range slices.Sorted(maps.Keys(p.collection.entries)) {
		e := p.collection.entries[key]
		if !e.differs() {
			continue
		}
		d := Difference{Key: e.key, SourceRows: e.rows[source], TargetRows: e.rows[target]}
		for i, column := range p.columns {
			if d.SourceRows == d.TargetRows && e.columns[i] != 0 {
				d.Columns = append(d.Columns, column.target.Name)
			}
		}
		if differences = append(differences, d); len(differences) == maxKeys {
			break
		}
	}
	return differences
}

// A sample holds the keys of the rows whose hash is small, and so an even spread of them.
// It is safe for concurrent use.
type sample struct {
	size    int
	highest atomic.Uint64

	mu   sync.Mutex
	keys map[uint64]string
}

func newSample(bytes int) *sample {
	s := &sample{size: min(max(bytes/sampleBytes, 16), 1<<13)}
	s.reset()
	return s
}

func (s *sample) reset() {
	s.keys = map[uint64]string{}
	s.highest.Store(math.MaxUint64)
}

func (s *sample) wants(hash uint64) bool { return hash <= s.highest.Load() }

func (s *sample) add(hash uint64, key []byte) {
	const longest = 128 // the start of a key is as good a bound
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys[hash] = string(key[:min(len(key), longest)])
	if len(s.keys) > s.size {
		s.highest.Store(s.highest.Load() / 2)
		maps.DeleteFunc(s.keys, func(hash uint64, _ string) bool { return !s.wants(hash) })
	}
}

// A collection tallies each key by itself. When it is full it gives up its larger keys, so
// what it holds is always the whole truth up to its ceiling.
type collection struct {
	entries      map[string]*entry
	ceiling      string // or empty, while nothing has been given up
	bytes, limit int
}

type entry struct {
	tally
	key     plugin.Record
	columns []uint64 // a balance for each
}

func (e *entry) size(key string) int { return entryBytes + 2*len(key) + 8*len(e.columns) }

func (c *collection) takes(key []byte) bool { return c.ceiling == "" || string(key) <= c.ceiling }

// add counts a row, given the hashes of its columns and last its own.
func (c *collection) add(key []byte, s side, hashes []uint64, shown func() plugin.Record) {
	columns := len(hashes) - 1
	e := c.entries[string(key)]
	if e == nil {
		e = &entry{key: shown(), columns: make([]uint64, columns)}
		c.insert(string(key), e)
	}
	e.add(s, hashes[columns])
	for i := range e.columns {
		e.columns[i] += s.signed(hashes[i])
	}
}

func (c *collection) insert(key string, e *entry) {
	if c.entries == nil {
		c.entries = map[string]*entry{}
	}
	c.entries[key] = e
	if c.bytes += e.size(key); c.bytes > c.limit && len(c.entries) > 1 {
		keys := slices.Sorted(maps.Keys(c.entries))
		c.lower(keys[(len(keys)-1)*3/4])
	}
}

func (c *collection) lower(ceiling string) {
	c.ceiling = ceiling
	for key, e := range c.entries {
		if key > ceiling {
			c.bytes -= e.size(key)
			delete(c.entries, key)
		}
	}
}

func (c *collection) merge(other *collection) {
	if other.ceiling != "" && c.takes([]byte(other.ceiling)) {
		c.lower(other.ceiling)
	}
	for key, theirs := range other.entries {
		switch e := c.entries[key]; {
		case e != nil:
			if theirs.rows[source] > 0 {
				e.key = theirs.key // as the source spells it, whichever side came first
			}
			e.merge(theirs.tally)
			for i := range e.columns {
				e.columns[i] += theirs.columns[i]
			}
		case c.takes([]byte(key)):
			c.insert(key, theirs)
		}
	}
}
