package transform

import (
	"cmp"
	"fmt"
	"hash"
	"math"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/chars"
)

// Substring keeps up to length characters of a column, from start on: DataX's dx_substr.
// A text of fewer than start characters is rejected. NULL stays NULL.
func Substring(column string, start, length int) plugin.Binder[plugin.Record] {
	return substring(start, length).on("substring", column)
}

// PadLeft makes a column exactly length characters long, by putting copies of pad before
// it or by cutting off its end: DataX's dx_pad. NULL counts as empty text.
func PadLeft(column string, length int, pad string) plugin.Binder[plugin.Record] {
	return padding(length, pad, true).on("pad", column)
}

// PadRight is like [PadLeft], but puts the copies after the text.
func PadRight(column string, length int, pad string) plugin.Binder[plugin.Record] {
	return padding(length, pad, false).on("pad", column)
}

// Replace puts text in place of up to length characters of a column, from start on:
// DataX's dx_replace. A text of fewer than start characters is rejected. NULL stays NULL.
func Replace(column string, start, length int, text string) plugin.Binder[plugin.Record] {
	return replacement(start, length, text).on("replace", column)
}

// A LetterCase says how [Digest] writes the digits a to f.
type LetterCase int

// The letter cases.
const (
	LowerCase LetterCase = iota
	UpperCase
)

// Digest replaces a column by the hash of its text, or of its bytes, in hex: DataX's
// dx_digest. newHash is a func such as [crypto/sha256.New]. NULL counts as empty text.
func Digest(column string, newHash func() hash.Hash, letters LetterCase) plugin.Binder[plugin.Record] {
	return digest(newHash, letters).on("digest", column)
}

// A MaskConfig says what [Mask] hides. The zero value hides all but the length.
type MaskConfig struct {
	// KeepFirst and KeepLast are how many characters stay visible at either end.
	// A text that has no more than those is hidden whole.
	KeepFirst, KeepLast int
	// With stands for each hidden character. Zero means '*'.
	With rune
}

// Mask hides the characters of a column. NULL stays NULL.
func Mask(column string, config MaskConfig) plugin.Binder[plugin.Record] {
	return mask(config).on("mask", column)
}

// textPlan plans an edit of text. longest gets the most characters that a value can have,
// or zero if that is not known, and returns the same of the result.
func textPlan(neverNull bool, longest func(before int) int) func(plugin.Formats, plugin.Column) (plugin.Conversion, plugin.Column) {
	return func(formats plugin.Formats, from plugin.Column) (plugin.Conversion, plugin.Column) {
		before := 0
		if from.Kind == plugin.KindText {
			before = from.Length
		}
		result := plugin.Column{Kind: plugin.KindText, NotNull: from.NotNull || neverNull, Length: longest(before)}
		return plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}, Formats: formats}, result
	}
}

func errTooShort(start, missing int) error {
	return fmt.Errorf("the text has %d characters, so there is no position %d", start-missing, start)
}

func substring(start, length int) edit {
	if start < 0 || length < 0 {
		return faulty("start and length must not be negative")
	}
	cut := func(v plugin.Value) (plugin.Value, error) {
		if v.IsNull() {
			return v, nil
		}
		_, rest, missing := chars.Split(v.Bytes(), start)
		if missing > 0 {
			return v, errTooShort(start, missing)
		}
		part, _, _ := chars.Split(rest, length)
		return plugin.Text(part), nil
	}
	// A length is often just a large number that means "the rest", which makes a poor limit.
	longest := func(before int) int { return min(length, max(before-start, 0)) }
	return edit{plan: textPlan(false, longest), start: func() change { return cut }}
}

func padding(length int, pad string, left bool) edit {
	switch {
	case length < 0 || length > chars.MaxPadding:
		return faulty("the length must be from 0 to %d", chars.MaxPadding)
	case pad == "" || !utf8.ValidString(pad):
		return faulty("the pad must be text of one character or more")
	}
	return edit{plan: textPlan(true, func(int) int { return length }), start: func() change {
		buf, pad := []byte(nil), []byte(pad)
		return func(v plugin.Value) (plugin.Value, error) {
			buf = chars.AppendPadded(buf[:0], orEmpty(v), length, pad, left)
			return plugin.Text(buf), nil
		}
	}}
}

func orEmpty(v plugin.Value) []byte {
	if v.IsNull() {
		return nil
	}
	return v.Bytes()
}

func replacement(start, length int, text string) edit {
	switch {
	case start < 0 || length < 0:
		return faulty("start and length must not be negative")
	case !utf8.ValidString(text):
		return faulty("the new text is not UTF-8")
	}
	longest := func(before int) int {
		if before == 0 || before > math.MaxInt32/2 {
			return 0
		}
		return max(min(start, before), before-length) + utf8.RuneCountInString(text)
	}
	return edit{plan: textPlan(false, longest), start: func() change {
		var buf []byte
		return func(v plugin.Value) (plugin.Value, error) {
			if v.IsNull() {
				return v, nil
			}
			head, rest, missing := chars.Split(v.Bytes(), start)
			if missing > 0 {
				return v, errTooShort(start, missing)
			}
			_, tail, _ := chars.Split(rest, length)
			buf = append(append(append(buf[:0], head...), text...), tail...)
			return plugin.Text(buf), nil
		}
	}}
}

func digest(newHash func() hash.Hash, letters LetterCase) edit {
	if newHash == nil {
		return faulty("no hash was given")
	}
	plan := func(formats plugin.Formats, from plugin.Column) (plugin.Conversion, plugin.Column) {
		in, result := textPlan(true, func(int) int { return 2 * newHash().Size() })(formats, from)
		if from.Kind == plugin.KindBytes {
			in.To.Kind = plugin.KindBytes
		}
		return in, result
	}
	return edit{plan: plan, start: func() change {
		buf, upper, h := []byte(nil), []byte(nil), newHash()
		return func(v plugin.Value) (plugin.Value, error) {
			if buf = chars.AppendDigest(buf[:0], h, orEmpty(v)); letters == LowerCase {
				return plugin.Text(buf), nil
			}
			upper = chars.AppendCased(upper[:0], buf, true)
			return plugin.Text(upper), nil
		}
	}}
}

func mask(config MaskConfig) edit {
	if config.KeepFirst < 0 || config.KeepLast < 0 {
		return faulty("the characters to keep must not be negative")
	}
	with := utf8.AppendRune(nil, cmp.Or(config.With, '*'))
	return edit{plan: textPlan(false, func(before int) int { return before }), start: func() change {
		var buf []byte
		return func(v plugin.Value) (plugin.Value, error) {
			if v.IsNull() {
				return v, nil
			}
			buf = chars.AppendMasked(buf[:0], v.Bytes(), config.KeepFirst, config.KeepLast, with)
			return plugin.Text(buf), nil
		}
	}}
}
