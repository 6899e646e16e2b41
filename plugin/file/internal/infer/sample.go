// Package infer finds the types of columns of text, and reads values of those types.
package infer

import (
	"bytes"
	"fmt"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A Sample finds the kind that all the sampled values of a column have.
// The zero value has seen none.
type Sample struct {
	kind plugin.Kind // KindDecimal stands for any mixture of numbers

	// Of the numbers: the most digits after the point, and what tells decimals from floats.
	scale                                        int
	scaled, uneven, padded, exponent, long, wide bool
	// Of the times: some have digits below the microsecond.
	nanoseconds bool
}

// Observe takes the text of one value that is not NULL.
func (s *Sample) Observe(text []byte) {
	if s.kind == plugin.KindText {
		return
	}
	kind := s.kind
	v := plugin.Verbatim(kind, text)
	if v.Kind() != kind && (kind == plugin.KindNull || !Spells(kind, text)) || kind == plugin.KindDate && len(text) != len(time.DateOnly) {
		kind = KindOf(text)
	}
	switch {
	case s.kind == plugin.KindNull, s.kind == kind:
		s.kind = kind
	case IsNumber(s.kind) && IsNumber(kind):
		s.kind = plugin.KindDecimal
	default:
		s.kind = plugin.KindText
	}
	if IsNumber(s.kind) {
		s.observeNumber(text, v.Kind())
	} else if IsMoment(s.kind) && !s.nanoseconds {
		s.nanoseconds = hasNanoseconds(s.kind, v, text)
	}
}

func hasNanoseconds(kind plugin.Kind, v plugin.Value, text []byte) bool {
	if v.Kind() != kind {
		v, _ = plugin.Parse(kind, text)
	}
	if kind == plugin.KindTime {
		return v.Duration()%time.Microsecond != 0
	}
	_, nanos := v.Unix()
	return time.Duration(nanos)%time.Microsecond != 0
}

// observeNumber takes a number. Its verbatim kind is that of a number only if it is plain.
func (s *Sample) observeNumber(text []byte, verbatim plugin.Kind) {
	plain := IsNumber(verbatim) || isPlain(text)
	if !s.wide && len(text) > floatDigits {
		digits := bytes.TrimLeft(text, "-0.")
		s.wide = len(digits)-bytes.Count(digits, []byte{'.'}) > floatDigits
	}
	if !s.long && (!plain || len(text) > floatDigits) {
		_, exact := plugin.Parse(plugin.KindFloat64, text)
		s.long = !exact
	}
	if !plain {
		s.exponent = true
		return
	}
	scale := 0
	if verbatim != plugin.KindInt {
		scale = scaleOf(text)
	}
	s.uneven = s.uneven || s.scaled && scale != s.scale
	s.padded = s.padded || scale > 1 && text[len(text)-1] == '0'
	s.scale, s.scaled = max(s.scale, scale), true
}

// TakeAsText makes the column text, whatever its values.
func (s *Sample) TakeAsText() { s.kind = plugin.KindText }

// Kind returns the kind of the values so far: [plugin.KindNull] for none, and
// [plugin.KindText] where they disagree. Fractions are floats if they look like printed
// floats and a float holds each exactly, and otherwise decimals.
func (s *Sample) Kind() plugin.Kind {
	if s.kind == plugin.KindDecimal && !s.long && (s.exponent || s.uneven && !s.padded) {
		return plugin.KindFloat64
	}
	return s.kind
}

// Column describes the column called name: as it is declared, or else by what has
// been observed, with the Override that declares it. An inferred decimal has no Precision,
// the largest Scale of the sample, and 64 Bits if a float keeps all its digits. An inferred
// float has 64 Bits if some value needs them all.
// A column without values is text.
func (s *Sample) Column(o driver.ReadOptions, name string) plugin.Column {
	if t, declared := o.Declared(name); declared {
		return t.Column(name)
	}
	c := plugin.Column{Name: name, Kind: s.Kind()}
	switch c.Kind {
	case plugin.KindText:
		return c
	case plugin.KindNull:
		c.Kind = plugin.KindText
	case plugin.KindDecimal:
		if c.Scale = s.scale; !s.wide {
			c.Bits = 64
		}
	case plugin.KindFloat64:
		if s.wide {
			c.Bits = 64
		}
	}
	if s.nanoseconds {
		c.Resolution = time.Nanosecond
	}
	c.Override = fmt.Sprintf(`"types": {%q: "text"} on the reader, or "sampleRows": -1 to infer from all rows`, name)
	return c
}

// floatDigits is how many digits a float64 always keeps.
const floatDigits = 15

const uuidLength = 36

// IsNumber reports whether k is a kind of number.
func IsNumber(k plugin.Kind) bool {
	return k >= plugin.KindInt && k <= plugin.KindFloat64 || k == plugin.KindDecimal
}

// IsMoment reports whether k is a kind of date or time.
func IsMoment(k plugin.Kind) bool { return k >= plugin.KindDate && k <= plugin.KindInstant }

// KindOf returns the kind that text can only be meant as.
func KindOf(text []byte) plugin.Kind {
	for _, kind := range [...]plugin.Kind{
		plugin.KindInt, plugin.KindDecimal, plugin.KindBool, plugin.KindDate, plugin.KindTimestamp,
		plugin.KindInstant, plugin.KindTime, plugin.KindUUID, plugin.KindBytes,
	} {
		if Spells(kind, text) {
			return kind
		}
	}
	return plugin.KindText
}

// Spells reports whether text can only be meant as a value of kind. That is stricter than
// [plugin.Parse]: 00501 is a code, 12e45 may be one, 2024.1.2 is a version and 10:30 a score.
func Spells(kind plugin.Kind, text []byte) bool {
	if kind == plugin.KindBytes {
		return IsHex(text)
	}
	if _, ok := plugin.Parse(kind, text); !ok {
		return false
	}
	switch kind {
	case plugin.KindInt:
		return plugin.Verbatim(kind, text).Kind() == kind
	case plugin.KindDecimal:
		mantissa, exponent := text, []byte(nil)
		if e := bytes.IndexAny(text, "eE"); e >= 0 {
			mantissa, exponent = text[:e], text[e+1:]
		}
		plain := isPlain(mantissa)
		if exponent == nil {
			return plain || string(text) == "NaN" || string(bytes.TrimPrefix(text, []byte("-"))) == "Infinity"
		}
		return plain && (scaleOf(mantissa) > 0 || exponent[0] == '-' || exponent[0] == '+')
	case plugin.KindDate:
		return text[4] == '/' || len(text) == len("2006-01-02")
	case plugin.KindTime:
		return len(text) >= len("15:04:05")
	case plugin.KindUUID:
		return len(text) == uuidLength
	default:
		return true
	}
}

// isPlain reports whether text is a number such as -12.50: one without a plus sign, a
// leading zero or an exponent.
func isPlain(text []byte) bool {
	return plugin.Verbatim(plugin.KindDecimal, text).Kind() == plugin.KindDecimal
}

// scaleOf returns how many digits a plain number has after its point.
func scaleOf(text []byte) int {
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		return len(text) - point - 1
	}
	return 0
}
