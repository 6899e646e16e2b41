package container

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/exchanger"
)

// BudgetConfig says what all the jobs of a [Budget] may use together.
// A field that is zero sets no bound.
type BudgetConfig struct {
	// Channels is the most tasks that run at once.
	Channels int
	// Bytes is the most that they buffer. Each channel owns an equal part of it, so a
	// running task never waits for memory. Without Channels, it allows one per 4 MiB.
	Bytes int
	// Limits is their rate.
	Limits channel.Limits
}

// A Budget bounds what ETL costs a host: set the same one in any number of jobs.
// A channel that comes free goes to the waiting job that holds the fewest, so a small job
// waits for one task of a large one, not for all of them.
type Budget struct {
	limiter      *channel.Limiter
	channelBytes int
	channels     int

	mu      sync.Mutex
	used    int
	waiting []*claim
}

// A holder is one run, with the channels that it holds.
type holder struct{ held int }

type claim struct {
	*holder
	granted chan struct{}
}

// NewBudget returns a budget that nothing uses yet.
func NewBudget(config BudgetConfig) *Budget {
	b := &Budget{limiter: channel.NewLimiter(config.Limits), channels: config.Channels}
	if config.Bytes > 0 {
		if b.channels <= 0 {
			b.channels = max(1, config.Bytes/exchanger.DefaultByteCapacity)
		}
		b.channelBytes = max(1, config.Bytes/b.channels)
	}
	return b
}

// Limiter returns the limiter of the budget's rate, through which that can be changed.
func (b *Budget) Limiter() *channel.Limiter { return b.limiter }

func (b *Budget) boundsBytes() bool { return b != nil && b.channelBytes > 0 }

// fit returns buffer within one channel's part of the bytes.
func (b *Budget) fit(buffer exchanger.Buffer) exchanger.Buffer {
	if b.boundsBytes() {
		buffer.ByteCapacity = min(cmp.Or(max(0, buffer.ByteCapacity), exchanger.DefaultByteCapacity), b.channelBytes)
	}
	return buffer
}

func (b *Budget) acquire(ctx context.Context, h *holder) error {
	if b == nil || b.channels <= 0 {
		return nil
	}
	c := &claim{h, make(chan struct{})}
	b.mu.Lock()
	b.waiting = append(b.waiting, c)
	b.grant()
	b.mu.Unlock()
	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	}

	b.mu.Lock()
	i := slices.Index(b.waiting, c)
	if i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
	b.mu.Unlock()
	if i < 0 {
		b.release(h)
	}
	return context.Cause(ctx)
}

func (b *Budget) release(h *holder) {
	if b == nil || b.channels <= 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used--
	h.held--
	b.grant()
}

func (b *Budget) grant() {
	for b.used < b.channels && len(b.waiting) > 0 {
		c := slices.MinFunc(b.waiting, func(x, y *claim) int { return x.held - y.held })
		b.waiting = slices.DeleteFunc(b.waiting, func(other *claim) bool { return other == c })
		b.used++
		c.held++
		close(c.granted)
	}
}
