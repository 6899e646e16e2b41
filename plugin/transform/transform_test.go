package transform_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform"
)

type binder = plugin.Binder[plugin.Record]

var (
	null = plugin.Value{}
	text = plugin.Text[string]
)

// build makes a transformer as a job file would, from its name and its parameters.
func build(name, params string) (binder, error) {
	factories := transform.Factories()
	f := factories[slices.IndexFunc(factories, func(f plugin.Factory) bool { return f.Name == name })]
	b, err := f.NewTransformer(func(p any) error { return json.Unmarshal([]byte(params), p) })
	if err != nil {
		return nil, err
	}
	return b.(binder), nil
}

func named(t testing.TB, name, params string) binder {
	t.Helper()
	b, err := build(name, params)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// datax makes one of DataX's transformers for the first column.
func datax(t testing.TB, name string, paras ...string) binder {
	t.Helper()
	list, _ := json.Marshal(paras)
	return named(t, name, `{"columnIndex": 0, "paras": `+string(list)+`}`)
}

// outcome returns what becomes of a record, and checks that the new table describes it.
func outcome(t *testing.T, b binder, table plugin.Table, values ...plugin.Value) string {
	t.Helper()
	binding, err := b(plugin.Env{}, table)
	if err != nil {
		return "refused: " + err.Error()
	}
	rec := plugin.NewRecord(table.Schema, values...)
	switch err := binding.New().Transform(t.Context(), &rec); {
	case errors.Is(err, plugin.ErrSkip):
		return "skipped"
	case err != nil:
		if _, bad := errors.AsType[*plugin.RecordError](err); !bad || rec.String() != plugin.NewRecord(table.Schema, values...).String() {
			t.Errorf("%v is no reject, or has left the record as %v", err, rec)
		}
		return "rejected: " + err.Error()
	}
	if diff := cmp.Diff(binding.Table.Schema, rec.Schema()); diff != "" {
		t.Errorf("the record's schema is not the table's:\n%s", diff)
	}
	for i, column := range rec.Schema() {
		converter, _ := plugin.NewConverter(plugin.Conversion{To: column})
		if v, err := converter.Convert(rec.Get(i)); column != table.Schema[min(i, len(table.Schema)-1)] && (err != nil || !v.Equal(rec.Get(i))) {
			t.Errorf("%s %v is no value of %+v: %v", rec.Get(i).Kind(), rec.Get(i), column, err)
		}
	}
	return rec.String()
}

func tableOf(columns ...plugin.Column) plugin.Table { return plugin.Table{Schema: columns} }

func value(kind plugin.Kind, spelling string) plugin.Value {
	v, _ := plugin.Parse(kind, []byte(spelling))
	return v
}

func TestEditsOfOneValue(t *testing.T) {
	instant := value(plugin.KindInstant, "2024-03-05T20:00:00.5Z")
	for i, tc := range []struct {
		b    binder
		v    plugin.Value
		want string
	}{
		{datax(t, "dx_substr", "1", "3"), text("dataxTest"), "c=ata"},
		{datax(t, "dx_substr", "1", "2"), text("a😀北b"), "c=😀北"},
		{datax(t, "dx_substr", "5", "10"), text("dataxTest"), "c=Test"},
		{datax(t, "dx_substr", "2", "1"), text("ab"), "c="},
		{datax(t, "dx_substr", "3", "1"), text("a😀"), `rejected: column "c": the text has 2 characters, so there is no position 3`},
		{datax(t, "dx_substr", "0", "1"), null, "c=NULL"},
		{datax(t, "dx_substr", "0", "4"), plugin.Int(19890604), "c=1989"},
		{datax(t, "dx_substr", "0", "99"), instant, "c=2024-03-06 04:00:00.5"},
		{transform.Substring("C", 0, 99), instant, "c=2024-03-05T20:00:00.5Z"},
		{datax(t, "dx_substr", "0", "1"), plugin.Bytes([]byte{0xff}), `rejected: column "c": "\\xff" does not fit text: it is not UTF-8 text`},
		{datax(t, "dx_pad", "l", "5", "😀b"), text("xy"), "c=😀b😀xy"},
		{datax(t, "dx_pad", "R", "4", "A"), text("xyz"), "c=xyzA"},
		{datax(t, "dx_pad", "l", "2", "A"), text("x😀z"), "c=x😀"},
		{datax(t, "dx_pad", "r", "2", " "), null, "c=  "},
		{transform.PadLeft("c", 3, "0"), plugin.Int(7), "c=007"},
		{transform.PadRight("c", 0, "0"), plugin.Int(7), "c="},
		{datax(t, "dx_replace", "2", "4", "****"), text("dataxTest"), "c=da****est"},
		{datax(t, "dx_replace", "1", "9", "*"), text("😀北京"), "c=😀*"},
		{datax(t, "dx_replace", "2", "1", "!"), text("ab"), "c=ab!"},
		{datax(t, "dx_replace", "3", "1", "!"), text("ab"), `rejected: column "c": the text has 2 characters, so there is no position 3`},
		{transform.Replace("c", 0, 1, ""), null, "c=NULL"},
		{datax(t, "dx_digest", "MD5", "touppercase"), text("abc"), "c=900150983CD24FB0D6963F7D28E17F72"},
		{datax(t, "dx_digest", "md5", "toLowerCase"), null, "c=d41d8cd98f00b204e9800998ecf8427e"},
		{datax(t, "dx_digest", "md5", "toLowerCase"), plugin.Bytes([]byte{0xff}), "c=00594fd4f42ba43fc1ca0427a0576295"},
		{datax(t, "dx_digest", "Sha1", "TOLOWERCASE"), text("abc"), "c=a9993e364706816aba3e25717850c26c9cd0d89d"},
		{transform.Digest("c", sha256.New, transform.LowerCase), text("abc"), "c=ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{datax(t, "dx_map", "^", "2"), plugin.Int(19890604), "c=395636127484816"},
		{datax(t, "dx_map", "+", "0.2"), plugin.Float64(0.1), "c=0.3"},
		{datax(t, "dx_map", "*", "2"), plugin.Int(1 << 62), "c=9223372036854775808"},
		{datax(t, "dx_map", "/", "3"), plugin.Int(20), "c=6.67"},
		{datax(t, "dx_map", "/", "2"), text("-0.125"), "c=-0.063"},
		{datax(t, "dx_map", "%", "3"), plugin.Decimal("-10.5"), "c=-1.5"},
		{datax(t, "dx_map", "-", "1"), null, "c=NULL"},
		{datax(t, "dx_map", "-", "1"), text("x"), `rejected: column "c": "x" does not fit decimal: it is not a number`},
		{datax(t, "dx_map", "-", "1"), plugin.UnixDate(0), `refused: dx_map: column "c": date cannot be converted to decimal`},
		{transform.Calculate("c", "*", "1.10"), plugin.Decimal("123456789012345678.91"), "c=135802467913580246.8010"},
		{transform.Mask("c", transform.MaskConfig{}), text("北京"), "c=**"},
		{transform.Mask("c", transform.MaskConfig{KeepFirst: 3, KeepLast: 4}), plugin.Int(13812345678), "c=138****5678"},
		{named(t, "mask", `{"columns": ["c"], "keepFirst": 1, "keepLast": 1, "with": "●"}`), text("张三"), "c=●●"},
		{transform.Mask("c", transform.MaskConfig{}), null, "c=NULL"},
		{named(t, "cast", `{"columns": {"c": "date(dd/MM/yyyy)"}}`), text("05/03/2024"), "c=2024-03-05"},
		{transform.Cast("c", plugin.Type{Kind: plugin.KindInt}), text("1.9"), `rejected: column "c": "1.9" does not fit int: digits would be lost`},
		{transform.Cast("c", plugin.Type{Kind: plugin.KindText, Length: 3}), text("abcd"), `rejected: column "c": "abcd" does not fit text(3): it has 4 characters`},
		{transform.Cast("c", plugin.Type{Kind: plugin.KindInt}), plugin.UnixDate(0), `refused: cast: column "c": date cannot be converted to int`},
		{transform.Cast("c", plugin.Type{}), null, "refused: cast: no type was given"},
		{transform.Substring("c", -1, 1), null, "refused: substring: start and length must not be negative"},
		{transform.Substring("d", 0, 1), null, `refused: substring: there is no column "d"; the columns are c`},
		{named(t, "dx_substr", `{"columnIndex": 1, "paras": ["0", "1"]}`), null, "refused: dx_substr: there is no column at index 1, counting from 0; the columns are c"},
	} {
		if got := outcome(t, tc.b, tableOf(plugin.Column{Name: "c", Kind: tc.v.Kind()}), tc.v); got != tc.want {
			t.Errorf("case %d, of %v:\n got %s\nwant %s", i, tc.v, got, tc.want)
		}
	}
}

func TestTextEditsAgreeWithSlicesOfRunes(t *testing.T) {
	random := rand.New(rand.NewPCG(2024, 305))
	runes := func(most int) []rune {
		alphabet := []rune([]string{"abc", "abcdefghijklmné北😀"}[random.IntN(2)])
		r := make([]rune, random.IntN(most+1))
		for i := range r {
			r[i] = alphabet[random.IntN(len(alphabet))]
		}
		return r
	}
	for range 2000 {
		r, other := runes(30), append(runes(3), '北')
		start, length := random.IntN(len(r)+1), random.IntN(35)
		end, cut := min(start+length, len(r)), r[:min(length, len(r))]
		pad := slices.Repeat(other, 35)[:length-len(cut)]
		masked := slices.Repeat([]rune("*"), len(r))
		if start+length < len(r) {
			masked = slices.Concat(r[:start], masked[start+length:], r[len(r)-length:])
		}
		table := tableOf(plugin.Column{Name: "c", Kind: plugin.KindText, Length: len(r) + random.IntN(2), NotNull: true})
		for i, tc := range []struct {
			b    binder
			want []rune
		}{
			{transform.Substring("c", start, length), r[start:end]},
			{transform.Replace("c", start, length, string(other)), slices.Concat(r[:start], other, r[end:])},
			{transform.PadLeft("c", length, string(other)), slices.Concat(pad, cut)},
			{transform.PadRight("c", length, string(other)), slices.Concat(cut, pad)},
			{transform.Mask("c", transform.MaskConfig{KeepFirst: start, KeepLast: length}), masked},
		} {
			if got := outcome(t, tc.b, table, text(string(r))); got != "c="+string(tc.want) {
				t.Fatalf("edit %d of %q with %d, %d, %q = %s, want %s", i, string(r), start, length, string(other), got, string(tc.want))
			}
		}
	}
}

func TestFilterDropsWhatMeetsItsCondition(t *testing.T) {
	const skipped, kept = "skipped", "c="
	day := value(plugin.KindDate, "2024-03-05")
	for _, tc := range []struct {
		column          plugin.Column
		v               plugin.Value
		operator, value string
		want            string
	}{
		{v: plugin.Int(4), operator: "<", value: "5", want: skipped},
		{v: plugin.Int(5), operator: "<", value: "5", want: kept},
		{v: plugin.Int(5), operator: "<=", value: "5", want: skipped},
		{v: plugin.Int(10), operator: ">", value: "9.5", want: skipped},
		{v: plugin.Int(9), operator: ">=", value: "9.5", want: kept},
		{v: plugin.Uint(1<<64 - 1), operator: "==", value: "18446744073709551614", want: kept},
		{v: plugin.Decimal("123456789012345678.91"), operator: ">", value: "123456789012345678.90", want: skipped},
		{v: plugin.Decimal("1.50"), operator: "=", value: "1.5", want: skipped},
		{v: plugin.Float32(0.1), operator: "!=", value: "0.1", want: kept},
		{v: text("10"), operator: "<", value: "9", want: skipped},
		{v: plugin.Bool(true), operator: "=", value: "true", want: skipped},
		{v: plugin.Bytes([]byte("test")), operator: "=", value: "test", want: skipped},
		{v: day, operator: "=", value: "1709568000000", want: skipped},
		{v: day, operator: "<", value: "2024-03-05 00:00:01", want: skipped},
		{v: plugin.UnixInstant(1, 1000), operator: ">", value: "1000", want: skipped},
		{v: plugin.TimeOfDay(9 * time.Hour), operator: "=", value: "3600000", want: skipped},
		{v: plugin.TimeOfDay(9 * time.Hour), operator: "<", value: "09:30", want: skipped},
		{v: text("dataxTest"), operator: "LIKE", value: "data", want: kept},
		{v: text("dataxTest"), operator: "like", value: "x|data.*", want: skipped},
		{v: text("a\rb"), operator: "like", value: "a.b", want: kept},
		{v: text("a\rb"), operator: "like", value: "(?s)a.b", want: skipped},
		{v: text("北京."), operator: "like", value: `[\u4e00-\u9fa5]+[.]`, want: skipped},
		{v: text("a😀"), operator: "like", value: `.*\ud83d\ude00`, want: skipped},
		{v: text("😀"), operator: "like", value: `[\ud800\udc00-\udbff\udfff]`, want: skipped},
		{v: text("a.[b"), operator: "like", value: `a\Q.[\Eb`, want: skipped},
		{v: plugin.Int(123), operator: "not like", value: `\d{2}`, want: skipped},
		{v: null, operator: "<=", value: "5", want: kept},
		{v: null, operator: ">", value: "5", want: kept},
		{v: null, operator: "like", value: ".*", want: kept},
		{v: null, operator: "not like", value: ".*", want: skipped},
		{v: null, operator: "=", value: "NULL", want: skipped},
		{v: null, operator: "=", value: "5", want: kept},
		{v: null, operator: "!=", value: "null", want: kept},
		{v: null, operator: "!=", value: "5", want: skipped},
		{v: plugin.Int(5), operator: "=", value: "null", want: kept},
		{v: day, operator: "!=", value: "null", want: skipped},
		{v: plugin.Int(5), operator: ">", value: "x", want: `refused: dx_filter: column "c" is of kind int, and cannot be compared with "x"`},
		{column: plugin.Column{Kind: plugin.KindInt}, v: plugin.Float64(4.5), operator: ">", value: "4", want: skipped},
		{column: plugin.Column{Kind: plugin.KindInt}, v: text("n/a"), operator: ">", value: "4", want: "rejected"},
		{column: plugin.Column{Kind: plugin.KindText}, v: plugin.Int(10), operator: "<", value: "9", want: skipped},
		{column: plugin.Column{Kind: plugin.KindInt, Override: "o"}, v: text("n/a"), operator: "=", value: "n/a", want: skipped},
		{column: plugin.Column{NotNull: true}, v: plugin.Int(10), operator: "<", value: "9", want: kept},
	} {
		if tc.column == (plugin.Column{}) {
			tc.column.Kind = tc.v.Kind()
		}
		tc.column.Name = "c"
		if got := outcome(t, datax(t, "dx_filter", tc.operator, tc.value), tableOf(tc.column), tc.v); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s %v %s %s: got %s, want %s", tc.v.Kind(), tc.v, tc.operator, tc.value, got, tc.want)
		}
	}
}

func TestBadParametersAreRefusedWithoutASchema(t *testing.T) {
	for _, tc := range [][3]string{
		{"dx_substr", `["1"]`, "has 1 items, and dx_substr takes 2: start, length"},
		{"dx_substr", `["1", "x"]`, `"x" is not a whole number`},
		{"dx_substr", `["-1", "2"]`, "must not be negative"},
		{"dx_pad", `["l", "4", ""]`, "one character or more"},
		{"dx_pad", `["m", "4", "A"]`, "neither l nor r"},
		{"dx_pad", `["l", "99999999999", "A"]`, "the length must be"},
		{"dx_replace", `["0", "-4", "A"]`, "must not be negative"},
		{"dx_digest", `["crc", "toLowerCase"]`, `the hash "crc"`},
		{"dx_digest", `["md5", "lower"]`, "neither toLowerCase"},
		{"dx_map", `["+-", "1"]`, "the operator"},
		{"dx_map", `["+", "one"]`, "not a number"},
		{"dx_map", `["/", "0.0"]`, "division by zero"},
		{"dx_map", `["^", "-1"]`, "not a whole number"},
		{"dx_filter", `["<>", "1"]`, "the operator"},
		{"dx_filter", `["=", ""]`, "is empty"},
		{"dx_filter", `["like", "(?!a).*"]`, "lookaround"},
		{"dx_filter", `["like", "(?U)a+"]`, "the flag U"},
		{"dx_filter", `["like", "\\ud83d."]`, "not a whole character"},
		{"dx_filter", `["like", "a)|(b"]`, "cannot be used"},
		{"dx_filter", `["like", "[a-z&&[^b]]"]`, "within another"},
	} {
		_, err := build(tc[0], `{"columnIndex": 0, "paras": `+tc[1]+`}`)
		if bad, ok := errors.AsType[*plugin.ParamError](err); !ok || bad.Key != "paras" || !strings.Contains(err.Error(), tc[2]) {
			t.Errorf("%s %s: got %v, want %s", tc[0], tc[1], err, tc[2])
		}
	}
	_, err := build("mask", `{"columns": ["c"], "keepLast": -1, "with": "**"}`)
	if want := "keepLast: must not be negative\nwith: must be one character"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func people() plugin.Table {
	return plugin.Table{Name: "people", Key: []string{"id", "name"}, Schema: plugin.Schema{
		{Name: "id", Kind: plugin.KindInt, NotNull: true, Bits: 32, Override: "o"},
		{Name: "name", Kind: plugin.KindText, NotNull: true, Length: 10, System: "postgres", Type: "varchar(10)"},
		{Name: "note", Kind: plugin.KindText},
	}}
}

func TestColumnsAndKeysFollowEachChange(t *testing.T) {
	for _, tc := range []struct {
		b         binder
		want, key string
	}{
		{named(t, "select", `{"columns": ["NAME", "id"]}`), "name=Ada id=7", "id name"},
		{transform.Select("note", "id"), "note=x id=7", ""},
		{named(t, "drop", `{"columns": ["note"]}`), "id=7 name=Ada", "id name"},
		{transform.Drop("id"), "name=Ada note=x", ""},
		{named(t, "rename", `{"columns": {"id": "note", "note": "id"}}`), "note=7 name=Ada id=x", "note name"},
		{transform.Mask("note", transform.MaskConfig{}), "id=7 name=Ada note=*", "id name"},
		{named(t, "mask", `{"columns": ["name", "note"]}`), "id=7 name=*** note=*", ""},
		{transform.SkipIf("id", ">", "7"), "id=7 name=Ada note=x", "id name"},
		{named(t, "cast", `{"columns": {"id": "text", "note": "int"}}`), `rejected: column "note": "x" does not fit int: it is not a number`, ""},
		{transform.Select("id", "ID"), `refused: select: column "ID" is named twice`, ""},
		{transform.Drop("id", "name", "note"), "refused: drop: no column would be left", ""},
		{transform.Rename(map[string]string{"id": "name"}), `refused: rename: two columns would be called "name"`, ""},
		{transform.Rename(map[string]string{"id": ""}), `refused: rename: the new name of "id" is empty`, ""},
		{transform.SkipIf("id", "~", "7"), `refused: filter: the operator "~" is not one of < <= = != >= > like, not like`, ""},
	} {
		table := people()
		got := outcome(t, tc.b, table, plugin.Int(7), text("Ada"), text("x"))
		binding, _ := tc.b(plugin.Env{}, table)
		if diff := cmp.Diff([]any{tc.want, tc.key, people()}, []any{got, strings.Join(binding.Table.Key, " "), table}); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnEditedColumnForgetsItsOldType(t *testing.T) {
	binding, err := named(t, "mask", `{"columns": ["id", "name"]}`)(plugin.Env{}, people())
	if err != nil {
		t.Fatal(err)
	}
	want := plugin.Schema{{Name: "id", Kind: plugin.KindText, NotNull: true}, {Name: "name", Kind: plugin.KindText, NotNull: true, Length: 10}}
	if diff := cmp.Diff(want, binding.Table.Schema[:2]); diff != "" {
		t.Error(diff)
	}
}

// eachTransformer calls f with a func that passes one ordinary record through a transformer.
func eachTransformer(t testing.TB, f func(name string, run func())) {
	table := tableOf(
		plugin.Column{Name: "amount", Kind: plugin.KindDecimal}, plugin.Column{Name: "email", Kind: plugin.KindText},
		plugin.Column{Name: "created", Kind: plugin.KindTimestamp},
	)
	original := plugin.NewRecord(table.Schema, plugin.Decimal("8231.57"), text("user738291@c4ca4238.example.com 北京"), plugin.UnixTimestamp(17e8, 0))
	for name, b := range map[string]binder{
		"substring":      transform.Substring("email", 2, 8),
		"date substring": transform.Substring("created", 0, 7),
		"pad":            transform.PadLeft("email", 40, "-"),
		"replace":        transform.Replace("email", 3, 4, "****"),
		"digest":         datax(t, "dx_digest", "md5", "toUpperCase"),
		"multiply":       datax(t, "dx_map", "*", "1.19"),
		"divide":         datax(t, "dx_map", "/", "7"),
		"large power":    datax(t, "dx_map", "^", "9"),
		"filter number":  transform.SkipIf("amount", "<", "100"),
		"filter date":    transform.SkipIf("created", "<", "2020-01-01"),
		"filter text":    transform.SkipIf("email", "=", "nobody"),
		"mask":           transform.Mask("email", transform.MaskConfig{KeepFirst: 2}),
		"cast":           transform.Cast("amount", plugin.Type{Kind: plugin.KindFloat64}),
		"select":         transform.Select("email", "amount"),
		"rename":         transform.Rename(map[string]string{"email": "mail"}),
	} {
		binding, err := b(plugin.Env{}, table)
		if err != nil {
			t.Fatal(err)
		}
		var rec plugin.Record
		step, ctx := binding.New(), t.Context()
		f(name, func() {
			rec.CopyFrom(&original)
			if err := step.Transform(ctx, &rec); err != nil {
				panic(err)
			}
		})
	}
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	eachTransformer(t, func(name string, run func()) {
		if allocs := testing.AllocsPerRun(100, run); allocs > 0 {
			t.Errorf("%s: %v allocations", name, allocs)
		}
	})
}

func BenchmarkTransformers(b *testing.B) {
	eachTransformer(b, func(name string, run func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	})
}

func FuzzLikePattern(f *testing.F) {
	f.Add(`[\u4e00-\u9fa5]+\Q.\E[^]a]`, "a.b")
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		table := tableOf(plugin.Column{Name: "c", Kind: plugin.KindText})
		subject = strings.ToValidUTF8(subject, "")
		outcome(t, transform.SkipIf("c", "like", pattern), table, text(subject))
		if !strings.Contains(subject, `\E`) {
			if got := outcome(t, transform.SkipIf("c", "like", `\Q`+subject+`\E`), table, text(subject)); got != "skipped" {
				t.Fatalf("%q is not like itself: %s", subject, got)
			}
		}
	})
}
