package parquet

import (
	"encoding/binary"
	"hash/maphash"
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
	if d.slots == nil {
		d.slots, d.seed = make([]uint16, 2*maxDictionaryEntries), maphash.MakeSeed()
	}
	entries, size := len(d.ends), len(d.plain)
	most := min(entries+count*3/4, maxDictionaryEntries)
	for len(plain) > 0 {
		length := width
		if width == 0 {
			length = 4 + int(binary.LittleEndian.Uint32(plain))
		}
		value := plain[:length]
		plain = plain[length:]
		slot := uint16(maphash.Bytes(d.seed, value))
		for d.slots[slot] != 0 && string(d.entry(int(d.slots[slot])-1)) != string(value) {
			slot++
		}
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

func (d *dictionary) entry(i int) []byte {
	if i == 0 {
		return d.plain[:d.ends[0]]
	}
	return d.plain[d.ends[i-1]:d.ends[i]]
}
