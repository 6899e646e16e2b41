package postgres

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

const system = "postgres"

// Money is a 64-bit count of the smallest unit of the session's lc_monetary. Its text
// depends on that setting too, so it is read in binary and written as numeric.
const (
	money       = "money"
	moneyOID    = 790
	moneyDigits = 19
)

// A typeInfo is what the catalog says of a column's type.
type typeInfo struct {
	// Type is as declared. The rest describes what is under its domains, if it is one.
	Type     string
	OID      uint32
	Modifier int
	Base     string
	// Textual says that its binary form is its text, as with an enum.
	Textual bool
	// MoneyScale is the number of decimals that money has.
	MoneyScale int
}

// kindOf returns the kind of a built-in type, and its width if it is an integer.
func kindOf(oid uint32) (kind plugin.Kind, bits int) {
	switch oid {
	case pgtype.BoolOID:
		return plugin.KindBool, 0
	case pgtype.Int2OID:
		return plugin.KindInt, 16
	case pgtype.Int4OID:
		return plugin.KindInt, 32
	case pgtype.Int8OID:
		return plugin.KindInt, 64
	case pgtype.Float4OID:
		return plugin.KindFloat32, 0
	case pgtype.Float8OID:
		return plugin.KindFloat64, 0
	case pgtype.NumericOID, moneyOID:
		return plugin.KindDecimal, 0
	case pgtype.DateOID:
		return plugin.KindDate, 0
	case pgtype.TimeOID:
		return plugin.KindTime, 0
	case pgtype.TimestampOID:
		return plugin.KindTimestamp, 0
	case pgtype.TimestamptzOID:
		return plugin.KindInstant, 0
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID:
		return plugin.KindText, 0
	case pgtype.ByteaOID:
		return plugin.KindBytes, 0
	case pgtype.UUIDOID:
		return plugin.KindUUID, 0
	case pgtype.JSONOID, pgtype.JSONBOID:
		return plugin.KindJSON, 0
	default:
		return plugin.KindNative, 0
	}
}

func (t typeInfo) column(name string) sqlcore.Column {
	const headerSize = 4 // which the modifier of a length or a precision includes
	c := sqlcore.Column{Column: plugin.Column{Name: name, System: system, Type: t.Type}, Base: t.Base}
	c.Kind, c.Bits = kindOf(t.OID)
	switch size := t.Modifier - headerSize; {
	case t.Textual:
		c.Kind = plugin.KindText
	case t.OID == moneyOID:
		c.Precision, c.Scale = moneyDigits, t.MoneyScale
	case c.Kind == plugin.KindText && size > 0:
		c.Length = size
	case c.Kind == plugin.KindDecimal && size > 0:
		c.Precision, c.Scale = size>>16, (size&0x7ff^1024)-1024 // the scale has 11 bits and a sign
	case c.Kind >= plugin.KindTime && c.Kind <= plugin.KindInstant:
		if c.Resolution = time.Microsecond; t.Modifier >= 0 {
			c.Resolution = time.Second / time.Duration(math.Pow10(t.Modifier))
		}
	}
	return c
}

func columnType(c plugin.Column, _ bool) string {
	const longestVarchar, mostDigits = 10 << 20, 1000
	if c.System == system && c.Type != "" {
		return c.Type
	}
	precision := ""
	if c.Resolution >= time.Microsecond {
		precision = fmt.Sprintf("(%.0f)", math.Log10(float64(time.Second/c.Resolution)))
	}
	switch c.Kind {
	case plugin.KindBool:
		return "boolean"
	case plugin.KindInt, plugin.KindUint:
		return integerType(c)
	case plugin.KindFloat32:
		return "real"
	case plugin.KindFloat64:
		return "double precision"
	case plugin.KindDecimal:
		if c.Precision == 0 || c.Precision > mostDigits || c.Scale < 0 || c.Scale > c.Precision {
			return "numeric"
		}
		return fmt.Sprintf("numeric(%d,%d)", c.Precision, c.Scale)
	case plugin.KindDate:
		return "date"
	case plugin.KindTime:
		return "time" + precision
	case plugin.KindTimestamp:
		return "timestamp" + precision
	case plugin.KindInstant:
		return "timestamptz" + precision
	case plugin.KindBytes:
		return "bytea"
	case plugin.KindUUID:
		return "uuid"
	case plugin.KindJSON:
		return "json" // jsonb would change its text
	}
	if c.Length > 0 && c.Length <= longestVarchar {
		return fmt.Sprintf("varchar(%d)", c.Length)
	}
	return "text"
}

func integerType(c plugin.Column) string {
	switch bits := sqlcore.SignedBits(c); {
	case bits <= 16:
		return "smallint"
	case bits <= 32:
		return "integer"
	case bits <= 64:
		return "bigint"
	default:
		return "numeric(20,0)"
	}
}

// special takes the dates and timestamps "infinity" and "-infinity".
func special(c *sqlcore.Column, v plugin.Value) (plugin.Value, bool) {
	if c.Kind != plugin.KindDate && c.Kind != plugin.KindTimestamp && c.Kind != plugin.KindInstant {
		return v, false
	}
	text := strings.ToLower(v.String())
	return plugin.Native(text), text == infinity || text == "-"+infinity
}

const infinity = "infinity"

func isBitString(declared string) bool {
	return declared == "bit" || strings.HasPrefix(declared, "bit(") || strings.HasPrefix(declared, "bit varying")
}
