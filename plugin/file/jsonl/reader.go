package jsonl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// compile parses the paths of f.
func (f Format) compile() (root []string, fields []field, err error) {
	steps, err := parsePath(f.Root)
	if err == nil {
		root, err = rootNames(steps)
	}
	if err != nil {
		return nil, nil, plugin.BadParam("root", "%w", err)
	}
	for i, path := range f.Columns {
		if steps, err = parsePath(path); err == nil && spreads(steps) {
			err = fmt.Errorf(`%q leads to many values; name the array of rows in "root"`, path)
		}
		if err != nil {
			return nil, nil, plugin.BadParam(fmt.Sprintf("columns[%d]", i), "%w", err)
		}
		c := field{name: path, path: steps}
		if len(steps) == 1 {
			c.name = cmp.Or(steps[0].name, path)
		}
		fields = append(fields, c)
	}
	return root, append(fields, f.fields...), nil
}

// A decoder reads files as one schema.
type decoder struct {
	root    []string
	fields  []field
	schema  plugin.Schema
	options driver.ReadOptions
	// idle holds the row parsers of finished ranges, with their buffers.
	idle idle.List[rowParser]
}

// Inspect implements [driver.Format].
func (f Format) Inspect(ctx context.Context, files []*driver.Input, options driver.ReadOptions) (_ driver.Decoder, err error) {
	d := &decoder{options: options}
	if d.root, d.fields, err = f.compile(); err != nil {
		return driver.Decoder{}, err
	}
	if f.Root == "" && d.fields == nil && isRejectsFile(ctx, files[0]) {
		d.root = []string{"record"}
	}
	d.options.Types = map[string]plugin.Type{}
	for _, c := range d.fields {
		if c.declared.Kind != plugin.KindNull {
			d.options.Types[c.name] = c.declared
		}
	}
	maps.Copy(d.options.Types, options.Types)
	if f.dataX {
		d.options.Env.Formats = options.Env.Formats.DataX()
	}
	if d.schema, err = inferSchema(ctx, files, d.root, d.fields, d.options); err != nil {
		return driver.Decoder{}, err
	}
	if _, err := d.newRowParser(); err != nil {
		return driver.Decoder{}, err
	}
	return driver.Decoder{Schema: d.schema, Split: d.split, Read: d.read}, nil
}

func (d *decoder) split(ctx context.Context, in *driver.Input, want int) ([]driver.Range, error) {
	r, err := in.OpenText(ctx, driver.Range{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if lines, err := (&rowFinder{ctx: ctx, r: r, root: d.root}).hasLines(); !lines || err != nil {
		return []driver.Range{{}}, err
	}
	return driver.SplitLines(ctx, in, want)
}

func (d *decoder) read(ctx context.Context, in *driver.Input, part driver.Range, out plugin.Sender[plugin.Record]) (err error) {
	p := d.idle.Take()
	if p == nil {
		if p, err = d.newRowParser(); err != nil {
			return err
		}
	}
	defer d.idle.Put(p)
	return findRows(ctx, in, part, d.root, &p.buf, func(text []byte, line int64, fault error) error {
		out.Mark(line)
		if fault == nil {
			fault = p.parse(text, out.Next())
		}
		if fault != nil {
			return out.Reject(text, fault)
		}
		return out.Emit()
	})
}

// A rowParser turns the rows of one task into records.
type rowParser struct {
	*decoder
	buf     []byte
	scanner scanner
	picker  *picker
	columns []column
	byName  map[string]int
	row     uint64
}

// A column makes values of the tokens of one member.
type column struct {
	// label is the member's name and colon, as they are most likely written.
	label    string
	kind     plugin.Kind
	parser   *infer.Parser
	declared bool
	// lastRow is the last in which the member was met.
	lastRow uint64
}

func (d *decoder) newRowParser() (*rowParser, error) {
	p := &rowParser{decoder: d, picker: newPicker(d.fields), byName: make(map[string]int, len(d.schema))}
	for i, c := range d.schema {
		parser, err := infer.NewParser(d.options, c)
		if err != nil {
			return nil, err
		}
		_, declared := d.options.Declared(c.Name)
		p.columns = append(p.columns, column{label: label(c.Name), kind: c.Kind, parser: parser, declared: declared})
		p.byName[c.Name] = i
	}
	return p, nil
}

func label(name string) string { return string(plugin.Text(name).AppendJSON(nil)) + ":" }

var errUnknownMember = errors.New(`the first rows, which the columns were taken from, have no such member; declare it in "types" on the reader, or set "sampleRows": -1 to look at all rows`)

func (p *rowParser) parse(text []byte, rec *plugin.Record) error {
	rec.Reset(p.schema)
	if p.fields != nil {
		return p.parseFields(text, rec)
	}
	p.row++
	var t token
	s, i := &p.scanner, 0
	for s.open(text, '{'); s.more(); i++ {
		// Members nearly always come in the same order.
		if i >= len(p.columns) || !s.skipName(p.columns[i].label) {
			name := s.readName()
			var known bool
			if i, known = p.byName[string(name)]; !known {
				if s.readValue(&t); t.class != classNull && s.err == nil {
					return plugin.BadRecord(string(name), errUnknownMember)
				}
				continue
			}
		}
		c := &p.columns[i]
		if s.readValue(&t); s.err != nil {
			break
		}
		if c.lastRow == p.row {
			return errRepeated(p.schema[i].Name)
		}
		c.lastRow = p.row
		v, err := c.value(&t)
		if err != nil {
			return err
		}
		rec.Set(i, v)
	}
	return s.err
}

func (p *rowParser) parseFields(text []byte, rec *plugin.Record) error {
	return p.picker.pickRow(text, func(i int, t *token) error {
		v, err := p.columns[i].value(t)
		rec.Set(i, v)
		return err
	})
}

// value returns what t says. Unless the column's type is declared, a token of another sort
// than the column's keeps its own.
func (c *column) value(t *token) (plugin.Value, error) {
	isNumeric := c.kind == plugin.KindInt || c.kind == plugin.KindFloat64 || c.kind == plugin.KindDecimal
	switch {
	case t.class == classNull:
		return plugin.Value{}, nil
	case c.kind == plugin.KindJSON && t.class == classString:
		return plugin.JSON(t.raw), nil
	case c.kind == plugin.KindJSON && !isNonFinite(t.text):
		return plugin.JSON(t.text), nil
	case c.declared:
		return c.parser.Parse(t.text)
	case t.class == classString && (c.kind == plugin.KindText || c.kind == plugin.KindBool || isNumeric || t.onlyLooksLikeBytes()):
		return plugin.Text(t.text), nil
	case t.class == classString:
		return c.parser.Parse(t.text)
	case t.class == classBool:
		return plugin.Bool(t.text[0] == 't'), nil
	case t.class == classNested:
		return plugin.JSON(t.text), nil
	case isNumeric:
		if v, err := c.parser.Parse(t.text); v.Kind() != plugin.KindText {
			return v, err
		}
	}
	return c.number(t.text), nil
}

// number returns a number that has an exponent, is not finite, or is in a column of others.
func (c *column) number(text []byte) plugin.Value {
	if v, exact := plugin.Parse(plugin.KindFloat64, text); exact && c.kind == plugin.KindFloat64 {
		return v
	}
	if v, ok := plugin.Parse(plugin.KindDecimal, text); ok && len(v.Bytes()) <= len(text)+maxZeros {
		return v
	}
	return plugin.JSON(text)
}

// maxZeros is how far an exponent is written out, which is enough for any float.
const maxZeros = 400
