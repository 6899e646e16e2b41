package exchanger

import (
	"sync"
	"unsafe"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/internal/slot"
)

// Buffer sizes what lies between one reader and one writer. A field that is zero takes
// its default, which docs/buffers.md explains.
type Buffer struct {
	// Size is the most records in a batch: DataX's bufferSize. The default is 512.
	Size int
	// Capacity is the most records waiting in the channel. The default is two batches.
	// Batches shrink to fit it.
	Capacity int
	// ByteCapacity is the most bytes held, in the channel and in the batches being filled
	// and written; each of the three may go over by one record. The default is 4 MiB.
	ByteCapacity int
}

// DefaultByteCapacity is what a [Buffer.ByteCapacity] of zero means.
const DefaultByteCapacity = 4 << 20

// withDefaults returns b with its zero fields filled in, and Size within Capacity.
func (b Buffer) withDefaults() Buffer {
	if b.Size <= 0 {
		b.Size = 512
	}
	if b.Capacity <= 0 {
		b.Capacity = 2 * b.Size
	}
	if b.ByteCapacity <= 0 {
		b.ByteCapacity = DefaultByteCapacity
	}
	b.Size = min(b.Size, b.Capacity)
	return b
}

// A batch is records on their way, with the position that each has in the source.
type batch[T any] struct {
	slots     []T
	positions []int64
	length    int // the slots that hold records
	touched   int // the slots that may hold memory
	bytes     int
	lined     bool // see lineUp
}

// ByteSize is how the channel weighs a batch.
func (b *batch[T]) ByteSize() int { return b.bytes }

// A pool recycles batches, and knows their sizes.
type pool[T any] struct {
	records, bytes int // the most in one batch
	queue          channel.Config
	sizer          slot.Sizer[T]
	recycle        func(*T) // nil unless T is reusable

	mu   sync.Mutex
	free []*batch[T]
}

func newPool[T any](buffer Buffer) *pool[T] {
	// maxBatches only keeps an absurd capacity from being allocated up front.
	const maxBatches = 1 << 16
	buffer = buffer.withDefaults()
	var record T
	// Half of the bytes are for the channel, and a quarter for the batch at either end.
	bytes := max(1, buffer.ByteCapacity/4)
	records := min(buffer.Size, bytes/max(1, int(unsafe.Sizeof(record)))+1)
	p := &pool[T]{
		records: records,
		bytes:   bytes,
		queue:   channel.Config{Capacity: min(buffer.Capacity/records, maxBatches), ByteCapacity: 2 * bytes},
		sizer:   slot.NewSizer[T](),
	}
	if slot.Reusable[T]() {
		p.recycle = slot.Emptier[T]()
	}
	return p
}

func (p *pool[T]) get() *batch[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.free) - 1; last >= 0 {
		b := p.free[last]
		p.free = p.free[:last]
		return b
	}
	return &batch[T]{slots: make([]T, p.records), positions: make([]int64, p.records)}
}

// put takes a batch back, and lets go of memory that the next filling would not reuse.
func (p *pool[T]) put(b *batch[T]) {
	// The slot after the last record may hold one that was filtered out.
	used := min(b.length+1, len(b.slots))
	switch {
	case p.recycle != nil:
		if !b.lined && b.length > 1 {
			p.lineUp(b)
		}
		for i := used; i < b.touched; i++ {
			// The first call keeps a buffer that its record needed; the second finds it idle.
			p.recycle(&b.slots[i])
			p.recycle(&b.slots[i])
		}
	case !p.sizer.Flat():
		clear(b.slots[:used])
	}
	b.touched = used

	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, b)
}

// lineUp gives every record of a batch, once, new buffers as large as the largest needed.
// Those that grew one by one lie scattered, and cost the writer a cache miss each; these
// lie in a row, which the processor reads ahead.
func (p *pool[T]) lineUp(b *batch[T]) {
	b.lined = true
	records := b.slots[:b.length]
	largest := records[0]
	for i := range records {
		if p.sizer.Size(&records[i]) > p.sizer.Size(&largest) {
			largest = records[i]
		}
	}
	if p.sizer.Size(&largest)*len(records) > 2*b.bytes {
		return // most of that memory would be idle
	}
	clear(records)
	for i := range records {
		slot.Copy(&records[i], &largest)
	}
}
