package plugin

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Conversion says how the values of one column become those of another.
type Conversion struct {
	From, To Column
	Formats  Formats

	// Round rounds numbers and times to what To can hold, as an INSERT would, where they
	// would otherwise be rejected. Overflow and long text are rejected all the same, and
	// nothing is rounded to a type that was only inferred.
	Round bool

	// EpochMillis lets integers stand for milliseconds since 1970, as they do in DataX.
	EpochMillis bool
}

// A Converter applies the one conversion table to the values of a column. It never
// changes a value: what the target cannot hold exactly is a [BadRecord].
// It is not safe for concurrent use.
type Converter struct {
	kept     [kindCount]bool // by the kind of the value: it passes as it is,
	steps    [kindCount]step // or takes this step, which is nil where there is no way
	rules    Conversion
	patterns patterns
	rounded  int64

	// A step may read what an earlier one left in text while it writes to out.
	text, out []byte
}

type step func(c *Converter, v Value) (Value, error)

// NewConverter chooses the conversion of a column. It fails if no value of From's kind
// could ever be converted, or if a date pattern is wrong. A To of [KindNull] takes
// every value as it is.
func NewConverter(rules Conversion) (*Converter, error) {
	patterns, err := rules.Formats.compile()
	if err != nil {
		return nil, err
	}
	c := &Converter{rules: rules, patterns: patterns, out: make([]byte, 0, 16)}
	for kind := range kindCount {
		c.kept[kind], c.steps[kind] = rules.keeps(kind), rules.step(kind)
	}
	if to := rules.To; to.Override != "" {
		c.rules.Round = false
		if to.Kind < KindText {
			c.steps[KindText] = (*Converter).fromInferredText
		}
	}
	if from := rules.From.Kind; from >= kindCount || !c.kept[from] && c.steps[from] == nil {
		return nil, fmt.Errorf("column %q: %s cannot be converted to %s", rules.To.Name, rules.From.Kind, rules.To.describe())
	}
	return c, nil
}

// Convert returns v as To's kind, within To's limits, or else NULL for NULL.
// The result may refer to v or to c, until the next call.
func (c *Converter) Convert(v Value) (Value, error) {
	if c.kept[v.Kind()%kindCount] {
		return v, nil
	}
	convert, rounded := c.steps[v.Kind()], c.rounded
	if convert == nil {
		return Value{}, c.explain(v, fmt.Errorf("it is of kind %s", v.Kind()))
	}
	result, err := convert(c, v)
	if err != nil {
		c.rounded = rounded
		return Value{}, c.explain(v, err)
	}
	return result, nil
}

// Rounded returns how many values have been rounded since it was last called.
func (c *Converter) Rounded() int64 {
	n := c.rounded
	c.rounded = 0
	return n
}

// keeps reports whether every value of a kind passes unchanged and unchecked.
func (r Conversion) keeps(from Kind) bool {
	if from == KindNull {
		return !r.To.NotNull
	}
	to := r.To.Kind
	return to == KindNull || from == to && !r.To.limited() && (to != KindInstant || r.Formats.Zone == nil)
}

// step is the conversion table, for the values that are not kept.
func (r Conversion) step(from Kind) step {
	to := r.To.Kind
	isText := from == KindText || from == KindNative || from == KindJSON
	isNumber := from >= KindBool && from <= KindFloat64 || from == KindDecimal
	isMoment := from >= KindDate && from <= KindInstant
	when := func(possible bool, s step) step {
		if possible {
			return s
		}
		return nil
	}
	if from == KindNull {
		return refuseNull
	}
	switch to {
	case KindBool:
		return when(isNumber || isText, (*Converter).toBool)
	case KindInt, KindUint:
		if isMoment && r.EpochMillis {
			return (*Converter).toEpochMillis
		}
		return when(isNumber || isText, (*Converter).toInteger)
	case KindFloat32, KindFloat64:
		return when(isNumber || isText, (*Converter).toFloat)
	case KindDecimal:
		return when(isNumber || isText, (*Converter).toDecimal)
	case KindDate, KindTime, KindTimestamp, KindInstant:
		disjoint := from == KindDate && to == KindTime || from == KindTime && to == KindDate
		return when(isMoment && !disjoint || isText || from == KindInt && r.EpochMillis, (*Converter).toMoment)
	case KindText, KindNative:
		return (*Converter).toText
	case KindBytes:
		return when(isText || from == KindBytes || from == KindUUID, (*Converter).toBytes)
	case KindUUID:
		return when(isText || from == KindBytes || from == KindUUID, (*Converter).toUUID)
	case KindJSON:
		return (*Converter).toJSON
	default:
		return nil
	}
}

