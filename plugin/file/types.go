package file

import (
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A Type declares what a column of text holds.
type Type struct {
	Kind plugin.Kind
	// Precision and Scale limit a decimal. Zero means no limit.
	Precision, Scale int
	// Pattern is the Java pattern of a date or time, such as "dd/MM/yyyy".
	// Empty means the job's patterns, and ISO 8601.
	Pattern string
}

// UnmarshalText accepts the name of a kind, "decimal(12,2)" and "date(dd/MM/yyyy)".
func (t *Type) UnmarshalText(text []byte) error {
	name, argument, hasArgument := strings.Cut(strings.TrimSpace(string(text)), "(")
	*t = Type{}
	if err := t.Kind.UnmarshalText([]byte(kindName(name))); err != nil || !hasArgument {
		return err
	}
	argument, closed := strings.CutSuffix(argument, ")")
	if closed && t.Kind >= plugin.KindDate && t.Kind <= plugin.KindInstant {
		t.Pattern = argument
		return plugin.Formats{Timestamp: argument}.Validate()
	}
	if closed && t.Kind == plugin.KindDecimal {
		_, err := fmt.Sscanf(argument+")", "%d,%d)", &t.Precision, &t.Scale)
		if err == nil && t.Precision > 0 && t.Scale >= 0 && t.Scale <= t.Precision {
			return nil
		}
	}
	return fmt.Errorf(`unknown type %q; only a decimal and a date or time take brackets, as in "decimal(12,2)" and "date(dd/MM/yyyy)"`, text)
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
	case "boolean":
		return "bool"
	case "datetime":
		return "timestamp"
	default:
		return name
	}
}

// A Parser turns the texts of one column into values. It is not safe for concurrent use.
type Parser struct {
	kind     plugin.Kind
	declared *plugin.Converter // nil for an inferred column
	limited  bool              // only the converter can tell whether a value fits
}

// Parser returns a parser for c, which came from [ReadOptions.Column].
func (o ReadOptions) Parser(c plugin.Column) (*Parser, error) {
	t, declared := o.Types[c.Name]
	if !declared {
		return &Parser{kind: c.Kind}, nil
	}
	return declaredParser(c.Name, t, o.Env.Formats)
}

func declaredParser(name string, t Type, formats plugin.Formats) (*Parser, error) {
	if t.Kind == plugin.KindText || t.Kind == plugin.KindNull {
		return &Parser{kind: plugin.KindText}, nil
	}
	if t.Pattern != "" {
		formats = plugin.Formats{Zone: formats.Zone, Timestamp: t.Pattern}
	}
	converter, err := plugin.NewConverter(plugin.Conversion{
		From:    plugin.Column{Kind: plugin.KindText},
		To:      plugin.Column{Name: name, Kind: t.Kind, Precision: t.Precision, Scale: t.Scale},
		Formats: formats,
	})
	// A pattern such as yyyy-dd-MM gives ISO 8601 text another meaning.
	patterned := formats.Timestamp+formats.Date+formats.Time != "" && t.Kind >= plugin.KindDate && t.Kind <= plugin.KindInstant
	return &Parser{kind: t.Kind, declared: converter, limited: t.Precision > 0 || patterned}, err
}

// Parse returns the value of text, which is UTF-8 and not NULL. The value may refer to
// text or to p, until the next call.
//
// In a declared column, text that does not fit is a [plugin.BadRecord]. In an inferred one
// nothing fails and nothing is changed: text that would print differently as the column's
// kind becomes a decimal or stays text.
func (p *Parser) Parse(text []byte) (plugin.Value, error) {
	if p.declared == nil {
		return inferred(p.kind, text), nil
	}
	if !p.limited {
		if v, ok := plugin.Parse(p.kind, text); ok {
			return v, nil
		}
	}
	return p.declared.Convert(plugin.Text(text))
}
