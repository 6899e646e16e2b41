package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// The affinities: what SQLite makes of the values that it is given for a column.
const (
	asText     = "text"    // numbers become text
	asNumber   = "numeric" // text that spells a number becomes one
	asItIs     = "blob"
	realDigits = 15 // the digits that a REAL always keeps
)

func affinity(declared string) string {
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("INT"):
		return asNumber
	case has("CHAR"), has("CLOB"), has("TEXT"):
		return asText
	case has("BLOB"), declared == "":
		return asItIs
	default:
		return asNumber
	}
}

// describeColumn returns what a declared type says of a column's values.
func describeColumn(name, declared string) sqlcore.Column {
	upper := strings.ToUpper(strings.TrimSpace(declared))
	words, sizes, _ := strings.Cut(upper, "(")
	words = strings.TrimSpace(words)
	size, scale, _ := strings.Cut(strings.TrimSuffix(sizes, ")"), ",")
	first, _, _ := strings.Cut(words, " ")
	has := func(part string) bool { return strings.Contains(words, part) }

	c := sqlcore.Column{Column: plugin.Column{Name: name, System: system, Type: declared}, Base: affinity(upper)}
	switch {
	case first == "ANY":
		c.Type, c.Base = "", asItIs
	case first == "BOOL", first == "BOOLEAN":
		c.Kind = plugin.KindBool
	case first == "DECIMAL", first == "NUMERIC", first == "NUMBER":
		c.Kind, c.Unordered = plugin.KindDecimal, c.Base == asText
		if c.Precision, _ = strconv.Atoi(strings.TrimSpace(size)); c.Precision > 0 {
			c.Scale, _ = strconv.Atoi(strings.TrimSpace(scale))
		}
	case first == "DATE":
		c.Kind = plugin.KindDate
	case first == "TIME":
		c.Kind = plugin.KindTime
	case first == "TIMESTAMPTZ", words == "TIMESTAMP WITH TIME ZONE":
		c.Kind = plugin.KindInstant
	case first == "DATETIME", first == "TIMESTAMP":
		c.Kind = plugin.KindTimestamp
	case first == "UUID":
		c.Kind = plugin.KindUUID
	case first == "JSON":
		c.Kind = plugin.KindJSON
	case first == "POINT", first == "INTERVAL":
	case has("INT"):
		c.Kind = plugin.KindInt
	case c.Base == asText:
		c.Kind = plugin.KindText
		c.Length, _ = strconv.Atoi(strings.TrimSpace(size))
	case has("BLOB"), has("BINARY"):
		c.Kind = plugin.KindBytes
	case has("REAL"), has("FLOA"), has("DOUBLE"):
		c.Kind = plugin.KindFloat64
	}
	return c
}

func columnType(c plugin.Column, _ bool) string {
	odd := func(r rune) bool {
		return !strings.ContainsRune("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ (),", r)
	}
	if c.System == system && describeColumn("", c.Type).Kind == c.Kind && !strings.ContainsFunc(strings.ToUpper(c.Type), odd) {
		return c.Type
	}
	switch c.Kind {
	case plugin.KindNull:
		return ""
	case plugin.KindBool:
		return "BOOLEAN"
	case plugin.KindInt:
		return "INTEGER"
	case plugin.KindUint:
		if c.Bits > 0 && c.Bits < 64 {
			return "INTEGER"
		}
		return "DECIMAL TEXT(20,0)"
	case plugin.KindFloat32, plugin.KindFloat64:
		return "REAL"
	case plugin.KindDecimal:
		return decimalType(c)
	case plugin.KindDate:
		return "DATE"
	case plugin.KindTime:
		return "TIME"
	case plugin.KindTimestamp:
		return "DATETIME"
	case plugin.KindInstant:
		return "TIMESTAMPTZ"
	case plugin.KindBytes:
		return "BLOB"
	case plugin.KindUUID:
		return "UUID"
	case plugin.KindJSON:
		return "JSON TEXT" // as plain JSON, the text 1.10 would be stored as 1.1
	}
	if c.Length > 0 {
		return fmt.Sprintf("VARCHAR(%d)", c.Length)
	}
	return "TEXT"
}

// decimalType returns a type of numbers if INTEGER or REAL holds every value, and
// otherwise one of text.
func decimalType(c plugin.Column) string {
	const integerDigits = 18
	switch {
	case c.Precision == 0 && c.Bits == 64:
		return fmt.Sprintf("DECIMAL(%d,%d)", realDigits+c.Scale, c.Scale)
	case c.Precision == 0 || c.Scale < 0:
		return "DECIMAL TEXT"
	case c.Precision <= realDigits, c.Precision <= integerDigits && c.Scale == 0:
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
	default:
		return fmt.Sprintf("DECIMAL TEXT(%d,%d)", c.Precision, c.Scale)
	}
}

// special keeps PostgreSQL's endless dates, and MySQL's times beyond a day, as text.
func special(c *sqlcore.Column, v plugin.Value) (plugin.Value, bool) {
	isDate := c.Kind == plugin.KindDate || c.Kind == plugin.KindTimestamp || c.Kind == plugin.KindInstant
	if v.Kind() != plugin.KindNative {
		return v, false
	}
	text := strings.TrimPrefix(v.String(), "-")
	isSpan := strings.Count(text, ":") == 2 && strings.Trim(text, "0123456789:.") == ""
	return v, isDate && text == "infinity" || c.Kind == plugin.KindTime && isSpan
}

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
		return plugin.Float64(v.Float()), true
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
	trimmed := bytes.TrimSpace(text)
	if len(trimmed) == 0 || trimmed[len(trimmed)-1] > '9' {
		return true
	}
	if _, isNumber := plugin.Parse(plugin.KindDecimal, trimmed); !isNumber {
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
