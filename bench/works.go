package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/bench/internal/lab"
)

// A contest is one piece of work, with each tool's way to do it.
type contest struct {
	lab.Trial
	sluice *exec.Cmd
	// peers is keyed by the names that -peers takes. Only those that run are prepared.
	peers map[string]func() lab.Entrant
}

type peers = map[string]func() lab.Entrant

// enter returns the trial of Sluice against those of the named peers that are chosen and can do it.
func (b *bench) enter(c contest, names ...string) lab.Trial {
	t := c.Trial
	t.Entrants = []lab.Entrant{lab.Tool("Sluice", c.sluice)}
	for _, name := range names {
		if c.peers[name] != nil && slices.Contains(b.peers, name) {
			t.Entrants = append(t.Entrants, c.peers[name]())
		}
	}
	return t
}

type work struct {
	title   string
	contest func(lab.Data) contest
}

func (b *bench) works() []work {
	return []work{
		{"CSV to CSV, filtered and cut", b.filterAndCut},
		{"CSV to Parquet", b.convert(".csv", ".parquet")},
		{"Parquet to CSV", b.convert(".parquet", ".csv")},
		{"JSON Lines to CSV", b.convert(".jsonl", ".csv")},
		{"CSV to JSON Lines", b.convert(".csv", ".jsonl")},
		{"CSV to PostgreSQL", b.csvToPostgres},
		{"PostgreSQL to CSV", b.postgresToCSV},
		{"PostgreSQL to PostgreSQL", b.postgresToPostgres},
		{"PostgreSQL to a new table", b.postgresToNewTable},
		{"MariaDB to PostgreSQL", b.mariaDBToPostgres},
		{"PostgreSQL to MariaDB", b.postgresToMariaDB},
		{"CSV to SQLite", b.csvToSQLite},
	}
}

// duckDB is told the types, and need not keep the order of the rows.
func duckDB(rows, to string) func() lab.Entrant {
	return func() lab.Entrant {
		return lab.Tool("DuckDB", lab.DuckDB(fmt.Sprintf("set preserve_insertion_order = false; copy (from %s) to '%s'", rows, to)))
	}
}

// twice runs a pipeline for each half of the rows, both at once.
func twice(tool string, d lab.Data, pipeline func(i int, where string) lab.Pipeline) func() lab.Entrant {
	return func() lab.Entrant {
		e := lab.Entrant{Tool: tool}
		for i, where := range d.Halves() {
			e.Pipelines = append(e.Pipelines, pipeline(i, where))
		}
		return e
	}
}

func (b *bench) filterAndCut(d lab.Data) contest {
	in, out := b.File(d, ".csv"), b.ToFile(d, ".csv")
	transformer, query := lab.FilterAndCut(d.Read(in))
	return contest{lab.Trial{Data: d, Want: query, Output: out}, b.FileJob(in, out.Path, nil, transformer), peers{
		"duckdb": duckDB(query, out.Path),
		"bento": func() lab.Entrant {
			return b.bento(bentoFromFile(in), b.bentoToFile(d, out.Path),
				`root = if this.amount.number() < 1000 { deleted() } else { this.assign({"email": this.email.slice(0, 12)}) }`)
		},
	}}
}

func (b *bench) convert(from, to string) func(lab.Data) contest {
	return func(d lab.Data) contest {
		in, out := b.File(d, from), b.ToFile(d, to)
		return contest{lab.Trial{Data: d, Output: out}, b.Copy(in, out.Path), peers{
			"duckdb": duckDB(d.Read(in), out.Path),
			"bento":  func() lab.Entrant { return b.bento(bentoFromFile(in), b.bentoToFile(d, out.Path)) },
		}}
	}
}

func (b *bench) csvToPostgres(d lab.Data) contest {
	pg, in := b.Postgres(), b.File(d, ".csv")
	return contest{lab.Trial{Data: d, Output: pg.ToTable(d)}, b.Copy(in, pg.URL, "--table=target"), peers{
		"native": twice(`two \copy`, d, func(i int, _ string) lab.Pipeline {
			return lab.Pipeline{pg.SQL(fmt.Sprintf(`\copy target from '%s' csv header`, b.HalfFiles(d)[i]))}
		}),
		"bento":    func() lab.Entrant { return b.bento(bentoFromFile(in), bentoToTable(d, pg)) },
		"pgloader": func() lab.Entrant { return b.pgloaderFromCSV(d, in) },
	}}
}

