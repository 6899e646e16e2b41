package expr_test

import (
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

// prepared returns a func that passes the record through a transformer.
func prepared(t testing.TB, b plugin.Binder[plugin.Record], original plugin.Record) func() {
	t.Helper()
	binding, err := b(plugin.Env{}, plugin.Table{Schema: original.Schema()})
	if err != nil {
		t.Fatal(err)
	}
	var rec plugin.Record
	step, ctx := binding.New(), t.Context()
	return func() {
		rec.CopyFrom(&original)
		_ = step.Transform(ctx, &rec)
	}
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	m := readManual(t)
	for _, example := range m.examples {
		// matches allocates nothing either, but the race detector empties its pool.
		if example[1] == "rejected" || strings.Contains(example[0], "regex") || strings.Contains(example[0], "matches") || strings.Contains(example[0], "try(") {
			continue
		}
		if allocs := testing.AllocsPerRun(20, prepared(t, expr.Set("r", example[0]), m.record)); allocs > 0 {
			t.Errorf("%s: %v allocations", example[0], allocs)
		}
	}
}

func BenchmarkExpr(b *testing.B) {
	rec := readManual(b).record
	for name, params := range map[string]string{
		"nothing":              `{"filter": "true"}`,
		"filter":               `{"filter": "price > 10"}`,
		"filter and substring": `{"filter": "price > 10 and quantity < 5", "set": {"email": "substr(email, 0, 8)"}}`,
		"integers":             `{"set": {"r": "id * quantity + 1"}}`,
		"decimals":             `{"set": {"r": "round(price * quantity * 1.19, 2)"}}`,
		"quotient":             `{"set": {"r": "round(price / quantity, 2)"}}`,
		"text":                 `{"set": {"r": "upper(trim(name)) + '!'"}}`,
		"dates":                `{"set": {"r": "dateTrunc(created, 'month')"}}`,
	} {
		b.Run(name, func(b *testing.B) {
			binder, err := fromParams(params)
			if err != nil {
				b.Fatal(err)
			}
			run := prepared(b, binder, rec)
			for b.Loop() {
				run()
			}
		})
	}
}
