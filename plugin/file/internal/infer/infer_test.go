package infer

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Whatever type the first value suggests, any later one comes out as it went in.
func FuzzInferenceKeepsText(f *testing.F) {
	firsts := []string{"1", "1.50", "1e-07", "true", "2024-03-05", "10:00:00", "2024-03-05 10:00:00", "2024-03-05T10:00:00Z", "123e4567-e89b-12d3-a456-426614174000"}
	for i := range firsts {
		for _, late := range append([]string{
			"00501", "+5", "-0", "1.0", "1.10", "0.10000000000000001", "1E5", "0.0000001", "100000000000000000000000", "n/a", "TRUE", "nan", "2024/3/5", "-2024-03-05",
			"2024-03-05T10:00:00", "2024-03-05 10:00:00.50", "2024-03-05 10:00:00+00", "2024-03-05 10:00", "1:00:00", "123E4567-E89B-12D3-A456-426614174000", " 1",
		}, firsts...) {
			f.Add(uint8(i), late)
		}
	}
	f.Fuzz(func(t *testing.T, first uint8, late string) {
		var seen Sample
		seen.Observe([]byte(firsts[int(first)%len(firsts)]))
		if got := Inferred(seen.Kind()).inferred([]byte(late)); got.String() != late {
			t.Errorf("as %s, %q became %q", seen.Kind(), late, got)
		}
		if late != "" {
			seen.Observe([]byte(late))
		}
	})
}

func TestColumnNames(t *testing.T) {
	if diff := cmp.Diff([]string{"a", "column2_2", "a_3", "a_2", "column2", "a_4"}, ColumnNames([]string{"a", "", "a", "a_2", "column2", "a"})); diff != "" {
		t.Error(diff)
	}
}
