package file

import (
	"github.com/sluice-etl/sluice/plugin"
)

func (o ReadOptions) declared(name string) (plugin.Type, bool) {
	t, ok := o.Types[name]
	if !ok {
		t, ok = o.Types[otherColumns]
	}
	return t, ok
}

// otherColumns is the name under which Types declares all that it does not name.
const otherColumns = "*"

// A Parser turns the texts of one column into values. It is not safe for concurrent use.
type Parser struct {
	kind     plugin.Kind
	declared *plugin.Converter // nil for an inferred column
	limited  bool              // only the converter can tell whether a value fits
}

// Parser returns a parser for c, which came from [ReadOptions.Column].
func (o ReadOptions) Parser(c plugin.Column) (*Parser, error) {
	t, declared := o.declared(c.Name)
	if !declared {
		return &Parser{kind: c.Kind}, nil
	}
	return declaredParser(c.Name, t, o.Env.Formats)
}

func declaredParser(name string, t plugin.Type, formats plugin.Formats) (*Parser, error) {
	if t.Kind == plugin.KindText && t.Length == 0 || t.Kind == plugin.KindNull {
		return &Parser{kind: plugin.KindText}, nil
	}
	if t.Pattern != "" {
		formats = plugin.Formats{Zone: formats.Zone, Timestamp: t.Pattern}
	}
	converter, err := plugin.NewConverter(plugin.Conversion{
		From:    plugin.Column{Kind: plugin.KindText},
		To:      t.Column(name),
		Formats: formats,
	})
	// A pattern such as yyyy-dd-MM gives ISO 8601 text another meaning.
	patterned := formats.Timestamp+formats.Date+formats.Time != "" && isMoment(t.Kind)
	return &Parser{kind: t.Kind, declared: converter, limited: t.Precision > 0 || t.Length > 0 || patterned}, err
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
