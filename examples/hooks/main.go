// Hooks shows a host steering a job through its lifecycle: it reorders the tasks, decides
// how they are grouped, and acts on the result.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func main() {
	steer := container.Hooks{
		// The newest records come last in the source, and are wanted first.
		Split: func(_ context.Context, plan *container.Plan) error {
			slices.Reverse(plan.Tasks)
			return nil
		},
		// The target is busy, so each group gets one channel.
		Schedule: func(_ context.Context, plan *container.Plan) error {
			for i := range plan.Groups {
				plan.Groups[i].Channels = 1
			}
			return nil
		},
		Post: func(_ context.Context, report container.Report) error {
			fmt.Println("published", report.Written, "records")
			return nil
		},
	}
	watch := container.Hooks{
		PhaseEnd: func(_ context.Context, phase container.Phase, err error) {
			fmt.Println(phase, "ended:", err)
		},
	}

	job := container.Job[int]{
		Reader: stream.FromSlice([]int{1, 2, 3, 4, 5, 6}),
		Writer: plugin.WriterFunc[int](func(_ context.Context, batch []int) error {
			fmt.Println("writing", batch)
			return nil
		}),
		Channels: 3,
		Hooks:    []container.Hooks{steer, watch},
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
