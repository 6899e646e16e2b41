package exchanger

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/channel"
)

// Counts says what became of some records. Once all have been committed,
// Read = Written + Filtered + Rejected.
type Counts struct {
	Read     int64 `json:"read"`
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`

	// Bytes is the size of the records that entered a channel.
	Bytes int64 `json:"bytes"`

	// The time that readers spent on a full channel, writers on an empty one, and readers
	// on a limit or a pause, each summed over the tasks.
	ReaderWait time.Duration `json:"readerWaitNanos"`
	WriterWait time.Duration `json:"writerWaitNanos"`
	LimitWait  time.Duration `json:"limitWaitNanos"`

	// Named holds the plugins' own counts, such as "rounded".
	Named map[string]int64 `json:"named,omitempty"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Written += other.Written
	c.Filtered += other.Filtered
	c.Rejected += other.Rejected
	c.Bytes += other.Bytes
	c.ReaderWait += other.ReaderWait
	c.WriterWait += other.WriterWait
	c.LimitWait += other.LimitWait
	for name, n := range other.Named {
		if c.Named == nil {
			c.Named = map[string]int64{}
		}
		c.Named[name] += n
	}
}

// A Tally is the account of one attempt, which may be read while the attempt runs.
// Close it when done.
type Tally struct {
	// Admit is called for each reject. Its error, that a limit is passed, fails the attempt.
	Admit func() error
	// Keep is how many rejects are rendered and kept for [Tally.Rejects].
	Keep int64

	mu      sync.Mutex
	counts  Counts
	pending int64 // written, but not committed
	rejects spool
}

// Counts returns the counts so far. Written is only what was committed.
func (t *Tally) Counts() (counts Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts.Add(t.counts)
	return counts
}

// Committed counts all that was stored as written. The exchanger calls it, unless the
// outcome of the commit was unknown to it.
func (t *Tally) Committed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Written += t.pending
	t.pending = 0
}

func (t *Tally) add(counts Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Add(counts)
}

func (t *Tally) stored(records int, committed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if committed {
		t.counts.Written += int64(records)
	} else {
		t.pending += int64(records)
	}
}

func (t *Tally) setWaits(stats channel.Stats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.ReaderWait, t.counts.WriterWait = stats.PushWait, stats.PullWait
}

// ledgerVersion is the version of a ledger entry's format.
const ledgerVersion = 1

type ledgerEntry struct {
	Version int `json:"version"`
	Counts
}

// ParseLedgerEntry returns the counts in what plugin.LedgerEntry returned.
func ParseLedgerEntry(entry []byte) (Counts, error) {
	var e ledgerEntry
	if err := json.Unmarshal(entry, &e); err != nil {
		return Counts{}, fmt.Errorf("ledger entry: %w", err)
	}
	if e.Version != ledgerVersion {
		return Counts{}, fmt.Errorf("the ledger entry has format version %d, and this release reads %d", e.Version, ledgerVersion)
	}
	return e.Counts, nil
}

// handle is what plugins reach through their context.
type handle struct{ *Tally }

func (h handle) Count(name string, n int64) { h.add(Counts{Named: map[string]int64{name: n}}) }

func (h handle) LedgerEntry() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	entry := ledgerEntry{ledgerVersion, h.counts}
	entry.Written += h.pending
	text, _ := json.Marshal(entry) // numbers cannot fail
	return text
}
