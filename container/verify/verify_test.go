package verify_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/verify"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
	"github.com/sluice-etl/sluice/plugin/transform"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

type (
	reader = plugin.Reader[plugin.Record]
	job    = container.Job[plugin.Record]
)

// holding is a target that holds what a reader reads, and must not be written to.
type holding struct {
	reader
	closed *int
	rounds bool
}

func (h holding) Open(_ context.Context, env plugin.Env, _ []plugin.Table) (plugin.Sink[plugin.Record], error) {
	if !env.Verifying {
		return plugin.Sink[plugin.Record]{}, errors.New("the writer was opened for writing")
	}
	return plugin.Sink[plugin.Record]{ReadBack: h.reader, Rounds: h.rounds, Lifecycle: plugin.Lifecycle{
		Prepare: func(context.Context) error { return errors.New("the target was prepared") },
		Close: func(context.Context) error {
			if h.closed != nil {
				*h.closed++
			}
			return nil
		},
	}}, nil
}

// altered is a reader whose Source is changed by a func.
type altered struct {
	reader
	alter func(plugin.Env, *plugin.Source[plugin.Record])
}

func (a altered) Open(ctx context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	source, err := a.reader.Open(ctx, env)
	a.alter(env, &source)
	return source, err
}

func run[T any](t *testing.T, job container.Job[T], options verify.Options) verify.Result {
	t.Helper()
	result, err := verify.Run(t.Context(), job, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expect(t *testing.T, result verify.Result, lines ...string) {
	t.Helper()
	if diff := cmp.Diff(lines, strings.Split(result.String(), "\n")); diff != "" {
		t.Error(diff)
	}
	if result.Equal() == strings.Contains(result.String(), "DIFFERENT") {
		t.Errorf("Equal is %t for %s", result.Equal(), result)
	}
}

// A cell is a value in a column, which is of the value's kind unless it says otherwise.
type cell struct {
	v      plugin.Value
	column plugin.Column
}

func of(kind plugin.Kind, text string) cell {
	v, ok := plugin.Parse(kind, []byte(text))
	if !ok {
		panic(text + " is no " + kind.String())
	}
	return cell{v, plugin.Column{Name: "c", Kind: kind}}
}

func (c cell) in(column plugin.Column) cell { return cell{c.v, column} }

func (c cell) table() reader {
	return stream.FromSlice([]plugin.Record{plugin.NewRecord(plugin.Schema{c.column}, c.v)})
}

func TestValuesAreComparedByWhatTheyMean(t *testing.T) {
	const (
		boolean, integer, unsigned, single, double = plugin.KindBool, plugin.KindInt, plugin.KindUint, plugin.KindFloat32, plugin.KindFloat64
		date, clock, wall, instant                 = plugin.KindDate, plugin.KindTime, plugin.KindTimestamp, plugin.KindInstant
		decimal, text, blob, uuid, doc, native     = plugin.KindDecimal, plugin.KindText, plugin.KindBytes, plugin.KindUUID, plugin.KindJSON, plugin.KindNative
	)
	var (
		null     = cell{column: plugin.Column{Kind: text}}
		char     = plugin.Column{Kind: text, System: "postgres", Type: "character(5)"}
		inferred = plugin.Column{Kind: integer, Override: "types"}
		floating = plugin.Column{Kind: double, Override: "types"}
		id       = "123e4567-e89b-12d3-a456-426614174000"
	)
	same := [][2]cell{
		{of(decimal, "1.50"), of(decimal, "1.5")},
		{of(decimal, "100.00"), of(integer, "100")},
		{of(decimal, "-0.00"), of(unsigned, "0")},
		{of(unsigned, "18446744073709551614"), of(decimal, "18446744073709551614.0")},
		{of(decimal, "0.10"), of(double, "0.1")},
		{of(double, "1152921504606846976"), of(integer, "1152921504606846976")},
		{of(single, "0.1"), of(double, "0.10000000149011612")},
		{of(single, "1234567.9"), of(text, "1234567.9")},
		{of(double, "-0"), of(double, "0")},
		{cell{plugin.Float64(-math.NaN()), plugin.Column{Kind: double}}, of(decimal, "NaN")},
		{of(boolean, "true"), of(integer, "1")},
		{of(boolean, "false"), of(text, "false")},
		{of(text, "1.50"), of(decimal, "1.5")},
		{of(text, "2024-03-05"), of(date, "2024-03-05")},
		{of(date, "2024-03-05"), of(wall, "2024-03-05 00:00:00")},
		{of(wall, "2024-01-02 03:04:05.6"), of(text, "2024-01-02T03:04:05.600000")},
		{of(instant, "2024-03-05T10:00:00+08:00"), of(instant, "2024-03-05T02:00:00Z")},
		{of(instant, "2024-03-05T10:00:00+08:00"), of(wall, "2024-03-05 02:00:00")},
		{of(instant, "1970-01-01T00:00:01Z"), of(integer, "1000")},
		{of(clock, "10:00:00"), of(text, "10:00:00.000")},
		{of(native, "infinity").in(plugin.Column{Kind: wall}), of(text, "infinity")},
		{of(uuid, id), of(text, strings.ToUpper(id))},
		{of(uuid, id), of(blob, `\x`+strings.ReplaceAll(id, "-", ""))},
		{of(text, "ab"), of(blob, `\x6162`)},
		{of(native, `{"p,q"}`), of(text, `{"p,q"}`)},
		{of(text, "a    ").in(char), of(text, "a")},
		{of(doc, `{"b":[1e2,"\u00e9"],"a":1,"a":1.50}`), of(doc, `{"a": 1.5, "b": [100, "é"]}`)},
		{of(text, ` {"a":{}} `), of(doc, `{"a": {}}`)},
		{of(text, "00501").in(inferred), of(text, "00501")},
		{of(decimal, "1.0").in(floating), of(text, "1e0").in(floating)},
		{of(double, "5").in(plugin.Column{}), of(integer, "5")},
		{null, null.in(plugin.Column{Kind: integer})},
	}
	different := [][2]cell{
		{of(wall, "2024-01-02 03:04:05.678901"), of(wall, "2024-01-02 03:04:05.678902")},
		{of(instant, "2024-01-02T03:04:05.000000001Z"), of(text, "2024-01-02T03:04:05Z")},
		{of(instant, "2024-03-05T10:00:00+08:00"), of(wall, "2024-03-05 10:00:00")},
		{of(wall, "2024-03-05 00:00:01"), of(date, "2024-03-05")},
		{of(integer, "9007199254740993"), of(double, "9007199254740992")},
		{of(decimal, "123456789012345678.91"), of(double, "123456789012345680")},
		{of(decimal, "1.005"), of(decimal, "1.01")},
		{of(decimal, "10"), of(decimal, "1.0")},
		{of(double, "0.1000000001"), of(single, "0.1")},
		{of(unsigned, "18446744073709551615"), of(integer, "-1")},
		{of(integer, "5"), of(boolean, "true")},
		{of(text, "1.50"), of(text, "1.5")},
		{of(text, "a "), of(text, "a")},
		{of(text, " a").in(char), of(text, "a")},
		{of(text, "a ").in(plugin.Column{Kind: text, System: "sqlite", Type: "CHAR(5)"}), of(text, "a")},
		{of(text, "00501").in(inferred), of(integer, "501").in(inferred)},
		{of(decimal, "0.10000000000000001").in(floating), of(double, "0.1").in(floating)},
		{of(doc, `{"n":9007199254740993}`), of(doc, `{"n":9007199254740992}`)},
		{of(doc, `{"a":1,"b":2}`), of(doc, `{"a":2,"b":1}`)},
		{of(doc, `[1,2]`), of(doc, `[2,1]`)},
		{of(doc, `[[1],2]`), of(doc, `[[1,2]]`)},
		{of(doc, `"1"`), of(doc, `1`)},
		{of(doc, `null`), null},
		{of(text, ""), null},
		{of(integer, "0"), null},
		{of(boolean, "false"), null},
		{of(text, "n/a"), null.in(plugin.Column{Kind: integer})},
	}
	for i, cells := range slices.Concat(same, different) {
		for range 2 {
			if result := run(t, job{Reader: cells[0].table(), Writer: holding{reader: cells[1].table()}}, verify.Options{}); result.Equal() != (i < len(same)) {
				t.Errorf("%s %v against %s %v: %s", cells[0].v.Kind(), cells[0].v, cells[1].v.Kind(), cells[1].v, result)
			}
			cells[0], cells[1] = cells[1], cells[0]
		}
	}
}

func TestRoundingCountsOnlyWhereItWasAskedFor(t *testing.T) {
	for _, cells := range [][2]cell{
		{of(plugin.KindDecimal, "1.005"), of(plugin.KindDecimal, "1.01").in(plugin.Column{Kind: plugin.KindDecimal, Precision: 5, Scale: 2})},
		{of(plugin.KindText, "10:00:00.5"), of(plugin.KindTime, "10:00:01").in(plugin.Column{Kind: plugin.KindTime, Resolution: time.Second})},
	} {
		for _, round := range []bool{false, true} {
			if result := run(t, job{Reader: cells[0].table(), Writer: holding{reader: cells[1].table(), rounds: round}}, verify.Options{}); result.Equal() != round {
				t.Errorf("%v against %v, round %t: %s", cells[0].v, cells[1].v, round, result)
			}
		}
	}
}

var pairSchema = plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "v", Kind: plugin.KindInt}}

