package verify

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A columnPair is a column of the source, the one that it is written to, and the kind as
// which their values are compared.
type columnPair struct {
	source, target plugin.Column
	kind           plugin.Kind
	// padded says that a side fills its text up with spaces.
	padded bool
}

func newColumnPair(from, to plugin.Column) columnPair {
	return columnPair{source: from, target: to, kind: commonKind(from, to), padded: isPadded(from) || isPadded(to)}
}

func isPadded(c plugin.Column) bool {
	name, _, _ := strings.Cut(strings.ToLower(c.Type), "(")
	// SQLite knows the name, and pads nothing.
	return c.System != "sqlite" && (name == "char" || name == "character" || name == "nchar" || name == "bpchar")
}

func isTextual(kind plugin.Kind) bool {
	return kind == plugin.KindNull || kind == plugin.KindText || kind == plugin.KindNative
}

func isNumeric(kind plugin.Kind) bool {
	return kind >= plugin.KindBool && kind <= plugin.KindFloat64 || kind == plugin.KindDecimal
}

// commonKind is the target's kind, to which the writer has converted the values, unless
// that is only their text.
func commonKind(from, to plugin.Column) plugin.Kind {
	declared := func(kind plugin.Kind) bool {
		return from.Kind == kind && from.Override == "" || to.Kind == kind && to.Override == ""
	}
	kind := to.Kind
	if isTextual(kind) {
		kind = from.Kind
	}
	switch {
	case isTextual(kind):
		return plugin.KindText
	case !isNumeric(kind):
		return kind
	case from.Kind >= plugin.KindDate && from.Kind <= plugin.KindInstant:
		return plugin.KindInt // milliseconds since 1970
	case kind == plugin.KindBool:
		return kind
	case declared(plugin.KindFloat32):
		return plugin.KindFloat32
	case declared(plugin.KindFloat64):
		return plugin.KindFloat64
	default:
		return plugin.KindDecimal
	}
}

// A normalizer gives the values of one side of a column pair the one form that all equal
// values have. A value that does not convert exactly stays as it is, and so differs from
// all that do.
type normalizer struct {
	columnPair
	seed      maphash.Seed
	rounder   *plugin.Converter // or nil
	converter *plugin.Converter
	json      *jsonHasher
	buf       []byte
}

func (c *comparison) newNormalizer(pair columnPair, s side) (n *normalizer, err error) {
	n = &normalizer{columnPair: pair, seed: c.seed}
	rules := plugin.Conversion{To: plugin.Column{Kind: pair.kind}, Formats: c.formats, EpochMillis: true}
	if pair.kind != plugin.KindBool && isNumeric(pair.kind) && (isTextual(pair.target.Kind) || pair.target.Override != "") {
		// In a target that keeps text, 00501 is not 501. A Converter holds it so for inferred columns.
		rules.To.Override = "types"
	}
	if n.converter, err = plugin.NewConverter(rules); err != nil {
		return nil, err
	}
	if c.rounds && s == source && !isTextual(pair.target.Kind) {
		rules.To, rules.Round = pair.target, true
		n.rounder, err = plugin.NewConverter(rules)
	}
	return n, err
}

