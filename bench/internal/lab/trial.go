package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Pipeline is commands of which each feeds the next. They are patterns, and are never started themselves.
type Pipeline []*exec.Cmd

// An Entrant is one tool's way to do a trial's work.
type Entrant struct {
	Tool      string
	Pipelines []Pipeline // run all at once
	// Output, if it has a Reset, replaces the trial's.
	Output Output
}

// A Trial is one piece of work at one size.
type Trial struct {
	Data     Data   // the output's columns
	Want     string // a DuckDB expression for the output's rows; empty means all of Data
	Output   Output
	Entrants []Entrant
}

// A Result is what a tool took, or the reason why that does not count.
type Result struct {
	Tool      string
	Wall, CPU time.Duration
	Memory    int64 // the sum of its processes' peak resident bytes
	Written   int64 // the size of the files in [Lab.Directory]
	Err       error
}

// Run has the entrants take turns, checks the output of every run, and returns their medians.
func (l *Lab) Run(t Trial, repeats int) []Result {
	want := l.digest(t.Data, cmp.Or(t.Want, l.Generated(t.Data)))
	results, runs := make([]Result, len(t.Entrants)), make([][]Result, len(t.Entrants))
	err := l.Err()
	for i, e := range t.Entrants {
		results[i] = Result{Tool: e.Tool, Err: err}
	}
	for range repeats {
		for i, e := range t.Entrants {
			if results[i].Err != nil {
				continue
			}
			output := t.Output
			if e.Output.Reset != nil {
				output = e.Output
			}
			l.emptyDirectory()
			output.Reset()
			syscall.Sync() // so that no run waits for an earlier one's writes
			runs[i] = append(runs[i], l.measure(e.Pipelines))
			if got := l.digest(t.Data, output.Rows()); got != want {
				l.Do(func() error { return fmt.Errorf("wrong output: %s, and not %s", got, want) })
			}
			results[i].Err = l.Err()
		}
	}
	for i := range results {
		if r := &results[i]; r.Err == nil {
			r.Wall = median(runs[i], func(r Result) time.Duration { return r.Wall })
			r.CPU = median(runs[i], func(r Result) time.Duration { return r.CPU })
			r.Memory = median(runs[i], func(r Result) int64 { return r.Memory })
			r.Written = median(runs[i], func(r Result) int64 { return r.Written })
		}
	}
	return results
}

func median[T ~int64](runs []Result, figure func(Result) T) T {
	figures := make([]T, len(runs))
	for i, run := range runs {
		figures[i] = figure(run)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// A process runs under GNU time. The peak memory that the kernel gives for a child of ours
// would start from our own.
type process struct {
	*exec.Cmd
	name   string
	report string // the file in which time leaves the peak, in KiB
	stderr strings.Builder
	pipes  []*os.File
}

func (l *Lab) connect(pipelines []Pipeline) (processes []*process) {
	for _, pipeline := range pipelines {
		for i, pattern := range pipeline {
			p := &process{name: pattern.Args[0], report: l.Path(fmt.Sprint("peak-", len(processes)))}
			p.Cmd = exec.Command("time", append([]string{"-f", "%M", "-o", p.report}, pattern.Args...)...)
			p.Env, p.Stderr = pattern.Env, &p.stderr
			if i > 0 {
				l.Do(func() error {
					r, w, err := os.Pipe()
					processes[len(processes)-1].Stdout, p.Stdin, p.pipes = w, r, []*os.File{r, w}
					return err
				})
			}
			processes = append(processes, p)
		}
	}
	return processes
}

func (l *Lab) measure(pipelines []Pipeline) (r Result) {
	processes := l.connect(pipelines)
	l.Do(func() error {
		var errs []error
		start := time.Now()
		for _, p := range processes {
			errs = append(errs, p.Start())
			for _, end := range p.pipes {
				errs = append(errs, end.Close())
			}
		}
		for _, p := range processes {
			if err := p.Wait(); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w: %.500s", p.name, err, &p.stderr))
			}
		}
		r.Wall = time.Since(start)
		return errors.Join(errs...)
	})
	for _, p := range processes {
		l.Do(func() error {
			report, readErr := os.ReadFile(p.report)
			peak, err := strconv.ParseInt(strings.TrimSpace(string(report)), 10, 64)
			r.Memory += peak << 10
			r.CPU += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
			return cmp.Or(readErr, err)
		})
	}
	l.Do(func() error {
		files, err := os.ReadDir(l.Directory())
		for _, f := range files {
			info, err := f.Info()
			if err != nil {
				return err
			}
			r.Written += info.Size()
		}
		return err
	})
	return r
}
