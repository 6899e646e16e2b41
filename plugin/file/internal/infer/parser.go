package infer

import (
	"bytes"
	"encoding/hex"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A Parser turns the texts of one column into values. It is not safe for concurrent use.
type Parser struct {
	kind     plugin.Kind
	declared *plugin.Converter // nil for an inferred column
	id       [16]byte
	decoded  []byte
	loose    bool
	limited  bool // plugin.Parse would miss a limit or a pattern, or allocate
}

// NewParser returns a parser for c, which came from [Sample.Column].
func NewParser(o driver.ReadOptions, c plugin.Column) (*Parser, error) {
	t, declared := o.Declared(c.Name)
	if !declared {
		return Inferred(c.Kind), nil
	}
	return Declared(c.Name, t, o.Env.Formats, o.Loose)
}

// Inferred returns the parser of a column whose sample had this kind.
func Inferred(kind plugin.Kind) *Parser { return &Parser{kind: kind} }

// Declared returns the parser of a column that is declared as t. A loose one keeps as text
// what does not fit.
func Declared(name string, t plugin.Type, formats plugin.Formats, loose bool) (*Parser, error) {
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
	patterned := formats.Timestamp+formats.Date+formats.Time != "" && IsMoment(t.Kind)
	return &Parser{kind: t.Kind, declared: converter, loose: loose, limited: t.Precision > 0 || t.Length > 0 || t.Kind == plugin.KindUUID || patterned}, err
}

// Kind returns the kind of p's column.
func (p *Parser) Kind() plugin.Kind { return p.kind }

// IsDeclared reports whether a value can fail to fit: the column is declared as more than text.
func (p *Parser) IsDeclared() bool { return p.declared != nil }

// Parse returns the value of text, which is UTF-8 and not NULL. The value may refer to
// text or to p, until the next call.
//
// In a declared column, text that does not fit is a [plugin.BadRecord]. In an inferred one
// nothing fails and nothing is changed: text that might print differently as the column's
// kind becomes a decimal or stays text.
func (p *Parser) Parse(text []byte) (plugin.Value, error) {
	if p.kind == plugin.KindBytes && IsHex(text) {
		return p.Bytes(text), nil
	}
	if p.declared == nil {
		return p.inferred(text), nil
	}
	if !p.limited {
		if v, ok := plugin.Parse(p.kind, text); ok {
			return v, nil
		}
	}
	v, err := p.declared.Convert(plugin.Text(text))
	if err != nil && p.loose {
		return plugin.Text(text), nil
	}
	return v, err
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

// HexPrefix starts bytes as they print.
const HexPrefix = `\x`

// IsHex reports whether text is how bytes print.
func IsHex(text []byte) bool {
	digits, ok := bytes.CutPrefix(text, []byte(HexPrefix))
	return ok && len(digits)%2 == 0 && len(bytes.TrimLeft(digits, "0123456789abcdef")) == 0
}

// Bytes decodes text for which IsHex holds.
func (p *Parser) Bytes(text []byte) plugin.Value {
	p.decoded, _ = hex.AppendDecode(p.decoded[:0], text[len(HexPrefix):])
	return plugin.Bytes(p.decoded)
}
