package jsonl

import (
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// A field is a column that was asked for.
type field struct {
	name     string
	path     []step
	constant *token      // in place of path
	declared plugin.Type // zero to infer it
}

// A picker finds the values of all fields in one pass over a row. Pickers form the tree
// of the fields' paths.
type picker struct {
	fields    []int // whose paths end here
	constants map[int]*token
	members   map[string]*picker
	elements  map[int]*picker

	scanner scanner
	item    token
	// A picker counts its visits, and each below it notes the last that reached it.
	visit, reached uint64
}

func newPicker(fields []field) *picker {
	root := &picker{constants: map[int]*token{}}
	for i, f := range fields {
		if f.constant != nil {
			root.constants[i] = f.constant
			continue
		}
		p := root
		for _, s := range f.path {
			if s.index == byName {
				p = pickerAt(&p.members, s.name)
			} else {
				p = pickerAt(&p.elements, s.index)
			}
		}
		p.fields = append(p.fields, i)
	}
	return root
}

func pickerAt[K comparable](pickers *map[K]*picker, key K) *picker {
	if *pickers == nil {
		*pickers = map[K]*picker{}
	}
	if (*pickers)[key] == nil {
		(*pickers)[key] = new(picker)
	}
	return (*pickers)[key]
}

// A fieldFunc is lent the value of a field.
type fieldFunc func(field int, t *token) error

// pickRow passes to take each field that row has.
func (p *picker) pickRow(row []byte, take fieldFunc) error {
	for i, t := range p.constants {
		if err := take(i, t); err != nil {
			return err
		}
	}
	opener := byte('{')
	if p.members == nil && p.elements != nil {
		opener = '['
	}
	if err := p.pickWithin(row, opener, take); err != nil || p.fields == nil {
		return err
	}
	p.scanner.at = 0
	p.scanner.readValue(&p.item)
	return p.takeOwn(&p.item, take)
}

func (p *picker) takeOwn(t *token, take fieldFunc) error {
	for _, i := range p.fields {
		if err := take(i, t); err != nil {
			return err
		}
	}
	return nil
}

func (p *picker) pickWithin(text []byte, opener byte, take fieldFunc) error {
	s, t := &p.scanner, &p.item
	p.visit++
	s.open(text, opener)
	for index := 0; s.more(); index++ {
		var name []byte
		below := p.elements[index]
		if opener == '{' {
			name = s.readName()
			below = p.members[string(name)]
		}
		if s.readValue(t); below == nil || s.err != nil {
			continue
		}
		if below.reached == p.visit {
			return errRepeated(string(name))
		}
		below.reached = p.visit
		err := below.takeOwn(t, take)
		if first := t.raw[0]; err == nil && (first == '{' && below.members != nil || first == '[' && below.elements != nil) {
			err = below.pickWithin(t.raw, first, take)
		}
		if err != nil {
			return err
		}
	}
	return s.err
}

func errRepeated(name string) error { return fmt.Errorf("it has two members called %q", name) }
