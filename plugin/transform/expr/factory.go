package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// Factories returns the transformer that job files call "expr".
func Factories() []plugin.Factory {
	return []plugin.Factory{plugin.TransformerFactory("expr", "Filters records and computes columns with expressions.", params.build)}
}

type params struct {
	Filter string      `doc:"Keeps the records for which this expression is true." example:"\"amount > 0\""`
	Set    assignments `doc:"Maps columns to expressions. They see the record as it came in, and the new columns before them. New columns come last, in this order."`
}

// assignments is a JSON object whose order matters.
type assignments []struct{ column, expression string }

func (a *assignments) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return errors.New(`must map columns to expressions, as in {"total": "price * quantity"}`)
	}
	for decoder.More() {
		column, err := decoder.Token()
		if err != nil {
			return err
		}
		value, err := decoder.Token()
		if _, nested := value.(json.Delim); err != nil || nested {
			return fmt.Errorf("the expression for %q must be a string", column)
		}
		if value == nil {
			value = "nil"
		}
		*a = append(*a, struct{ column, expression string }{fmt.Sprint(column), fmt.Sprint(value)})
	}
	return nil
}

// build finds what is wrong whatever the schema: syntax, functions and their arguments.
func (p params) build() (plugin.Transformer[plugin.Record], error) {
	if p.Filter == "" && len(p.Set) == 0 {
		return nil, plugin.BadParam("filter", `give "filter", "set" or both`)
	}
	var faults []error
	check := func(key, text string, use func(*compiler, *node) *node) *expression {
		e, err := parse(text)
		if err == nil {
			c := &compiler{setting: setting{offline: true}, machine: new(machine)}
			use(c, c.compileRoot(e))
			err = c.err
		}
		if err != nil {
			faults = append(faults, &plugin.ParamError{Key: key, Err: err})
		}
		return e
	}
	var result program
	if p.Filter != "" {
		result.filter = check("filter", p.Filter, (*compiler).condition)
	}
	for _, a := range p.Set {
		result.set = append(result.set, assignment{a.column, check("set."+a.column, a.expression, (*compiler).settled)})
	}
	return plugin.Binder[plugin.Record](result.bind), errors.Join(faults...)
}
