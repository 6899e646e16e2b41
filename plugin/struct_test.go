package plugin_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// money stands for a decimal library's type.
type money struct{ Digits string }

func (m *money) Scan(src any) error          { m.Digits = fmt.Sprint(src); return nil }
func (m money) Value() (driver.Value, error) { return m.Digits, nil }

type audit struct{ CreatedAt time.Time }

type everything struct {
	audit
	UserID  uint32
	Name    string `sluice:"Full Name"`
	Active  bool
	Price   float64
	Exact   string
	Total   money
	Big     big.Int
	Day     time.Time
	Opens   time.Duration
	Token   [16]byte
	Blob    []byte
	Doc     json.RawMessage
	Tags    []string
	Note    *string
	Count   sql.NullInt64
	Seen    sql.Null[time.Time]
	Address netip.Addr
	Scratch int `sluice:"-"`
}

func everythingRecords(t *testing.T) []plugin.Record {
	var schema plugin.Schema
	var full []plugin.Value
	for _, c := range []struct {
		name string
		kind plugin.Kind
		text string
	}{
		{"created_at", plugin.KindTimestamp, "2024-01-02 03:04:05.678901"}, {"user_id", plugin.KindUint, "7"},
		{"Full Name", plugin.KindText, "北京"}, {"ACTIVE", plugin.KindBool, "true"}, {"price", plugin.KindFloat64, "19.99"},
		{"exact", plugin.KindDecimal, "123456789012345678.910"}, {"total", plugin.KindDecimal, "0.10"},
		{"big", plugin.KindDecimal, "123456789012345678901234567890"}, {"day", plugin.KindDate, "0001-01-01"},
		{"opens", plugin.KindTime, "09:30:00"}, {"token", plugin.KindUUID, "00112233-4455-6677-8899-aabbccddeeff"},
		{"blob", plugin.KindBytes, `\x`}, {"doc", plugin.KindJSON, `{"n":9007199254740993}`}, {"tags", plugin.KindJSON, `["a"]`},
		{"note", plugin.KindText, ""}, {"count", plugin.KindInt, "0"}, {"seen", plugin.KindInstant, "2024-03-05T10:00:00+08:00"},
		{"address", plugin.KindNative, "10.0.0.1"},
	} {
		v, ok := plugin.Parse(c.kind, []byte(c.text))
		if !ok {
			t.Fatalf("%q is no %s", c.text, c.kind)
		}
		schema, full = append(schema, plugin.Column{Name: c.name, Kind: c.kind}), append(full, v)
	}
	nulls := plugin.NewRecord(schema, full...)
	for _, name := range []string{"blob", "doc", "tags", "note", "count", "seen"} {
		nulls.Set(schema.Index(name), plugin.Value{})
	}
	return []plugin.Record{plugin.NewRecord(schema, full...), nulls}
}

func TestRecordsPassThroughAStructUnchanged(t *testing.T) {
	in := everythingRecords(t)
	sink := stream.NewCollector[plugin.Record]()
	var seen []everything
	_, err := container.Job[everything]{
		Reader: plugin.ReadAs[everything](stream.FromSlice(in)),
		Transformers: []plugin.Transformer[everything]{plugin.TransformerFunc[everything](func(_ context.Context, e *everything) error {
			seen = append(seen, *e)
			return nil
		})},
		Writer: plugin.WriteAs[everything](sink),
	}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(in, sink.Records()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(in[0].Schema().Names(), sink.Records()[0].Schema().Names()); diff != "" {
		t.Error(diff)
	}
	full, nulls := seen[0], seen[1]
	if !full.CreatedAt.Equal(time.Date(2024, 1, 2, 3, 4, 5, 678901000, time.UTC)) || full.Opens != 570*time.Minute ||
		full.Blob == nil || full.Note == nil || !full.Count.Valid || full.Tags[0] != "a" || full.Total.Digits != "0.10" {
		t.Errorf("the full row became %+v", full)
	}
	if nulls.Blob != nil || nulls.Note != nil || nulls.Count.Valid || nulls.Seen.Valid || nulls.Tags != nil {
		t.Errorf("the row of NULLs became %+v", nulls)
	}
}

func readOne[T any](t *testing.T, v plugin.Value) (T, error) {
	type row struct{ V T }
	sink := stream.NewCollector[row]()
	source := stream.FromSlice([]plugin.Record{plugin.NewRecord(plugin.Schema{{Name: "v", Kind: v.Kind()}}, v)})
	_, err := container.Job[row]{Reader: plugin.ReadAs[row](source), Writer: sink}.Run(t.Context())
	return append(sink.Records(), row{})[0].V, err
}

func TestAValueThatItsFieldCannotHoldIsAReject(t *testing.T) {
	failure := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"out of range":         failure(readOne[int8](t, plugin.Int(300))),
		"range":                failure(readOne[int64](t, plugin.Uint(math.MaxUint64))),
		"digits would be lost": failure(readOne[float64](t, plugin.Decimal("123456789012345678.91"))),
		"make it a pointer":    failure(readOne[string](t, plugin.Value{})),
		"ParseAddr":            failure(readOne[netip.Addr](t, plugin.Text("nowhere"))),
	} {
		reject, ok := errors.AsType[*exchanger.Reject](err)
		if !ok || reject.Column != "v" || reject.Position != "record 1" || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a reject that says %q", err, want)
		}
	}
	if price, err := readOne[float64](t, plugin.Decimal("19.99")); price != 19.99 || err != nil {
		t.Errorf("got %v, %v", price, err)
	}
}

