package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-etl/sluice/plugin"
)

// A jsonGuard guards MySQL's JSON, which keeps one of several members of the same name,
// holds a number that is no 64-bit integer as a double, and does not always find the
// nearest: it makes 1.0 of 0.9999999999999999.
type jsonGuard struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	out     []byte
}

func (g *jsonGuard) guard(v plugin.Value, lose func(error) error) (plugin.Value, error) {
	text, copied := v.Bytes(), 0
	g.input, g.out = *bytes.NewBuffer(text), g.out[:0]
	g.decoder.Reset(&g.input)
	for {
		var number jsontext.Value
		var err error
		if g.decoder.PeekKind() == '0' {
			number, err = g.decoder.ReadValue()
		} else {
			_, err = g.decoder.ReadToken()
		}
		switch {
		case errors.Is(err, io.EOF) && copied == 0:
			return v, nil
		case errors.Is(err, io.EOF):
			g.out = append(g.out, text[copied:]...)
			return plugin.JSON(g.out), nil
		case errors.Is(err, jsontext.ErrDuplicateName):
			return v, lose(errors.New("of its members with the same name, only one would be kept"))
		case err != nil:
			return v, err
		case number == nil || readExactly(number):
			continue
		}
		better, ok := respell(number)
		if !ok {
			return v, lose(fmt.Errorf("the number %.40s would change in a JSON column; a text column keeps it", number))
		}
		end := int(g.decoder.InputOffset())
		g.out, copied = append(append(g.out, text[copied:end-len(number)]...), better...), end
	}
}

// readExactly reports whether any parser gets a number right: it is a 64-bit integer, or
// so short that one exact division gives it.
func readExactly(number []byte) bool {
	if _, ok := plugin.Parse(plugin.KindInt, number); ok {
		return true
	}
	_, unsigned := plugin.Parse(plugin.KindUint, number)
	return unsigned || len(number) <= 16 && !bytes.ContainsAny(number, "eE")
}

// respell finds a spelling of a double that both a correct parser and MySQL's read as that
// double, by trying ever more of its digits and those of its neighbourhood.
func respell(number []byte) (string, bool) {
	v, exact := plugin.Parse(plugin.KindFloat64, number)
	if !exact {
		return "", false
	}
	f, sign := math.Abs(v.Float()), ""
	if math.Signbit(v.Float()) {
		sign = "-"
	}
	if f == 0 {
		return sign + "0.0", true
	}
	const mostDigits, nearby = 18, 64
	for digits := 1; digits <= mostDigits; digits++ {
		mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', digits-1, 64), "e")
		nearest, _ := strconv.ParseInt(strings.Replace(mantissa, ".", "", 1), 10, 64)
		exponent, _ := strconv.Atoi(power)
		exponent -= digits - 1
		for try := range int64(2 * nearby) {
			significand := nearest + (try+1)/2*(try%2*2-1) // 0, +1, -1, +2, …
			spelt := fmt.Sprintf("%de%d", significand, exponent)
			if correct, _ := strconv.ParseFloat(spelt, 64); correct != f {
				break
			}
			for zeros := range 24 {
				if misread(significand, zeros, exponent-zeros) == f {
					return fmt.Sprintf("%s%d%se%d", sign, significand, strings.Repeat("0", zeros), exponent-zeros), true
				}
			}
		}
	}
	return "", false
}

// misread returns what MySQL makes of an integer, followed by so many zeros and by an
// exponent. It rounds the digits to a double, and multiplies or divides by a power of ten.
// The result is NaN where it would depend on the number's sign.
func misread(significand int64, zeros, exponent int) float64 {
	n := uint64(significand)
	for ; zeros > 0 && n < math.MaxInt64/10; zeros-- {
		n *= 10
	}
	f := float64(n)
	if zeros > 0 && n <= math.MaxUint64/10 && float64(10*n) != 10*f {
		return math.NaN()
	}
	for ; zeros > 0; zeros-- {
		f *= 10
	}
	const limit = 308
	if exponent < -limit {
		f, exponent = f/power(limit), exponent+limit
	}
	if exponent < 0 {
		return f / power(-exponent)
	}
	return f * power(exponent)
}

// power returns the double nearest to a power of ten, which [math.Pow10] does not.
func power(n int) float64 {
	f, _ := strconv.ParseFloat("1e"+strconv.Itoa(n), 64) // it is infinite if out of range
	return f
}
