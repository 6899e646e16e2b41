package mysql

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// system is the [plugin.Column.System] of MySQL's and MariaDB's columns.
const system = "mysql"

// A columnType is a type as the catalog spells it, taken apart.
type columnType struct {
	base      string // "decimal"
	args      string // "10,2"
	unsigned  bool
	collation string
}

// parseType reads a [plugin.Column.Type], such as "int(10) unsigned zerofill" or
// "enum('a','b') COLLATE latin1_bin".
func parseType(s string) (t columnType) {
	base, rest, _ := strings.Cut(s, " ")
	if open, end := strings.IndexByte(s, '('), strings.LastIndexByte(s, ')'); 0 <= open && open < end {
		base, t.args, rest = s[:open], s[open+1:end], s[end+1:]
	}
	t.base, t.unsigned = base, strings.Contains(rest, "unsigned")
	_, t.collation, _ = strings.Cut(rest, "COLLATE ")
	return t
}

// size returns the numbers in parentheses, or zeros.
func (t columnType) size() (length, scale int) {
	first, second, _ := strings.Cut(t.args, ",")
	length, _ = strconv.Atoi(first)
	scale, _ = strconv.Atoi(second)
	return length, scale
}

// members returns the values of an ENUM or a SET.
func (t columnType) members() []string {
	var members []string
	var member []byte
	quoted := false
	for i := 0; i < len(t.args); i++ {
		c, more := t.args[i], i+1 < len(t.args)
		switch {
		case !quoted:
			quoted = c == '\''
		case c == '\\' && more:
			i++
			if escape := strings.IndexByte("0nrZ", t.args[i]); escape >= 0 {
				member = append(member, "\x00\n\r\x1a"[escape])
			} else {
				member = append(member, t.args[i])
			}
		case c != '\'':
			member = append(member, c)
		case more && t.args[i+1] == '\'':
			member, i = append(member, c), i+1
		default:
			members, member, quoted = append(members, string(member)), member[:0], false
		}
	}
	return members
}

// integerTypes lists the integer types by their width in bytes.
var integerTypes = [...]string{1: "tinyint", 2: "smallint", 3: "mediumint", 4: "int", 8: "bigint"}

// column describes the values of a type.
func column(name, typ string) plugin.Column {
	c := plugin.Column{Name: name, System: system, Type: typ}
	t := parseType(typ)
	length, scale := t.size()
	for width, base := range integerTypes {
		if base != "" && base == t.base {
			if c.Kind, c.Bits = plugin.KindInt, 8*width; t.unsigned {
				c.Kind = plugin.KindUint
			}
			return c
		}
	}
	switch t.base {
	case "year":
		c.Kind, c.Bits = plugin.KindInt, 16
	case "bit":
		if c.Kind, c.Bits = plugin.KindUint, length; length == 1 {
			c.Kind, c.Bits = plugin.KindBool, 0
		}
	case "float":
		c.Kind = plugin.KindFloat32
	case "double":
		c.Kind = plugin.KindFloat64
	case "decimal":
		c.Kind, c.Precision, c.Scale = plugin.KindDecimal, length, scale
	case "date":
		c.Kind = plugin.KindDate
	case "time":
		c.Kind, c.Resolution = plugin.KindTime, resolution(length)
	case "datetime":
		c.Kind, c.Resolution = plugin.KindTimestamp, resolution(length)
	case "timestamp":
		c.Kind, c.Resolution = plugin.KindInstant, resolution(length)
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set":
		c.Kind, c.Length = plugin.KindText, length
	case "binary", "varbinary":
		c.Kind, c.Length = plugin.KindBytes, length
	case "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		c.Kind = plugin.KindBytes
	case "json":
		c.Kind = plugin.KindJSON
	case "uuid":
		c.Kind = plugin.KindUUID
	case "null":
		c.Kind, c.Type = plugin.KindNull, ""
	default:
		c.Kind = plugin.KindNative
	}
	return c
}

// finestDigits is the most digits that a fraction of a second can have.
const finestDigits = 6

func resolution(digits int) time.Duration {
	return time.Second / time.Duration(math.Pow10(min(max(digits, 0), finestDigits)))
}

// resultColumn describes a column of a result. The driver does not tell the length of a
// string or of a BIT, so those types come without one.
func resultColumn(ct *sql.ColumnType) plugin.Column {
	typ, unsigned := strings.CutPrefix(strings.ToLower(ct.DatabaseTypeName()), "unsigned ")
	precision, scale, _ := ct.DecimalSize()
	switch typ {
	case "boolean": // a host's pool may call TINYINT(1) so
		typ = "tinyint(1)"
	case "tinyblob", "blob", "mediumblob": // the protocol uses one name for several sizes
		typ = "longblob"
	case "tinytext", "text", "mediumtext":
		typ = "longtext"
	case "decimal":
		if scale <= precision && precision <= maxPrecision && scale <= maxScale {
			typ = fmt.Sprintf("decimal(%d,%d)", precision, scale)
		}
	case "time", "datetime", "timestamp":
		typ = fmt.Sprintf("%s(%d)", typ, min(scale, finestDigits))
	}
	if unsigned {
		typ += " unsigned"
	}
	return column(ct.Name(), typ)
}

func schemaOf(types []*sql.ColumnType) plugin.Schema {
	schema := make(plugin.Schema, len(types))
	for i, ct := range types {
		schema[i] = resultColumn(ct)
	}
	return schema
}

// isMoment reports whether a kind has a date.
func isMoment(k plugin.Kind) bool {
	return k == plugin.KindDate || k == plugin.KindTimestamp || k == plugin.KindInstant
}

func hasInstant(schema plugin.Schema) bool {
	return slices.ContainsFunc(schema, func(c plugin.Column) bool { return c.Kind == plugin.KindInstant })
}
