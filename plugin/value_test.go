package plugin_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
)

// seededRandom returns the same numbers in every run.
func seededRandom() *rand.Rand { return rand.New(rand.NewPCG(2024, 305)) }

// parsedAs returns the value that text spells.
func parsedAs(kind plugin.Kind, text string) plugin.Value {
	v, ok := plugin.Parse(kind, []byte(text))
	if !ok {
		panic(text + " is no " + kind.String())
	}
	return v
}

var (
	india      = time.FixedZone("", 5*3600+1800)
	sampleUUID = [16]byte{0x12, 0x3e, 0x45, 0x67, 0xe8, 0x9b, 0x12, 0xd3, 0xa4, 0x56, 0x42, 0x66, 0x14, 0x17, 0x40, 0x00}
)

// spelledValues holds the extremes of every kind, with their text and their JSON.
var spelledValues = []struct {
	v          plugin.Value
	text, json string
}{
	{plugin.Bool(true), "true", "true"},
	{plugin.Bool(false), "false", "false"},
	{plugin.Int(math.MinInt64), "-9223372036854775808", "-9223372036854775808"},
	{plugin.Uint(math.MaxUint64), "18446744073709551615", "18446744073709551615"},
	{plugin.Float32(1234567.9), "1234567.9", "1234567.9"},
	{plugin.Float32(math.SmallestNonzeroFloat32), "1e-45", "1e-45"},
	{plugin.Float64(0.000001), "0.000001", "0.000001"},
	{plugin.Float64(1e21), "1e+21", "1e+21"},
	{plugin.Float64(math.MaxFloat64), "1.7976931348623157e+308", "1.7976931348623157e+308"},
	{plugin.Float64(math.Copysign(0, -1)), "-0", "-0"},
	{plugin.Float64(math.NaN()), "NaN", `"NaN"`},
	{plugin.Float64(math.Inf(-1)), "-Infinity", `"-Infinity"`},
	{plugin.Decimal("123456789012345678.910"), "123456789012345678.910", "123456789012345678.910"},
	{plugin.Decimal("Infinity"), "Infinity", `"Infinity"`},
	{plugin.UnixDate(-719162), "0001-01-01", `"0001-01-01"`},
	{plugin.Date(time.Date(2024, 2, 29, 23, 59, 0, 0, india)), "2024-02-29", `"2024-02-29"`},
	{plugin.Date(time.Date(-44, 3, 15, 12, 0, 0, 0, time.UTC)), "-0044-03-15", `"-0044-03-15"`},
	{plugin.Date(time.Date(5874897, 12, 31, 0, 0, 0, 0, time.UTC)), "5874897-12-31", `"5874897-12-31"`},
	{plugin.TimeOfDay(1), "00:00:00.000000001", `"00:00:00.000000001"`},
	{plugin.TimeOfDay(24 * time.Hour), "24:00:00", `"24:00:00"`},
	{plugin.UnixTimestamp(0, -1), "1969-12-31 23:59:59.999999999", `"1969-12-31 23:59:59.999999999"`},
	{plugin.Timestamp(time.Date(2024, 3, 5, 10, 0, 0, 25e7, india)), "2024-03-05 10:00:00.25", `"2024-03-05 10:00:00.25"`},
	{plugin.UnixInstant(0, 1e9+1000), "1970-01-01T00:00:01.000001Z", `"1970-01-01T00:00:01.000001Z"`},
	{plugin.Instant(time.Unix(0, 0).In(india)), "1970-01-01T05:30:00+05:30", `"1970-01-01T05:30:00+05:30"`},
	{plugin.Instant(time.Unix(0, 0).In(time.FixedZone("", -1800))), "1969-12-31T23:30:00-00:30", `"1969-12-31T23:30:00-00:30"`},
	{plugin.Instant(time.Unix(0, 0).In(time.FixedZone("LMT", 29143))), "1970-01-01T00:00:00Z", `"1970-01-01T00:00:00Z"`},
	{plugin.Text(""), "", `""`},
	{plugin.Text("北\"\\\n\r\t\x00😀"), "北\"\\\n\r\t\x00😀", `"北\"\\\n\r\t\u0000😀"`},
	{plugin.Bytes(nil), `\x`, `"\\x"`},
	{plugin.Bytes([]byte{0, 0xff}), `\x00ff`, `"\\x00ff"`},
	{plugin.UUID(&sampleUUID), "123e4567-e89b-12d3-a456-426614174000", `"123e4567-e89b-12d3-a456-426614174000"`},
	{plugin.JSON(`{"n": 9007199254740993}`), `{"n": 9007199254740993}`, `{"n": 9007199254740993}`},
	{plugin.Native(`{"p,q",NULL}`), `{"p,q",NULL}`, `"{\"p,q\",NULL}"`},
}

func TestValuesPrintAndParseBack(t *testing.T) {
	for _, tc := range spelledValues {
		got := []string{string(tc.v.AppendTo([]byte("0"))), string(tc.v.AppendJSON([]byte("0")))}
		if diff := cmp.Diff([]string{"0" + tc.text, "0" + tc.json}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.v.Kind(), diff)
		}
		if !json.Valid(tc.v.AppendJSON(nil)) {
			t.Errorf("%s is not valid JSON", tc.v.AppendJSON(nil))
		}
		if back, ok := plugin.Parse(tc.v.Kind(), []byte(tc.text)); !ok || !back.Equal(tc.v) || back.String() != tc.text {
			t.Errorf("Parse(%s, %q) = %v, %t", tc.v.Kind(), tc.text, back, ok)
		}
	}
}

