package sqlcore

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExpandTables(t *testing.T) {
	for list, want := range map[string][]string{
		"a, b ,":             {"a", "b"},
		"t_[08-10]":          {"t_08", "t_09", "t_10"},
		"db.t[10-9]_x":       {"db.t9_x", "db.t10_x"},
		`"a,b", [1-2]`:       {`"a,b"`, "[1-2]"},
		"(select a, b) q, c": {"(select a, b) q", "c"},
	} {
		got, err := expandTables(list)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", list, err, diff)
		}
	}
	if _, err := expandTables("t[0-999999999]"); err == nil {
		t.Error("a billion tables were accepted")
	}
}

func TestExcerptStopsBeforeText(t *testing.T) {
	if got, want := excerpt("ALTER USER a\n PASSWORD 'canary'"), `"ALTER USER a PASSWORD ..."`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzQuotedNamesReadBack(f *testing.F) {
	f.Add(`a"; drop table t; --`, "b.c, [d]")
	f.Fuzz(func(t *testing.T, schema, table string) {
		d := &Dialect{Quote: DoubleQuote, Fold: LowerASCII}
		_, _ = expandTables(table)
		_, _, _ = d.parseGlob(table)
		name := Name{schema, table}
		if diff := cmp.Diff([]Name{name}, d.spellings(d.QuoteName(name))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