// fromInferredText converts text for a column whose kind nobody declared. It takes only what
// inference would have taken for that kind, since 00501 or "y" may mean something else.
func (c *Converter) fromInferredText(v Value) (Value, error) {
	kind := c.rules.From.Kind
	if kind == KindNull || kind >= KindText {
		kind = c.rules.To.Kind
	}
	parsed, ok := Parse(kind, v.Bytes())
	if digits := strings.TrimPrefix(v.data, "-"); ok && (kind < KindDate || kind == KindDecimal) {
		ok = digits[0] != '+' && (digits[0] != '0' || len(digits) == 1 || !isDigit(digits[1]))
	}
	switch {
	case ok && c.kept[kind]:
		return parsed, nil
	case ok && c.steps[kind] != nil:
		return c.steps[kind](c, parsed)
	default:
		return Value{}, fmt.Errorf("it is not a plainly written %s", kind)
	}
}

func refuseNull(*Converter, Value) (Value, error) {
	return Value{}, errors.New("the column is NOT NULL")
}

func (c *Converter) explain(v Value, cause error) error {
	to := c.rules.To
	if v.IsNull() {
		return BadRecord(to.Name, fmt.Errorf("the value is NULL, and %w", cause))
	}
	return to.Misfit(fmt.Errorf("%s does not fit %s: %w", v.excerpt(), to.describe(), cause))
}

// lose is called before digits are dropped, and fails unless the job asked for that.
func (c *Converter) lose(what error) error {
	if !c.rules.Round {
		return what
	}
	c.rounded++
	return nil
}

func (c Column) limited() bool {
	return c.Bits%64 != 0 || c.Length > 0 || c.Precision > 0 || c.Resolution > 1
}

func (c Column) describe() string {
	switch {
	case c.Type != "":
		return c.Type
	case c.Kind == KindDecimal && c.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", c.Precision, c.Scale)
	case c.Bits > 0 && (c.Kind == KindInt || c.Kind == KindUint):
		return fmt.Sprintf("%s%d", c.Kind, c.Bits)
	case c.Length > 0:
		return fmt.Sprintf("%s(%d)", c.Kind, c.Length)
	default:
		return c.Kind.String()
	}
}

// trimmed returns the text of v without the blanks around it, which no number or date needs.
func (v Value) trimmed() string { return strings.TrimSpace(v.data) }

var errNotUTF8 = errors.New("it is not UTF-8 text")

func (c *Converter) toText(v Value) (Value, error) {
	text := v.data
	switch kind := v.Kind(); {
	case kind == KindBytes && !utf8.ValidString(text):
		return Value{}, errNotUTF8
	case kind >= KindDate && kind <= KindInstant:
		var err error
		if c.out, err = c.appendMoment(c.out[:0], v); err != nil {
			return Value{}, err
		}
		text = Text(c.out).data
	case kind < KindDecimal || kind == KindUUID:
		c.out = v.AppendTo(c.out[:0])
		text = Text(c.out).data
	}
	if most := c.rules.To.Length; most > 0 && len(text) > most {
		if n := utf8.RuneCountInString(text); n > most {
			return Value{}, fmt.Errorf("it has %d characters", n)
		}
	}
	return held(c.rules.To.Kind, text), nil
}

func (c *Converter) toBytes(v Value) (Value, error) {
	if most := c.rules.To.Length; most > 0 && len(v.data) > most {
		return Value{}, fmt.Errorf("it has %d bytes", len(v.data))
	}
	return held(KindBytes, v.data), nil
}

func (c *Converter) toUUID(v Value) (Value, error) {
	if len(v.data) == 16 && (v.Kind() == KindBytes || v.Kind() == KindUUID) {
		return held(KindUUID, v.data), nil
	}
	if id, ok := parseUUID(c.out, Text(v.trimmed()).Bytes()); ok {
		return id, nil
	}
	return Value{}, errors.New("it is not a UUID")
}

func (c *Converter) toJSON(v Value) (Value, error) {
	if v.Kind() != KindText && v.Kind() != KindBytes {
		c.out = v.AppendJSON(c.out[:0])
		return JSON(c.out), nil
	}
	if value, ok := Parse(KindJSON, v.Bytes()); ok {
		return value, nil
	}
	return Value{}, errors.New("it is not JSON")
}
