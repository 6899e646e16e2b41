package plugin

import (
	"fmt"
	"strconv"
	"strings"
)

// A Type is what a user declares a column to be, as in "decimal(12,2)".
type Type struct {
	Kind Kind
	// Precision and Scale limit a decimal, and Length a text or a byte string.
	// Zero means no limit.
	Precision, Scale, Length int
	// Pattern is the Java pattern of a date or time in text, such as "dd/MM/yyyy".
	// Empty means the job's patterns, and ISO 8601.
	Pattern string
}

// Column returns a column of type t.
func (t Type) Column(name string) Column {
	return Column{Name: name, Kind: t.Kind, Precision: t.Precision, Scale: t.Scale, Length: t.Length}
}

// UnmarshalText accepts the name of a kind or its name in DataX or SQL, and
// "decimal(12,2)", "text(40)" and "date(dd/MM/yyyy)".
func (t *Type) UnmarshalText(text []byte) error {
	name, argument, hasArgument := strings.Cut(strings.TrimSpace(string(text)), "(")
	*t = Type{}
	if err := t.Kind.UnmarshalText([]byte(kindName(name))); err != nil || !hasArgument {
		return err
	}
	argument, ok := strings.CutSuffix(argument, ")")
	number := func(text string, lowest, highest int) int {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		ok = ok && err == nil && n >= lowest && n <= highest
		return n
	}
	switch {
	case ok && t.Kind >= KindDate && t.Kind <= KindInstant:
		t.Pattern = argument
		return Formats{Timestamp: argument}.Validate()
	case t.Kind == KindDecimal:
		precision, scale, hasScale := strings.Cut(argument, ",")
		if t.Precision = number(precision, 1, maxExponent); hasScale {
			t.Scale = number(scale, 0, t.Precision)
		}
	case t.Kind == KindText || t.Kind == KindBytes:
		t.Length = number(argument, 1, 1<<31-1)
	default:
		ok = false
	}
	if !ok {
		return fmt.Errorf(`unknown type %q; write brackets as in "decimal(12,2)", "text(40)" or "date(dd/MM/yyyy)"`, text)
	}
	return nil
}

// kindName translates the names that DataX and SQL have for kinds.
func kindName(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "string", "varchar":
		return "text"
	case "long", "integer", "bigint":
		return "int"
	case "double", "float":
		return "float64"
	case "numeric":
		return "decimal"
	case "boolean":
		return "bool"
	case "datetime":
		return "timestamp"
	case "timestamptz":
		return "instant"
	default:
		return name
	}
}
