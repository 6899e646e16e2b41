package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/sluice-etl/sluice/bench/internal/page"
)

// A variant is all of a benchmark's name but the size. The Go channel has no batches.
type variant struct{ record, batches, limiter string }

type point struct {
	variant
	cores, size int
}

// A sweep holds the best time of each case: noise only ever adds to it.
type sweep struct {
	variants []variant
	sizes    []int
	nanos    map[point]float64
}

func readSweep(output io.Reader) (*sweep, error) {
	s := &sweep{nanos: map[point]float64{}}
	reader := benchfmt.NewReader(output, "benchmarks")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		p := pointOf(result.Name)
		seconds, timed := result.Value("sec/op")
		if !timed || p.size == 0 {
			continue
		}
		s.nanos[p] = min(cmp.Or(s.nanos[p], seconds*1e9), seconds*1e9)
		if !slices.Contains(s.variants, p.variant) {
			s.variants = append(s.variants, p.variant)
		}
		if !slices.Contains(s.sizes, p.size) {
			s.sizes = append(s.sizes, p.size)
		}
	}
	if err := reader.Err(); err != nil {
		return nil, err
	}
	if len(s.nanos) == 0 || len(s.nanos) != 2*len(s.variants)*len(s.sizes) {
		return nil, errors.New("the run must have every size of every buffer benchmark, with -cpu 1,2")
	}
	return s, nil
}

func pointOf(name benchfmt.Name) point {
	p := point{cores: 1}
	_, parts := name.Parts()
	for _, part := range parts {
		switch key, value, _ := strings.Cut(string(part), "="); key {
		case "/record":
			p.record = value
		case "/batches":
			p.batches = value
		case "/limiter":
			p.limiter = value
		case "/size":
			p.size, _ = strconv.Atoi(value) // zero leaves the result out
		case "-2":
			p.cores = 2
		}
	}
	return p
}

func (v variant) channel() string {
	switch {
	case v.batches == "":
		return "a Go channel"
	case v.limiter == "on":
		return v.batches + " batches, limiter"
	case v.batches == "1":
		return "1 batch"
	}
	return v.batches + " batches"
}

func coresName(cores int) string { return []string{1: "one core", 2: "two cores"}[cores] }

func (s *sweep) tables() string {
	var parts []string
	for cores := 1; cores <= 2; cores++ {
		rows := [][]string{header(s.sizes, "Record", "Channel")}
		for _, v := range s.variants {
			row := []string{v.record, v.channel()}
			for _, size := range s.sizes {
				nanos, digits := s.nanos[point{v, cores, size}], 0
				if nanos < 10 {
					digits = 1
				}
				row = append(row, strconv.FormatFloat(nanos, 'f', digits, 64))
			}
			rows = append(rows, row)
		}
		parts = append(parts, fmt.Sprintf("Nanoseconds per record on %s, by batch size; the best of a few short jobs, each of which also allocates its buffers:\n\n%s", coresName(cores), page.Table(2, rows)))
	}
	return strings.Join(parts, "\n")
}
