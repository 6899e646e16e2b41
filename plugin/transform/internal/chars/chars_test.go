package chars_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin/transform/internal/chars"
)

func TestWordsAtATimeAgreeWithCharacters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabets := [][]rune{[]rune("@AMZ[`amz{0\x7f\x00"), []rune("aaaaaaZZZZZéİß北😀")}
	for i := range 5000 {
		runes, alphabet := make([]rune, random.IntN(40)), alphabets[i%2]
		for k := range runes {
			runes[k] = alphabet[random.IntN(len(alphabet))]
		}
		text, count := []byte(string(runes)), len(runes)
		n, last, pad := random.IntN(45), random.IntN(5), string(alphabet[random.IntN(len(alphabet))])
		kept, missing := min(n, count), max(n-count, 0)
		masked := strings.Repeat(pad, count)
		if n+last < count {
			masked = string(runes[:n]) + strings.Repeat(pad, count-n-last) + string(runes[count-last:])
		}
		want := []any{
			count, string(runes[:kept]), string(runes[kept:]), missing,
			">" + strings.ToUpper(string(text)), ">" + strings.ToLower(string(text)),
			">" + strings.Repeat(pad, missing) + string(runes[:kept]), ">" + masked,
		}
		head, tail, lacking := chars.Split(text, n)
		got := []any{
			chars.Count(text), string(head), string(tail), lacking,
			string(chars.AppendCased([]byte(">"), text, true)), string(chars.AppendCased([]byte(">"), text, false)),
			string(chars.AppendPadded([]byte(">"), text, n, []byte(pad), true)), string(chars.AppendMasked([]byte(">"), text, n, last, []byte(pad))),
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%q, %d, %d, %q: %s", text, n, last, pad, diff)
		}
	}
}
