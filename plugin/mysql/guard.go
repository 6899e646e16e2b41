package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A guard refuses the values of a column that the server would change without a word, or
// misread. It gets a value of the column's kind, and returns the one to send.
//
// For a change that a job may ask for, as it may for rounding, it returns what lose does.
type guard func(v plugin.Value, lose func(error) error) (plugin.Value, error)

// newGuard returns the guard of a column, or nil if the server can be trusted with it.
func (f *facts) newGuard(c *sqlcore.Column) guard {
	t := parseType(c.Type)
	switch c.Base {
	case "float", "double":
		return floatGuard(t, (f.mariaDB || t.args != "") && hasSignedZero(*c.From))
	case "decimal":
		return guardDecimal
	case "bit":
		return guardBits
	case "year":
		return guardYear
	case "date", "datetime", "timestamp":
		return guardMoment
	case "char":
		return guardChar
	case "binary":
		return binaryGuard(c.Length)
	case "tinytext", "text", "mediumtext":
		return textGuard(c)
	case "enum", "set":
		return memberGuard(t)
	case "json": // MariaDB's is a LONGTEXT, which keeps what it is given
		return new(jsonGuard).guard
	default:
		return nil
	}
}

var (
	errNotFinite = errors.New("MySQL has neither NaN nor infinities")
	errYears     = errors.New("MySQL's years go from 0 to 9999")
	errYear      = errors.New("a YEAR is 0 or from 1901 to 2155")
	errBits      = errors.New("it is not 1 to 64 bits")
	errDigits    = errors.New("digits would be lost")
	errSign      = errors.New("its sign would be lost")
	errSpaces    = errors.New("its trailing spaces would be lost")
	errPadding   = errors.New("it would be padded with zero bytes")
	errNotMember = errors.New("it is not among the column's values")
	errRespelt   = errors.New("it would be spelt as in the column's definition")
)

// hasSignedZero reports whether a source's -0 is a value of its own, and not a way to write 0.
func hasSignedZero(c plugin.Column) bool { return c.Kind != plugin.KindText && c.Override == "" }

func floatGuard(t columnType, losesSign bool) guard {
	_, scale := t.size()
	bits := 64
	if t.base == "float" {
		bits = 32
	}
	return func(v plugin.Value, lose func(error) error) (plugin.Value, error) {
		f := v.Float()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return v, errNotFinite
		}
		// The server reads a FLOAT as a DOUBLE first, and would round a short text twice.
		if v = plugin.Float64(f); t.args != "" && roundFloat(f, scale, bits) != f {
			return v, lose(errDigits)
		}
		if f == 0 && math.Signbit(f) && losesSign {
			return v, lose(errSign)
		}
		return v, nil
	}
}

func guardDecimal(v plugin.Value, _ func(error) error) (plugin.Value, error) {
	if digits := v.Bytes(); digits[len(digits)-1] > '9' {
		return v, errNotFinite
	}
	return v, nil
}

func guardYear(v plugin.Value, _ func(error) error) (plugin.Value, error) {
	switch year := v.Int(); {
	case year == 0:
		return plugin.Text("0000"), nil // "0" is 2000
	case year < 1901 || year > 2155:
		return v, errYear
	default:
		return v, nil
	}
}

func guardMoment(v plugin.Value, _ func(error) error) (plugin.Value, error) {
	const year0, year10000 = -62167219200, 253402300800
	if v.Kind() == plugin.KindNative {
		return v, nil
	}
	if seconds, _ := v.Unix(); seconds < year0 || seconds >= year10000 {
		return v, errYears
	}
	return v, nil
}

// receive is [sqlcore.Dialect.Receive]. It has the values of another system's CHAR and BIT
// reach their guards as native ones: the first is padded, and the second no decimal number.
func receive(from, to plugin.Column) plugin.Column {
	switch source, target := parseType(from.Type).base, parseType(to.Type).base; {
	case target == "char" && (source == "bpchar" || source == "character" && from.Length > 0):
		to.Kind, to.Length = plugin.KindNative, 0
	case target == "bit" && from.Kind == plugin.KindNative && (source == "bit" || source == "bit varying" || source == "varbit"):
		to.Kind = plugin.KindNative
	}
	return to
}

