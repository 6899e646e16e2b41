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

// inferred returns text as a value of p's kind if that prints as the same text. Any other
// number in plain form is a decimal, and the rest stays text: nothing is changed on the way
// to a writer of text, and any other converts it or says why it cannot.
func (p *Parser) inferred(text []byte) plugin.Value {
	switch p.kind {
	case plugin.KindText, plugin.KindBytes:
		return plugin.Text(text)
	case plugin.KindDecimal:
	case plugin.KindFloat64:
		// Only printing tells whether a float has a long number's digits, and that is slow.
		if _, plain := plainScale(text); plain && !shortFloat(text) {
			return plugin.Decimal(text)
		} else if v, ok := plugin.Parse(p.kind, text); ok && (plain || printsAs(v, text)) {
			return v
		}
	case plugin.KindUUID:
		if v := p.uuid(text); printsAs(v, text) {
			return v
		}
	default:
		if v, ok := plugin.Parse(p.kind, text); ok && (usualSpelling(p.kind, text) || printsAs(v, text)) {
			return v
		}
	}
	if _, plain := plainScale(text); plain && isNumber(p.kind) {
		return plugin.Decimal(text)
	}
	return plugin.Text(text)
}

func printsAs(v plugin.Value, text []byte) bool {
	var printed [48]byte
	return !v.IsNull() && bytes.Equal(v.AppendTo(printed[:0]), text)
}

// usualSpelling is the short way to printsAs, for most text that has parsed as kind.
func usualSpelling(kind plugin.Kind, text []byte) bool {
	const dateEnd, clockEnd = len("2006-01-02"), len("2006-01-02 15:04:05")
	switch n := len(text); kind {
	case plugin.KindInt:
		return plainInteger(text)
	case plugin.KindBool:
		return string(text) == "true" || string(text) == "false"
	case plugin.KindDate:
		return n == dateEnd && text[4] == '-'
	case plugin.KindTimestamp:
		return n >= clockEnd && text[4] == '-' && text[dateEnd] == ' ' && text[13] == ':' && text[16] == ':' &&
			(n == clockEnd || text[clockEnd] == '.' && text[n-1] != '0')
	default:
		return false
	}
}

// shortFloat reports whether a float surely prints as this plain number: one that is
// short, has no zeros at the end of its fraction, and is too large for an exponent.
func shortFloat(text []byte) bool {
	if len(text) > floatDigits+1 {
		return false
	}
	_, fraction, hasPoint := bytes.Cut(text, []byte{'.'})
	return !hasPoint && len(text) <= floatDigits || hasPoint && text[len(text)-1] != '0' && !bytes.HasPrefix(fraction, []byte("000000"))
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
