package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const saved = `goos: linux
BenchmarkBuffer/record=typed-16B/batches=2/limiter=on/size=512     100  9.0 ns/op
BenchmarkBuffer/record=typed-16B/batches=2/limiter=on/size=512     100  7.5 ns/op
BenchmarkBuffer/record=typed-16B/batches=2/limiter=on/size=512     100  8.0 ns/op
BenchmarkBuffer/record=typed-16B/batches=2/limiter=on/size=512-2   100  12.2 ns/op
BenchmarkGoChannel/record=typed-16B/size=512                       100  40 ns/op
`

func TestTheTablesShowTheBestRunOfEachCase(t *testing.T) {
	s, err := readSweep(strings.NewReader(saved + "BenchmarkGoChannel/record=typed-16B/size=512-2 100 60 ns/op\n"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(s.tables()) {
		if strings.HasPrefix(line, "| typed") {
			got = append(got, line)
		}
	}
	want := []string{
		"| typed-16B | 2 batches, limiter | 7.5 |\n", "| typed-16B | a Go channel | 40 |\n",
		"| typed-16B | 2 batches, limiter | 12 |\n", "| typed-16B | a Go channel | 60 |\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestARunWithAGapIsRefused(t *testing.T) {
	if _, err := readSweep(strings.NewReader(saved)); err == nil {
		t.Error("got no error")
	}
}