// pairs reads rows of an id and a value.
func pairs(rows [][2]int64, key ...string) reader {
	return stream.WithSchema(stream.Generate(int64(len(rows)), func(i int64, rec *plugin.Record) {
		rec.Reset(pairSchema)
		rec.Set(0, plugin.Int(rows[i][0]))
		rec.Set(1, plugin.Int(rows[i][1]))
	}), pairSchema, key...)
}

func TestRowsAreComparedInAnyOrder(t *testing.T) {
	rows := [][2]int64{{-10, 0}, {9, 1}, {10, 2}}
	for name, tc := range map[string]struct {
		target [][2]int64
		want   []string
	}{
		"reordered": {[][2]int64{{10, 2}, {-10, 0}, {9, 1}}, []string{"the table: equal, 3 rows"}},
		"values swapped between rows": {[][2]int64{{-10, 0}, {9, 2}, {10, 1}}, []string{
			"the table: DIFFERENT, 3 rows on each side, with values that have moved between rows", "  id=9: differs in v", "  id=10: differs in v",
		}},
		"values swapped between columns": {[][2]int64{{0, -10}, {9, 1}, {10, 2}}, []string{
			"the table: DIFFERENT, 3 rows on each side, with other values in id, v", "  id=-10: missing from the target", "  id=0: only in the target",
		}},
		"a row thrice": {[][2]int64{{-10, 0}, {9, 1}, {9, 1}, {9, 1}, {10, 2}}, []string{
			"the table: DIFFERENT, 3 rows in the source and 5 in the target", "  id=9: 1 row in the source and 3 in the target",
		}},
		"empty": {nil, []string{
			"the table: DIFFERENT, 3 rows in the source and 0 in the target",
			"  id=-10: missing from the target", "  id=9: missing from the target", "  id=10: missing from the target",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, run(t, job{Reader: pairs(rows, "id"), Writer: holding{reader: pairs(tc.target)}, Channels: 2}, verify.Options{}), tc.want...)
			expect(t, run(t, job{Reader: pairs(rows), Writer: holding{reader: pairs(tc.target, "id")}}, verify.Options{}), tc.want...)
			expect(t, run(t, job{Reader: pairs(rows), Writer: holding{reader: pairs(tc.target)}}, verify.Options{Key: []string{"ID"}}), tc.want...)
			expect(t, run(t, job{Reader: pairs(rows), Writer: holding{reader: pairs(tc.target)}}, verify.Options{}), tc.want[0])
			expect(t, run(t, job{Reader: pairs(rows, "id"), Writer: holding{reader: pairs(tc.target)}}, verify.Options{MaxKeys: -1}), tc.want[0])
		})
	}
	// One doubled pair in place of another leaves the count, and any exclusive or, as it was.
	doubled := job{Reader: pairs([][2]int64{{1, 1}, {1, 1}}), Writer: holding{reader: pairs([][2]int64{{2, 2}, {2, 2}})}}
	expect(t, run(t, doubled, verify.Options{}), "the table: DIFFERENT, 2 rows on each side, with other values in id, v")
}

