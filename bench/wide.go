package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/bench/internal/page"
)

const roundTrip = 5 * time.Millisecond

// A shape is work that is timed at a size, and at a tenth of it.
type shape struct {
	title   string
	data    func(rows int) lab.Data
	rows    int // when -rows is a million
	contest func(lab.Data) contest
}

func (b *bench) shapes() []shape {
	csvToCSV := b.convert(".csv", ".csv")
	return []shape{
		{"Ten rows: CSV to PostgreSQL", lab.Orders, 10, b.csvToPostgres},
		{"Orders: CSV to CSV, filtered and cut", lab.Orders, 10_000_000, b.filterAndCut},
		{"Orders: CSV to Parquet", lab.Orders, 10_000_000, b.convert(".csv", ".parquet")},
		{"Orders: Parquet to CSV", lab.Orders, 10_000_000, b.convert(".parquet", ".csv")},
		{"Orders: CSV to PostgreSQL", lab.Orders, 10_000_000, b.csvToPostgres},
		{"Orders: PostgreSQL to CSV", lab.Orders, 10_000_000, b.postgresToCSV},
		{"Orders: CSV to CSV", lab.Orders, 1_000_000, csvToCSV},
		{"Orders: CSV to CSV, with metrics", lab.Orders, 1_000_000, b.with(csvToCSV, "--metrics=0")},
		{"Three numbers: CSV to CSV", lab.Narrow, 10_000_000, csvToCSV},
		{"Three numbers: CSV to PostgreSQL", lab.Narrow, 1_000_000, b.csvToPostgres},
		{"300 columns: CSV to Parquet", lab.Wide, 30_000, b.convert(".csv", ".parquet")},
		{"300 columns: PostgreSQL to PostgreSQL", lab.Wide, 30_000, b.postgresToPostgres},
		{"1 MB values: CSV to CSV", lab.Documents, 200, csvToCSV},
		{"1 MB values: PostgreSQL to PostgreSQL", lab.Documents, 200, b.postgresToPostgres},
		{"Chinese text: CSV to CSV", lab.Chinese, 500_000, csvToCSV},
		{"GBK to UTF-8", lab.Chinese, 500_000, b.fromGBK},
		{"gzip to CSV", lab.Orders, 300_000, b.convert(".csv.gz", ".csv")},
		{"CSV to gzip", lab.Orders, 300_000, b.convert(".csv", ".csv.gz")},
		{"CSV to Excel", lab.Orders, 100_000, b.toExcel},
		{"Excel to CSV", lab.Orders, 100_000, b.fromExcel},
		{"CSV to S3", lab.Orders, 300_000, b.toS3},
		{"S3 to CSV", lab.Orders, 300_000, b.fromS3},
		{"Files of 20 rows to PostgreSQL", lab.Orders, 100_000, b.smallFiles},
		{"Tables of 20 rows, created in PostgreSQL", lab.Orders, 10_000, b.smallTables(0)},
		{"PostgreSQL to PostgreSQL", lab.Orders, 500_000, b.postgresToPostgres},
		{"PostgreSQL to PostgreSQL, with state", lab.Orders, 500_000, b.with(b.postgresToPostgres, "--state", b.Directory()+"/state")},
		{"Upsert over half the rows", lab.Orders, 300_000, b.writeMode("upsert")},
		{"Refresh", lab.Orders, 300_000, b.writeMode("refresh")},
		{"Incremental: the newest tenth", lab.Orders, 300_000, b.incremental},
		{"Verify CSV against PostgreSQL", lab.Orders, 300_000, b.verify},
		{"0.1% rejected by the reader", lab.Orders, 300_000, b.unreadable(1000)},
		{"10% rejected by the reader", lab.Orders, 300_000, b.unreadable(10)},
		{"0.1% rejected by PostgreSQL", lab.Orders, 300_000, b.refused(1000, 0)},
		{"10% rejected by PostgreSQL", lab.Orders, 300_000, b.refused(10, 0)},
		{"DataX's six transformers", lab.Orders, 300_000, b.dataxTransformers},
		{"The six other transformers", lab.Orders, 300_000, b.namedTransformers},
		{"ReadAs and WriteAs: CSV to CSV", lab.Orders, 1_000_000, b.structs},
		{"Typed reader to WriteAs", lab.Narrow, 10_000_000, b.typed},
		{"5 ms away: PostgreSQL to PostgreSQL", lab.Orders, 300_000, b.far},
		{"5 ms away: tables of 20 rows", lab.Orders, 400, b.smallTables(roundTrip)},
		{"5 ms away: 0.1% rejected", lab.Orders, 30_000, b.refused(1000, roundTrip)},
	}
}

