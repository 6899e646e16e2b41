package file

import (
	"bytes"
	"encoding/hex"

	"github.com/sluice-etl/sluice/plugin"
)

// Declared returns the type that Types gives the column called name, if it gives one.
func (o ReadOptions) Declared(name string) (plugin.Type, bool) {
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
	id       [16]byte
	decoded  []byte
	limited  bool // plugin.Parse would miss a limit or a pattern, or allocate
}

// Parser returns a parser for c, which came from [ReadOptions.Column].
func (o ReadOptions) Parser(c plugin.Column) (*Parser, error) {
	t, declared := o.Declared(c.Name)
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
	return &Parser{kind: t.Kind, declared: converter, limited: t.Precision > 0 || t.Length > 0 || t.Kind == plugin.KindUUID || patterned}, err
}

// Parse returns the value of text, which is UTF-8 and not NULL. The value may refer to
// text or to p, until the next call.
//
// In a declared column, text that does not fit is a [plugin.BadRecord]. In an inferred one
// nothing fails and nothing is changed: text that might print differently as the column's
// kind becomes a decimal or stays text.
func (p *Parser) Parse(text []byte) (plugin.Value, error) {
	if p.kind == plugin.KindBytes && isHex(text) {
		return p.bytes(text), nil
	}
	if p.declared == nil {
		return p.inferred(text), nil
	}
	if !p.limited {
		if v, ok := plugin.Parse(p.kind, text); ok {
			return v, nil
		}
	}
	return p.declared.Convert(plugin.Text(text))
}

// inferred returns a value that prints as text.
func (p *Parser) inferred(text []byte) plugin.Value {
	if p.kind == plugin.KindUUID {
		var printed [uuidLength]byte
		if v := p.uuid(text); !v.IsNull() && bytes.Equal(v.AppendTo(printed[:0]), text) {
			return v
		}
	}
	return plugin.Verbatim(p.kind, text)
}

// uuid decodes the digits of text without allocating, and returns NULL if it cannot.
func (p *Parser) uuid(text []byte) plugin.Value {
	if len(text) != uuidLength {
		return plugin.Value{}
	}
	id := p.id[:0]
	for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		id, _ = hex.AppendDecode(id, group) // What is no digit shows when the value is printed.
	}
	return plugin.UUID(&p.id)
}

const hexPrefix = `\x`

// isHex reports whether text is how bytes print.
func isHex(text []byte) bool {
	digits, ok := bytes.CutPrefix(text, []byte(hexPrefix))
	return ok && len(digits)%2 == 0 && len(bytes.TrimLeft(digits, "0123456789abcdef")) == 0
}

// bytes decodes text for which isHex holds.
func (p *Parser) bytes(text []byte) plugin.Value {
	p.decoded, _ = hex.AppendDecode(p.decoded[:0], text[len(hexPrefix):])
	return plugin.Bytes(p.decoded)
}
