// Package channel provides a bounded queue of records, [MemoryChannel], and a rate
// [Limiter]. Both are useful without the rest of Sluice.
//
// Unlike a Go channel, a MemoryChannel is bounded in bytes too, moves whole batches for
// the price of one record, tells "finished" from "failed", and counts how long each side
// has waited for the other.
package channel

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/internal/slot"
)

// ErrClosed is what a push returns after Close(nil).
var ErrClosed = errors.New("channel is closed")

// Config sizes a [MemoryChannel]. The zero value works.
type Config struct {
	// Capacity is the most records that the channel holds. Zero means 1,024.
	Capacity int

	// ByteCapacity is the most bytes that it holds; zero means any number. A larger
	// record passes when the channel is empty. A record's size is what its method
	// ByteSize() int returns, or else an estimate from its fields.
	ByteCapacity int

	// Limiter paces the pushes. It may be nil, or shared.
	Limiter *Limiter
}

// Stats counts what has happened to a [MemoryChannel].
type Stats struct {
	Pushed, Pulled           int64
	PushedBytes, PulledBytes int64

	// The time that producers spent on a full channel, consumers on an empty one, and
	// producers on the limiter.
	PushWait, PullWait, LimitWait time.Duration
}

// A MemoryChannel is a first-in first-out queue for any number of producers and
// consumers. Like a Go channel it copies records by assignment.
type MemoryChannel[Record any] struct {
	byteCapacity int64
	limiter      *Limiter
	sizer        slot.Sizer[Record]

	// One producer and one consumer are admitted at a time, in order of arrival. So a
	// batch stays together, and small records cannot starve a large one.
	producer, consumer turnstile
	notFull, notEmpty  signal
	closed             chan struct{}

	mu    sync.Mutex
	ring  []entry[Record]
	first int
	cause error // io.EOF after Close(nil)
	stats Stats
}

type entry[Record any] struct {
	record Record
	size   int64
}

// New returns an empty channel.
func New[Record any](config Config) *MemoryChannel[Record] {
	if config.Capacity <= 0 {
		config.Capacity = 1024
	}
	if config.ByteCapacity <= 0 {
		config.ByteCapacity = math.MaxInt
	}
	return &MemoryChannel[Record]{
		byteCapacity: int64(config.ByteCapacity),
		limiter:      config.Limiter,
		sizer:        slot.NewSizer[Record](),
		producer:     newTurnstile(),
		consumer:     newTurnstile(),
		notFull:      newSignal(),
		notEmpty:     newSignal(),
		closed:       make(chan struct{}),
		ring:         make([]entry[Record], config.Capacity),
	}
}

// Push adds one record, waiting for room.
func (c *MemoryChannel[Record]) Push(ctx context.Context, record Record) error {
	_, err := c.PushBatch(ctx, []Record{record})
	return err
}

// PushBatch adds records in order, with no other producer's among them, waiting for room
// as often as it must. It returns how many it added, which is all of them unless ctx has
// ended or the channel is closed; the error is then the cause.
func (c *MemoryChannel[Record]) PushBatch(ctx context.Context, records []Record) (int, error) {
	if err := c.producer.enter(ctx); err != nil {
		return 0, err
	}
	defer c.producer.leave()
	c.mu.Lock()
	defer c.mu.Unlock()

	pushed := 0
	for c.cause == nil && pushed < len(records) {
		n, bytes := c.place(records[pushed:])
		if n == 0 {
			if err := c.await(ctx, c.notFull, &c.stats.PushWait); err != nil {
				return pushed, err
			}
			continue
		}
		if err := c.pace(ctx, n, bytes); err != nil {
			return pushed, err
		}
		if c.cause != nil {
			break
		}
		pushed += n
		c.stats.Pushed += int64(n)
		c.stats.PushedBytes += bytes
		c.notEmpty.raise()
	}
	switch {
	case pushed == len(records):
		return pushed, nil
	case c.cause == io.EOF: //nolint:errorlint // only Close(nil) stores io.EOF itself
		return pushed, ErrClosed
	default:
		return pushed, c.cause
	}
}