func guardBits(v plugin.Value, _ func(error) error) (plugin.Value, error) {
	if v.Kind() != plugin.KindNative {
		return v, nil
	}
	n, err := strconv.ParseUint(v.String(), 2, 64)
	if err != nil {
		return v, errBits
	}
	return plugin.Uint(n), nil
}

// guardChar lets a text end in spaces only if they are padding.
func guardChar(v plugin.Value, lose func(error) error) (plugin.Value, error) {
	switch text := v.Bytes(); {
	case v.Kind() == plugin.KindNative:
		return plugin.Text(bytes.TrimRight(text, " ")), nil
	case bytes.HasSuffix(text, []byte(" ")):
		return v, lose(errSpaces)
	default:
		return v, nil
	}
}

func binaryGuard(length int) guard {
	return func(v plugin.Value, lose func(error) error) (plugin.Value, error) {
		if len(v.Bytes()) < length {
			return v, lose(errPadding)
		}
		return v, nil
	}
}

// textGuard is for a text that is too long by its trailing spaces, which INSERT cuts.
func textGuard(c *sqlcore.Column) guard {
	most := map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1}[c.Base]
	unicode := isUTF8(c.Charset)
	return func(v plugin.Value, _ func(error) error) (plugin.Value, error) {
		text := v.Bytes()
		if len(text) > most && (unicode || utf8.RuneCount(text) > most) {
			return v, fmt.Errorf("it has %d bytes", len(text))
		}
		return v, nil
	}
}

func isUTF8(charset string) bool { return strings.HasPrefix(charset, "utf8") }

// memberGuard is for ENUM and SET, which match loosely and take a number for a position.
func memberGuard(t columnType) guard {
	members := t.members()
	positions := make(map[string]int, len(members))
	for i, member := range members {
		positions[member] = i
	}
	find := func(text []byte) (position int, exact bool) {
		if position, ok := positions[string(text)]; ok {
			return position, true
		}
		shown := strings.Map(func(r rune) rune { // as the catalog shows it
			if r > 0xffff {
				return '?'
			}
			return r
		}, string(text))
		if position, ok := positions[shown]; ok {
			return position, true
		}
		shown = strings.TrimRight(shown, " ")
		return slices.IndexFunc(members, func(member string) bool { return strings.EqualFold(member, shown) }), false
	}
	return func(v plugin.Value, lose func(error) error) (plugin.Value, error) {
		rest, more := v.Bytes(), t.base == "enum" || len(v.Bytes()) > 0
		for last, unchanged := -1, true; more; {
			member := rest
			if more = false; t.base == "set" {
				member, rest, more = bytes.Cut(rest, []byte(","))
			}
			position, exact := find(member)
			if position < 0 {
				return v, errNotMember
			}
			if last, unchanged = position, unchanged && exact && position > last; !more && !unchanged {
				return v, lose(errRespelt)
			}
		}
		return v, nil
	}
}

// specialMoment matches MySQL's own spelling of a date, a date and time, or a TIME.
var specialMoment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)( \d\d:\d\d:\d\d)?|-?\d{2,3}:\d\d:\d\d)(?:\.(\d{1,6}))?$`)
})

// special is [sqlcore.Dialect.Special]. It lets the server judge the values that only it
// may have: a date with zeros or a 30th of February, a TIME below zero or beyond a day.
func special(c *sqlcore.Column, v plugin.Value) (plugin.Value, bool) {
	if v.Kind() != plugin.KindNative && v.Kind() != plugin.KindText {
		return v, false
	}
	match := specialMoment().FindSubmatch(v.Bytes())
	if match == nil {
		return v, false
	}
	hasDate, hasClock := len(match[1]) > 0, len(bytes.Trim(match[2], " 0:")) > 0
	step := resolution(len(bytes.TrimRight(match[3], "0")))
	switch c.Kind {
	case plugin.KindTime:
		return plugin.Native(v.Bytes()), !hasDate && step >= c.Resolution
	case plugin.KindDate:
		return plugin.Native(match[1]), hasDate && !hasClock && step == resolution(0)
	case plugin.KindTimestamp:
		return plugin.Native(v.Bytes()), hasDate && step >= c.Resolution
	case plugin.KindInstant:
		return plugin.Native(zeroTimestamp), len(bytes.Trim(v.Bytes(), "0-:. ")) == 0 && hasDate
	default:
		return v, false
	}
}
