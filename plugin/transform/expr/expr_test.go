package expr_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

func TestNullFollowsSQL(t *testing.T) {
	check(t, plugin.Env{}, everyKind(), `
		noBool and true => NULL
		noBool and false => false
		false and noBool => false
		true and noBool => NULL
		noBool or true => true
		noBool or false => NULL
		false or noBool => NULL
		not noBool => NULL
		noInt == noInt => NULL
		noInt > 1 => NULL
		1 > noInt => NULL
		i > nil => NULL
		nil == noInt => true
		nil == nil => true
		i != NULL => true
		i == int(nil) => NULL
		noInt + 1 => NULL
		nil + 1 => NULL
		noInt / 0 => NULL
		noInt in [1, 2] => NULL
		noInt not in [1, 2] => NULL
		i in [1, noInt] => NULL
		i in [-7, noInt] => true
		i in [] => false
		i in [1, nil] => refused: write x == nil
		noText contains "" => NULL
		len(noText) => NULL
		substr(s, noInt) => NULL
		concat(noText) => ""
		min(noInt, nil) => NULL
		noInt ?? nil ?? 2 => 2
		if noBool { 1 } else { nil } => NULL
	`)
}

func TestNumbersAreExactAndNeverWrap(t *testing.T) {
	check(t, plugin.Env{}, everyKind(), `
		least - 1 => rejected: column "the result": in `+"`least - 1`"+`: the result does not fit 64 bits
		-least => rejected: does not fit 64 bits
		abs(least) => rejected: does not fit 64 bits
		least * -1 => rejected: does not fit 64 bits
		least / -1 => 9223372036854775808
		least % -1 => 0
		decimal(least) - 1 => -9223372036854775809
		least == -9223372036854775808 => true
		u + 1 => 18446744073709551616
		u == 18446744073709551615 => true
		u > 18446744073709551614.5 => true
		u > i => true
		abs(u) => 18446744073709551615
		i % 4 => -3
		1_000 * 0x10 + 1e2 + .5 => 16100.5
		0.1234567890123456789012345 * 10 => 1.2345678901234567890123450
		d + d => 1999.98
		d * d => 999980.0001
		round(d, 1) => 1000.0
		round(d / 0.01, -3) => 100000
		ceil(0.1 * d, -4) => 10000
		i / 3 => rejected: the result -2.333333... has no end
		i / 3 * 3 => -7
		i / 3 < -2.3333333333333333333333 => true
		text(i / 3) => rejected: has no end
		round(i == 0 ? 0 : abs(i / 3), 3) => 2.333
		let third = 1 / 3; round(max(third, 0.3) + third, 2) => 0.67
		round((noInt / 3) ?? (2 / 3), 1) => 0.7
		yes ? i / 3 : f => -2.3333333333333335
		i ** -1 * 14 => -2
		-i ** 2 => -49
		2 ** 0.5 => refused: only whole powers
		float(4) ** 0.5 => 2
		1 / 0 => refused: division by zero
		f / (i + 7) => rejected: division by zero
		i + 7 == 0 or 1 / (i + 7) > 0 => true
		try(1 / (i + 7)) ?? -1 => -1
		1 / (i + 7) + try(i) => rejected: division by zero
		round(f, 2) => 2.68
		single == 0.1 => true
		single in [0.1, 0.2] => true
		nan > u => true
		nan + 1 => NaN
		round(nan) => NaN
		int(d) => rejected: digits would be lost
		decimal(d, 4, 2) => rejected: out of range
		yes == 1 => true
		i == true => false
		i == "-7" => true
	`)
}

func TestTextCountsCodePoints(t *testing.T) {
	check(t, plugin.Env{}, everyKind(), `
		len(s) => 6
		len(b) => 2
		s[1:3] => "b😀"
		s[4:2] => ""
		s[-99:99] => "Äb😀,北京"
		substr(s, -2) => "北京"
		substr(s, 9, 1) => ""
		substr(s, 2, 9223372036854775807) => "😀,北京"
		substr(s, 0, i) => rejected: negative
		substr(s, 0, -1) => refused: negative
		right(s, 3) + left(s, 0) + right(s, 9) => ",北京Äb😀,北京"
		lower(s) + upper(s) => "äb😀,北京ÄB😀,北京"
		indexOf(s, "北") => 4
		splitPart(s, ",", -1) => "北京"
		splitPart(s, ",", 2) => NULL
		splitPart(s, ",", -3) => NULL
		replace(s, "", "x") => "Äb😀,北京"
		trim("　a\t") => "a"
		padLeft(s, 8, "") => rejected: the pad is empty
		regexReplace(s, "(b)", "$1x$$ $") => "Äbx$ $😀,北京"
		regexReplace(s, "(b)", "$2") => refused: no group 2
		regexExtract(s, "(x)?b") => NULL
		s | lower() | left(1) => "ä"
		城市 in ["北京", "上海"] and 1.5 > 1 => true
		$env["城市"] < "北海" => true
		mood == "happy" and doc contains "a" => true
		id == "123E4567E89B12D3A456426614174000" => true
		b == b"\xff\x00" => true
		md5(b) == md5(b"\xff\x00") => true
		upper(b) => rejected: not UTF-8
		concat(day, " ", yes, " ", i / 2) => "2024-02-29 true -3.5"
	`)
}

