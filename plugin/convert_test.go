package plugin_test

import (
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sluice-etl/sluice/plugin"
)

func mustConverter(t *testing.T, rules plugin.Conversion) *plugin.Converter {
	t.Helper()
	c, err := plugin.NewConverter(rules)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// A conversionCase expects the text want, or else a reject that mentions refusal, and then
// under Round the text rounded, if there is one.
type conversionCase struct {
	v                      plugin.Value
	to                     plugin.Column
	want, refusal, rounded string
}

func checkConversions(t *testing.T, rules plugin.Conversion, cases []conversionCase) {
	t.Helper()
	for _, tc := range cases {
		for _, rules.Round = range []bool{false, true} {
			rules.To = tc.to
			rules.To.Name = "c"
			c := mustConverter(t, rules)
			got, err := c.Convert(tc.v)
			want, count := tc.want, int64(0)
			if rules.Round && tc.rounded != "" {
				want, count = tc.rounded, 1
			}
			bad, rejected := errors.AsType[*plugin.RecordError](err)
			right := err == nil && got.Kind() == tc.to.Kind && got.String() == want
			if tc.refusal != "" && count == 0 {
				right = rejected && bad.Column == "c" && strings.Contains(err.Error(), tc.refusal)
			}
			if n := c.Rounded(); !right || n != count || c.Rounded() != 0 {
				t.Errorf("%s %v to %+v, round %t: got %s %v, %v, %d rounded", tc.v.Kind(), tc.v, tc.to, rules.Round, got.Kind(), got, err, n)
			}
		}
	}
}

func TestNumbersConvertExactlyOrNotAtAll(t *testing.T) {
	var (
		boolean, double, single = plugin.Column{Kind: plugin.KindBool}, plugin.Column{Kind: plugin.KindFloat64}, plugin.Column{Kind: plugin.KindFloat32, Bits: 32}
		long, tiny              = plugin.Column{Kind: plugin.KindInt}, plugin.Column{Kind: plugin.KindInt, Bits: 8}
		unsigned, octet         = plugin.Column{Kind: plugin.KindUint}, plugin.Column{Kind: plugin.KindUint, Bits: 8}
		numeric, money          = plugin.Column{Kind: plugin.KindDecimal}, plugin.Column{Kind: plugin.KindDecimal, Precision: 5, Scale: 2}
		text                    = plugin.Text[string]
	)
	checkConversions(t, plugin.Conversion{}, []conversionCase{
		{v: plugin.Int(1), to: boolean, want: "true"},
		{v: text(" No "), to: boolean, want: "false"},
		{v: plugin.Decimal("1.00"), to: boolean, want: "true"},
		{v: plugin.Float64(0), to: boolean, want: "false"},
		{v: plugin.Int(5), to: boolean, refusal: "neither true nor false"},
		{v: plugin.Int(-1), to: boolean, refusal: "neither"},
		{v: text("0.1"), to: boolean, refusal: "neither"},
		{v: plugin.Bool(true), to: long, want: "1"},
		{v: text(" 1e3\t"), to: long, want: "1000"},
		{v: text("1.9"), to: long, refusal: "digits would be lost", rounded: "2"},
		{v: text("-0.5"), to: long, refusal: "digits would be lost", rounded: "-1"},
		{v: text(""), to: long, refusal: "not a number"},
		{v: plugin.Uint(math.MaxUint64 - 1), to: long, refusal: `"18446744073709551614" does not fit int: it is out of range`},
		{v: plugin.Float64(1 << 60), to: long, want: "1152921504606846976"},
		{v: plugin.Float64(1 << 63), to: long, refusal: "out of range"},
		{v: plugin.Float64(math.NaN()), to: long, refusal: "out of range"},
		{v: plugin.Int(-128), to: tiny, want: "-128"},
		{v: plugin.Int(128), to: tiny, refusal: "does not fit int8"},
		{v: text("127.5"), to: tiny, refusal: "does not fit int8"},
		{v: plugin.Int(5), to: plugin.Column{Kind: plugin.KindInt, Bits: 96}, want: "5"},
		{v: plugin.Int(-1), to: unsigned, refusal: "out of range"},
		{v: plugin.Int(255), to: octet, want: "255"},
		{v: plugin.Uint(256), to: octet, refusal: "out of range"},
		{v: plugin.Int(math.MinInt64), to: double, want: "-9223372036854776000"},
		{v: plugin.Int(1<<53 + 1), to: double, refusal: "digits would be lost", rounded: "9007199254740992"},
		{v: plugin.Int(1152921504606847000), to: double, refusal: "digits would be lost", rounded: "1152921504606847000"},
		{v: plugin.Int(100000010), to: single, refusal: "does not fit float32: digits", rounded: "100000010"},
		{v: plugin.Float64(0.1), to: single, want: "0.1"},
		{v: plugin.Float64(math.Pi), to: single, refusal: "digits would be lost", rounded: "3.1415927"},
		{v: plugin.Float64(1e39), to: single, refusal: "out of range"},
		{v: plugin.Float64(1e-60), to: single, refusal: "out of range"},
		{v: plugin.Float64(math.NaN()), to: single, want: "NaN"},
		{v: plugin.Float32(0.5), to: double, want: "0.5"},
		{v: text("abc"), to: double, refusal: "not a number"},
		{v: plugin.Float64(1e-7), to: numeric, want: "0.0000001"},
		{v: plugin.Float32(0.1), to: numeric, want: "0.1"},
		{v: plugin.Float64(math.Inf(1)), to: numeric, want: "Infinity"},
		{v: plugin.Uint(math.MaxUint64), to: plugin.Column{Kind: plugin.KindDecimal, Precision: 20}, want: "18446744073709551615"},
		{v: plugin.Decimal("-999.9900"), to: money, want: "-999.99"},
		{v: plugin.Decimal("1.005"), to: money, refusal: "does not fit decimal(5,2): digits", rounded: "1.01"},
		{v: plugin.Decimal("-0.001"), to: money, refusal: "digits would be lost", rounded: "0.00"},
		{v: plugin.Decimal("999.995"), to: money, refusal: "does not fit"},
		{v: plugin.Int(1000), to: money, refusal: "out of range"},
	})
}

func TestTextAndBytesConvert(t *testing.T) {
	var (
		short, blob = plugin.Column{Kind: plugin.KindText, Length: 3}, plugin.Column{Kind: plugin.KindBytes, Length: 3}
		uuid, json  = plugin.Column{Kind: plugin.KindUUID}, plugin.Column{Kind: plugin.KindJSON}
		id          = plugin.UUID(&sampleUUID)
	)
	checkConversions(t, plugin.Conversion{}, []conversionCase{
		{v: plugin.Text("北😀京"), to: short, want: "北😀京"},
		{v: plugin.Text("abcd"), to: short, refusal: "does not fit text(3): it has 4 characters"},
		{v: plugin.Text(strings.Repeat("北", 1000)), to: short, refusal: `北"... does not fit`},
		{v: plugin.Int(1000), to: short, refusal: "4 characters"},
		{v: plugin.Bytes([]byte("abc")), to: short, want: "abc"},
		{v: plugin.Bytes([]byte{0xff}), to: short, refusal: "not UTF-8"},
		{v: plugin.Text("北"), to: blob, want: `\xe58c97`},
		{v: plugin.Text("北a"), to: blob, refusal: "4 bytes"},
		{v: plugin.Int(1), to: blob, refusal: "of kind int"},
		{v: id, to: plugin.Column{Kind: plugin.KindText}, want: id.String()},
		{v: plugin.Text(" " + strings.ToUpper(id.String())), to: uuid, want: id.String()},
		{v: plugin.Bytes(sampleUUID[:]), to: uuid, want: id.String()},
		{v: plugin.Text("sixteen letters!"), to: uuid, refusal: "not a UUID"},
		{v: plugin.Text(`{"a": 1}`), to: json, want: `{"a": 1}`},
		{v: plugin.Text("word"), to: json, refusal: "not JSON"},
		{v: plugin.UnixDate(0), to: json, want: `"1970-01-01"`},
		{v: plugin.Value{}, to: plugin.Column{Kind: plugin.KindInt, NotNull: true}, refusal: "NOT NULL"},
	})
}

func TestMomentsConvert(t *testing.T) {
	// The host's zone must play no part.
	defer func(local *time.Location) { time.Local = local }(time.Local)
	time.Local = india
	chicago, err := time.LoadLocation("America/Chicago")
	if err != nil {
		t.Fatal(err)
	}
	var (
		date, clock     = plugin.Column{Kind: plugin.KindDate}, plugin.Column{Kind: plugin.KindTime}
		wall, instant   = plugin.Column{Kind: plugin.KindTimestamp}, plugin.Column{Kind: plugin.KindInstant}
		micro, toText   = plugin.Column{Kind: plugin.KindTimestamp, Resolution: time.Microsecond}, plugin.Column{Kind: plugin.KindText}
		text            = plugin.Text[string]
		morning, abroad = parsedAs(plugin.KindTimestamp, "2024-03-05 10:00:00.25"), parsedAs(plugin.KindInstant, "2024-03-05T10:00:00+08:00")
		skipped         = parsedAs(plugin.KindTimestamp, "2024-03-10 02:30:00")
	)
	checkConversions(t, plugin.Conversion{}, []conversionCase{
		{v: abroad, to: wall, want: "2024-03-05 02:00:00"},
		{v: abroad, to: toText, want: "2024-03-05T10:00:00+08:00"},
		{v: morning, to: instant, want: "2024-03-05T10:00:00.25Z"},
		{v: morning, to: date, refusal: "time of day would be lost", rounded: "2024-03-05"},
		{v: morning, to: clock, refusal: "date would be lost", rounded: "10:00:00.25"},
		{v: plugin.UnixTimestamp(-1, 0), to: date, refusal: "lost", rounded: "1969-12-31"},
		{v: text("2024-03-05 00:00:00"), to: date, want: "2024-03-05"},
		{v: text("2024-03-05"), to: wall, want: "2024-03-05 00:00:00"},
		{v: text("2024-02-30"), to: date, refusal: "no real date"},
		{v: text("10:00:00"), to: date, refusal: "it is a time"},
		{v: text("2024-01-02 03:04:05.678901"), to: micro, want: "2024-01-02 03:04:05.678901"},
		{v: text("2024-12-31 23:59:59.9999995"), to: micro, refusal: "part of a second", rounded: "2025-01-01 00:00:00"},
		{v: text("10:00:00.5"), to: plugin.Column{Kind: plugin.KindTime, Resolution: time.Second}, refusal: "part of a second", rounded: "10:00:01"},
		{v: plugin.Int(0), to: wall, refusal: "of kind int"},
	})
	checkConversions(t, plugin.Conversion{Formats: plugin.Formats{Zone: chicago}}, []conversionCase{
		{v: abroad, to: wall, want: "2024-03-04 20:00:00"},
		{v: abroad, to: instant, want: "2024-03-04T20:00:00-06:00"},
		{v: morning, to: instant, want: "2024-03-05T10:00:00.25-06:00"},
		{v: skipped, to: micro, want: "2024-03-10 02:30:00"},
		{v: skipped, to: instant, refusal: "the clocks of America/Chicago skip that time"},
	})
	checkConversions(t, plugin.Conversion{Formats: plugin.Formats{Zone: chicago, Timestamp: "dd/MM/yyyy HH:mm:ssXXX", Date: "dd/MM/yyyy", Time: "h:mm a"}}, []conversionCase{
		{v: abroad, to: toText, want: "04/03/2024 20:00:00-06:00"},
		{v: morning, to: toText, want: "05/03/2024 10:00:00-06:00"},
		{v: skipped, to: toText, refusal: "skip that time"},
		{v: parsedAs(plugin.KindInstant, "1850-01-01T12:00:00Z"), to: toText, want: "01/01/1850 12:00:00Z"},
		{v: plugin.UnixDate(1), to: toText, want: "02/01/1970"},
		{v: plugin.TimeOfDay(13 * time.Hour), to: toText, want: "1:00 PM"},
		{v: plugin.TimeOfDay(24 * time.Hour), to: toText, want: "24:00:00"},
		{v: text("24:00:00"), to: clock, want: "24:00:00"},
		{v: text("05/03/2024 10:00:00+08:00"), to: wall, want: "2024-03-04 20:00:00"},
		{v: text("05/03/2024"), to: date, want: "2024-03-05"},
		{v: text("1:00 pm"), to: clock, want: "13:00:00"},
		{v: text("2024-03-05"), to: date, want: "2024-03-05"},
		{v: text("31/04/2024"), to: date, refusal: `"dd/MM/yyyy"`},
	})
	checkConversions(t, plugin.Conversion{Formats: plugin.Formats{}.DataX(), EpochMillis: true}, []conversionCase{
		{v: plugin.UnixInstant(0, 5), to: toText, want: "1970-01-01 08:00:00.000000005"},
		{v: morning, to: toText, want: "2024-03-05 10:00:00.25"},
		{v: text("20240305"), to: date, want: "2024-03-05"},
		{v: plugin.Int(-1), to: wall, want: "1970-01-01 07:59:59.999"},
		{v: plugin.UnixDate(0), to: plugin.Column{Kind: plugin.KindInt}, want: "-28800000"},
		{v: plugin.UnixInstant(1, 1), to: plugin.Column{Kind: plugin.KindInt}, refusal: "part of a second", rounded: "1000"},
	})
}

func TestImpossibleConversionsFailBeforeTheFirstValue(t *testing.T) {
	for _, rules := range []plugin.Conversion{
		{From: plugin.Column{Kind: plugin.KindDate}, To: plugin.Column{Kind: plugin.KindInt}},
		{From: plugin.Column{Kind: plugin.KindDate}, To: plugin.Column{Kind: plugin.KindTime}},
		{From: plugin.Column{Kind: plugin.KindBytes}, To: plugin.Column{Kind: plugin.KindDecimal}},
		{From: plugin.Column{Kind: 99}},
		{From: plugin.Column{Kind: plugin.KindInt}, To: plugin.Column{Kind: 99}},
		{Formats: plugin.Formats{Extra: []string{"YYYY"}}},
	} {
		if _, err := plugin.NewConverter(rules); err == nil {
			t.Errorf("%+v was accepted", rules)
		}
	}
}

func TestMisfitInAnInferredColumnFailsWithAdvice(t *testing.T) {
	for _, tc := range []struct {
		from, to   plugin.Kind
		text, want string
	}{
		{plugin.KindInt, plugin.KindInt, "n/a", ""},
		{plugin.KindInt, plugin.KindInt, "00501", ""},
		{plugin.KindInt, plugin.KindInt, "+5", ""},
		{plugin.KindInt, plugin.KindInt, " 5", ""},
		{plugin.KindDecimal, plugin.KindDecimal, "-01.5", ""},
		{plugin.KindDecimal, plugin.KindInt, "1.5", ""},
		{plugin.KindBool, plugin.KindBool, "y", ""},
		{plugin.KindTimestamp, plugin.KindTimestamp, "2024-01-02T10:00:00+08:00", ""},
		{plugin.KindTimestamp, plugin.KindTimestamp, "2024-01-02T10:00:00", "2024-01-02 10:00:00"},
		{plugin.KindInstant, plugin.KindTimestamp, "2024-01-02 10:00:00+08", "2024-01-02 02:00:00"},
		{plugin.KindFloat64, plugin.KindFloat64, "1e-05", "0.00001"},
		{plugin.KindText, plugin.KindDecimal, "0.50", "0.50"},
		{plugin.KindBool, plugin.KindInt, "TRUE", "1"},
	} {
		c := mustConverter(t, plugin.Conversion{From: plugin.Column{Kind: tc.from}, To: plugin.Column{Kind: tc.to, Override: "types"}, Round: true})
		got, err := c.Convert(plugin.Text(tc.text))
		advised := errors.Is(err, plugin.ErrInferredType) && strings.HasSuffix(err.Error(), "declare it with types")
		if tc.want == "" && !advised || tc.want != "" && got.String() != tc.want {
			t.Errorf("%q in an inferred %s = %v, %v", tc.text, tc.from, got, err)
		}
	}
}

func TestEveryValueBecomesTheTargetsKindOrIsRejected(t *testing.T) {
	for to := plugin.KindBool; to <= plugin.KindNative; to++ {
		for _, loose := range []bool{false, true} {
			c := mustConverter(t, plugin.Conversion{To: plugin.Column{Kind: to}, Round: loose, EpochMillis: loose})
			if got, err := c.Convert(plugin.Value{}); err != nil || !got.IsNull() {
				t.Errorf("NULL to %s = %v, %v", to, got, err)
			}
			for _, tc := range spelledValues {
				got, err := c.Convert(tc.v)
				if _, rejected := errors.AsType[*plugin.RecordError](err); !rejected && (err != nil || got.Kind() != to) {
					t.Errorf("%s %v to %s = %s %v, %v", tc.v.Kind(), tc.v, to, got.Kind(), got, err)
				}
			}
		}
	}
}

func TestEveryValueButBytesSurvivesText(t *testing.T) {
	toText := mustConverter(t, plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}})
	for _, tc := range spelledValues {
		if tc.v.Kind() == plugin.KindBytes {
			continue
		}
		text, err := toText.Convert(tc.v)
		back, backErr := mustConverter(t, plugin.Conversion{To: plugin.Column{Kind: tc.v.Kind()}}).Convert(text)
		if err != nil || backErr != nil || !back.Equal(tc.v) {
			t.Errorf("%s %v came back as %v: %v, %v", tc.v.Kind(), tc.v, back, err, backErr)
		}
	}
}

