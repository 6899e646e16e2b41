package expr_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

func value(kind plugin.Kind, text string) plugin.Value {
	v, ok := plugin.Parse(kind, []byte(text))
	if !ok {
		panic(text + " is no " + kind.String())
	}
	return v
}

// fromParams makes the transformer as a job file would.
func fromParams(params string) (plugin.Binder[plugin.Record], error) {
	b, err := expr.Factories()[0].NewTransformer(func(p any) error { return json.Unmarshal([]byte(params), p) })
	if err != nil {
		return nil, err
	}
	return b.(plugin.Binder[plugin.Record]), nil
}

// apply passes a copy of a record through a transformer.
func apply(t testing.TB, env plugin.Env, b plugin.Binder[plugin.Record], original plugin.Record) (rec plugin.Record, failure string) {
	t.Helper()
	binding, err := b(env, plugin.Table{Schema: original.Schema()})
	if err != nil {
		return rec, "refused: " + err.Error()
	}
	// Twice, to show that nothing is left over from one record for the next.
	step := binding.New()
	var errs [2]error
	var texts [2]string
	for i := range errs {
		rec.CopyFrom(&original)
		errs[i] = step.Transform(t.Context(), &rec)
		texts[i] = fmt.Sprint(rec, errs[i])
	}
	_, rejected := errors.AsType[*plugin.RecordError](errs[0])
	switch {
	case texts[0] != texts[1]:
		t.Fatalf("the first record gave %s, and the second %s", texts[0], texts[1])
	case errors.Is(errs[0], plugin.ErrSkip):
		return rec, "skipped"
	case rejected && rec.String() == original.String():
		return rec, "rejected: " + errs[0].Error()
	case errs[0] != nil || !cmp.Equal(rec.Schema(), binding.Table.Schema):
		t.Fatalf("got %v, %v", rec, errs[0])
	}
	return rec, ""
}

// evaluate returns the value of an expression, with text in quotes, or else why it has none.
// It checks that an expression which works passes the offline check, and that its column
// is true of the value.
func evaluate(t testing.TB, env plugin.Env, in plugin.Record, expression string) string {
	t.Helper()
	rec, failure := apply(t, env, expr.Set("the result", expression), in)
	if failure != "" {
		return failure
	}
	params, _ := json.Marshal(map[string]any{"set": map[string]string{"r": expression}})
	if _, err := fromParams(string(params)); err != nil {
		t.Errorf("%s works, but was refused offline: %v", expression, err)
	}
	v, column := rec.Get(in.Len()), rec.Schema()[in.Len()]
	if _, ok := plugin.Parse(v.Kind(), v.AppendTo(nil)); !ok && !v.IsNull() {
		t.Errorf("%s = %q, which is no %s", expression, v, v.Kind())
	}
	truthful := true
	for i, c := range in.Schema() {
		truthful = truthful && (in.Get(i).IsNull() || in.Get(i).Kind() == c.Kind)
	}
	converter, _ := plugin.NewConverter(plugin.Conversion{To: column})
	if fitted, err := converter.Convert(v); truthful && (err != nil || fitted.Kind() != v.Kind()) {
		t.Errorf("%s = %s %v, which is no value of %+v: %v", expression, v.Kind(), v, column, err)
	}
	if v.Kind() == plugin.KindText {
		return strconv.Quote(v.String())
	}
	return v.String()
}

// check takes lines of the form "expression => result". A result may be the start of a
// failure, followed by some of its words.
func check(t *testing.T, env plugin.Env, rec plugin.Record, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		expression, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := evaluate(t, env, rec, expression)
		right := got == want
		if failure, words, failed := strings.Cut(want, ": "); failed {
			right = strings.HasPrefix(got, failure) && strings.Contains(got, words)
		}
		if !right {
			t.Errorf("%s\n got %s\nwant %s", expression, got, want)
		}
	}
}

type field struct {
	plugin.Column
	v plugin.Value
}

func recordOf(fields ...field) plugin.Record {
	var schema plugin.Schema
	var values []plugin.Value
	for _, f := range fields {
		schema, values = append(schema, f.Column), append(values, f.v)
	}
	return plugin.NewRecord(schema, values...)
}

func typed(name string, v plugin.Value) field {
	return field{plugin.Column{Name: name, Kind: v.Kind()}, v}
}

// everyKind returns a record with a value of each kind, and some NULLs.
func everyKind() plugin.Record {
	return recordOf(
		typed("yes", plugin.Bool(true)),
		field{plugin.Column{Name: "i", Kind: plugin.KindInt, Bits: 32, NotNull: true}, plugin.Int(-7)},
		typed("least", plugin.Int(math.MinInt64)), typed("u", plugin.Uint(math.MaxUint64)),
		typed("single", plugin.Float32(0.1)), typed("f", plugin.Float64(2.675)), typed("nan", plugin.Decimal("NaN")),
		field{plugin.Column{Name: "d", Kind: plugin.KindDecimal, Precision: 5, Scale: 2, NotNull: true}, plugin.Decimal("999.99")},
		field{plugin.Column{Name: "s", Kind: plugin.KindText, Length: 6, NotNull: true, System: "postgres", Type: "varchar(6)"}, plugin.Text("Äb😀,北京")},
		typed("b", plugin.Bytes([]byte{0xff, 0})), typed("day", value(plugin.KindDate, "2024-02-29")),
		typed("clock", value(plugin.KindTime, "10:20:30")), typed("wall", value(plugin.KindTimestamp, "2024-03-09 02:30:00.000001")),
		typed("at", value(plugin.KindInstant, "2024-03-10T01:00:00+08:00")), typed("id", value(plugin.KindUUID, "123e4567-e89b-12d3-a456-426614174000")),
		typed("doc", plugin.JSON(`{"a": 1}`)), typed("mood", plugin.Native("happy")), typed("城市", plugin.Text("北京")),
		field{Column: plugin.Column{Name: "noBool", Kind: plugin.KindBool}}, field{Column: plugin.Column{Name: "noInt", Kind: plugin.KindInt}},
		field{Column: plugin.Column{Name: "noText", Kind: plugin.KindText}},
	)
}
