package mysql_test

import (
	"testing"

	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/stream"
)

const benchRows = 100_000

func newOrders(b *testing.B) *db {
	d := testserver.NewDatabase(b, testserver.MariaDB)
	d.Exec(b, "create table src (id bigint primary key, user int, amount decimal(12,2), ratio double, active bool, created datetime(6), day date, name varchar(40), email varchar(80), note text)",
		"insert into src select seq, rand() * 1e6, rand() * 1e4, rand(), seq % 2, now(6) - interval seq second, curdate() - interval seq % 999 day, "+
			"left(md5(seq), 15), concat(seq, '@example.com'), repeat(md5(seq), seq % 7) from seq_1_to_100000",
		"create table dst like src")
	return d
}

func measure(b *testing.B, j job, before func()) {
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		before()
		b.StartTimer()
		if report, err := j.Run(b.Context()); err != nil || report.Written != benchRows {
			b.Fatal(report.Written, err)
		}
	}
	b.ReportMetric(benchRows*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkRead(b *testing.B) {
	measure(b, job{Reader: from(newOrders(b), "src"), Writer: stream.Discard[plugin.Record]()}, func() {})
}

func BenchmarkWrite(b *testing.B) {
	d, orders := newOrders(b), stream.NewCollector[plugin.Record]()
	if _, err := (job{Reader: from(d, "src"), Writer: orders}).Run(b.Context()); err != nil {
		b.Fatal(err)
	}
	source := stream.WithSchema(stream.FromSlice(orders.Records()), orders.Records()[0].Schema(), "id")
	for _, mode := range []database.Mode{database.Insert, database.Upsert, database.InsertIgnore} {
		b.Run(string(mode), func(b *testing.B) {
			measure(b, job{Reader: source, Writer: writing(d.URL, "dst", mode)}, func() { d.Exec(b, "truncate dst") })
		})
	}
}