func bindingError[T any](t *testing.T) error {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindUUID}, {Name: "a_b"}, {Name: "a b"}}
	_, err := container.Job[T]{
		Reader: plugin.ReadAs[T](stream.WithSchema(stream.FromSlice[plugin.Record](nil), schema)),
		Writer: plugin.WriteAs[T](stream.Discard[plugin.Record]()),
	}.DryRun(t.Context())
	return err
}

func TestBindingFaultsAreFoundBeforeTheFirstRecord(t *testing.T) {
	type twice struct {
		ID    string
		Other string `sluice:"id"`
	}
	type misspelt struct {
		ID string `sluice:",kee"`
	}
	for want, err := range map[string]error{
		"no column for field Total": bindingError[struct{ Total int }](t),
		"no column for field AB":    bindingError[struct{ AB int }](t),
		"cannot be converted":       bindingError[struct{ ID int }](t),
		"not a struct":              bindingError[int](t),
		"embeds the pointer":        bindingError[struct{ *audit }](t),
		"are both the column":       bindingError[twice](t),
		"kee":                       bindingError[misspelt](t),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	type optional struct {
		Total int `sluice:",optional"`
	}
	if err := bindingError[optional](t); err != nil {
		t.Error(err)
	}
}

type invoice struct {
	ID         int64  `sluice:",key"`
	Amount     string `sluice:",decimal"`
	HTTPStatus *int16
	ItemIDs    []int
	Due        time.Time `sluice:"due_on,date"`
}

// tableSpy notes the tables that a writer is opened for.
type tableSpy struct {
	plugin.Writer[plugin.Record]
	tables *[]plugin.Table
}

func (s tableSpy) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[plugin.Record], error) {
	*s.tables = tables
	return s.Writer.Open(ctx, env, tables)
}

