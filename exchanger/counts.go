package exchanger

import (
	"sync"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/internal/attempt"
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

// A tally is the account of one attempt, which may be read while the attempt runs.
// Plugins reach it through their context.
type tally struct {
	mu      sync.Mutex
	counts  Counts
	pending int64 // written, but not committed
}

func (t *tally) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *tally) snapshot() (counts Counts) {
	t.update(func() { counts.Add(t.counts) })
	return counts
}

func (t *tally) add(counts Counts) { t.update(func() { t.counts.Add(counts) }) }

func (t *tally) stored(records int) { t.update(func() { t.pending += int64(records) }) }

// committed counts all that was stored as written.
func (t *tally) committed() {
	t.update(func() { t.counts.Written, t.pending = t.counts.Written+t.pending, 0 })
}

func (t *tally) setWaits(stats channel.Stats) {
	t.update(func() { t.counts.ReaderWait, t.counts.WriterWait = stats.PushWait, stats.PullWait })
}

// Count implements [attempt.Handle].
func (t *tally) Count(name string, n int64) { t.add(Counts{Named: map[string]int64{name: n}}) }

// LedgerEntry implements [attempt.Handle].
func (t *tally) LedgerEntry() []byte {
	counts := t.snapshot()
	t.update(func() { counts.Written += t.pending })
	return attempt.FormatLedgerEntry(counts)
}
