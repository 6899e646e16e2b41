package jobfile

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mitchellh/mapstructure"

	"github.com/sluice-etl/sluice/internal/jobfile/param"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
	"github.com/sluice-etl/sluice/plugin"
)

// decode fills the struct that target points to from n. A value with a fault is reported
// and left zero. The error is for a struct that no file could fill.
//
// Left to itself, mapstructure would print passwords in its errors, turn 1.9 into 1 and
// know no line. So it is handed nodes, and the hook opens each one as the walk reaches it.
func (f *findings) decode(n *tree.Node, target any) error {
	d := decoder{f, map[*tree.Node][]param.Field{}, map[reflect.Type][]param.Field{}}
	walk, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:     target,
		TagName:    "param",
		Squash:     true,
		MatchName:  func(key, field string) bool { return key == field },
		DecodeHook: mapstructure.DecodeHookFuncValue(d.open),
	})
	if err != nil {
		return err
	}
	return walk.Decode(n)
}

type decoder struct {
	*findings
	// params holds the keys of each object that has been opened.
	params map[*tree.Node][]param.Field
	byType map[reflect.Type][]param.Field
}

// raw is a value that is decoded later, or never.
type raw struct{ node *tree.Node }

// UnmarshalJSON marks raw as taking any shape; the decoder sets the node itself.
func (*raw) UnmarshalJSON([]byte) error { return nil }

func (d decoder) open(from, to reflect.Value) (any, error) {
	n, isNode := from.Interface().(*tree.Node)
	t := to.Type()
	if !isNode || t.Kind() == reflect.Pointer {
		return from.Interface(), nil
	}
	if t == reflect.TypeFor[raw]() {
		return raw{n}, nil
	}
	value := reflect.New(t)
	var err error
	switch s := param.ShapeOf(t); {
	case s == param.JSON:
		d.ordered[n] = true
		err = value.Interface().(json.Unmarshaler).UnmarshalJSON(n.AppendJSON(nil))
	case s == param.Any:
		plain := json.NewDecoder(bytes.NewReader(n.AppendJSON(nil)))
		plain.UseNumber()
		err = plain.Decode(value.Interface())
	case s == param.List:
		return n.Items(), nil
	case (s == param.Object || s == param.ObjectOrText) && n.Kind == tree.Object:
		return d.fields(n, t), nil
	case s == param.Map && n.Kind == tree.Object:
		members := make(map[string]*tree.Node, len(n.Children))
		for _, member := range n.Children {
			members[member.Name] = member
		}
		return members, nil
	case s == param.Object:
		err = fmt.Errorf("want an object with keys such as %s, not %v", someOf(param.Keys(param.Of(t))), n.Kind)
	case s == param.Map || !n.Scalar():
		err = fmt.Errorf("want %s, not %v", wanted(s), n.Kind)
	default:
		d.secret[n] = s == param.Secret
		err = setScalar(value.Elem(), s, n.Text)
	}
	if err != nil {
		d.pluginFault(n, err)
		value.Elem().SetZero()
	}
	return value.Elem().Interface(), nil
}

// fields checks an object's keys, and returns its members under the names of their fields.
func (d decoder) fields(n *tree.Node, t reflect.Type) map[string]*tree.Node {
	if d.byType[t] == nil {
		d.byType[t] = param.Of(t)
	}
	params := d.byType[t]
	d.params[n] = params
	var unknown []*tree.Node
	unset := param.Keys(slices.DeleteFunc(slices.Clone(params), param.Field.Idle))
	fields := make(map[string]*tree.Node, len(params))
	for _, member := range n.Children {
		i := slices.IndexFunc(params, func(p param.Field) bool { return p.Key == member.Name })
		unset = slices.DeleteFunc(unset, func(key string) bool { return key == member.Name })
		switch {
		case i < 0:
			unknown = append(unknown, member)
		case params[i].Idle():
			d.idleKey(member, params[i])
		case !absent(member, params[i].Type):
			fields[params[i].Name] = member
		}
	}
	for _, member := range unknown {
		d.unknownKey(member, unset)
	}
	for _, p := range params {
		if member := fields[p.Name]; p.Required && (member == nil || member.Empty() && member.Kind != tree.Object) {
			d.faultBelow(n, p.Key, "is required%s", inBrackets(p.Doc))
		}
	}
	return fields
}

// absent reports whether n is null, or the "" of a form that was not filled in.
func absent(n *tree.Node, t reflect.Type) bool {
	takesText := slices.Contains([]param.Shape{param.Text, param.Secret, param.JSON, param.Any}, param.ShapeOf(t))
	return n.Kind == tree.Null || n.Kind == tree.String && n.Text == "" && !takesText
}

func setScalar(v reflect.Value, s param.Shape, text string) error {
	var err error
	switch trimmed := strings.TrimSpace(text); {
	case s == param.Syntax, s == param.ObjectOrText:
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	case s == param.Text, s == param.Secret:
		v.SetString(text)
	case s == param.Bool:
		v.SetBool(strings.EqualFold(trimmed, "true"))
		if !v.Bool() && !strings.EqualFold(trimmed, "false") {
			err = strconv.ErrSyntax
		}
	case s == param.Duration:
		var duration time.Duration
		if duration, err = time.ParseDuration(trimmed); duration < 0 {
			err = strconv.ErrRange
		}
		v.SetInt(int64(duration))
	case v.CanInt():
		var number int64
		number, err = strconv.ParseInt(trimmed, 10, v.Type().Bits())
		v.SetInt(number)
	case v.CanUint():
		var number uint64
		number, err = strconv.ParseUint(trimmed, 10, v.Type().Bits())
		v.SetUint(number)
	default:
		var number float64
		if number, err = strconv.ParseFloat(trimmed, v.Type().Bits()); math.IsNaN(number) || math.IsInf(number, 0) {
			err = strconv.ErrRange
		}
		v.SetFloat(number)
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%q is out of range", text)
	case err != nil:
		return fmt.Errorf("want %s, not %q", wanted(s), text)
	}
	return nil
}

// pluginFault reports what a plugin's own code found wrong with n.
func (f *findings) pluginFault(n *tree.Node, err error) {
	var found []Note
	masker := f.masker(n)
	for _, fault := range paramErrors("", err) {
		if note := f.note(n, fault.Key, "%s", masker.Replace(fault.Err.Error())); !f.follows(note.Key) {
			found = append(found, note)
		}
	}
	// Only now, so that the plugin's faults do not hide each other.
	for _, note := range found {
		f.faults = append(f.faults, note)
		f.excuse(note.Key)
	}
}

// paramErrors takes joined errors apart, and gives each its key below base.
func paramErrors(base string, err error) (faults []plugin.ParamError) {
	switch e := err.(type) { //nolint:errorlint // errors.As would find only the first of several
	case *plugin.ParamError:
		return paramErrors(tree.JoinPath(base, e.Key), e.Err)
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			faults = append(faults, paramErrors(base, part)...)
		}
		return faults
	default:
		return []plugin.ParamError{{Key: base, Err: err}}
	}
}

func wanted(s param.Shape) string {
	return cmp.Or(map[param.Shape]string{
		param.Bool: "true or false", param.Integer: "a whole number", param.Number: "a number", param.Map: "an object", param.ObjectOrText: "an object or text",
		param.Duration: `a duration with its unit, such as "90s" or "2h"`,
	}[s], "text")
}

func someOf(keys []string) string { return strings.Join(keys[:min(len(keys), 3)], ", ") }

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + strings.TrimSuffix(text, ".") + ")"
}