func TestDatesUseTheJobsZone(t *testing.T) {
	check(t, plugin.Env{}, everyKind(), `
		day(at) => 9
		day < wall and wall < at and day == "2024-02-29" => true
		day < "2024-02-29 00:00:01" => true
		day in ["2024-02-29", "2024-03-01"] => true
		at == "2024-03-09 17:00:00" => true
		"2024-03-09" < wall => true
		clock > "9:00" and hour(clock) == 10 => true
		format(clock, "h:mm a") => "10:20 AM"
		format(day, "d MMM") => "29 Feb"
		dateAdd(day, 1, "year") => 2025-02-28
		dateAdd(day, -36, "hours") => 2024-02-27 12:00:00
		dateAdd(wall, -2, "microsecond") => 2024-03-09 02:29:59.999999
		dateAdd(day, least, "second") => rejected: outside the years
		dateAdd(day, 8000, "year") => rejected: outside the years
		fromUnixSeconds(least) => rejected: outside the years
		fromUnixMillis(-1) => 1969-12-31T23:59:59.999Z
		dateDiff(day, wall, "day") => 9
		dateDiff(wall, day, "microsecond") => -786600000001
		dateDiff("0001-01-01", "9999-12-31", "second") => 315537811200
		dateDiff("2024-01-31", day, "month") => 1
		dateDiff(wall, at, "hour") => 14
		dateTrunc(day, "quarter") => 2024-01-01
		dateTrunc(wall, "second") => 2024-03-09 02:30:00
		max(day, wall) => 2024-03-09 02:30:00.000001
		yes ? day : "2000-01-01" => 2024-02-29
		date(20240305, "yyyyMMdd") => 2024-03-05
		unixSeconds("1970-01-01T08:00:01+08:00") => 1
		date(clock) => refused: cannot be converted to date
		day == "2024-02-30" => refused: no real date
		day + 1 => refused: use dateAdd
		dateAdd(day, 1, "fortnight") => refused: the unit must be
		format(day, "yyyy-mm-dd") => refused: the month is M
	`)
	chicago, err := time.LoadLocation("America/Chicago")
	if err != nil {
		t.Fatal(err)
	}
	check(t, plugin.Env{Formats: plugin.Formats{Zone: chicago, Date: "dd/MM/yyyy"}}, everyKind(), `
		hour(at) => 11
		hour(wall) => 2
		day == "29/02/2024" => true
		date("01/03/2024") > day => true
		at == "2024-03-09 11:00:00" => true
		dateAdd(at, 1, "day") => 2024-03-10T11:00:00-05:00
		dateAdd(at, 24, "hour") => 2024-03-10T12:00:00-05:00
		dateAdd(wall, 1, "day") => 2024-03-10 02:30:00.000001
		dateAdd(instant(wall), 1, "day") => 2024-03-10T03:30:00.000001-05:00
		dateDiff(at, dateAdd(at, 1, "day"), "day") => 1
		dateDiff(at, dateAdd(at, 1, "day"), "hour") => 23
		dateTrunc(at, "day") => 2024-03-09T00:00:00-06:00
		instant(dateAdd(wall, 1, "day")) => rejected: skip that time
	`)
}