func (b *bench) wideTable(ctx context.Context) (string, error) {
	table := [][]string{{"Work", "Peer", "Rows", "Wall, s", "Client CPU, s", "Peak memory, MB", "Peer's time ÷ Sluice's"}}
	for _, s := range b.shapes() {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if !b.work.MatchString(s.title) {
			continue
		}
		rows := max(s.rows*b.rows/1_000_000, 10)
		small := b.time(s.title, b.enter(s.contest(s.data(rows/10))), b.repeats)
		large := b.time(s.title, b.enter(s.contest(s.data(rows)), "native", "duckdb"), b.repeats)
		var peer, versus string
		if len(large) > 1 {
			peer, versus = large[1].Tool, ratio(large[1], large[0])
		}
		table = append(table, slices.Concat([]string{s.title, peer, page.Count(rows)}, pairs(small[0], large[0]), []string{versus}))
	}
	if len(table) == 1 {
		return "", errNoWork
	}
	return fmt.Sprintf("Each pair of figures is Sluice's on a tenth of the rows, then on all of them; median of %d. A peer gets all the rows.\n\n%s\n%s",
		b.repeats, page.Table(2, table), b.setting()), nil
}

// with gives Sluice more flags, and no peer.
func (b *bench) with(plain func(lab.Data) contest, flags ...string) func(lab.Data) contest {
	return func(d lab.Data) contest {
		c := plain(d)
		c.sluice.Args, c.peers = append(c.sluice.Args, flags...), nil
		return c
	}
}

func (b *bench) fromGBK(d lab.Data) contest {
	out := b.ToFile(d, ".csv")
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Copy(b.GBKFile(d), out.Path, "--from=encoding=GBK")}
}

// toExcel is checked by way of Sluice's own reader, since DuckDB comes with none.
func (b *bench) toExcel(d lab.Data) contest {
	out, back := b.ToFile(d, ".xlsx"), b.Path("dump.csv")
	out.Rows = func() string {
		b.Exec(b.Copy(out.Path, back, "--mode=refresh"))
		return d.Read(back)
	}
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Copy(b.File(d, ".csv"), out.Path)}
}

func (b *bench) fromExcel(d lab.Data) contest {
	in, out := b.Path(d.Name()+".xlsx"), b.ToFile(d, ".csv")
	b.Exec(b.Copy(b.File(d, ".csv"), in, "--mode=refresh"))
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Copy(in, out.Path)}
}

func (b *bench) withBucket(d lab.Data, from string, out lab.Output) contest {
	cmd := b.Copy(from, out.Path)
	cmd.Env = append(os.Environ(), b.Bucket().Env()...)
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: cmd}
}

func (b *bench) toS3(d lab.Data) contest {
	return b.withBucket(d, b.File(d, ".csv"), b.Bucket().ToObject(d))
}

func (b *bench) fromS3(d lab.Data) contest {
	return b.withBucket(d, b.Bucket().Put(b.File(d, ".csv")), b.ToFile(d, ".csv"))
}

func (b *bench) smallFiles(d lab.Data) contest {
	pg := b.Postgres()
	return contest{Trial: lab.Trial{Data: d, Output: pg.ToTable(d)}, sluice: b.Copy(b.SmallFiles(d, 20), pg.URL, "--table=target")}
}

// smallTables copies a whole database into an empty one.
func (b *bench) smallTables(distance time.Duration) func(lab.Data) contest {
	return func(d lab.Data) contest {
		from, to := b.Postgres().Fresh("many"), b.Postgres().Fresh("copies")
		from.Create("whole", d)
		script := []string{fmt.Sprintf(`\copy whole from '%s' csv header`, b.File(d, ".csv")), "begin;"}
		var copies []string
		for first := 1; first <= d.Rows; first += 20 {
			script = append(script, fmt.Sprintf(`create table t%d (like whole including all);
				insert into t%[1]d select * from whole where id between %[1]d and %[1]d + 19;`, first))
			copies = append(copies, fmt.Sprint("select * from t", first))
		}
		b.Exec(from.Client("--file", b.Write(".sql", strings.Join(script, "\n")+"drop table whole; commit;")))
		out := lab.Output{
			Reset: func() { to.Run("drop schema public cascade; create schema public") },
			Rows:  func() string { return to.Rows(d, "("+strings.Join(copies, " union all ")+") t") },
		}
		return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Copy(from.At(distance), to.At(distance), "--table=*")}
	}
}

// writeMode loads a table that has every second row already, with other values.
func (b *bench) writeMode(mode string) func(lab.Data) contest {
	return func(d lab.Data) contest {
		pg := b.Postgres()
		out := pg.ToTable(d, "insert into target (id, name) select id, 'old' from "+pg.Source(d)+" where id % 2 = 0")
		return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Copy(b.File(d, ".csv"), pg.URL, "--table=target", "--mode", mode)}
	}
}

// incremental leaves a cursor at nine tenths of the rows, and times the run after the rest have come.
func (b *bench) incremental(d lab.Data) contest {
	pg, state, seen := b.Postgres(), b.Path("state"), d.Rows*9/10
	args := []string{pg.URL, pg.URL, "--table=growing", "--to=table=target", "--from=incremental.column=id", "--state", state}
	out := pg.ToTable(d)
	out.Reset = func() {
		b.Do(func() error { return os.RemoveAll(state) })
		pg.Create("target", d)
		pg.Create("growing", d)
		pg.Run("insert into growing select * from %s where id <= %d", pg.Source(d), seen)
		b.Exec(b.Copy(args...))
		pg.Run("insert into growing select * from %s where id > %d; analyze growing; checkpoint", pg.Source(d), seen)
	}
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Copy(args...)}
}

