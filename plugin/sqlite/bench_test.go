package sqlite_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/sqlite"
)

// orders is a source of n rows of about 200 bytes.
type orders int

func (n orders) Open(context.Context, plugin.Env) (plugin.Source[plugin.Record], error) {
	schema := plugin.Schema{
		{Name: "id", Kind: plugin.KindInt}, {Name: "amount", Kind: plugin.KindDecimal, Precision: 12, Scale: 2},
		{Name: "ratio", Kind: plugin.KindFloat64}, {Name: "active", Kind: plugin.KindBool},
		{Name: "created", Kind: plugin.KindTimestamp}, {Name: "day", Kind: plugin.KindDate},
		{Name: "name", Kind: plugin.KindText}, {Name: "email", Kind: plugin.KindText}, {Name: "note", Kind: plugin.KindText},
	}
	row := plugin.NewRecord(schema, plugin.Int(0), plugin.Decimal("1234.56"), plugin.Float64(0.123456789), plugin.Bool(true),
		plugin.UnixTimestamp(1.7e9, 123456000), plugin.UnixDate(19000),
		plugin.Text("name_4b227777d4"), plugin.Text("user1234@8f14e45f.example.com"), plugin.Text(strings.Repeat("note ", 20)))
	return plugin.Source[plugin.Record]{
		Tables:     []plugin.Table{{Name: "orders", Schema: schema}},
		Repeatable: true,
		Read: func(_ context.Context, _ plugin.Task, out plugin.Sender[plugin.Record]) (err error) {
			for i := 0; i < int(n) && err == nil; i++ {
				row.Set(0, plugin.Int(int64(i)))
				err = out.Send(row)
			}
			return err
		},
	}, nil
}

func load(b *testing.B, n int) (url string) {
	url = fmt.Sprint("sqlite:", filepath.Join(b.TempDir(), "bench.db"))
	job := container.Job[plugin.Record]{Reader: orders(n), Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: url, CreateTable: true})}
	if _, err := job.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
	return url
}

func BenchmarkWrite(b *testing.B) {
	b.ReportAllocs()
	load(b, b.N)
}

func BenchmarkRead(b *testing.B) {
	job := container.Job[plugin.Record]{
		Reader: sqlite.NewReader(sqlite.ReaderConfig{URL: load(b, b.N), Table: "orders"}),
		Writer: plugin.WriterFunc[plugin.Record](func(context.Context, []plugin.Record) error { return nil }),
	}
	b.ReportAllocs()
	b.ResetTimer()
	if _, err := job.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
}
