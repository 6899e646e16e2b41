package main

import (
	"fmt"
	"os/exec"

	"github.com/sluice-etl/sluice/bench/internal/lab"
)

func (b *bench) pgloader(format string, args ...any) lab.Entrant {
	script := b.Write(".load", fmt.Sprintf(format, args...))
	return lab.Tool("pgloader", exec.Command("pgloader", "--quiet", "--on-error-stop", "--root-dir", b.Path("pgloader"), script))
}

func (b *bench) pgloaderFromCSV(d lab.Data, path string) lab.Entrant {
	return b.pgloader(`load csv from '%s' with encoding utf-8 (%s) into %s target table target
		with skip header = 1, fields optionally enclosed by '"', fields escaped by double-quote, fields terminated by ',',
		keep unquoted blanks, workers = 4, concurrency = 2;`, path, d.Names(), b.Postgres().URL)
}

func (b *bench) pgloaderFromTable(d lab.Data, from *lab.Database) lab.Entrant {
	readers, schema := "", "in schema 'public'"
	if !from.IsPostgres() {
		readers, schema = fmt.Sprint(", multiple readers per thread, rows per range = ", d.Rows/2), ""
	}
	return b.pgloader(`load database from %s into %s
		with data only, reset no sequences, workers = 4, concurrency = 2%s
		including only table names matching '%s' %s
		alter schema 'bench' rename to 'public'
		alter table names matching '%[4]s' %[5]s rename to 'target';`, from.URL, b.Postgres().URL, readers, from.Source(d), schema)
}
