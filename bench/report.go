package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/bench/internal/page"
)

var errNoWork = errors.New("-work matches no title")

// A row is the results of one trial. Sluice's is the first.
type row struct {
	title   string
	results []lab.Result
}

func (b *bench) mainTable(ctx context.Context) (string, error) {
	var fast, slow []row
	for _, w := range b.works() {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if !b.work.MatchString(w.title) {
			continue
		}
		t := b.enter(w.contest(lab.Orders(b.rows)), "native", "duckdb")
		fast = append(fast, row{w.title, b.time(w.title, t, b.repeats)})
		if slices.Contains(b.peers, "bento") || slices.Contains(b.peers, "pgloader") {
			if t := b.enter(w.contest(lab.Orders(b.slowRows)), "bento", "pgloader"); len(t.Entrants) > 1 {
				slow = append(slow, row{w.title, b.time(w.title, t, b.slowRepeats)})
			}
		}
	}
	if len(fast) == 0 {
		return "", errNoWork
	}
	text := fmt.Sprintf("%s rows, median of %d. Each pair of figures is Sluice's, then the peer's.\n\n%s",
		page.Count(b.rows), b.repeats, comparison(fast))
	for _, r := range fast {
		if strings.HasSuffix(r.title, "Parquet") && len(r.results) > 1 {
			text += fmt.Sprintf("\nThe Parquet files have %s / %s MB.\n", megabytes(r.results[0].Written), megabytes(r.results[1].Written))
		}
	}
	if len(slow) > 0 {
		text += fmt.Sprintf("\nThe slower peers, and Sluice beside them, get %s rows, median of %d.\n\n%s",
			page.Count(b.slowRows), b.slowRepeats, comparison(slow))
	}
	text += "\n" + b.setting()
	if b.publish {
		return "![Seconds that Sluice and its fastest peer take for each work](performance.svg)\n\n" + text, chart(fast, b.rows, "../docs/performance.svg")
	}
	return text, nil
}

func comparison(rows []row) string {
	table := [][]string{{"Work", "Peer", "Peer's time ÷ Sluice's", "Wall, s", "Client CPU, s", "Peak memory, MB"}}
	for _, r := range rows {
		ours, peers := r.results[0], r.results[1:]
		if len(peers) == 0 {
			table = append(table, append([]string{r.title, "", ""}, pairs(ours)...))
		}
		for _, peer := range peers {
			table = append(table, append([]string{r.title, peer.Tool, "**" + ratio(peer, ours) + "**"}, pairs(ours, peer)...))
		}
	}
	return page.Table(2, table)
}

// pairs returns the cells for wall time, CPU time and memory, each with a figure for every result.
func pairs(results ...lab.Result) []string {
	cells := make([]string, 3)
	for i, r := range results {
		for j, figure := range []string{seconds(r.Wall), seconds(r.CPU), megabytes(r.Memory)} {
			if r.Err != nil {
				figure = "failed"
			}
			if i > 0 {
				cells[j] += " / "
			}
			cells[j] += figure
		}
	}
	return cells
}

func ratio(a, b lab.Result) string {
	if a.Err != nil || b.Err != nil {
		return "failed"
	}
	return fmt.Sprintf("%.2f", a.Wall.Seconds()/b.Wall.Seconds())
}

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.3f", d.Seconds())
	}
	return fmt.Sprintf("%.2f", d.Seconds())
}

func megabytes(n int64) string { return fmt.Sprintf("%.0f", float64(n)/1e6) }

// setting names the machine, and the version of each peer and server that it has.
func (b *bench) setting() string {
	parts := []string{lab.Machine()}
	for _, program := range []struct {
		name, pattern string
		command       []string
	}{
		{"DuckDB", `v([\d.]+)`, []string{"duckdb", "--version"}},
		{"PostgreSQL", `([\d.]+)`, []string{"psql", "--version"}},
		{"MariaDB", `([\d.]+)-MariaDB`, []string{"mariadb", "--version"}},
		{"SQLite", `([\d.]+)`, []string{"sqlite3", "--version"}},
		{"pgloader", `"(.+)"`, []string{"pgloader", "--version"}},
		{"Bento", `bento\sv(\S+)`, []string{"go", "version", "-m", b.Path("bento")}},
	} {
		out, _ := exec.Command(program.command[0], program.command[1:]...).Output() // what is missing was not used
		if m := regexp.MustCompile(program.pattern).FindSubmatch(out); m != nil {
			parts = append(parts, program.name+" "+string(m[1]))
		}
	}
	return "Measured on " + strings.Join(parts, "; ") + ".\n"
}
