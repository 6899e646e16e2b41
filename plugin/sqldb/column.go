package sqldb

import (
	"database/sql"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// kindOf goes by the name of a type, and errs on the side of the kind that holds more.
// A name that it does not know gives [plugin.KindNull], whose values pass as they come.
func kindOf(typ string) plugin.Kind {
	name, _, _ := strings.Cut(strings.ToUpper(typ), "(")
	switch name = strings.TrimSpace(name); name {
	case "BOOL", "BOOLEAN":
		return plugin.KindBool
	case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "INTEGER", "BIGINT", "INT2", "INT4", "INT8":
		return plugin.KindInt
	case "REAL", "FLOAT", "FLOAT4", "FLOAT8", "DOUBLE", "DOUBLE PRECISION", "BINARY_FLOAT", "BINARY_DOUBLE":
		return plugin.KindFloat64
	case "DECIMAL", "DEC", "NUMERIC", "NUMBER":
		return plugin.KindDecimal
	case "DATE":
		return plugin.KindDate
	case "TIME":
		return plugin.KindTime
	case "TIMESTAMPTZ", "DATETIMEOFFSET":
		return plugin.KindInstant
	case "TIMESTAMP", "DATETIME", "DATETIME2", "SMALLDATETIME", "TIMESTAMP WITH TIME ZONE":
		if strings.Contains(strings.ToUpper(typ), "WITH TIME ZONE") {
			return plugin.KindInstant
		}
		return plugin.KindTimestamp
	case "UUID":
		return plugin.KindUUID
	case "JSON", "JSONB":
		return plugin.KindJSON
	case "BYTEA", "RAW", "IMAGE":
		return plugin.KindBytes
	}
	switch {
	case strings.HasPrefix(name, "_"): // PostgreSQL's arrays
		return plugin.KindNull
	case strings.HasPrefix(name, "UNSIGNED ") && strings.HasSuffix(name, "INT"):
		return plugin.KindUint
	case strings.Contains(name, "BINARY"), strings.HasSuffix(name, "BLOB"):
		return plugin.KindBytes
	case strings.Contains(name, "CHAR"), strings.HasSuffix(name, "TEXT"), strings.HasSuffix(name, "CLOB"):
		return plugin.KindText
	default:
		return plugin.KindNull
	}
}

// column describes a column from what the driver tells of it.
func (d *Dialect) column(typ *sql.ColumnType) plugin.Column {
	c := plugin.Column{Name: typ.Name(), System: d.Name, Type: typ.DatabaseTypeName()}
	c.Kind = kindOf(c.Type)
	const unbounded = 1 << 30 // drivers say so with some huge number
	length, _ := typ.Length()
	precision, scale, sized := typ.DecimalSize()
	size := ""
	switch c.Kind {
	case plugin.KindText, plugin.KindBytes:
		if length > 0 && length < unbounded {
			c.Length, size = int(length), fmt.Sprintf("(%d)", length)
		}
	case plugin.KindDecimal:
		if precision > 0 && precision <= 1000 && scale >= 0 && scale <= precision {
			c.Precision, c.Scale, size = int(precision), int(scale), fmt.Sprintf("(%d,%d)", precision, scale)
		}
	case plugin.KindTime, plugin.KindTimestamp, plugin.KindInstant:
		if sized && scale >= 0 && scale <= 9 {
			c.Resolution, size = time.Second/time.Duration(math.Pow10(int(scale))), fmt.Sprintf("(%d)", scale)
		}
	}
	if !strings.ContainsAny(c.Type, "( ") {
		c.Type += size
	}
	if d.Column != nil {
		d.Column(typ, &c)
	}
	return c
}

func (d *Dialect) schema(types []*sql.ColumnType) plugin.Schema {
	schema := make(plugin.Schema, len(types))
	for i, typ := range types {
		schema[i] = d.column(typ)
	}
	return schema
}