// verify writes nothing: it fails if it finds a difference.
func (b *bench) verify(d lab.Data) contest {
	pg := b.Postgres()
	table := pg.Source(d)
	out := lab.Output{Reset: func() {}, Rows: func() string { return pg.Rows(d, table) }}
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: b.Sluice("verify", b.File(d, ".csv"), pg.URL, "--table", table)}
}

// rejecting loads a file of which every nth row is bad.
func (b *bench) rejecting(d lab.Data, n int, in, url string, out lab.Output) contest {
	return contest{
		Trial: lab.Trial{Data: d, Want: fmt.Sprintf("%s where id %% %d <> 0", b.Generated(d), n), Output: out},
		sluice: b.Copy(in, url, "--table=target", "--error-limit", fmt.Sprint(max(d.Rows/n, 1)),
			"--rejects", b.Directory()+"/rejects.jsonl"),
	}
}

func (b *bench) unreadable(n int) func(lab.Data) contest {
	return func(d lab.Data) contest {
		in := b.Export(fmt.Sprintf("%s-bad-%d.csv", d.Name(), n),
			fmt.Sprintf("select * replace (if(id %% %d = 0, 'n/a', amount::text) as amount) from %s", n, b.Generated(d)))
		return b.rejecting(d, n, in, b.Postgres().URL, b.Postgres().ToTable(d))
	}
}

func (b *bench) refused(n int, distance time.Duration) func(lab.Data) contest {
	return func(d lab.Data) contest {
		out := b.Postgres().ToTable(d, fmt.Sprintf("alter table target add check (id %% %d <> 0)", n))
		return b.rejecting(d, n, b.File(d, ".csv"), b.Postgres().At(distance), out)
	}
}

func (b *bench) far(d lab.Data) contest {
	c, url := b.postgresToPostgres(d), b.Postgres().At(roundTrip)
	return contest{Trial: c.Trial, sluice: b.Copy(url, url, "--table", d.Name(), "--to=table=target")}
}

// transformed runs transformers, beside DuckDB on the query that does the same to a %s.
func (b *bench) transformed(d lab.Data, query string, transformers ...lab.Object) contest {
	in, out := b.File(d, ".csv"), b.ToFile(d, ".csv")
	query = "(" + fmt.Sprintf(query, d.Read(in)) + ")"
	return contest{lab.Trial{Data: d, Want: query, Output: out}, b.FileJob(in, out.Path, nil, transformers...), peers{"duckdb": duckDB(query, out.Path)}}
}

func (b *bench) dataxTransformers(d lab.Data) contest {
	on := func(name string, column int, paras ...string) lab.Object {
		return lab.Plugin(name, lab.Object{"columnIndex": column, "paras": paras})
	}
	return b.transformed(d, `select * replace (amount + 1 as amount, lpad(substr(name, 3, 6), 12, '0') as name,
		md5('****' || email[5:]) as email) from %s where user_id >= 100000`,
		on("dx_filter", 1, "<", "100000"), on("dx_map", 2, "+", "1"), on("dx_substr", 7, "2", "6"), on("dx_pad", 7, "l", "12", "0"),
		on("dx_replace", 8, "0", "4", "****"), on("dx_digest", 8, "md5", "toLowerCase"))
}

func (b *bench) namedTransformers(d lab.Data) contest {
	return b.transformed(d, `select * replace (amount * 2 as amount, upper(name) as name, left(email, 2) || repeat('*', length(email) - 2) as email) from %s`,
		lab.Plugin("rename", lab.Object{"columns": lab.Object{"name": "old"}}),
		lab.Plugin("expr", lab.Object{"set": lab.Object{"name": "upper(old)", "amount": "amount * 2"}}),
		lab.Plugin("drop", lab.Object{"columns": []string{"old"}}),
		lab.Plugin("cast", lab.Object{"columns": lab.Object{"user_id": "text"}}),
		lab.Plugin("mask", lab.Object{"columns": []string{"email"}, "keepFirst": 2}),
		lab.Plugin("select", lab.Object{"columns": strings.Split(d.Names(), ", ")}))
}

func (b *bench) structs(d lab.Data) contest {
	out := b.ToFile(d, ".csv")
	return contest{Trial: lab.Trial{Data: d, Output: out}, sluice: exec.Command(b.Build("host"), "-from", b.File(d, ".csv"), "-to", out.Path)}
}

func (b *bench) typed(d lab.Data) contest {
	out := b.ToFile(d, ".csv")
	want := fmt.Sprintf("(select i as id, i %% 1000 as sensor, i %% 8000 / 8 as reading from range(%d) t(i))", d.Rows)
	return contest{Trial: lab.Trial{Data: d, Want: want, Output: out}, sluice: exec.Command(b.Build("host"), "-readings", fmt.Sprint(d.Rows), "-to", out.Path)}
}
