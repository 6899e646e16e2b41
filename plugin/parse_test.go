package plugin_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// parseSpellings maps texts to how the value that they spell prints.
var parseSpellings = map[plugin.Kind]map[string]string{
	plugin.KindBool: {"TRUE": "true", "False": "false"},
	plugin.KindInt:  {"+5": "5", "-0": "0", "00000000000000000000000012": "12", "9223372036854775807": "9223372036854775807"},
	plugin.KindUint: {"-0": "0", "+18446744073709551615": "18446744073709551615"},
	plugin.KindFloat64: {
		"1.": "1", ".5": "0.5", "+1E3": "1000", "-0.0": "-0", "inf": "Infinity", "nan": "NaN", "5e-324": "5e-324",
		"0.10000000000000001": "0.1", "0.1000000000000000055511151231257827": "0.1", "1.50000000000000000000000": "1.5",
		"9007199254740992": "9007199254740992", "0e999": "0",
	},
	plugin.KindFloat32: {"0.1": "0.1", "0.100000001": "0.1", "16777216": "16777216"},
	plugin.KindDecimal: {
		"+1.50": "1.50", "007": "7", ".5": "0.5", "5.": "5", "1.50e1": "15.0", "-12E-4": "-0.0012", "1e3": "1000",
		"-0e0": "0", "-INF": "-Infinity", "nan": "NaN",
	},
	plugin.KindDate: {"2024/3/5": "2024-03-05", "2024.03.05": "2024-03-05", "2000-02-29": "2000-02-29", "0000-02-29": "0000-02-29"},
	plugin.KindTime: {"9:05": "09:05:00", "10:00:00,5": "10:00:00.5", "10:00:00.123456789000": "10:00:00.123456789"},
	plugin.KindTimestamp: {
		"2024-01-02T10:11:12": "2024-01-02 10:11:12", "2024-01-02 10:11": "2024-01-02 10:11:00",
		"2024-01-02t1:11:12.50": "2024-01-02 01:11:12.5", "2024-01-02 10:11:12.1234567890": "2024-01-02 10:11:12.123456789",
	},
	plugin.KindInstant: {
		"2024-01-02 10:11:12+08": "2024-01-02T10:11:12+08:00", "2024-01-02 10:11:12 UTC": "2024-01-02T10:11:12Z",
		"2024-01-02T10:11-0330": "2024-01-02T10:11:00-03:30", "1900-01-01 08:05:43+08:05:43": "1900-01-01T00:00:00Z",
	},
	plugin.KindUUID:  {"123E4567E89B12D3A456426614174000": "123e4567-e89b-12d3-a456-426614174000"},
	plugin.KindBytes: {`\xAB`: `\xab`},
}

var parseRefusals = map[plugin.Kind][]string{
	plugin.KindNull:    {"", "null"},
	plugin.KindBool:    {"", "1", "t", "yes", "falſe", " true"},
	plugin.KindInt:     {"", "-", "+-1", "1.0", "1e3", " 1", "1_000", "0x10", "１", "9223372036854775808", "-9223372036854775809", "18446744073709551617"},
	plugin.KindUint:    {"-1", "18446744073709551616", "99999999999999999999"},
	plugin.KindFloat64: {"", ".", "-", "e5", "1e", "1e+", "1,5", "1.2.3", "0x1p3", "1_0", "-nan", "1e309", "1e-400", "9007199254740993", "0.12345678901234567890", "1.23e-323"},
	plugin.KindFloat32: {"16777217", "1e39", "0.123456789"},
	plugin.KindDecimal: {"", ".", "-", "1e", "1 ", "1,000", "--1", "infi", "1e999999999"},
	plugin.KindDate: {
		"", "2024", "2024-01", "20240102", "24-01-02", "01/02/2024", "2024-01/02", "2024-13-01", "2024-00-10", "2024-04-31", "2023-02-29",
		"1900-02-29", "0000-00-00", "2024-01-02 ", "2024-01-02 00:00:00", "2024-01-0x", "202x-01-02", "x024-01-02", "2024-01-023",
	},
	plugin.KindTime: {"", "10", "10:6", "10:60", "10:00:60", "24:00:01", "-1:00", "10:00:00.", "10:00:00Z", "10:00:00.1234567891"},
	plugin.KindTimestamp: {
		"2024-01-02", "2024-01-02 24:00:00", "2024-02-30 10:00:00", "2024-01-02 10:00:60", "2024-01-02 10:00:00.", "2024-01-02 10:00:00.x",
		"2024-01-02 10:00:00Z", "2024-01-02  10:00:00", "2024-01-02 10:00:00 PM", "2024-01-02 10:00:00.1234567891",
	},
	plugin.KindInstant: {"2024-01-02 10:00:00", "2024-01-02 10:00:00+8", "2024-01-02 10:00:00+24:00", "2024-01-02 10:00:00+08:", "2024-01-02 10:00:00 CST", "2024-01-02Z"},
	plugin.KindText:    {"\xb1\xb1", "\xed\xa0\x80"},
	plugin.KindBytes:   {"", "ab", `\xa`, `\xzz`},
	plugin.KindUUID:    {"", "123e4567-e89b-12d3-a456-42661417400g", "123e4567e-89b-12d3-a456-426614174000"},
	plugin.KindJSON:    {"", "{", "{'a':1}", "\"\xff\"", "1 2"},
}