// place copies as many records as fit, and as the limiter lets through in one step, into
// the ring beyond those that consumers can see.
func (c *MemoryChannel[Record]) place(records []Record) (n int, bytes int64) {
	held, heldBytes := c.length(), c.stats.PushedBytes-c.stats.PulledBytes
	stepRecords, stepBytes := c.limiter.Step()
	most := min(len(records), len(c.ring)-held, stepRecords)
	for at := (c.first + held) % len(c.ring); n < most && bytes < int64(stepBytes); at = c.after(at) {
		e := &c.ring[at]
		e.record = records[n]
		e.size = int64(c.sizer.Size(&e.record))
		if held+n > 0 && heldBytes+bytes+e.size > c.byteCapacity {
			break
		}
		n++
		bytes += e.size
	}
	return n, bytes
}

// pace waits for the limiter, with c.mu released.
func (c *MemoryChannel[Record]) pace(ctx context.Context, records int, bytes int64) error {
	if !c.limiter.active() {
		return nil
	}
	c.mu.Unlock()
	start := time.Now()
	err := c.limiter.wait(ctx, c.closed, records, int(bytes))
	c.mu.Lock()
	c.stats.LimitWait += time.Since(start)
	return err
}

// Pull removes one record, waiting until there is one. Its errors are those of PullBatch.
func (c *MemoryChannel[Record]) Pull(ctx context.Context) (Record, error) {
	var one [1]Record
	_, err := c.PullBatch(ctx, one[:])
	return one[0], err
}

// PullBatch waits until there is a record, then moves as many as there are, and as fit,
// into dst. It returns [io.EOF] once the channel is closed and empty, and at once the
// cause with which it was closed or ctx has ended.
func (c *MemoryChannel[Record]) PullBatch(ctx context.Context, dst []Record) (int, error) {
	if err := c.consumer.enter(ctx); err != nil {
		return 0, failure(err)
	}
	defer c.consumer.leave()
	c.mu.Lock()
	defer c.mu.Unlock()

	for c.cause == nil && c.length() == 0 {
		if err := c.await(ctx, c.notEmpty, &c.stats.PullWait); err != nil {
			return 0, failure(err)
		}
	}
	if c.cause != nil && (c.cause != io.EOF || c.length() == 0) { //nolint:errorlint // as in PushBatch
		return 0, c.cause
	}
	n := min(len(dst), c.length())
	for i := range n {
		e := &c.ring[c.first]
		dst[i] = e.record
		c.stats.PulledBytes += e.size
		*e = entry[Record]{}
		c.first = c.after(c.first)
	}
	c.stats.Pulled += int64(n)
	c.notFull.raise()
	return n, nil
}

// Close ends the channel. With a nil cause, consumers take what is left and then get
// [io.EOF]; with any other, both sides get it at once. Only the first Close counts.
func (c *MemoryChannel[Record]) Close(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cause != nil:
		return
	case cause == nil:
		c.cause = io.EOF
	default:
		c.cause = failure(cause)
	}
	close(c.closed)
}

// failure keeps a source that broke off from passing for one that finished.
func failure(cause error) error {
	if errors.Is(cause, io.EOF) {
		return errors.Join(io.ErrUnexpectedEOF, errors.New(cause.Error()))
	}
	return cause
}

// Stats returns the counters so far. A wait counts once it is over.
func (c *MemoryChannel[Record]) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

func (c *MemoryChannel[Record]) length() int { return int(c.stats.Pushed - c.stats.Pulled) }

func (c *MemoryChannel[Record]) after(i int) int {
	if i++; i == len(c.ring) {
		return 0
	}
	return i
}

// await waits, with c.mu released, until s is raised or the channel is closed.
func (c *MemoryChannel[Record]) await(ctx context.Context, s signal, waited *time.Duration) (err error) {
	s.lower()
	c.mu.Unlock()
	start := time.Now()
	select {
	case <-s:
	case <-c.closed:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	c.mu.Lock()
	*waited += time.Since(start)
	return err
}