func (b *bench) postgresToCSV(d lab.Data) contest {
	pg, out := b.Postgres(), b.ToFile(d, ".csv")
	table := pg.Source(d)
	return contest{lab.Trial{Data: d, Output: out}, b.Copy(pg.URL, out.Path, "--table", table), peers{
		"native": twice(`two \copy`, d, func(i int, where string) lab.Pipeline {
			path := filepath.Join(b.Directory(), fmt.Sprint(i, ".csv"))
			return lab.Pipeline{pg.SQL(fmt.Sprintf(`\copy (select * from %s where %s) to '%s' csv header`, table, where, path))}
		}),
		"bento": func() lab.Entrant { return b.bento(bentoFromTable(d, pg), b.bentoToFile(d, out.Path)) },
	}}
}

func (b *bench) between(d lab.Data, from, to *lab.Database, native func() lab.Entrant) contest {
	c := contest{lab.Trial{Data: d, Output: to.ToTable(d)}, b.Copy(from.URL, to.URL, "--table", from.Source(d), "--to=table=target"), peers{
		"native": native,
		"bento":  func() lab.Entrant { return b.bento(bentoFromTable(d, from), bentoToTable(d, to)) },
	}}
	if to.IsPostgres() {
		c.peers["pgloader"] = func() lab.Entrant { return b.pgloaderFromTable(d, from) }
	}
	return c
}

func (b *bench) postgresToPostgres(d lab.Data) contest {
	pg := b.Postgres()
	return b.between(d, pg, pg, twice("two binary COPY pipes", d, func(_ int, where string) lab.Pipeline {
		return lab.Pipeline{
			pg.SQL(fmt.Sprintf("copy (select * from %s where %s) to stdout binary", pg.Source(d), where)),
			pg.SQL("copy target from stdin binary"),
		}
	}))
}

// postgresToNewTable has Sluice create the table and its key, which the pipes find ready.
func (b *bench) postgresToNewTable(d lab.Data) contest {
	c, pg := b.postgresToPostgres(d), b.Postgres()
	pipes := c.peers["native"]()
	pipes.Output = c.Output
	c.peers = peers{"native": func() lab.Entrant { return pipes }}
	c.Output = pg.ToTable(d, "drop table target")
	rows := c.Output.Rows
	c.Output.Rows = func() string {
		pg.Run("select 'target_pkey'::regclass")
		return rows()
	}
	return c
}

func (b *bench) mariaDBToPostgres(d lab.Data) contest {
	maria, pg := b.MariaDB(), b.Postgres()
	return b.between(d, maria, pg, twice("two mariadb into COPY", d, func(_ int, where string) lab.Pipeline {
		return lab.Pipeline{
			maria.SQL(fmt.Sprintf("select * from %s where %s", maria.Source(d), where)),
			pg.SQL("copy target from stdin (null 'NULL')"),
		}
	}))
}

func (b *bench) postgresToMariaDB(d lab.Data) contest {
	pg, maria := b.Postgres(), b.MariaDB()
	return b.between(d, pg, maria, twice("two COPY into LOAD DATA", d, func(_ int, where string) lab.Pipeline {
		return lab.Pipeline{
			pg.CopyForMariaDB(d, where),
			maria.SQL("load data local infile '/dev/stdin' into table target character set utf8mb4"),
		}
	}))
}

func (b *bench) csvToSQLite(d lab.Data) contest {
	in, out := b.File(d, ".csv"), b.ToSQLite(d)
	// sqlite3 can miss the last bit of a number that it reads or prints.
	checked := d
	checked.Columns = slices.Clone(d.Columns)
	for i, c := range d.Columns {
		checked.Columns[i].Type = strings.Replace(c.Type, "double precision", "real", 1)
	}
	return contest{lab.Trial{Data: checked, Output: out}, b.Copy(in, "sqlite:"+out.Path, "--table=target"), peers{
		"native": func() lab.Entrant {
			return lab.Tool("sqlite3 .import", exec.Command("sqlite3", "-bail", out.Path, ".import --csv --skip 1 '"+in+"' target"))
		},
		"bento": func() lab.Entrant {
			return b.bento(bentoFromFile(in), bentoInsert(d, "sqlite", "file:"+out.Path, 1, 50))
		},
	}}
}