func TestWriteAsDerivesItsSchemaFromTheStruct(t *testing.T) {
	var tables []plugin.Table
	sink := stream.NewCollector[plugin.Record]()
	due := time.Date(2024, 5, 6, 0, 0, 0, 0, time.FixedZone("", 8*3600))
	_, err := container.Job[invoice]{
		Reader: stream.FromSlice([]invoice{{ID: 1, Amount: "1.50", Due: due}}),
		Writer: plugin.WriteAs[invoice](tableSpy{sink, &tables}),
	}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want := []plugin.Table{{Key: []string{"id"}, Schema: plugin.Schema{
		{Name: "id", Kind: plugin.KindInt, Bits: 64, NotNull: true},
		{Name: "amount", Kind: plugin.KindDecimal, NotNull: true},
		{Name: "http_status", Kind: plugin.KindInt, Bits: 16},
		{Name: "item_ids", Kind: plugin.KindJSON},
		{Name: "due_on", Kind: plugin.KindDate, NotNull: true},
	}}}
	if diff := cmp.Diff(want, tables); diff != "" {
		t.Error(diff)
	}
	if got, want := sink.Records()[0].String(), "id=1 amount=1.50 http_status=NULL item_ids=NULL due_on=2024-05-06"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWriteAsConforms(t *testing.T) {
	plugintest.TestWriter(t, plugintest.WriterHarness[invoice]{
		Record: func(i int) invoice { return invoice{ID: int64(i), Amount: fmt.Sprint(i, ".5"), ItemIDs: []int{i}} },
		Bad:    func(i int) invoice { return invoice{ID: int64(-i), Amount: "a lot"} },
		New: func(t *testing.T) (plugin.Writer[invoice], func() []invoice) {
			records := stream.NewCollector[plugin.Record]()
			return plugin.WriteAs[invoice](records), func() []invoice {
				back := stream.NewCollector[invoice]()
				if stored := records.Records(); len(stored) > 0 {
					if _, err := (container.Job[invoice]{Reader: plugin.ReadAs[invoice](stream.FromSlice(stored)), Writer: back}).Run(t.Context()); err != nil {
						t.Fatal(err)
					}
				}
				return back.Records()
			}
		},
	})
}

func TestMapKeepsEachOutputsPlaceInTheSource(t *testing.T) {
	words := plugin.Map(stream.FromSlice([]string{"a b c", "", "!", "d bad"}), func(_ context.Context, line *string, out plugin.Sender[string]) error {
		if *line == "!" {
			return plugin.BadRecord("", errors.New("no words"))
		}
		for word := range strings.FieldsSeq(*line) {
			if err := out.Send(word); err != nil {
				return err
			}
		}
		return nil
	})
	sink := stream.NewCollector[string]()
	report, err := container.Job[string]{
		Reader: words, Writer: sink, ErrorLimit: container.ErrorLimit{Records: 2},
		Transformers: []plugin.Transformer[string]{plugin.TransformerFunc[string](func(_ context.Context, word *string) error {
			if *word == "bad" {
				return plugin.BadRecord("", errors.New("rude"))
			}
			return nil
		})},
	}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(sink.Records(), report.Read, " ", &report.FirstRejects[0], "; ", &report.FirstRejects[1])
	if want := "[a b c d] 6 record 3: no words; record 4: rude"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMapNeitherLosesNorDoublesForACarelessReader(t *testing.T) {
	for want, read := range map[string]func(plugin.Sender[int]){
		"odd":          func(out plugin.Sender[int]) { _, _ = out.Send(1), out.Send(2) },
		"without Next": func(out plugin.Sender[int]) { _, _ = out.Send(2), out.Emit() },
	} {
		careless := plugin.ReaderFunc[int](func(_ context.Context, _ plugin.Task, out plugin.Sender[int]) error { read(out); return nil })
		evens := plugin.Map(careless, func(_ context.Context, in *int, out plugin.Sender[int]) error {
			if *in%2 == 1 {
				return errors.New("odd")
			}
			return out.Send(*in)
		})
		if _, err := (container.Job[int]{Reader: evens, Writer: stream.Discard[int]()}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got the error %v, want one that says %q", err, want)
		}
	}
}

func TestMapConforms(t *testing.T) {
	plugintest.TestReader(t, plugintest.ReaderHarness[string]{New: func(_ *testing.T, n int) (plugin.Reader[string], []string) {
		var want []string
		for i := range n {
			want = append(want, fmt.Sprint(i))
		}
		numbers := stream.Generate(int64(n), func(i int64, rec *int64) { *rec = i })
		return plugin.Map(numbers, func(_ context.Context, in *int64, out plugin.Sender[string]) error { return out.Send(fmt.Sprint(*in)) }), want
	}})
}

func TestEmbeddedFieldsOfOneNameAreNeverDroppedUnseen(t *testing.T) {
	type buyer struct {
		ID   int `sluice:"buyer_id"`
		Note string
	}
	type seller struct {
		ID int `sluice:"seller_id"`
	}
	type sale struct {
		buyer
		seller
		Note string // hides the buyer's
	}
	sink := stream.NewCollector[plugin.Record]()
	_, err := container.Job[sale]{Reader: stream.FromSlice([]sale{{buyer{1, "hidden"}, seller{2}, "shown"}}), Writer: plugin.WriteAs[sale](sink)}.Run(t.Context())
	if got, want := fmt.Sprint(sink.Records(), err), "[buyer_id=1 seller_id=2 note=shown] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	type remark struct{ Note string }
	type ambiguous struct {
		buyer
		remark
	}
	_, err = container.Job[ambiguous]{Reader: stream.FromSlice([]ambiguous{{}}), Writer: plugin.WriteAs[ambiguous](sink)}.Run(t.Context())
	if !strings.Contains(fmt.Sprint(err), `both the column "note"`) {
		t.Errorf("got %v", err)
	}
}

func TestAsRecordsHasTheStructsSchemaAndKey(t *testing.T) {
	var tables []plugin.Table
	sink := stream.NewCollector[plugin.Record]()
	report, err := container.Job[plugin.Record]{
		Reader: plugin.AsRecords(stream.FromSlice([]invoice{{ID: -1, Amount: "1.50"}, {ID: 2, Amount: "a lot"}})),
		Writer: tableSpy{sink, &tables}, ErrorLimit: container.ErrorLimit{Records: 1},
	}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(tables[0].Key, sink.Records(), report.FirstRejects[0].Position, ": ", report.FirstRejects[0].Column)
	if want := "[id] [id=-1 amount=1.50 http_status=NULL item_ids=NULL due_on=0001-01-01]record 2: amount"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