func TestTheFirstDifferingKeysAreFoundAmongMany(t *testing.T) {
	random := rand.New(rand.NewPCG(2024, 305))
	const n = 40_000
	for _, tc := range []struct {
		name     string
		channels int
		changed  func(id int64) bool
	}{
		{"the last", 1, func(id int64) bool { return id == n/2-1 }},
		{"a few", 3, func(id int64) bool { return id%3001 == 7 }},
		{"the second half", 8, func(id int64) bool { return id >= 0 }},
		{"all", 2, func(int64) bool { return true }},
	} {
		var source, target [][2]int64
		var want []string
		for id := int64(-n / 2); id < n/2; id++ {
			source, target = append(source, [2]int64{id, 0}), append(target, [2]int64{id, 0})
			if tc.changed(id) {
				target[len(target)-1][1] = 1
				want = append(want, fmt.Sprintf("  id=%d: differs in v", id))
			}
		}
		random.Shuffle(n, func(i, j int) { target[i], target[j] = target[j], target[i] })
		opens := 0
		counted := altered{pairs(source, "id"), func(plugin.Env, *plugin.Source[plugin.Record]) { opens++ }}
		result := run(t, job{Reader: counted, Writer: holding{reader: pairs(target)}, Channels: tc.channels}, verify.Options{MaxKeys: 5})
		expect(t, result, append([]string{"the table: DIFFERENT, 40000 rows on each side, with other values in v"}, want[:min(len(want), 5)]...)...)
		if opens != 3 {
			t.Errorf("%s: the source was read %d times", tc.name, opens)
		}
	}
}

