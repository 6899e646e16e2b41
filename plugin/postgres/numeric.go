package postgres

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
)

// A binary numeric is four 16-bit words, then its digits in groups of four: how many groups
// there are, the power of 10000 of the first, the sign, and the digits after the point.
const (
	numericHeader = 8

	signNegative = 0x4000
	signNaN      = 0xC000
	signPlusInf  = 0xD000
	signMinusInf = 0xF000

	mostScale = 0x3FFF
)

// appendNumericText appends the plain digits of a binary numeric.
func appendNumericText(dst, raw []byte) []byte {
	be := binary.BigEndian
	weight, scale, groups := int(int16(be.Uint16(raw[2:]))), int(be.Uint16(raw[6:])), raw[numericHeader:]
	switch be.Uint16(raw[4:]) {
	case signNaN:
		return append(dst, "NaN"...)
	case signPlusInf:
		return append(dst, "Infinity"...)
	case signMinusInf:
		return append(dst, "-Infinity"...)
	case signNegative:
		dst = append(dst, '-')
	}
	appendGroup := func(dst []byte, i int) []byte {
		var g uint16
		if i >= 0 && 2*i < len(groups) {
			g = be.Uint16(groups[2*i:])
		}
		return append(dst, '0'+byte(g/1000), '0'+byte(g/100%10), '0'+byte(g/10%10), '0'+byte(g%10))
	}

	start := len(dst)
	dst = appendGroup(dst, min(weight, 0)) // for a negative weight, zeros
	zeros := 0
	for zeros < 3 && dst[start+zeros] == '0' {
		zeros++
	}
	dst = append(dst[:start], dst[start+zeros:]...)
	for i := 1; i <= weight; i++ {
		dst = appendGroup(dst, i)
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		dst = appendGroup(dst, i)
	}
	return dst[:end]
}

// appendNumeric appends the binary form of a decimal's plain digits. The server drops the
// groups of zeros at either end.
func appendNumeric(dst, text []byte) ([]byte, error) {
	be := binary.BigEndian
	header := func(groups, weight, sign, scale int) []byte {
		return be.AppendUint64(dst, uint64(groups)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
	}
	switch string(text) {
	case "NaN":
		return header(0, 0, signNaN, 0), nil
	case "Infinity":
		return header(0, 0, signPlusInf, 0), nil
	case "-Infinity":
		return header(0, 0, signMinusInf, 0), nil
	}
	sign := 0
	if text[0] == '-' {
		sign, text = signNegative, text[1:]
	}
	whole, fraction := text, []byte(nil)
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		whole, fraction = text[:point], text[point+1:]
	}
	wholeGroups := (len(whole) + 3) / 4
	if wholeGroups-1 > math.MaxInt16 || len(fraction) > mostScale {
		return dst, errRange
	}
	dst = header(wholeGroups+(len(fraction)+3)/4, wholeGroups-1, sign, len(fraction))

	group, filled := uint16(0), wholeGroups*4-len(whole)
	for _, digits := range [...][]byte{whole, fraction} {
		for _, digit := range digits {
			group = group*10 + uint16(digit-'0')
			if filled++; filled == 4 {
				dst, group, filled = be.AppendUint16(dst, group), 0, 0
			}
		}
	}
	if filled > 0 {
		dst = be.AppendUint16(dst, group*[...]uint16{1: 1000, 2: 100, 3: 10}[filled])
	}
	return dst, nil
}

// appendMoneyText appends the plain digits of a count of units that have scale decimals.
func appendMoneyText(dst []byte, units int64, scale int) []byte {
	first := len(dst) // of the digits
	if dst = strconv.AppendInt(dst, units, 10); units < 0 {
		first++
	}
	for len(dst)-first <= scale {
		dst = slices.Insert(dst, first, '0')
	}
	if scale == 0 {
		return dst
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
