package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = 1 << 15
)

// A dictionary numbers the distinct values of a chunk. Unlike a map, it allocates nothing
// for an entry, and its entries already are its page.
type dictionary struct {
	plain []byte
	ends  []uint32 // of each entry in plain
	slots []uint16 // an open-addressed table of entries' numbers, plus one
	seed  maphash.Seed
}

func (d *dictionary) reset() {
	d.plain, d.ends = d.plain[:0], d.ends[:0]
	clear(d.slots)
}

// index appends the numbers of the count values in plain. It gives up, and is of no
// further use for this chunk, when so many are new that a dictionary does not pay.
func (d *dictionary) index(indexes []int32, plain []byte, width, count int) (_ []int32, ok bool) {
	entries, size := len(d.ends), len(d.plain)
	most := min(entries+count*3/4, maxDictionaryEntries)
	d.reserve(most)
	d.plain, d.ends = slices.Grow(d.plain, min(len(plain), maxDictionaryBytes-size)), slices.Grow(d.ends, most-entries)
	for len(plain) > 0 {
		length := width
		if width == 0 {
			length = 4 + int(binary.LittleEndian.Uint32(plain))
		}
		value := plain[:length]
		plain = plain[length:]
		slot := d.find(value)
		if d.slots[slot] == 0 {
			if len(d.ends) == most || len(d.plain)+length > maxDictionaryBytes {
				d.plain, d.ends = d.plain[:size], d.ends[:entries]
				return indexes, false
			}
			d.plain = append(d.plain, value...)
			d.ends = append(d.ends, uint32(len(d.plain)))
			d.slots[slot] = uint16(len(d.ends))
		}
		indexes = append(indexes, int32(d.slots[slot])-1)
	}
	return indexes, true
}

// reserve makes the table at least twice as large as so many entries.
func (d *dictionary) reserve(entries int) {
	if size := 2 << bits.Len(uint(max(entries, 1)-1)); size > len(d.slots) {
		d.slots, d.seed = make([]uint16, size), maphash.MakeSeed()
		for i := range d.ends {
			d.slots[d.find(d.entry(i))] = uint16(i + 1)
		}
	}
}

// find returns the slot that value has, or would have.
func (d *dictionary) find(value []byte) int {
	mask := len(d.slots) - 1
	slot := int(maphash.Bytes(d.seed, value)) & mask
	for d.slots[slot] != 0 && string(d.entry(int(d.slots[slot])-1)) != string(value) {
		slot = (slot + 1) & mask
	}
	return slot
}

func (d *dictionary) entry(i int) []byte {
	if i == 0 {
		return d.plain[:d.ends[0]]
	}
	return d.plain[d.ends[i-1]:d.ends[i]]
}