// roundedRat rounds r half away from zero to scale places.
func roundedRat(r *big.Rat, scale int) *big.Rat {
	unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil))
	if scale > 0 {
		unit.Inv(unit)
	}
	units := ratOf(new(big.Rat).Quo(r, unit).FloatString(0))
	return units.Mul(units, unit)
}

func TestDecimalsAndIntegersConvertAsMathBigSays(t *testing.T) {
	random := seededRandom()
	for range 20_000 {
		text := randomNumber(random)
		exact := ratOf(text)
		to := plugin.Column{Kind: plugin.KindDecimal, Precision: 1 + random.IntN(30), Scale: random.IntN(16) - 3}
		limit := roundedRat(exact, to.Scale)
		fits := limit.Abs(limit).Cmp(ratOf("1e"+plugin.Int(int64(to.Precision-to.Scale)).String())) < 0
		if random.IntN(3) == 0 {
			to = plugin.Column{Kind: plugin.KindInt + plugin.Kind(random.IntN(2)), Bits: 8 * (1 + random.IntN(8))}
			n := roundedRat(exact, 0).Num()
			switch {
			case to.Kind == plugin.KindUint:
				fits = n.Sign() >= 0 && n.BitLen() <= to.Bits
			case n.Sign() < 0:
				fits = n.Not(n).BitLen() < to.Bits
			default:
				fits = n.BitLen() < to.Bits
			}
		}
		want := roundedRat(exact, to.Scale)
		for _, round := range []bool{false, true} {
			got, err := mustConverter(t, plugin.Conversion{To: to, Round: round}).Convert(plugin.Text(text))
			if ok := fits && (round || want.Cmp(exact) == 0); ok != (err == nil) ||
				ok && (!plainDecimal.MatchString(got.String()) || ratOf(got.String()).Cmp(want) != 0) {
				t.Fatalf("%s to %+v, round %t = %v, %v; want %s, %t", text, to, round, got, err, want.FloatString(15), ok)
			}
		}
	}
}

func TestIntegersBecomeFloatsOnlyByValue(t *testing.T) {
	random := seededRandom()
	for _, kind := range []plugin.Kind{plugin.KindFloat32, plugin.KindFloat64} {
		c := mustConverter(t, plugin.Conversion{To: plugin.Column{Kind: kind}})
		for range 10_000 {
			n := int64(random.Uint64()) >> random.IntN(64) << random.IntN(40)
			want, exact := big.NewRat(n, 1).Float64()
			if kind == plugin.KindFloat32 {
				_, exact = big.NewRat(n, 1).Float32()
			}
			if got, err := c.Convert(plugin.Int(n)); exact != (err == nil) || exact && got.Float() != want {
				t.Fatalf("%d to %s = %v, %v", n, kind, got, err)
			}
		}
	}
}

func TestConvertAllocatesNothing(t *testing.T) {
	for _, tc := range typicalConversions {
		c := mustConverter(t, plugin.Conversion{To: tc.to, Formats: tc.formats})
		allocs := testing.AllocsPerRun(10, func() {
			if _, err := c.Convert(tc.v); err != nil {
				t.Fatal(err)
			}
		})
		if allocs > 0 {
			t.Errorf("%s: %v allocations", tc.name, allocs)
		}
	}
}
