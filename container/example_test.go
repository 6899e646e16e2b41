package container_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func ExampleJob_Run() {
	sink := stream.NewCollector[int]()
	job := container.Job[int]{
		Reader: stream.FromSlice([]int{1, 2, 3, 4}),
		Transformers: []plugin.Transformer[int]{plugin.TransformerFunc[int](func(_ context.Context, n *int) error {
			if *n%2 == 1 {
				return plugin.ErrSkip
			}
			return nil
		})},
		Writer:   sink,
		Channels: 2,
	}
	report, err := job.Run(context.Background())
	fmt.Println(sink.Records(), report.Read, report.Written, report.Filtered, err)
	// Output: [2 4] 4 2 2 <nil>
}

// With a state, a job that has failed goes on where it stopped.
func ExampleState() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	sink := stream.NewCollector[int]()
	job := container.Job[int]{
		Name:   "numbers",
		Reader: stream.FromSlice([]int{1, 2, 3}),
		Writer: stream.FaultyWriter(sink, stream.Fault{At: stream.AfterCommit, Nth: 1, Err: errors.New("power cut")}),
		State:  container.State{Store: state.Dir(dir)},
	}
	_, err = job.Run(context.Background())
	fmt.Println(err)
	report, err := job.Run(context.Background())
	fmt.Println(sink.Records(), report.TasksResumed, err)
	// Output:
	// task 0: commit: power cut
	// [1 2 3] 1 <nil>
}
