package jobfile_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/steps"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// rejecting is a source with a task for each word, which that task rejects.
type rejecting struct {
	words       []string
	incremental bool
}

func (r rejecting) Open(context.Context, plugin.Env) (plugin.Source[plugin.Record], error) {
	return plugin.Source[plugin.Record]{
		Tables:     []plugin.Table{{Schema: plugin.Schema{{Name: "word"}}, Incremental: r.incremental}},
		Repeatable: true,
		Split:      func(context.Context, int) ([]plugin.Split, error) { return make([]plugin.Split, len(r.words)), nil },
		Read: func(_ context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
			return out.Reject([]byte(r.words[task.ID]), errors.New("no good"))
		},
	}, nil
}

func rejectingJob(t *testing.T, source rejecting) job {
	j := mustRead(t, jobfile.Loader{}, jobText("", `"rejects": "out/bad.jsonl", "errorLimit": {"record": 2}`, ""))
	j.Reader, j.Writer = source, stream.Discard[plugin.Record]()
	return j
}

// rejectsOnDisk returns the words in each file of the rejects' folder.
func rejectsOnDisk(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	paths, _ := filepath.Glob("out/*")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var words []string
		for line := range strings.Lines(string(data)) {
			var reject exchanger.Reject
			if err := json.Unmarshal([]byte(line), &reject); err != nil {
				t.Fatal(err)
			}
			words = append(words, string(reject.Raw))
		}
		files[filepath.Base(path)] = strings.Join(words, " ")
	}
	return files
}

func TestRejectsFileHoldsTheLastRun(t *testing.T) {
	t.Chdir(t.TempDir())
	expect := func(step, want string) {
		t.Helper()
		if diff := cmp.Diff(map[string]string{"bad.jsonl": want}, rejectsOnDisk(t)); diff != "" {
			t.Errorf("%s: %s", step, diff)
		}
	}
	if _, err := rejectingJob(t, rejecting{words: []string{"a", "<b>"}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect("success", "a <b>")

	if _, err := rejectingJob(t, rejecting{words: []string{"c"}}).DryRun(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect("a dry run", "a <b>")

	unopened := rejectingJob(t, rejecting{words: []string{"c"}})
	unopened.Writer = nil
	if _, err := unopened.Run(t.Context()); err == nil {
		t.Fatal("ran with no writer")
	}
	expect("a run that never began", "a <b>")

	if _, err := rejectingJob(t, rejecting{words: []string{"c", "d", "e", "f"}}).Run(t.Context()); err == nil {
		t.Fatal("passed the error limit")
	}
	expect("failure", "c d e")

	if _, err := rejectingJob(t, rejecting{}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect("a clean run", "")
}

func TestIncrementalJobKeepsEarlierRejects(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, word := range []string{"monday", "tuesday"} {
		if _, err := rejectingJob(t, rejecting{[]string{word}, true}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	files := rejectsOnDisk(t)
	if got := fmt.Sprint(files); len(files) != 2 || files["bad.jsonl"] != "tuesday" || !strings.Contains(got, "Z.jsonl:monday") {
		t.Errorf("got %s", got)
	}
}

func TestGroupsKeepEachOthersRejects(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, words := range [][]string{{"x", "y"}, {"a", "b"}, {"c"}} {
		run := steps.Run[plugin.Record]{Job: rejectingJob(t, rejecting{words: words}), Dir: "run"}
		run.Job.Channels, run.Job.GroupChannels = 2, 1
		_, err := run.Plan(t.Context())
		want := map[string]string{}
		for id, word := range words {
			_, groupErr := run.RunGroup(t.Context(), id)
			err, want[fmt.Sprintf("bad.task-%d.jsonl", id)] = errors.Join(err, groupErr), word
		}
		if _, finishErr := run.Finish(t.Context()); err != nil || finishErr != nil {
			t.Fatal(err, finishErr)
		}
		if diff := cmp.Diff(want, rejectsOnDisk(t)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestUnwritableRejectsStopTheJobBeforePrepare(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("out", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if report, err := rejectingJob(t, rejecting{words: []string{"a"}}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot write out/bad.jsonl") || report.Tasks > 0 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestRejectsNeverReplaceTheInput(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("out", 0o700), os.WriteFile("out/bad.jsonl", nil, 0o600), os.WriteFile("out/bad.task-3.jsonl", nil, 0o600), os.Symlink("out/bad.jsonl", "link")); err != nil {
		t.Fatal(err)
	}
	for input, refused := range map[string]bool{"./out/../out/bad.jsonl": true, "out/*.jsonl": true, "out": true, "out/bad.task-3.jsonl": true, "link": true, "out/*.csv": false, "outer": false} {
		_, err := read(t, jobfile.Loader{}, jobText(`"path": ["other", "`+input+`"]`, `"rejects": "out/bad.jsonl"`, ""))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "own input") {
			t.Errorf("%s: got %v", input, err)
		}
	}
}

func TestATaskHasItsFileAtOnceAndKeepsItBetweenOtherTasks(t *testing.T) {
	t.Chdir(t.TempDir())
	hooks := rejectingJob(t, rejecting{}).Hooks[0]
	ctx := hooks.Start(t.Context(), "job")
	defer hooks.Done(ctx, container.Report{}, nil)
	for i, word := range []string{"a", "b", "c"} {
		if err := hooks.Reject(ctx, exchanger.Reject{Task: i % 2, Raw: []byte(word), Err: errors.New("no good")}); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(map[string]string{"bad.task-0.jsonl": "a c", "bad.task-1.jsonl": "b"}, rejectsOnDisk(t)); diff != "" {
		t.Error(diff)
	}
}