func TestParseTakesUnambiguousSpellings(t *testing.T) {
	for kind, spellings := range parseSpellings {
		for text, want := range spellings {
			if v, ok := plugin.Parse(kind, []byte(text)); !ok || v.Kind() != kind || v.String() != want {
				t.Errorf("Parse(%s, %q) = %v, %t; want %s", kind, text, v, ok, want)
			}
		}
	}
}

func TestParseRefusesWhatItWouldChangeOrGuess(t *testing.T) {
	for kind, texts := range parseRefusals {
		for _, text := range texts {
			if v, ok := plugin.Parse(kind, []byte(text)); ok {
				t.Errorf("Parse(%s, %q) = %v", kind, text, v)
			}
		}
	}
}

func TestParseKnowsEveryDayOfTheCalendar(t *testing.T) {
	for _, year := range []int{0, 1, 4, 100, 400, 1582, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999} {
		for month := range 14 {
			for day := range 33 {
				text := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
				want, err := time.Parse(time.DateOnly, text)
				if got, ok := plugin.Parse(plugin.KindDate, []byte(text)); ok != (err == nil) || ok && !got.Time().Equal(want) {
					t.Fatalf("Parse(%q) = %v, %t; package time says %v, %v", text, got, ok, want, err)
				}
			}
		}
	}
}