// normal returns a value that is valid until the next call.
func (n *normalizer) normal(v plugin.Value) plugin.Value {
	if n.rounder != nil {
		if rounded, err := n.rounder.Convert(v); err == nil {
			v = rounded
		}
	}
	// Among decimals, an integer is normal already.
	if kind := v.Kind(); kind != n.kind && (kind != plugin.KindInt || n.kind != plugin.KindDecimal) {
		if converted, err := n.converter.Convert(v); err == nil {
			v = converted
		}
	}
	switch v.Kind() {
	case plugin.KindUint:
		n.buf = v.AppendTo(n.buf[:0])
		return normalDecimal(n.buf)
	case plugin.KindDecimal:
		return normalDecimal(v.Bytes())
	case plugin.KindFloat32, plugin.KindFloat64:
		if math.IsNaN(v.Float()) {
			return plugin.Float64(math.NaN())
		}
		return plugin.Float64(v.Float() + 0) // which drops the sign of zero
	case plugin.KindText, plugin.KindNative:
		if n.kind == plugin.KindTime && bytes.Contains(v.Bytes(), []byte(".")) {
			// A span beyond a day, which MySQL's time pads with zeros and PostgreSQL's interval does not.
			return plugin.Text(bytes.TrimSuffix(bytes.TrimRight(v.Bytes(), "0"), []byte(".")))
		}
		if n.padded {
			return plugin.Text(bytes.TrimRight(v.Bytes(), " "))
		}
		return plugin.Text(v.Bytes())
	case plugin.KindJSON:
		if n.json == nil {
			n.json = &jsonHasher{seed: n.seed}
		}
		if hash, ok := n.json.hash(v.Bytes()); ok {
			return plugin.Uint(hash) // no other normal value is of this kind
		}
	}
	return v
}

// normalDecimal drops the zeros at the end of a fraction, and prefers an integer.
func normalDecimal(text []byte) plugin.Value {
	if bytes.IndexByte(text, '.') >= 0 {
		for text[len(text)-1] == '0' {
			text = text[:len(text)-1]
		}
		if text[len(text)-1] != '.' {
			return plugin.Decimal(text)
		}
		text = text[:len(text)-1]
	}
	if v, ok := plugin.Parse(plugin.KindInt, text); ok {
		return v
	}
	return plugin.Decimal(text)
}

// words returns a scalar as two numbers that sort as it does.
func words(v plugin.Value) (high, low uint64) {
	const sign = 1 << 63
	switch v.Kind() {
	case plugin.KindNull:
		return 0, 0
	case plugin.KindBool:
		if v.Bool() {
			return 1, 0
		}
		return 0, 0
	case plugin.KindInt:
		return uint64(v.Int()) ^ sign, 0
	case plugin.KindUint:
		return v.Uint(), 0
	case plugin.KindFloat64:
		bits := math.Float64bits(v.Float())
		return bits ^ (uint64(int64(bits)>>63) | sign), 0
	case plugin.KindTime:
		return uint64(v.Duration()), 0
	default:
		seconds, nanos := v.Unix()
		return uint64(seconds) ^ sign, uint64(nanos)
	}
}

// hash returns the hash of a normal value.
func (n *normalizer) hash(v plugin.Value) uint64 {
	if v.Kind() >= plugin.KindDecimal {
		return mix(maphash.Bytes(n.seed, v.Bytes()) + uint64(v.Kind()))
	}
	high, low := words(v)
	return maphash.Comparable(n.seed, [2]uint64{high, low<<8 | uint64(v.Kind())})
}

// mix spreads each bit over all the others, and maps no two numbers to one. It is the
// finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// appendSortable appends a normal value as bytes that sort as it does, and that no other
// value's bytes begin with.
func appendSortable(dst []byte, v plugin.Value) []byte {
	switch kind := v.Kind(); {
	case kind == plugin.KindInt:
		var buf [20]byte
		return appendSortableNumber(dst, v.AppendTo(buf[:0]))
	case kind == plugin.KindDecimal:
		return appendSortableNumber(dst, v.Bytes())
	case kind < plugin.KindDecimal:
		high, low := words(v)
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(dst, byte(kind)), high), uint32(low))
	}
	dst = append(dst, byte(v.Kind()))
	for _, b := range v.Bytes() {
		if dst = append(dst, b); b == 0 {
			dst = append(dst, 1)
		}
	}
	return append(dst, 0, 0)
}

// appendSortableNumber puts the length of the whole part before the digits, and for a
// negative number inverts both.
func appendSortableNumber(dst, text []byte) []byte {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, _, _ := bytes.Cut(text, []byte("."))
	dst = append(dst, byte(plugin.KindDecimal))
	start := len(dst)
	dst = append(append(binary.BigEndian.AppendUint32(dst, 1<<31|uint32(len(whole))), text...), 0)
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}
