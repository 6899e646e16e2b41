package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/internal/testserver"
)

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range append(programs, "duckdb", "time") {
		testserver.NeedProgram(t, program)
	}
}

func TestEveryWorkRunsAndPassesItsCheck(t *testing.T) {
	need(t, "initdb", "mariadbd", "sqlite3")
	// A release build would compile every package a second time.
	program := filepath.Join(t.TempDir(), "sluice")
	if out, err := exec.Command("go", "build", "-C", "..", "-o", program, "./cmd/sluice").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var table, progress strings.Builder
	if err := run(t.Context(), []string{"-rows=1000", "-repeats=1", "-peers=native,duckdb", "-sluice=" + program}, &table, &progress); err != nil {
		t.Fatalf("%v\n%s", err, &progress)
	}
	for _, w := range new(bench).works() {
		if !strings.Contains(table.String(), "| "+w.title+" |") {
			t.Errorf("the table lacks %s:\n%s", w.title, &table)
		}
	}
}

func TestOnlyTheRightOutputCounts(t *testing.T) {
	need(t)
	l, err := lab.New()
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	d := lab.Orders(100)
	trial := lab.Trial{Data: d, Output: l.ToFile(d, ".csv")}
	for _, query := range []string{
		"from orders order by id desc", // the right one
		"from orders where id <> 7",
		"from orders union all from orders where id = 7",
		"select * replace (date_trunc('millisecond', created) as created) from orders",
		"select * replace (coalesce(note, '') as note) from orders",
	} {
		trial.Entrants = append(trial.Entrants, duckDB("(with orders as (from "+l.Generated(d)+") "+query+")", trial.Output.Path)())
	}
	results := l.Run(trial, 1)
	if right := results[0]; right.Err != nil || right.Wall <= 0 || right.CPU <= 0 || right.Memory < 1e6 {
		t.Errorf("the right output: %+v", right)
	}
	for i, wrong := range results[1:] {
		if wrong.Err == nil || !strings.HasPrefix(wrong.Err.Error(), "wrong output") {
			t.Errorf("wrong output %d: got the error %v", i+1, wrong.Err)
		}
	}

	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := chart([]row{{"Some work", results[:2]}}, d.Rows, path); err != nil {
		t.Fatal(err)
	}
	if svg, err := os.ReadFile(path); err != nil || !strings.Contains(string(svg), "failed, DuckDB") {
		t.Errorf("the chart does not show the failure (%v)", err)
	}
}