func TestTheSearchNarrowsAgainWhereARangeIsTooLarge(t *testing.T) {
	source := make([][2]int64, 50_000)
	for i := range source {
		source[i][0] = int64(i)
	}
	opens := 0
	counted := altered{pairs(source, "id"), func(plugin.Env, *plugin.Source[plugin.Record]) { opens++ }}
	result := run(t, job{Reader: counted, Writer: holding{reader: pairs(source[:len(source)-1])}}, verify.WithMemory(verify.Options{}, 8<<10))
	expect(t, result, "the table: DIFFERENT, 50000 rows in the source and 49999 in the target", "  id=49999: missing from the target")
	// A collection holds under 50 keys and a sample about 30, so reading on range by range would take some 50 passes.
	if opens > 13 {
		t.Errorf("the source was read %d times", opens)
	}
}

// Keys that begin alike defeat the sample, so the search must move through them by itself.
func TestKeysAreFoundEvenWhereNoRangeIsSmallEnough(t *testing.T) {
	const n = 3000
	schema, prefix := plugin.Schema{{Name: "k", Kind: plugin.KindText}, {Name: "n", Kind: plugin.KindDecimal}}, strings.Repeat("k", 1000)
	rows := func(count int64) reader {
		return stream.WithSchema(stream.Generate(count, func(i int64, rec *plugin.Record) {
			rec.Reset(schema)
			rec.Set(0, plugin.Text(prefix))
			rec.Set(1, plugin.Decimal(fmt.Sprintf("%d.5", i*7%n-100)))
		}), schema, "k", "n")
	}
	result := run(t, job{Reader: rows(n), Writer: holding{reader: rows(n - 1)}, Channels: 8}, verify.Options{})
	expect(t, result, "the table: DIFFERENT, 3000 rows in the source and 2999 in the target", "  k="+prefix+" n=2893.5: missing from the target")
}

