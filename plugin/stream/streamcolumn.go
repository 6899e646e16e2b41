package stream

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

type columnParams struct {
	Name       string `doc:"The column's name. The default is column1, column2 and so on."`
	Type       string `doc:"string (the default), long, double, bool, date, timestamp or bytes."`
	Value      string `doc:"A constant. It wins over incr and random."`
	Incr       string `doc:"A counter over all channels: \"start,step\" for a long, or \"start,step,unit\" for a date, with the unit y, M, w, d, h, m or s. The default step is 1, and the default unit d."`
	Random     string `doc:"\"low,high\": the range of a number or a date, the length of a string or bytes, or the odds of false to true. For a double, a third item is the number of decimals."`
	DateFormat string `doc:"The Java pattern of the dates in value, incr and random. ISO 8601 is always read."`
}

// A streamColumn has either a constant or a way to make its values.
type streamColumn struct {
	kind     plugin.Kind
	constant plugin.Value
	next     nextValue
}

func (p columnParams) compile() (c streamColumn, err error) {
	switch strings.ToLower(p.Type) {
	case "", "string":
		c.kind = plugin.KindText
	case "long", "int":
		c.kind = plugin.KindInt
	case "double":
		c.kind = plugin.KindDecimal // as in DataX, the digits are kept
	case "bool", "boolean":
		c.kind = plugin.KindBool
	case "date", "timestamp":
		c.kind = plugin.KindTimestamp
	case "bytes":
		c.kind = plugin.KindBytes
	default:
		return c, plugin.BadParam("type", "%q is not one of string, long, double, bool, date, timestamp and bytes", p.Type)
	}
	if err := (plugin.Formats{Timestamp: p.DateFormat}).Validate(); err != nil {
		return c, plugin.BadParam("dateFormat", "%w", err)
	}

	key := "value"
	switch {
	case p.Value != "":
		if c.constant, err = p.parse(c.kind, p.Value); err != nil && c.kind == plugin.KindInt && strings.Trim(p.Value, "-0123456789") == "" {
			c.kind = plugin.KindDecimal // a long of DataX has any size
			c.constant, err = p.parse(c.kind, p.Value)
		}
	case p.Incr != "":
		key = "incr"
		c.next, err = p.counter(c.kind, items(p.Incr))
	case p.Random != "":
		key = "random"
		c.next, err = p.random(c.kind, items(p.Random))
	default:
		err = errors.New("a column needs a value, an incr or a random")
	}
	if err != nil {
		return c, plugin.BadParam(key, "%w", err)
	}
	return c, nil
}

// items splits a list at its commas, and pads it to three items.
func items(list string) []string {
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return append(items, make([]string, max(0, 3-len(items)))...)
}

func (p columnParams) parse(kind plugin.Kind, text string) (plugin.Value, error) {
	converter, err := plugin.NewConverter(plugin.Conversion{
		From: plugin.Column{Kind: plugin.KindText}, To: plugin.Column{Kind: kind},
		Formats: plugin.Formats{Timestamp: p.DateFormat},
	})
	if err != nil {
		return plugin.Value{}, err
	}
	return converter.Convert(plugin.Text(text))
}

// bound reads a whole number, or a date as seconds.
func (p columnParams) bound(kind plugin.Kind, text string) (int64, error) {
	if kind != plugin.KindTimestamp {
		kind = plugin.KindInt
	}
	v, err := p.parse(kind, text)
	switch {
	case err != nil:
		return 0, err
	case kind == plugin.KindInt:
		return v.Int(), nil
	default:
		seconds, _ := v.Unix()
		return seconds, nil
	}
}

func (p columnParams) counter(kind plugin.Kind, items []string) (nextValue, error) {
	if kind != plugin.KindInt && kind != plugin.KindTimestamp {
		return nil, errors.New("only a long or a date can count")
	}
	start, startErr := p.bound(kind, items[0])
	step, stepErr := p.bound(plugin.KindInt, cmp.Or(items[1], "1"))
	if err := errors.Join(startErr, stepErr); err != nil {
		return nil, err
	}
	unit := cmp.Or(items[2], "d")
	seconds := map[string]int64{"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}[unit]
	months := map[string]int64{"y": 12, "M": 1}[unit]
	if seconds == 0 && months == 0 {
		return nil, fmt.Errorf("the unit %q is not one of y, M, w, d, h, m and s", unit)
	}
	return func(index int64, _ *scratch) (plugin.Value, error) {
		steps := index * step
		switch {
		case index != 0 && steps/index != step, start+steps > start != (steps > 0), kind != plugin.KindInt && max(steps, -steps) > math.MaxInt32:
			return plugin.Value{}, errors.New("the counter has overflowed")
		case kind == plugin.KindInt:
			return plugin.Int(start + steps), nil
		case months == 0:
			return plugin.UnixTimestamp(start+steps*seconds, 0), nil
		default:
			return plugin.Timestamp(addMonths(time.Unix(start, 0).UTC(), int(steps*months))), nil
		}
	}, nil
}

// addMonths stops at the end of a shorter month, where AddDate would run into the next.
func addMonths(t time.Time, months int) time.Time {
	later := t.AddDate(0, months, 0)
	if later.Day() != t.Day() {
		return later.AddDate(0, 0, -later.Day())
	}
	return later
}

func (p columnParams) random(kind plugin.Kind, items []string) (nextValue, error) {
	const longest = 64 << 20
	low, lowErr := p.bound(kind, items[0])
	high, highErr := p.bound(kind, items[1])
	decimals, decimalsErr := strconv.Atoi(cmp.Or(items[2], "-1"))
	switch isText := kind == plugin.KindText || kind == plugin.KindBytes; {
	case lowErr != nil || highErr != nil || decimalsErr != nil || len(items) > 3 || decimals > 100:
		return nil, errors.Join(fmt.Errorf(`%q is not "low,high"`, p.Random), lowErr, highErr)
	case kind != plugin.KindBool && (low > high || high-low+1 <= 0):
		return nil, fmt.Errorf("%q is not a range from low to high", p.Random)
	case (isText || kind == plugin.KindBool) && (min(low, high) < 0 || max(low, high) > longest):
		return nil, fmt.Errorf("both numbers must be from 0 to %d", longest)
	}

	return func(_ int64, s *scratch) (plugin.Value, error) {
		if kind == plugin.KindBool {
			return plugin.Bool(low == 0 || s.random.Int64N(low+high) >= low), nil
		}
		n := low + s.random.Int64N(high-low+1)
		switch kind {
		case plugin.KindInt:
			return plugin.Int(n), nil
		case plugin.KindTimestamp:
			return plugin.UnixTimestamp(n, 0), nil
		case plugin.KindDecimal:
			s.text = strconv.AppendFloat(s.text[:0], float64(n)+s.random.Float64(), 'f', decimals, 64)
			return plugin.Decimal(s.text), nil
		}
		const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		s.text = s.text[:0]
		for range n {
			s.text = append(s.text, alphabet[s.random.IntN(len(alphabet))])
		}
		if kind == plugin.KindBytes {
			return plugin.Bytes(s.text), nil
		}
		return plugin.Text(s.text), nil
	}, nil
}
