package mysql

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzTheMembersOfAnEnumAreRead(f *testing.F) {
	f.Add("it's", "a\\,)\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		column("", a)
		escape := strings.NewReplacer("'", "''", `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`).Replace
		got := parseType("enum('" + escape(a) + "','" + escape(b) + "') COLLATE latin1_bin").members()
		if diff := cmp.Diff([]string{a, b}, got); diff != "" {
			t.Error(diff)
		}
	})
}