func TestMistakesAreExplainedBeforeTheFirstRecord(t *testing.T) {
	check(t, plugin.Env{}, everyKind(), `
		i + other => refused: there is no column "other"; the columns are yes, i,
		城市 + 1.50 + x => refused: at character 4 of
		s > 5 => refused: the text column "s" cannot be compared with the int 5
		s * 2 => refused: a number is wanted, not the text column "s"
		i == "seven" => refused: "seven" does not fit decimal
		i and yes => refused: a condition is wanted
		not i > 5 => refused: put a whole condition in brackets
		yes ? 1 : day => refused: the result may be the int 1 or the date column "day"
		i ?? "00000" => refused: as with text(x)
		i = 5 => refused: compare with ==
		i <> 5 => refused: write !=
		yes AND yes => refused: write and in lower case
		i is null => refused: write == nil
		s like "a%" => refused: use contains
		i in (1, 2) => refused: a list is written [1, 2]
		i in 1..5 => refused: 1 <= x <= 9
		Unit Cost > 5 => refused: column("Unit Cost")
		"s" == 'x' => refused: write column("s") for the column
		`+"`s`"+` == 'x' => refused: backquotes make text
		s matches "\d" => refused: double the backslash
		s matches "(" => refused: missing closing )
		s matches s => refused: must be text in quotes
		s.trim() => refused: there are no methods
		SUBSTRING(s, 1) => refused: use substr(text, start, length?)
		frob(s) => refused: the functions are abs,
		left(s) => refused: the wrong number of arguments for left(text, length)
		filter([1], # > 0) => refused: there is no function filter
		column(99) => refused: no column at index 99
		i + => refused: ends too soon
		1e999999 => refused: is not a number
		`+strings.Repeat("(", 20_000)+` => refused: nesting
		`+strings.Repeat("1+", 1<<19)+`1 => refused: longer than
		`+strings.Repeat("(yes < ", 30)+"yes"+strings.Repeat(" < yes)", 30)+` => refused: too complex
	`)
}

func TestValuesMayBeOfAnotherKindThanTheirColumn(t *testing.T) {
	inferred := func(name string, kind plugin.Kind, v plugin.Value) field {
		return field{plugin.Column{Name: name, Kind: kind, Override: "types"}, v}
	}
	check(t, plugin.Env{}, recordOf(
		inferred("late", plugin.KindInt, plugin.Decimal("1.5")), inferred("zip", plugin.KindInt, plugin.Text("00501")),
		inferred("na", plugin.KindInt, plugin.Text("n/a")), inferred("price", plugin.KindFloat64, plugin.Float64(0.1)),
		inferred("flag", plugin.KindBool, plugin.Text("TRUE")), inferred("wall", plugin.KindTimestamp, plugin.Text("2024-01-02T10:00:00")),
		inferred("ten", plugin.KindText, plugin.Text("10")), inferred("nine", plugin.KindText, plugin.Text("9")),
		inferred("empty", plugin.KindText, plugin.Value{}),
		field{plugin.Column{Name: "any"}, plugin.Float64(0.5)},
		field{plugin.Column{Name: "word", Kind: plugin.KindText}, plugin.Int(12)},
		field{plugin.Column{Name: "real", Kind: plugin.KindFloat64}, plugin.Int(1)},
	), `
		late > 1 => true
		late * 2 => 3.0
		round(late) => 2
		zip => "00501"
		zip == "00501" and zip != "501" and zip == 501 => true
		left(zip, 2) => "00"
		zip ?? "00000" => "00501"
		na != "n/a" and na > 5 => false
		na in ["n/a", ""] => true
		na > 5 => rejected: column "na": "n/a" does not fit decimal
		try(na + 0) => NULL
		na == nil => false
		price * 3 => 0.3
		(price ?? 0) * 3 => 0.3
		float(price) * 3 => 0.30000000000000004
		flag and wall > "2024-01-02 09:00" and wall != "" => true
		hour(wall) => 10
		ten > 9 and ten > nine and ten == "10" => true
		ten + nine => 19
		ten + "!" => "10!"
		empty + empty + "!" => NULL
		(empty ?? "2024-01-01") < today() => true
		(empty ?? 1) + (any ?? 0) => 1.5
		word + "3" => "123"
		real / 3 => 0.3333333333333333
	`)
}

