package steps_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/steps"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	run := steps.Run[int]{Dir: dir, Job: container.Job[int]{
		Reader: stream.FromSlice([]int{1, 2, 3, 4}), Writer: stream.Discard[int](), Channels: 2, GroupChannels: 1,
	}}

	// Each of these calls could be made by another process.
	plan, err := run.Plan(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range plan.Groups {
		if _, err := run.RunGroup(ctx, group.ID); err != nil {
			log.Fatal(err)
		}
	}
	report, err := run.Finish(ctx)
	fmt.Println(len(plan.Groups), report.Written, err)
	// Output: 2 4 <nil>
}

func TestStepsOutOfTurnAreRefused(t *testing.T) {
	var written []int
	broken := true
	run := steps.Run[int]{Dir: t.TempDir(), Job: container.Job[int]{
		Reader: stream.FromSlice([]int{1, 2}), Channels: 2,
		Writer: plugin.WriterFunc[int](func(_ context.Context, batch []int) error {
			if broken && batch[0] == 2 {
				return fmt.Errorf("broken")
			}
			written = append(written, batch...)
			return nil
		}),
		Hooks: []container.Hooks{{Split: func(_ context.Context, plan *container.Plan) error { plan.Tasks[1].Stage = 5; return nil }}},
	}}
	ctx := t.Context()
	plan := func() error { _, err := run.Plan(ctx); return err }
	group := func(id int) error { _, err := run.RunGroup(ctx, id); return err }
	finish := func() error { _, err := run.Finish(ctx); return err }
	expect := func(err error, want string) {
		t.Helper()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}

	expect(group(0), "holds no plan")
	expect(plan(), "")
	expect(plan(), "unfinished run")
	expect(group(2), "no group 2")
	expect(group(1), "must wait: group 0 is not done")
	expect(group(0), "")
	expect(group(0), "")
	expect(finish(), "group 1 is not done")
	expect(group(1), "broken")
	expect(group(1), "could double")
	expect(run.Abort(ctx), "")
	broken = false
	expect(plan(), "")
	expect(group(0), "")
	expect(group(1), "")
	expect(finish(), "")
	expect(finish(), "holds no plan")

	if left, _ := os.ReadDir(run.Dir); fmt.Sprint(written) != "[1 1 2]" || len(left) > 0 {
		t.Errorf("wrote %v, and left %v", written, left)
	}
}

// noting is a writer that notes its last steps, and dies in the first of its cleanups.
type noting struct{ events *[]string }

func (w noting) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[int], error) {
	sink, err := stream.Discard[int]().Open(ctx, env, tables)
	sink.Post = func(context.Context, []plugin.Receipt) error { *w.events = append(*w.events, "post"); return nil }
	sink.Cleanup = func(_ context.Context, cause error) error {
		if *w.events = append(*w.events, fmt.Sprint("cleanup ", cause)); len(*w.events) == 2 {
			runtime.Goexit()
		}
		return nil
	}
	return sink, err
}

func TestARunThatDiedWhileCleaningUpIsNeitherPublishedAgainNorDiscarded(t *testing.T) {
	for _, abort := range []bool{false, true} {
		var events []string
		run := steps.Run[int]{Dir: t.TempDir(), Job: container.Job[int]{Reader: stream.FromSlice([]int{1}), Writer: noting{&events}}}
		_, err := run.Plan(t.Context())
		if _, groupErr := run.RunGroup(t.Context(), 0); err != nil || groupErr != nil {
			t.Fatal(err, groupErr)
		}
		var dying sync.WaitGroup
		dying.Go(func() { _, _ = run.Finish(t.Context()) })
		dying.Wait()

		report := container.Report{Counts: exchanger.Counts{Written: 1}}
		if abort {
			err = run.Abort(t.Context())
		} else {
			report, err = run.Finish(t.Context())
		}
		left, _ := os.ReadDir(run.Dir)
		if err != nil || report.Written != 1 || len(left) > 0 || strings.Join(events, ", ") != "post, cleanup <nil>, cleanup <nil>" {
			t.Errorf("abort %t: got %v, %d written, the events %q and the files %v", abort, err, report.Written, events, left)
		}
	}
}
