package sqlite

import (
	"fmt"
	"strconv"
	"strings"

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
	case first == "BOOL", first == "BOOLEAN":
		c.Kind = plugin.KindBool
	case first == "DECIMAL", first == "NUMERIC", first == "NUMBER":
		c.Kind, c.Unordered = plugin.KindDecimal, c.Base != asNumber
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
	if strings.EqualFold(c.Type, "ANY") { // which keeps every value only in a STRICT table
		c.Type = ""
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
		return "DECIMAL BLOB(20,0)"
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

// decimalType returns a type of numbers if INTEGER or REAL holds every value. Otherwise the
// word BLOB lets a column have numbers where they are exact, so that they compare as such,
// and text for the rest. Without a scale, only text keeps the zeros at a fraction's end.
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
		return fmt.Sprintf("DECIMAL BLOB(%d,%d)", c.Precision, c.Scale)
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
