package arith_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
)

// rat reads a number or a fraction.
func rat(v plugin.Value) *big.Rat {
	top, bottom, divided := strings.Cut(strings.Trim(v.String(), "()"), "/")
	r, _ := new(big.Rat).SetString(top)
	if divided {
		r.Quo(r, rat(plugin.Decimal(bottom)))
	}
	return r
}

// wellFormed matches a plain decimal, or a fraction.
var wellFormed = regexp.MustCompile(`^(-?(0|[1-9]\d*)(\.\d+)?|\(-?\d+(\.\d+)?/[1-9]\d*\))$`)

func randomOperand(random *rand.Rand) plugin.Value {
	digits := func(most int) string {
		alphabet := []string{"0123456789", "0123456789", "9", "0", "05", "125"}[random.IntN(6)]
		b := make([]byte, 1+random.IntN(most))
		for i := range b {
			b[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(b)
	}
	switch random.IntN(8) {
	case 0:
		return plugin.Int([]int64{0, 1, -1, 2, math.MinInt64, math.MaxInt64, 1 << 32, -1 << 31, 3037000500}[random.IntN(9)])
	case 1:
		return plugin.Int(int64(random.Uint64()) >> random.IntN(64))
	case 2:
		return plugin.Uint(random.Uint64() >> random.IntN(64))
	case 3:
		if v, err := new(arith.Calculator).Apply('/', randomOperand(random), randomOperand(random)); err == nil {
			return v
		}
	}
	most := []int{2, 9, 18, 45}[random.IntN(4)]
	v, _ := plugin.Parse(plugin.KindDecimal, []byte([]string{"", "-"}[random.IntN(2)]+digits(most)+[]string{"", "." + digits(most)}[random.IntN(2)]))
	return v
}

// expected returns a op b, or nil if there is none.
func expected(op arith.Operator, a, b *big.Rat) *big.Rat {
	r := new(big.Rat)
	switch {
	case op == '+':
		return r.Add(a, b)
	case op == '-':
		return r.Sub(a, b)
	case op == '*':
		return r.Mul(a, b)
	case op == '^' && (a.Sign() != 0 || b.Sign() >= 0):
		n := new(big.Int).Abs(b.Num())
		if r.SetFrac(new(big.Int).Exp(a.Num(), n, nil), new(big.Int).Exp(a.Denom(), n, nil)); b.Sign() < 0 {
			r.Inv(r)
		}
		return r
	case op == '^' || b.Sign() == 0:
		return nil
	case op == '/':
		return r.Quo(a, b)
	default:
		r.Quo(a, b)
		r.SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
		return r.Sub(a, r.Mul(r, b))
	}
}

func TestArithmeticAgreesWithMathBig(t *testing.T) {
	random := rand.New(rand.NewPCG(2024, 305))
	var c arith.Calculator
	for range 30_000 {
		op, a, b := arith.Operator("+-*/%^"[random.IntN(6)]), randomOperand(random), randomOperand(random)
		if op == '^' {
			b = plugin.Int(random.Int64N(11) - 4)
		}
		want, kind := expected(op, rat(a), rat(b)), plugin.KindDecimal
		if a.Kind() == plugin.KindInt && b.Kind() == plugin.KindInt && op != '/' && op != '^' {
			if kind = plugin.KindInt; want != nil && !want.Num().IsInt64() {
				want = nil
			}
		}
		got, err := c.Apply(op, a, b)
		if (err == nil) != (want != nil) {
			t.Fatalf("%v %c %v = %v, %v; want %v", a, op, b, got, err, want)
		}
		if err != nil {
			continue
		}
		_, ends := want.FloatPrec()
		negativeZero := want.Sign() == 0 && got.String()[0] == '-'
		if got.Kind() != kind || !wellFormed.MatchString(got.String()) || negativeZero || rat(got).Cmp(want) != 0 || ends != (arith.Settle(got) == nil) {
			t.Fatalf("%v %c %v = %s %v; want %v", a, op, b, got.Kind(), got, want)
		}
	}
}

func TestRoundingAgreesWithMathBig(t *testing.T) {
	random := rand.New(rand.NewPCG(2024, 305))
	var c arith.Calculator
	for range 30_000 {
		v, places, rounding := randomOperand(random), random.IntN(26)-5, arith.Rounding(random.IntN(4))
		unit := expected('^', big.NewRat(10, 1), big.NewRat(int64(-places), 1))
		units := new(big.Rat).Quo(rat(v), unit)
		whole := new(big.Int)
		switch rounding {
		case arith.HalfAwayFromZero:
			whole.SetString(units.FloatString(0), 10)
		case arith.TowardZero:
			whole.Quo(units.Num(), units.Denom())
		case arith.Down:
			whole.Div(units.Num(), units.Denom())
		case arith.Up:
			whole.Neg(whole.Div(whole.Neg(units.Num()), units.Denom()))
		}
		exact := units.Mul(units.SetInt(whole), unit)
		want, fits := exact.FloatString(max(places, 0)), true
		if v.Kind() != plugin.KindDecimal {
			want, fits = exact.FloatString(0), v.Kind() == plugin.KindInt && exact.Num().IsInt64() || v.Kind() == plugin.KindUint && exact.Num().IsUint64()
		}
		if got, err := c.Round(v, places, rounding); fits != (err == nil) || fits && (got.String() != want || got.Kind() != v.Kind()) {
			t.Fatalf("%v to %d places, rounding %d = %v, %v; want %s", v, places, rounding, got, err, want)
		}
	}
}

func TestComparisonAndFloatsAgreeWithMathBig(t *testing.T) {
	random := rand.New(rand.NewPCG(2024, 305))
	var c arith.Calculator
	for range 20_000 {
		a, b := randomOperand(random), randomOperand(random)
		nearest, _ := rat(a).Float64()
		if got := c.Float(a); got != nearest {
			t.Fatalf("Float(%v) = %v, want %v", a, got, nearest)
		}
		switch random.IntN(5) {
		case 0:
			b, _ = new(arith.Calculator).Apply('*', a, plugin.Decimal("1.00"))
		case 1:
			b = plugin.Float64(nearest)
		case 2:
			if math.Abs(nearest) < math.MaxFloat32 {
				b = plugin.Float32(float32(nearest))
			}
		}
		want := rat(a).Cmp(rat(b))
		if got := [...]int{c.Compare(a, b), -c.Compare(b, a), arith.NewConstant(b).Compare(a), -arith.NewConstant(a).Compare(b)}; got != [...]int{want, want, want, want} {
			t.Fatalf("%s %v against %s %v = %v, want %d", a.Kind(), a, b.Kind(), b, got, want)
		}
	}
}

func TestNaNAndInfinitiesHaveTheirPlace(t *testing.T) {
	ascending := [][]plugin.Value{
		{plugin.Decimal("-Infinity"), plugin.Float64(math.Inf(-1))},
		{plugin.Decimal("-0.00"), plugin.Float64(math.Copysign(0, -1)), plugin.Int(0), plugin.Decimal("0")},
		{plugin.Decimal("1" + strings.Repeat("0", 20_000))},
		{plugin.Decimal("Infinity"), plugin.Float32(float32(math.Inf(1)))},
		{plugin.Decimal("NaN"), plugin.Float64(math.NaN())},
	}
	var c arith.Calculator
	for i, left := range ascending {
		for j, right := range ascending {
			for _, a := range left {
				for _, b := range right {
					if want := max(min(i-j, 1), -1); c.Compare(a, b) != want || arith.NewConstant(b).Compare(a) != want {
						t.Errorf("%.20s against %.20s: want %d", a, b, want)
					}
				}
			}
		}
	}
}

func TestPlacesAndLimits(t *testing.T) {
	d := plugin.Decimal[string]
	for _, tc := range []struct {
		a    plugin.Value
		op   arith.Operator
		b    plugin.Value
		want string
	}{
		{d("1.50"), '+', d("1.5"), "3.00"},
		{d("1.50"), '*', d("2.0"), "3.000"},
		{d("10.00"), '/', plugin.Int(4), "2.50"},
		{d("100000000000000000000.00"), '/', plugin.Int(4), "25000000000000000000.00"},
		{plugin.Int(100), '/', d("0.5"), "200"},
		{plugin.Int(1), '/', plugin.Int(1 << 30), "0.000000000931322574615478515625"},
		{d("1.5"), '^', d("2.0"), "2.25"},
		{d("NaN"), '+', plugin.Int(1), "NaN"},
		{plugin.Int(1), '/', d("-Infinity"), "0"},
		{d("1.10"), '%', d("Infinity"), "1.10"},
		{plugin.Float32(0.5), '^', d("-0.5"), "1.414213562373095"},
		{plugin.Int(2), '^', d("0.5"), "only whole powers"},
		{plugin.Int(2), '^', plugin.Int(1 << 40), "more than 10000 digits"},
		{plugin.Int(10), '^', plugin.Int(10_001), "more than 10000 digits"},
		{d(strings.Repeat("9", 20_000)), '+', plugin.Int(1), "more than 10000 digits"},
		{plugin.Float64(1e308), '*', plugin.Int(10), "no finite number"},
		{plugin.Float64(1), '/', plugin.Int(0), "division by zero"},
	} {
		got, err := new(arith.Calculator).Apply(tc.op, tc.a, tc.b)
		if err == nil && got.String() != tc.want && got.Kind() != plugin.KindFloat64 || err == nil && !strings.HasPrefix(got.String(), tc.want) || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.30s %c %v = %.30s, %v; want %s", tc.a, tc.op, tc.b, got, err, tc.want)
		}
	}
}
