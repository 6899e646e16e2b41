package expr_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

// randomSum returns an expression over the columns i, d and noInt, and its value: nil for NULL.
func randomSum(random *rand.Rand, depth int) (string, *big.Rat) {
	if depth == 0 {
		n := random.Int64N(2000)
		texts := []string{"i", "d", "noInt", fmt.Sprintf("%d.%02d", n/100, n%100), "3"}
		choice := random.IntN(len(texts))
		return texts[choice], []*big.Rat{big.NewRat(-7, 1), big.NewRat(99999, 100), nil, big.NewRat(n, 100), big.NewRat(3, 1)}[choice]
	}
	left, a := randomSum(random, depth-1)
	right, b := randomSum(random, random.IntN(depth))
	switch op := random.IntN(7); {
	case op == 4 && a != nil:
		return fmt.Sprintf("coalesce(%s, %s)", left, right), a
	case op == 4:
		return fmt.Sprintf("coalesce(%s, %s)", left, right), b
	case op == 5:
		if a == nil || b == nil || a.Cmp(b) >= 0 {
			a = b
		}
		return fmt.Sprintf("(let x = %s; let y = %s; x < y ? x : y)", left, right), a
	case op == 6:
		if a != nil {
			a, _ = new(big.Rat).SetString(a.FloatString(1))
		}
		return fmt.Sprintf("round(%s, 1)", left), a
	case op == 3 && b != nil && b.Sign() == 0:
		return left, a
	case a == nil || b == nil:
		return fmt.Sprintf("(%s %c %s)", left, "+-*/"[op], right), nil
	default:
		apply := []func(z, x, y *big.Rat) *big.Rat{(*big.Rat).Add, (*big.Rat).Sub, (*big.Rat).Mul, (*big.Rat).Quo}[op]
		return fmt.Sprintf("(%s %c %s)", left, "+-*/"[op], right), apply(new(big.Rat), a, b)
	}
}

func TestRandomExpressionsAgreeWithMathBig(t *testing.T) {
	random, rec := rand.New(rand.NewPCG(2024, 305)), everyKind()
	for range 2000 {
		expression, want := randomSum(random, 1+random.IntN(4))
		got := evaluate(t, plugin.Env{}, rec, expression)
		right := got == "NULL"
		if want != nil {
			r, ok := new(big.Rat).SetString(got)
			_, ends := want.FloatPrec()
			right = ok && r.Cmp(want) == 0 || !ends && strings.Contains(got, "has no end")
		}
		if !right {
			t.Fatalf("%s = %s, want %v", expression, got, want)
		}
	}
}

// randomCall returns an expression that applies any operators and functions to anything.
func randomCall(random *rand.Rand, leaves, functions []string, depth int) string {
	if depth == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	operand := func() string { return randomCall(random, leaves, functions, random.IntN(depth)) }
	forms := []string{"+", "-", "*", "/", "%", "**", "==", "<", "??", "and", "contains", "in", "?", "[", "-x"}
	switch form := forms[random.IntN(len(forms))]; {
	case random.IntN(2) == 0:
		args := []string{operand(), operand(), operand()}
		return functions[random.IntN(len(functions))] + "(" + strings.Join(args[:1+random.IntN(3)], ", ") + ")"
	case form == "in":
		return fmt.Sprintf("(%s in [%s, %s])", operand(), operand(), operand())
	case form == "?":
		return fmt.Sprintf("(%s ? %s : %s)", []string{"yes", "noBool"}[random.IntN(2)], operand(), operand())
	case form == "[":
		return fmt.Sprintf("(%s)[%s:]", operand(), operand())
	case form == "-x":
		return fmt.Sprintf("(-%s)", operand())
	default:
		return fmt.Sprintf("(%s %s %s)", operand(), form, operand())
	}
}

// Whatever is applied to whatever, nothing panics and evaluate finds the column true.
func TestAnyCombinationIsRefusedRejectedOrWellFormed(t *testing.T) {
	random, truthful := rand.New(rand.NewPCG(2024, 305)), everyKind()
	leaves := append(truthful.Schema().Names(), "nil", "2", "-1", "0.5", "(i / 3)", "true", `""`, `"7"`, `"day"`, `"2024-01-02"`, `"yyyy"`)
	worked := 0
	for round := range 20_000 {
		rec := truthful
		if round%2 == 1 {
			schema := append(plugin.Schema(nil), truthful.Schema()...)
			rec = plugin.NewRecord(schema)
			for i := range schema {
				schema[i].Override, schema[i].NotNull = []string{"", "types"}[random.IntN(2)], false
				rec.Set(i, truthful.Get([]int{i, random.IntN(len(schema))}[random.IntN(2)]))
			}
		}
		expression := randomCall(random, leaves, expr.FunctionNames(), 1+random.IntN(3))
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					t.Fatalf("%s panics on %v: %v", expression, rec, cause)
				}
			}()
			if got := evaluate(t, plugin.Env{}, rec, expression); !strings.HasPrefix(got, "re") {
				worked++
			}
		}()
	}
	if worked < 2000 {
		t.Errorf("only %d expressions had a value", worked)
	}
}

func FuzzExpression(f *testing.F) {
	m := readManual(f)
	for _, example := range m.examples {
		f.Add(example[0])
	}
	f.Fuzz(func(t *testing.T, expression string) { evaluate(t, plugin.Env{}, m.record, expression) })
}
