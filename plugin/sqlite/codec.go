package sqlite

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A codec translates between values and the four kinds that SQLite stores: integer, real,
// text and blob. Its results are valid until its next call.
type codec struct{ buf, digits []byte }

var errNotUTF8 = errors.New("its text is not UTF-8")

// decode gives a stored value its column's kind, if that loses nothing, not even its spelling.
func (k *codec) decode(c *plugin.Column, v plugin.Value) (plugin.Value, error) {
	switch stored := v.Kind(); {
	case stored == plugin.KindText:
		text := v.Bytes()
		if !utf8.Valid(text) {
			return v, plugin.BadRecord(c.Name, errNotUTF8)
		}
		if c.Kind == plugin.KindText || c.Kind == plugin.KindBool || c.Kind == plugin.KindBytes {
			break
		}
		if typed, ok := plugin.Parse(c.Kind, text); ok {
			if k.buf = typed.AppendTo(k.buf[:0]); bytes.Equal(k.buf, text) {
				return typed, nil
			}
		}
	case c.Kind == plugin.KindBool && stored == plugin.KindInt && v.Int()>>1 == 0:
		return plugin.Bool(v.Int() == 1), nil
	case c.Kind == plugin.KindDecimal && stored == plugin.KindInt:
		return k.scaled(strconv.AppendInt(k.buf[:0], v.Int(), 10), c.Scale), nil
	case c.Kind == plugin.KindDecimal && stored == plugin.KindFloat64 && !math.IsInf(v.Float(), 0):
		return k.scaled(strconv.AppendFloat(k.buf[:0], v.Float(), 'f', -1, 64), c.Scale), nil
	}
	return v, nil
}

// scaled returns digits with at least scale of them after the point.
func (k *codec) scaled(digits []byte, scale int) plugin.Value {
	if point := bytes.IndexByte(digits, '.'); point >= 0 {
		scale -= len(digits) - point - 1
	} else if scale > 0 {
		digits = append(digits, '.')
	}
	for range scale {
		digits = append(digits, '0')
	}
	k.buf = digits
	return plugin.Decimal(digits)
}

// encode returns what to store for v. exact is false if the column would change it.
func (k *codec) encode(c *sqlcore.Column, v plugin.Value) (_ plugin.Value, exact bool) {
	switch v.Kind() {
	case plugin.KindNull, plugin.KindInt, plugin.KindBytes:
		return v, true
	case plugin.KindBool:
		if v.Bool() {
			return plugin.Int(1), true
		}
		return plugin.Int(0), true
	case plugin.KindFloat32, plugin.KindFloat64:
		if math.IsNaN(v.Float()) { // which SQLite would store as NULL
			return plugin.Text("NaN"), true
		}
		// A column of numbers drops the sign of -0, which in text is only a way to write 0.
		negativeZero := v.Float() == 0 && math.Signbit(v.Float()) && c.From.Kind != plugin.KindText && c.From.Override == ""
		return plugin.Float64(v.Float()), !negativeZero || c.Base != asNumber
	case plugin.KindUint:
		if v.Uint() <= math.MaxInt64 {
			return plugin.Int(int64(v.Uint())), true
		}
		k.buf = v.AppendTo(k.buf[:0])
		return k.encode(c, plugin.Decimal(k.buf))
	case plugin.KindDecimal:
		if c.Base == asNumber {
			return k.number(v.Bytes())
		}
		if c.Base == asItIs && c.Precision > 0 {
			if n, exact := k.number(v.Bytes()); exact && (n.Kind() == plugin.KindInt || len(bytes.Trim(v.Bytes(), "-0.")) <= realDigits+1) {
				return n, true
			}
		}
		return plugin.Text(v.Bytes()), true
	case plugin.KindText, plugin.KindJSON, plugin.KindNative:
		return plugin.Text(v.Bytes()), c.Base != asNumber || k.survives(v.Bytes())
	default:
		k.buf = v.AppendTo(k.buf[:0])
		return plugin.Text(k.buf), true
	}
}

// number returns the integer or the real that is nearest to a decimal.
func (k *codec) number(digits []byte) (_ plugin.Value, exact bool) {
	if last := digits[len(digits)-1]; last < '0' || last > '9' {
		return plugin.Text(digits), true // NaN or an infinity
	}
	if bytes.IndexByte(digits, '.') >= 0 {
		digits = bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
	}
	if n, ok := plugin.Parse(plugin.KindInt, digits); ok {
		return n, true
	}
	f, err := strconv.ParseFloat(string(digits), 64)
	if len(digits) > realDigits+1 {
		k.digits = strconv.AppendFloat(k.digits[:0], f, 'f', -1, 64)
		return plugin.Float64(f), err == nil && bytes.Equal(k.digits, digits)
	}
	return plugin.Float64(f), true
}

// survives reports whether text is read back as it is from a column of numbers.
func (k *codec) survives(text []byte) bool {
	if !looksNumeric(text) {
		return true
	}
	n, ok := plugin.Parse(plugin.KindInt, text)
	if !ok {
		if n, ok = plugin.Parse(plugin.KindFloat64, text); !ok {
			return false
		}
	}
	k.digits = n.AppendTo(k.digits[:0])
	return bytes.Equal(k.digits, text)
}

// looksNumeric reports whether SQLite takes text for a number. It reads only up to a NUL.
func looksNumeric(text []byte) bool {
	text, _, _ = bytes.Cut(text, []byte{0})
	if text = bytes.Trim(text, " \t\n\v\f\r"); len(bytes.TrimLeft(text, "0123456789+-.eE")) > 0 {
		return false
	}
	_, err := strconv.ParseFloat(string(text), 64)
	return !errors.Is(err, strconv.ErrSyntax)
}