func TestTheSourceIsReadThroughTheTransformers(t *testing.T) {
	j := job{
		Reader:       pairs([][2]int64{{1, 6}, {2, 0}, {3, -1}, {4, 3}}, "id"),
		Transformers: []plugin.Transformer[plugin.Record]{expr.Filter("v >= 0"), expr.Set("v", "6 / v"), transform.Rename(map[string]string{"id": "key"})},
		Writer:       holding{reader: pairs([][2]int64{{1, 1}, {4, 2}})},
	}
	if _, err := verify.Run(t.Context(), j, verify.Options{}); !errors.Is(err, container.ErrErrorLimit) {
		t.Errorf("a reject that the job would not allow gave %v", err)
	}
	j.ErrorLimit.Records = 1
	expect(t, run(t, j, verify.Options{}), "the table: equal, 2 rows", "1 row of the source could not be read or transformed, and so not compared")

	j.Writer = holding{reader: pairs([][2]int64{{1, 1}, {4, 3}})}
	got, err := json.Marshal(run(t, j, verify.Options{}))
	want := `{"tables":[{"name":"","equal":false,"sourceRows":2,"targetRows":2,"columns":["v"],` +
		`"differences":[{"key":{"id":4},"sourceRows":1,"targetRows":1,"columns":["v"]}]}],"filtered":1,"rejected":1}`
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

// failingOnce reads all of each task, and then loses the first attempt at it.
func failingOnce(r reader) reader {
	return altered{r, func(_ plugin.Env, source *plugin.Source[plugin.Record]) {
		read := source.Read
		source.Read = func(ctx context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
			if err := errors.Join(read(ctx, task, out), out.Flush()); err != nil || task.Attempt > 1 {
				return err
			}
			time.Sleep(time.Millisecond) // so that the batch is added up
			return plugin.Transient(io.ErrUnexpectedEOF)
		}
	}}
}

func TestARetriedTaskCountsOnce(t *testing.T) {
	j := job{
		Reader: failingOnce(pairs([][2]int64{{1, 1}, {2, 2}}, "id")), Writer: holding{reader: pairs([][2]int64{{1, 1}, {2, 3}})},
		Retry: container.Retry{Delay: time.Millisecond},
	}
	expect(t, run(t, j, verify.Options{}), "the table: DIFFERENT, 2 rows on each side, with other values in v", "  id=2: differs in v")
}

func TestNothingIsChangedAndNoHookIsCalled(t *testing.T) {
	closed, changed := 0, errors.New("something was changed")
	rows := [][2]int64{{1, 1}}
	j := job{
		Reader: altered{pairs(rows, "id"), func(env plugin.Env, source *plugin.Source[plugin.Record]) {
			source.Post = func(context.Context, []plugin.Receipt) error { return changed }
			source.Tables[0].Overlaps, source.Repeatable = true, false
			if !env.Verifying || env.Stateful {
				t.Errorf("the reader was opened with %+v", env)
			}
		}},
		Writer:     holding{reader: pairs(nil), closed: &closed},
		Hooks:      []container.Hooks{{PreHandle: func(context.Context) error { return changed }}},
		MinRecords: 5,
	}
	expect(t, run(t, j, verify.Options{}), "the table: DIFFERENT, 1 row in the source and 0 in the target")
	if closed != 1 {
		t.Errorf("the writer was closed %d times", closed)
	}
}

func TestAFailureIsNeverTakenForAResult(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	rows, broken := [][2]int64{{1, 1}}, errors.New("broken")
	faulty := func(at stream.Call) reader {
		return stream.FaultyReader(pairs(rows), stream.Fault{At: at, Err: broken})
	}
	endless := stream.FaultyReader(pairs(rows), stream.Fault{At: stream.Read, Delay: time.Hour})
	for want, j := range map[string]job{
		"needs a Reader":                      {},
		"open the reader: broken":             {Reader: faulty(stream.Open), Writer: holding{reader: endless}},
		"broken":                              {Reader: faulty(stream.Read), Writer: holding{reader: endless}},
		"the target: open the reader: broken": {Reader: endless, Writer: holding{reader: faulty(stream.Open)}},
		"the target: ":                        {Reader: endless, Writer: holding{reader: faulty(stream.Read)}},
		"cannot be read back":                 {Reader: pairs(rows), Writer: stream.Discard[plugin.Record]()},
		"were read back for":                  {Reader: pairs(rows), Writer: holding{reader: of(plugin.KindInt, "1").table()}},
		"deadline":                            {Reader: endless, Writer: holding{reader: endless}, Timeout: 10 * time.Millisecond},
		`there is no column "id"`:             {Reader: of(plugin.KindInt, "1").table(), Writer: holding{reader: of(plugin.KindInt, "1").table()}},
	} {
		result, err := verify.Run(t.Context(), j, verify.Options{Key: []string{"id"}})
		if err == nil || !strings.Contains(err.Error(), want) || result.Equal() {
			t.Errorf("got %v, %v; want %s", result, err, want)
		}
	}
}

func orders(n int64) reader {
	schema := plugin.Schema{
		{Name: "id", Kind: plugin.KindInt}, {Name: "amount", Kind: plugin.KindDecimal}, {Name: "ratio", Kind: plugin.KindFloat64},
		{Name: "created", Kind: plugin.KindTimestamp}, {Name: "email", Kind: plugin.KindText}, {Name: "tags", Kind: plugin.KindJSON},
	}
	return stream.WithSchema(stream.Generate(n, func(i int64, rec *plugin.Record) {
		rec.Reset(schema)
		for column, v := range [...]plugin.Value{
			plugin.Int(i), plugin.Decimal("8231.50"), plugin.Float64(float64(i) / 7), plugin.UnixTimestamp(17e8+i, 5000),
			plugin.Text("user738291@c4ca4238.example.com"), plugin.JSON(`{"a":[1,"b"]}`),
		} {
			rec.Set(column, v)
		}
	}), schema, "id")
}

func TestAllocationsDoNotGrowWithTheRows(t *testing.T) {
	allocs := func(n int64) float64 {
		return testing.AllocsPerRun(1, func() {
			run(t, job{Reader: orders(n), Writer: holding{reader: orders(n)}}, verify.Options{MaxKeys: -1})
		})
	}
	if few, many := allocs(20_000), allocs(120_000); many-few > 50_000 {
		t.Errorf("%v allocations for 20,000 rows, and %v for 120,000", few, many)
	}
}

func BenchmarkRun(b *testing.B) {
	rows := orders(int64(b.N))
	b.ReportAllocs()
	if result, err := verify.Run(b.Context(), job{Reader: rows, Writer: holding{reader: rows}}, verify.Options{}); err != nil || !result.Equal() {
		b.Fatal(result, err)
	}
}
