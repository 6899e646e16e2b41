// Bench times Sluice and its peers on the same work, and checks what each of them wrote.
// Run it as bench/run, which first installs what is missing. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/bench/internal/page"
)

type options struct {
	wide                 bool
	rows, slowRows       int
	repeats, slowRepeats int
	work                 *regexp.Regexp
	peers                []string
	program              string
	publish              bool
}

func parse(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.BoolVar(&o.wide, "wide", false, "time other shapes of data and work, each at two sizes")
	flags.IntVar(&o.rows, "rows", 1_000_000, "rows of the main table; -wide scales its sizes by this")
	flags.IntVar(&o.slowRows, "slow-rows", 0, "rows for pgloader and Bento, and for Sluice beside them (default a fifth of -rows)")
	flags.IntVar(&o.repeats, "repeats", 0, "runs to take the median of (default 5, or 1 with -wide)")
	flags.IntVar(&o.slowRepeats, "slow-repeats", 3, "the most repeats for pgloader and Bento")
	work := flags.String("work", "", "only the work whose title matches this `regexp`")
	peers := flags.String("peers", "native,duckdb,pgloader,bento", "the peers to run, or none")
	flags.StringVar(&o.program, "sluice", "", "the absolute `path` of a sluice command to time, in place of this checkout's")
	flags.BoolVar(&o.publish, "publish", false, "rewrite the results in docs/performance.md, and its chart")
	_ = flags.Parse(args) // it exits
	if o.repeats == 0 {
		if o.repeats = 5; o.wide {
			o.repeats = 1
		}
	}
	if o.slowRows == 0 {
		o.slowRows = o.rows / 5
	}
	o.slowRepeats = min(o.slowRepeats, o.repeats)
	if min(o.rows, o.slowRows) < 100 || o.slowRepeats < 1 || flags.NArg() > 0 {
		return o, errors.New("give only flags, with at least 100 rows for each peer and one repeat")
	}
	o.peers = strings.Split(strings.ToLower(*peers), ",")
	for _, peer := range o.peers {
		if !slices.Contains([]string{"native", "duckdb", "pgloader", "bento", "none"}, peer) {
			return o, fmt.Errorf("unknown peer %q; use native, duckdb, pgloader, bento or none", peer)
		}
	}
	o.work, err = regexp.Compile("(?i)" + *work)
	return o, err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A bench is one run of the command.
type bench struct {
	*lab.Lab
	options
	progress io.Writer
	failures int
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	l, err := lab.New()
	if err != nil {
		return err
	}
	defer l.Close()
	l.Program = o.program
	b := &bench{Lab: l, options: o, progress: stderr}
	section, measure := "results", b.mainTable
	if o.wide {
		section, measure = "wide", b.wideTable
	}
	text, err := measure(ctx)
	if err != nil {
		return err
	}
	fmt.Fprint(stdout, text)
	if o.publish {
		err = page.Replace("../docs/performance.md", section, text)
	}
	if b.failures > 0 {
		err = errors.Join(err, fmt.Errorf("%d entrants failed or wrote a wrong output", b.failures))
	}
	return err
}

// time runs a trial, and tells of each result.
func (b *bench) time(title string, t lab.Trial, repeats int) []lab.Result {
	results := b.Run(t, repeats)
	for _, r := range results {
		outcome := fmt.Sprintf("%s s, %s s of CPU, %s MB", seconds(r.Wall), seconds(r.CPU), megabytes(r.Memory))
		if r.Err != nil {
			b.failures++
			outcome = r.Err.Error()
		}
		fmt.Fprintf(b.progress, "%s, %s rows: %s: %s\n", title, page.Count(t.Data.Rows), r.Tool, outcome)
	}
	return results
}
