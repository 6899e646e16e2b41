// Buffers measures what the size of a batch does to speed, and rewrites the results in
// docs/buffers.md and its chart. Run it as: go -C bench run ./buffers
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/bench/internal/page"
)

type options struct {
	saved, benchtime string
	count, rows      int
	publish          bool
}

func main() {
	var o options
	flag.StringVar(&o.saved, "from", "", "a `file` with a saved run of go test -bench -cpu 1,2, in place of a new one")
	flag.StringVar(&o.benchtime, "benchtime", "70ms", "the length of each run")
	flag.IntVar(&o.count, "count", 3, "how many runs there are of each case")
	flag.IntVar(&o.rows, "rows", 500_000, "rows of the CSV job")
	flag.BoolVar(&o.publish, "publish", true, "rewrite docs/buffers.md and docs/buffers.svg")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "buffers:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	l, err := lab.New()
	if err != nil {
		return err
	}
	defer l.Close()
	output, err := benchmarks(l, o)
	if err != nil {
		return err
	}
	s, err := readSweep(output)
	if err != nil {
		return err
	}
	job, err := csvJob(l, o, s.sizes)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s\nThe typed CSV-to-CSV job on %s rows and two channels, median of %d:\n\n%s\nMeasured on %s.\n",
		s.tables(), page.Count(o.rows), o.count, jobTable(s.sizes, job), lab.Machine())
	fmt.Print(text)
	if !o.publish {
		return nil
	}
	if err := chart(s, job, "../docs/buffers.svg"); err != nil {
		return err
	}
	return page.Replace("../docs/buffers.md", "results", text)
}

func benchmarks(l *lab.Lab, o options) (io.Reader, error) {
	if o.saved != "" {
		text, err := os.ReadFile(o.saved)
		return strings.NewReader(string(text)), err
	}
	text := l.Exec(exec.Command("go", "test", "-C", "..", "-run=^$", "-bench=^Benchmark(Buffer|GoChannel)$",
		"-cpu=1,2", "-benchtime="+o.benchtime, fmt.Sprint("-count=", o.count), "."))
	return strings.NewReader(text), l.Err()
}

// csvJob runs a real job at each size.
func csvJob(l *lab.Lab, o options, sizes []int) ([]lab.Result, error) {
	d := lab.Orders(o.rows)
	in, out := l.File(d, ".csv"), l.ToFile(d, ".csv")
	transformer, query := lab.FilterAndCut(d.Read(in))
	t := lab.Trial{Data: d, Want: query, Output: out}
	for _, size := range sizes {
		core := lab.Object{"transport": lab.Object{"exchanger": lab.Object{"bufferSize": size}}}
		t.Entrants = append(t.Entrants, lab.Tool(fmt.Sprint(size), l.FileJob(in, out.Path, core, transformer)))
	}
	results := l.Run(t, o.count)
	for _, r := range results {
		if r.Err != nil {
			return nil, fmt.Errorf("the CSV job with batches of %s: %w", r.Tool, r.Err)
		}
	}
	return results, nil
}

func jobTable(sizes []int, results []lab.Result) string {
	wall, cpu, memory := []string{"Wall, ms"}, []string{"CPU, ms"}, []string{"Peak memory, MB"}
	for _, r := range results {
		wall = append(wall, fmt.Sprint(r.Wall.Milliseconds()))
		cpu = append(cpu, fmt.Sprint(r.CPU.Milliseconds()))
		memory = append(memory, fmt.Sprintf("%.0f", float64(r.Memory)/1e6))
	}
	return page.Table(1, [][]string{header(sizes, "Batch size"), wall, cpu, memory})
}

func header(sizes []int, titles ...string) []string {
	for _, size := range sizes {
		titles = append(titles, page.Count(size))
	}
	return titles
}
