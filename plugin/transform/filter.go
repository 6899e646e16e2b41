package transform

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
	"github.com/sluice-etl/sluice/plugin/transform/internal/columns"
)

// SkipIf filters out the records whose column compares with value as the operator says:
// DataX's dx_filter. The operators are < <= = == != >= > and, for a regular expression that
// must match the whole text, "like" and "not like".
//
// Numbers compare exactly, dates and times with ISO 8601 text or with milliseconds since
// 1970, and all else as text. NULL equals only the value "null", and is neither less nor
// greater than anything, nor like anything.
func SkipIf(column, operator, value string) plugin.Binder[plugin.Record] {
	c, err := newCondition(operator, value)
	if err != nil {
		return explained("filter", func(plugin.Env, plugin.Table) (binding, error) { return binding{}, err })
	}
	return c.on("filter", target{name: column})
}

// A condition says which values are skipped.
type condition struct {
	value   string
	pattern *regexp.Regexp // a match counts as equal
	// Whether a value is skipped that is less than, equal to and greater than the condition's.
	skips     [3]bool
	skipsNull bool
	aboutNull bool // the condition is = null or != null
}

func newCondition(operator, value string) (c condition, err error) {
	if value == "" {
		return c, errors.New("the value to compare with is empty")
	}
	c.value = value
	switch operator = strings.ToLower(strings.TrimSpace(operator)); operator {
	case "<", "<=", ">=", ">":
		c.skips = [3]bool{operator[0] == '<', len(operator) == 2, operator[0] == '>'}
	case "=", "==", "!=":
		equal := operator != "!="
		c.aboutNull = strings.EqualFold(value, "null")
		c.skips, c.skipsNull = [3]bool{!equal, equal, !equal}, equal == c.aboutNull
	case "like", "not like":
		like := operator == "like"
		c.skips, c.skipsNull = [3]bool{!like, like, !like}, !like
		c.pattern, err = compileJavaPattern(value)
	default:
		err = fmt.Errorf("the operator %q is not one of < <= = != >= > like, not like", operator)
	}
	return c, err
}

func (c condition) on(what string, t target) binder {
	return explained(what, func(env plugin.Env, table plugin.Table) (binding, error) {
		index, formats, err := t.find(env, table.Schema)
		if err != nil {
			return binding{}, err
		}
		column := table.Schema[index]
		if _, err := c.comparison(column, formats); err != nil {
			return binding{}, err
		}
		return binding{Table: table, New: func() transformer {
			compare, _ := c.comparison(column, formats)
			return step(func(_ context.Context, rec *plugin.Record) error {
				skip := c.skipsNull
				if v := rec.Get(index); !v.IsNull() {
					order, err := compare(v)
					if err != nil {
						return err
					}
					skip = c.skips[order+1]
				}
				if skip {
					return plugin.ErrSkip
				}
				return nil
			})
		}}, nil
	})
}

// A comparison orders a value that is not NULL against a condition's.
type comparison func(v plugin.Value) (int, error)

func (c condition) comparison(column plugin.Column, formats plugin.Formats) (compare comparison, err error) {
	if err := formats.Validate(); err != nil {
		return nil, err
	}
	isMoment := column.Kind >= plugin.KindDate && column.Kind <= plugin.KindInstant
	switch {
	case c.pattern == nil && columns.Untyped(column):
		return c.byOwnKind(column.Name, formats), nil
	case c.pattern != nil || !isMoment && !arith.IsNumber(column.Kind):
		return c.asText(column, formats), nil
	case c.aboutNull:
		return func(plugin.Value) (int, error) { return 1, nil }, nil
	case isMoment:
		compare, err = c.asMoment(column, formats)
	default:
		compare, err = c.asNumber(column)
	}
	switch {
	case err == nil:
		return compare, nil
	case column.Override != "" && c.skips[0] == c.skips[2]:
		return c.asText(column, formats), nil // such as "n/a" among what looked like numbers
	default:
		return nil, fmt.Errorf("column %q is of kind %s, and cannot be compared with %q", column.Name, column.Kind, c.value)
	}
}

// byOwnKind compares each value as a column of its kind would.
func (c condition) byOwnKind(name string, formats plugin.Formats) comparison {
	var known [plugin.KindNative + 1]comparison
	return func(v plugin.Value) (_ int, err error) {
		if known[v.Kind()] == nil {
			if known[v.Kind()], err = c.comparison(plugin.Column{Name: name, Kind: v.Kind()}, formats); err != nil {
				return 0, plugin.BadRecord("", err)
			}
		}
		return known[v.Kind()](v)
	}
}

func (c condition) asText(column plugin.Column, formats plugin.Formats) comparison {
	toText := converter(plugin.Conversion{To: plugin.Column{Name: column.Name, Kind: plugin.KindText}, Formats: formats})
	value := []byte(c.value)
	return func(v plugin.Value) (_ int, err error) {
		if v.Kind() != plugin.KindBytes {
			v, err = toText.Convert(v)
		}
		switch {
		case err != nil:
			return 0, err
		case c.pattern == nil:
			return bytes.Compare(v.Bytes(), value), nil
		case c.pattern.Match(v.Bytes()):
			return 0, nil
		default:
			return 1, nil
		}
	}
}

func (c condition) asNumber(column plugin.Column) (comparison, error) {
	rules := plugin.Conversion{To: plugin.Column{Name: column.Name, Kind: plugin.KindDecimal}}
	number, err := converter(rules).Convert(plugin.Text(c.value))
	if err != nil {
		return nil, err
	}
	constant, toNumber := arith.NewConstant(number), converter(rules)
	return func(v plugin.Value) (_ int, err error) {
		if !arith.IsNumber(v.Kind()) {
			if v, err = toNumber.Convert(v); err != nil {
				return 0, err
			}
		}
		return constant.Compare(v), nil
	}, nil
}

func (c condition) asMoment(column plugin.Column, formats plugin.Formats) (comparison, error) {
	rules := plugin.Conversion{To: plugin.Column{Name: column.Name, Kind: plugin.KindTimestamp}, Formats: formats, EpochMillis: true}
	if column.Kind == plugin.KindInstant {
		rules.To.Kind = plugin.KindInstant
	}
	toMoment := converter(rules)
	given, isMillis := plugin.Parse(plugin.KindInt, []byte(c.value))
	if !isMillis {
		given = plugin.Text(c.value)
	}
	moment, err := toMoment.Convert(given)
	if err != nil {
		return nil, err
	}
	seconds, nanos := moment.Unix()
	return func(v plugin.Value) (int, error) {
		v, err := toMoment.Convert(v)
		if err != nil {
			return 0, err
		}
		s, n := v.Unix()
		return cmp.Or(cmp.Compare(s, seconds), cmp.Compare(n, nanos)), nil
	}, nil
}
