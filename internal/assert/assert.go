// Package assert holds the checks that the tests of every package make.
package assert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// NoError ends the test if err is set.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal reports a difference, after any words that say what was compared.
func Equal[T any](t testing.TB, got, want T, what ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.3000s", strings.Join(what, " "), diff)
	}
}

// Mentions reports each of the words that got, printed, lacks.
func Mentions[T any](t testing.TB, got T, words ...string) {
	t.Helper()
	text := fmt.Sprint(got)
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in: %.2000s", word, text)
		}
	}
}