func TestResultColumnsSayWhatIsKnown(t *testing.T) {
	rec := everyKind()
	schema := append(rec.Schema(), plugin.Column{Name: "guess", Kind: plugin.KindDecimal, Scale: 2, Override: "o"},
		plugin.Column{Name: "ratio", Kind: plugin.KindFloat64, Override: "o"},
		plugin.Column{Name: "price", Kind: plugin.KindDecimal, Scale: 2, Bits: 64, Override: "o"},
		plugin.Column{Name: "printed", Kind: plugin.KindFloat64, Bits: 64, Override: "o"})
	const declare = "decimal(x, precision, scale) in its expression"
	for expression, want := range map[string]plugin.Column{
		"price * 3":       {Kind: plugin.KindDecimal, Scale: 2, Bits: 64, Override: declare},
		"price / 100":     {Kind: plugin.KindDecimal, Scale: 4, Bits: 64, Override: declare},
		"d / 0.8":         {Kind: plugin.KindDecimal, Precision: 8, Scale: 4, NotNull: true},
		"ratio * 2":       {Kind: plugin.KindFloat64, Override: "float(x) or round(x, places) in its expression"},
		"ratio * guess":   {Kind: plugin.KindDecimal},
		"printed * 2":     {Kind: plugin.KindFloat64},
		"s":               {Kind: plugin.KindText, Length: 6, NotNull: true, System: "postgres", Type: "varchar(6)"},
		"upper(s)":        {Kind: plugin.KindText, Length: 6, NotNull: true},
		"s + s":           {Kind: plugin.KindText, NotNull: true},
		`"crm"`:           {Kind: plugin.KindText, NotNull: true},
		"md5(noText)":     {Kind: plugin.KindText, Length: 32},
		"i + 1":           {Kind: plugin.KindInt, NotNull: true},
		"noInt ?? 0":      {Kind: plugin.KindInt, NotNull: true},
		"d * i":           {Kind: plugin.KindDecimal, Precision: 15, Scale: 2, NotNull: true},
		"d / i":           {Kind: plugin.KindDecimal, NotNull: true},
		"round(d / i, 4)": {Kind: plugin.KindDecimal, Precision: 8, Scale: 4, NotNull: true},
		"guess * 1.5":     {Kind: plugin.KindDecimal, Scale: 3, Override: declare},
		"round(f, 1)":     {Kind: plugin.KindDecimal, Scale: 1, Bits: 64, Override: declare},
		"ratio ?? 0":      {Kind: plugin.KindFloat64, NotNull: true, Override: "o"},
		"decimal(f, 9,3)": {Kind: plugin.KindDecimal, Precision: 9, Scale: 3},
		"text(guess)":     {Kind: plugin.KindText},
		"guess > 1":       {Kind: plugin.KindBool},
	} {
		binding, err := expr.Set("r", expression)(plugin.Env{}, plugin.Table{Schema: schema})
		if err != nil {
			t.Fatal(err)
		}
		want.Name = "r"
		if diff := cmp.Diff(want, binding.Table.Schema[len(schema)]); diff != "" {
			t.Errorf("%s:\n%s", expression, diff)
		}
	}
}

func TestFilterAndSetTogether(t *testing.T) {
	rec := recordOf(typed("a", plugin.Int(1)), typed("b", plugin.Int(2)), field{Column: plugin.Column{Name: "n", Kind: plugin.KindInt}})
	for params, want := range map[string][2]string{
		`{"set": {"a": "b", "B": "a"}}`:                       {"a=2 b=1 n=NULL", ""},
		`{"set": {"z": "a + b", "y": "z * 2", "x": 1.50}}`:    {"a=1 b=2 n=NULL z=3 y=6 x=1.50", "a"},
		`{"set": {"new one": "b", "b": "column('new one')"}}`: {"a=1 b=2 n=NULL new one=2", "a"},
		`{"filter": "a < b", "set": {"b": null}}`:             {"a=1 b=NULL n=NULL", "a"},
		`{"filter": "n > 0", "set": {"b": "b / (a - 1)"}}`:    {"skipped", "a"},
		`{"set": {"z": "1", "b": "b / (a - 1)"}}`:             {"rejected: column \"b\": in `b / (a - 1)`: division by zero", "a"},
		`{"filter": "b / (a - 1) > 0"}`:                       {"rejected: in `b / (a - 1) > 0`: division by zero", "a"},
		`{"set": {"b": "1", "B": "2"}}`:                       {`refused: expr: column "B" is set twice`, ""},
		`{"filter": "a"}`:                                     {"refused: expr: filter: a condition is wanted", ""},
	} {
		b, err := fromParams(params)
		if err != nil {
			t.Fatal(err)
		}
		result, got := apply(t, plugin.Env{}, b, rec)
		if got == "" {
			got = result.String()
		}
		binding, _ := b(plugin.Env{}, plugin.Table{Schema: rec.Schema(), Key: []string{"a"}})
		if key := strings.Join(binding.Table.Key, " "); !strings.HasPrefix(got, want[0]) || key != want[1] {
			t.Errorf("%s: got %s with the key %q, want %q", params, got, key, want)
		}
	}
}

func TestFaultsThatNeedNoSchemaAreFoundOffline(t *testing.T) {
	for params, want := range map[string][]string{
		`{}`:                  {`give "filter", "set" or both`},
		`{"set": ["a"]}`:      {"must map columns to expressions"},
		`{"set": {"a": [1]}}`: {`for "a" must be a string`},
		`{"filter": "a = 1", "set": {"x": "uper(a)", "y": "a matches '('", "z": " "}}`: {
			`filter: unexpected "="`, "set.x: there is no function uper", "set.y: error parsing regexp", "set.z: the expression is empty",
		},
		`{"filter": "len(a)"}`: {"filter: a condition is wanted"},
	} {
		_, err := fromParams(params)
		for _, words := range want {
			if err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v, want %s", params, err, words)
			}
		}
	}
}
