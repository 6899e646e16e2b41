package plugin

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"time"
)

// Printing integers and times is much of what a job into a text file does. These funcs work
// on eight digits at once, in a word whose lowest byte is the first.

const zeros = '0' * everyByte

// eightDigits returns the digits of n, which is below 1e8, as the numbers 0 to 9.
func eightDigits(n uint32) uint64 {
	fours := uint64(n/1e4) | uint64(n%1e4)<<32
	hundreds := fours * 5243 >> 19 & 0x7f_0000_007f // each half divided by 100
	return digitPairs(hundreds | (fours-100*hundreds)<<16)
}

// digitPairs spreads each number below 100 in w over its own byte and the next, which is empty.
func digitPairs(w uint64) uint64 {
	tens := w * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (w-10*tens)<<8
}

func appendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return binary.LittleEndian.AppendUint64(appendUint(dst, n/1e8), eightDigits(uint32(n%1e8))+zeros)
	}
	digits := eightDigits(uint32(n))
	leading := bits.TrailingZeros64(digits|1<<56) / 8
	return appendWord(dst, (digits+zeros)>>(8*leading), 8-leading)
}

// appendWord appends the first n bytes of w.
func appendWord(dst []byte, w uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, w)[:len(dst)+n]
}

func appendDate(dst []byte, seconds int64) []byte {
	year, month, day := time.Unix(seconds, 0).UTC().Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		dst, year = strconv.AppendInt(dst, int64(year/10000), 10), year%10000
	}
	y := uint32(year)
	w := digitPairs(uint64(y/100)|uint64(y%100)<<16|uint64(month)<<32|uint64(day)<<48) + zeros
	dst = binary.LittleEndian.AppendUint64(dst, w&0xffff_ffff|'-'<<32|w>>32&0xffff<<40|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, uint16(w>>48))
}

// appendTime also shows, as it is, a duration that is wrongly held as a time of day.
func appendTime(dst []byte, d time.Duration) []byte {
	size := uint64(d)
	if d < 0 {
		dst, size = append(dst, '-'), -size
	}
	const hundredHours = uint64(100 * time.Hour)
	if size >= hundredHours {
		dst, size = appendUint(dst, size/hundredHours), size%hundredHours
	}
	return appendClock(dst, uint32(size/1e9), uint32(size%1e9))
}

// clock returns the eight bytes of a text such as "15:04:05".
func clock(seconds uint32) uint64 {
	w := digitPairs(uint64(seconds/3600)|uint64(seconds/60%60)<<16|uint64(seconds%60)<<32) + zeros
	return w&0xffff | ':'<<16 | w>>16&0xffff<<24 | ':'<<40 | w>>32<<48
}

func appendClock(dst []byte, seconds, nanos uint32) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, clock(seconds))
	if nanos == 0 {
		return dst
	}
	dst = append(dst, '.')
	digits := eightDigits(nanos / 10)
	if last := nanos % 10; last != 0 {
		return append(appendWord(dst, digits+zeros, 8), '0'+byte(last))
	}
	return appendWord(dst, digits+zeros, 8-bits.LeadingZeros64(digits)/8)
}

func appendDateAndClock(dst []byte, seconds, nanos int64, separator byte) []byte {
	midnight := floorDiv(seconds, secondsPerDay) * secondsPerDay
	return appendClock(append(appendDate(dst, midnight), separator), uint32(seconds-midnight), uint32(nanos))
}

func appendOffset(dst []byte, seconds int64) []byte {
	if seconds == 0 {
		return append(dst, 'Z')
	}
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	return appendWord(append(dst, sign), clock(uint32(seconds%(100*3600))), len("15:04"))
}