// randomNumber spells a number, with runs of the digits that make carries and ties.
func randomNumber(random *rand.Rand) string {
	digits := func(most int) string {
		alphabet := []string{"0123456789", "0123456789", "9", "09", "05", "49"}[random.IntN(6)]
		b := make([]byte, random.IntN(most+1))
		for i := range b {
			b[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(b)
	}
	most := []int{3, 10, 22}[random.IntN(3)]
	text := []string{"", "", "-", "+"}[random.IntN(4)] + digits(most) + strconv.Itoa(random.IntN(10))
	if random.IntN(3) > 0 {
		text += "." + digits(most)
	}
	if random.IntN(4) == 0 {
		text += "e" + strconv.Itoa(random.IntN(61)-30)
	}
	return text
}

func ratOf(text string) *big.Rat {
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		panic(text + " is no number")
	}
	return r
}

// checkParsedNumber holds each numeric kind against math/big, for the text of a finite number.
func checkParsedNumber(t *testing.T, text string) {
	t.Helper()
	want := ratOf(text)
	if v, ok := plugin.Parse(plugin.KindDecimal, []byte(text)); !ok || !plainDecimal.MatchString(v.String()) || ratOf(v.String()).Cmp(want) != 0 {
		t.Fatalf("Parse(decimal, %q) = %v, %t", text, v, ok)
	}
	whole, isWhole := new(big.Int).SetString(text, 10)
	for kind, fits := range map[plugin.Kind]bool{plugin.KindInt: isWhole && whole.IsInt64(), plugin.KindUint: isWhole && whole.IsUint64()} {
		if v, ok := plugin.Parse(kind, []byte(text)); ok != fits || ok && v.String() != whole.String() {
			t.Fatalf("Parse(%s, %q) = %v, %t", kind, text, v, ok)
		}
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	significant := len(strings.Trim(strings.Replace(mantissa, ".", "", 1), "+-0"))
	nearest64, _ := want.Float64()
	nearest32, _ := want.Float32()
	for kind, nearest := range map[plugin.Kind]float64{plugin.KindFloat64: nearest64, plugin.KindFloat32: float64(nearest32)} {
		size := map[plugin.Kind]int{plugin.KindFloat32: 32, plugin.KindFloat64: 64}[kind]
		keeps := !math.IsInf(nearest, 0) && (ratOf(strconv.FormatFloat(nearest, 'e', -1, size)).Cmp(want) == 0 ||
			ratOf(big.NewFloat(nearest).Text('e', max(significant-1, 0))).Cmp(want) == 0)
		if v, ok := plugin.Parse(kind, []byte(text)); ok != keeps || ok && v.Float() != nearest {
			t.Fatalf("Parse(%s, %q) = %v, %t; want %v, %t", kind, text, v, ok, nearest, keeps)
		}
	}
}

var plainDecimal = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

func TestParsedNumbersAgreeWithMathBig(t *testing.T) {
	random := seededRandom()
	for range 10_000 {
		checkParsedNumber(t, randomNumber(random))
		// Floats as programs print them, and their neighbours in the last digit.
		printed := []byte(strconv.FormatFloat(random.Float64()*math.Pow10(random.IntN(20)), 'f', random.IntN(21)-1, 64))
		checkParsedNumber(t, string(printed))
		printed[len(printed)-1] ^= 1
		checkParsedNumber(t, string(printed))
	}
}

func TestEveryFloatSurvivesItsText(t *testing.T) {
	random := seededRandom()
	for range 100_000 {
		for _, v := range []plugin.Value{
			plugin.Float64(math.Float64frombits(random.Uint64())),
			plugin.Float32(math.Float32frombits(random.Uint32())),
			plugin.Float64(random.Float64() * math.Pow10(random.IntN(24)-4)),
			plugin.Float64(math.Ldexp(1, random.IntN(128)-64)),
		} {
			if back, ok := plugin.Parse(v.Kind(), v.AppendTo(nil)); !ok || !back.Equal(v) {
				t.Fatalf("the %s %v came back as %v, %t", v.Kind(), v, back, ok)
			}
		}
	}
}

func TestVerbatimHasTheKindOnlyWhereNothingChanges(t *testing.T) {
	const text, decimal = plugin.KindText, plugin.KindDecimal
	for kind, spellings := range map[plugin.Kind]map[string]plugin.Kind{
		plugin.KindInt:       {"0": plugin.KindInt, "-7": plugin.KindInt, "007": text, "+7": text, "-0": decimal, "1.5": decimal, "9223372036854775808": decimal, "": text},
		plugin.KindDecimal:   {"1.50": decimal, "0.123456789012": decimal, "0.1234567890:2": text, "0.12345678/": text, "1.": text, "1e5": text},
		plugin.KindFloat64:   {"0.25": plugin.KindFloat64, "1e-07": plugin.KindFloat64, "0.250": decimal, "0.0000001": decimal, "0.1234567890123456": decimal, "1E5": text},
		plugin.KindBool:      {"true": plugin.KindBool, "false": plugin.KindBool, "TRUE": text},
		plugin.KindDate:      {"2024-03-05": plugin.KindDate, "2024/3/5": text, "2024-02-30": text},
		plugin.KindTimestamp: {"2024-03-05 10:00:00.5": plugin.KindTimestamp, "2024-03-05 10:00:00.50": text, "2024-03-05T10:00:00": text, "2024-03-05": text},
		plugin.KindInstant:   {"2024-03-05T10:00:00+08:00": plugin.KindInstant, "2024-03-05 10:00:00+08": text},
	} {
		for spelling, want := range spellings {
			if v := plugin.Verbatim(kind, []byte(spelling)); v.Kind() != want || v.String() != spelling {
				t.Errorf("Verbatim(%s, %q) is the %s %q, want a %s", kind, spelling, v.Kind(), v, want)
			}
		}
	}
}

func TestDatesPrintAsInPackageTime(t *testing.T) {
	random := seededRandom()
	for i := range int64(200_000) {
		for _, days := range []int64{i - 50_000, random.Int64() >> (24 + i%24), -random.Int64() >> (24 + i%24)} {
			if got, want := plugin.UnixDate(days).String(), time.Unix(days*86400, 0).UTC().Format(time.DateOnly); got != want {
				t.Fatalf("day %d prints as %s, not %s", days, got, want)
			}
		}
	}
}

func TestIntegersPrintAsInStrconv(t *testing.T) {
	random := seededRandom()
	for i := range uint64(200_000) {
		for _, n := range []uint64{i, i * 10_001, random.Uint64() >> (i % 64), 1<<63 + i - 9} {
			if got := plugin.Uint(n).String(); got != strconv.FormatUint(n, 10) {
				t.Fatalf("%d prints as %s", n, got)
			}
			if got := plugin.Int(-int64(n)).String(); got != strconv.FormatInt(-int64(n), 10) {
				t.Fatalf("%d prints as %s", -int64(n), got)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, spellings := range parseSpellings {
		for text := range spellings {
			f.Add(text)
		}
	}
	for _, tc := range spelledValues {
		f.Add(tc.text)
	}
	finite := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, text string) {
		for kind := plugin.KindNull; kind <= plugin.KindNative; kind++ {
			if v := plugin.Verbatim(kind, []byte(text)); string(v.AppendTo(nil)) != text {
				t.Fatalf("Verbatim(%s, %q) prints as %q", kind, text, v)
			}
			v, ok := plugin.Parse(kind, []byte(text))
			if !ok {
				continue
			}
			if back, ok := plugin.Parse(kind, v.AppendTo(nil)); v.Kind() != kind || !ok || !back.Equal(v) {
				t.Fatalf("Parse(%s, %q) = %v, which comes back as %v, %t", kind, text, v, back, ok)
			}
		}
		if finite.MatchString(text) {
			checkParsedNumber(t, text)
		}
		if v, ok := plugin.Parse(plugin.KindInstant, []byte(text)); ok {
			if want, err := time.Parse(time.RFC3339Nano, text); err == nil && !v.Time().Equal(want) {
				t.Fatalf("Parse(instant, %q) = %v; package time says %v", text, v, want)
			}
		}
	})
}
