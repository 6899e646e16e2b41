package transform

import (
	"bytes"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
)

// Calculate applies an operator and a number to a column, in exact decimals: Addax's dx_map.
// The operator is one of + - * / % and ^. Division rounds half away from zero, to as many
// places as the value has, or to two if it has none. NULL stays NULL.
func Calculate(column, operator, number string) plugin.Binder[plugin.Record] {
	return calculation(operator, number, plugin.KindDecimal).on("calculate", column)
}

// calculation leaves a column of kind decimal or text.
func calculation(operator, number string, kind plugin.Kind) edit {
	operator = strings.TrimSpace(operator)
	if len(operator) != 1 || !strings.Contains("+-*/%^", operator) {
		return faulty("the operator %q is not one of + - * / %% ^", operator)
	}
	op := arith.Operator(operator[0])
	operand, ok := plugin.Parse(plugin.KindDecimal, []byte(strings.TrimSpace(number)))
	if !ok {
		return faulty("%q is not a number", number)
	}
	if _, whole := plugin.Parse(plugin.KindUint, operand.Bytes()); op == '^' && !whole {
		return faulty("the power %s is not a whole number from 0 up", operand)
	}
	if _, err := new(arith.Calculator).Apply(op, plugin.Int(1), operand); err != nil {
		return edit{fault: err}
	}
	plan := func(_ plugin.Formats, from plugin.Column) (plugin.Conversion, plugin.Column) {
		return plugin.Conversion{To: plugin.Column{Kind: plugin.KindDecimal}}, plugin.Column{Kind: kind, NotNull: from.NotNull}
	}
	return edit{plan: plan, start: func() change {
		var c arith.Calculator
		return func(v plugin.Value) (plugin.Value, error) {
			if v.IsNull() {
				return v, nil
			}
			result, err := c.Apply(op, v, operand)
			if err == nil && op == '/' {
				result, err = c.Round(result, quotientPlaces(v.Bytes()), arith.HalfAwayFromZero)
			}
			if err == nil && kind == plugin.KindText {
				result = plugin.Text(result.Bytes())
			}
			return result, err
		}
	}}
}

func quotientPlaces(dividend []byte) int {
	if point := bytes.IndexByte(dividend, '.'); point >= 0 {
		return len(dividend) - point - 1
	}
	return 2
}
