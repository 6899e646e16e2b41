package main

import (
	"path/filepath"
	"regexp"
	"testing"
)

func TestGeneratedDocs(t *testing.T) {
	expectFile(t, "../../docs/parameters.md", mustSluice(t, "", "plugins", "--markdown"))
	expectFile(t, "../../docs/job.schema.json", mustSluice(t, "", "plugins", "--schema"))
}

func TestJobsInTheManualPassCheck(t *testing.T) {
	t.Setenv("SHOP_PASSWORD", "x")
	jobs := 0
	for _, page := range []string{"job-files.md", "datax.md"} {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(job:.*?)```").FindAllStringSubmatch(readFile(t, filepath.Join("../../docs", page)), -1) {
			jobs++
			if verdict, _, _ := sluice(t, block[1], "check", "-q", "-", "-Dday=2024-01-02"); verdict != "-: ready\n1 of 1 ready\n" {
				t.Errorf("%s: %s", page, verdict)
			}
		}
	}
	if jobs == 0 {
		t.Error("found no job")
	}
}