func TestNullIsNotEmpty(t *testing.T) {
	var null plugin.Value
	got := []any{null.IsNull(), null.String(), string(null.AppendTo(nil)), string(null.AppendJSON(nil))}
	if diff := cmp.Diff([]any{true, "NULL", "", "null"}, got); diff != "" {
		t.Error(diff)
	}
	for _, tc := range spelledValues {
		if tc.v.IsNull() || tc.v.Equal(null) || null.Equal(tc.v) {
			t.Errorf("the %s %q counts as NULL", tc.v.Kind(), tc.text)
		}
	}
}

func TestDurationOutsideADayPrintsAsItIs(t *testing.T) {
	got := []string{plugin.TimeOfDay(838*time.Hour + time.Second).String(), plugin.TimeOfDay(-1500 * time.Millisecond).String()}
	if diff := cmp.Diff([]string{"838:00:01", "-00:00:01.5"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestValueEquality(t *testing.T) {
	now := time.Unix(17e8, 5)
	for _, tc := range []struct {
		a, b plugin.Value
		want bool
	}{
		{plugin.Value{}, plugin.Value{}, true},
		{plugin.Text("a"), plugin.Text([]byte("a")), true},
		{plugin.Float64(math.NaN()), plugin.Float64(-math.NaN()), true},
		{plugin.Instant(now.UTC()), plugin.Instant(now.In(india)), true},
		{plugin.Instant(now), plugin.Instant(now.Add(1)), false},
		{plugin.Instant(now.UTC()), plugin.Timestamp(now.UTC()), false},
		{plugin.Float64(math.NaN()), plugin.Float64(1), false},
		{plugin.Decimal("1.0"), plugin.Decimal("1.00"), false},
		{plugin.Int(1), plugin.Uint(1), false},
		{plugin.Text("a"), plugin.Bytes([]byte("a")), false},
	} {
		if tc.a.Equal(tc.b) != tc.want || tc.b.Equal(tc.a) != tc.want {
			t.Errorf("%s %v equals %s %v: want %t", tc.a.Kind(), tc.a, tc.b.Kind(), tc.b, tc.want)
		}
	}
}

func TestAccessorsTakeOnlyTheirKinds(t *testing.T) {
	accessors := map[string]func(plugin.Value){
		"Bool": func(v plugin.Value) { v.Bool() }, "Int": func(v plugin.Value) { v.Int() },
		"Uint": func(v plugin.Value) { v.Uint() }, "Float": func(v plugin.Value) { v.Float() },
		"Duration": func(v plugin.Value) { v.Duration() }, "Time": func(v plugin.Value) { v.Time() },
		"Bytes": func(v plugin.Value) { v.Bytes() },
	}
	want := map[string]string{
		"bool": "Bool", "int": "Int", "uint": "Uint", "float32": "Float", "float64": "Float",
		"date": "Time", "time": "Duration", "timestamp": "Time", "instant": "Time",
		"decimal": "Bytes", "text": "Bytes", "bytes": "Bytes", "uuid": "Bytes", "json": "Bytes", "native": "Bytes",
	}
	values := []plugin.Value{{}}
	for _, tc := range spelledValues {
		values = append(values, tc.v)
	}
	for _, v := range values {
		for name, access := range accessors {
			func() {
				defer func() {
					if worked := recover() == nil; worked != (want[v.Kind().String()] == name) {
						t.Errorf("%s on a %s: worked = %t", name, v.Kind(), worked)
					}
				}()
				access(v)
			}()
		}
	}
}

func TestMomentsAgreeWithPackageTime(t *testing.T) {
	random := seededRandom()
	const first, last = -62135510400, 253402214399 // the years 1 to 9999, less a day at each end
	for range 20_000 {
		nanos := random.Int64N(1e9)
		nanos -= nanos % int64(math.Pow10(random.IntN(10)))
		zone := time.FixedZone("", (random.IntN(2*18*60)-18*60)*60)
		at := time.Unix(first+random.Int64N(last-first), nanos).In(zone)
		hour, minute, second := at.Clock()
		for layout, v := range map[string]plugin.Value{
			time.RFC3339Nano:                plugin.Instant(at),
			"2006-01-02 15:04:05.999999999": plugin.Timestamp(at),
			time.DateOnly:                   plugin.Date(at),
			"15:04:05.999999999":            plugin.TimeOfDay(time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos)),
		} {
			want := at.Format(layout)
			if v.String() != want || v.Kind() != plugin.KindTime && v.Time().Format(layout) != want {
				t.Fatalf("%s prints as %s", want, v)
			}
			if back, ok := plugin.Parse(v.Kind(), []byte(want)); !ok || back != v {
				t.Fatalf("%s parses as %s, %t", want, back, ok)
			}
		}
		if loose := at.Format("2006/1/2 15:04:05,999999999 -0700"); parsedAs(plugin.KindInstant, loose) != plugin.Instant(at) {
			t.Fatalf("%s parses as %s", loose, parsedAs(plugin.KindInstant, loose))
		}
	}
}

func TestPrintingAndParsingAllocateNothing(t *testing.T) {
	buf := make([]byte, 0, 256)
	for _, tc := range spelledValues {
		text, kind := []byte(tc.text), tc.v.Kind()
		allocs := testing.AllocsPerRun(100, func() {
			buf = tc.v.AppendJSON(tc.v.AppendTo(buf[:0]))
			if kind != plugin.KindBytes && kind != plugin.KindUUID {
				plugin.Parse(kind, text)
			}
		})
		if allocs > 0 {
			t.Errorf("%s %s: %v allocations", kind, tc.text, allocs)
		}
	}
	miss := []byte("n/a")
	for kind := plugin.KindNull; kind <= plugin.KindUUID; kind++ {
		if allocs := testing.AllocsPerRun(10, func() { plugin.Parse(kind, miss) }); allocs > 0 {
			t.Errorf("%s: %v allocations for a miss", kind, allocs)
		}
	}
}
