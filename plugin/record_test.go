package plugin_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
)

func schemaNamed(names ...string) plugin.Schema {
	schema := make(plugin.Schema, len(names))
	for i, name := range names {
		schema[i].Name = name
	}
	return schema
}

func TestRecordActsLikeASliceOfValues(t *testing.T) {
	random := seededRandom()
	var rec plugin.Record
	var model []plugin.Value
	for step := range 50_000 {
		switch op := random.IntN(20); {
		case op == 0 || len(model) == 0:
			model = make([]plugin.Value, random.IntN(8))
			rec.Recycle()
			rec.Reset(make(plugin.Schema, len(model)))
		case op == 1:
			from := make([]int, random.IntN(10))
			next := make([]plugin.Value, len(from))
			for i := range from {
				if from[i] = random.IntN(len(model)+1) - 1; from[i] >= 0 {
					next[i] = model[from[i]]
				}
			}
			rec.Reshape(make(plugin.Schema, len(from)), from)
			model = next
		case op == 2:
			old := rec
			rec = plugin.Record{}
			rec.CopyFrom(&old)
			old.Reset(make(plugin.Schema, 1))
			old.Set(0, plugin.Text("written over the original"))
		case op == 3:
			model = append(model, make([]plugin.Value, random.IntN(3))...)
			rec.Extend(make(plugin.Schema, len(model)))
		case op < 6:
			to, from := random.IntN(len(model)), random.IntN(len(model))
			rec.Set(to, rec.Get(from))
			model[to] = model[from]
		default:
			i := random.IntN(len(model))
			model[i] = spelledValues[random.IntN(len(spelledValues))].v
			rec.Set(i, model[i])
		}
		if rec.Len() != len(model) || len(rec.Schema()) != len(model) {
			t.Fatalf("step %d: %d columns, want %d", step, rec.Len(), len(model))
		}
		for i, want := range model {
			if got := rec.Get(i); got != want {
				t.Fatalf("step %d: column %d is %v, want %v", step, i, got, want)
			}
		}
	}
}

func TestRecordCopiesWhatIsSetAndKeepsWhatWasGot(t *testing.T) {
	lent := []byte("first")
	rec := plugin.NewRecord(schemaNamed("a"), plugin.Text(lent))
	copy(lent, "XXXXX")
	got := rec.Get(0)
	rec.Set(0, plugin.Text(strings.Repeat("second", 100)))
	if got.String() != "first" {
		t.Errorf("got %q", got)
	}
}

func TestRecordRendersAndCompares(t *testing.T) {
	schema := schemaNamed("id", `na"me`, "note")
	rec := plugin.NewRecord(schema, plugin.Int(7), plugin.Text("Ada"))
	encoded, err := json.Marshal(rec)
	if err != nil {
		t.Fatal(err)
	}
	id, found := rec.Lookup("ID")
	_, foundOther := rec.Lookup("other")
	got := []any{
		rec.String(), string(encoded), id, found, foundOther, rec.ByteSize(),
		rec.Equal(plugin.NewRecord(schema, plugin.Int(7), plugin.Text("Ada"))),
		rec.Equal(plugin.NewRecord(schema, plugin.Int(7), plugin.Text("Ada"), plugin.Text(""))),
		rec.Equal(plugin.NewRecord(schema[:2], plugin.Int(7), plugin.Text("Ada"))),
	}
	want := []any{`id=7 na"me=Ada note=NULL`, `{"id":7,"na\"me":"Ada","note":null}`, plugin.Int(7), true, false, 27, true, false, false}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecycledRecordKeepsOnlyBuffersThatItUses(t *testing.T) {
	schema, swap := schemaNamed("a", "b"), []int{1, 0}
	small, large := plugin.Text("small"), plugin.Text(strings.Repeat("x", 1<<20))
	var rec plugin.Record
	allocs := func(values ...plugin.Value) float64 {
		return testing.AllocsPerRun(5, func() {
			for _, v := range values {
				rec.Recycle()
				rec.Reset(schema)
				rec.Set(0, v)
				rec.Reshape(schema, swap)
			}
		})
	}
	if n := allocs(small) + allocs(large); n > 0 {
		t.Errorf("%v allocations for rows of a steady size", n)
	}
	if allocs(large, small, small) == 0 {
		t.Error("a megabyte was kept for small rows")
	}
}
