package temporal

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
)

func TestPortionsHoldEachTaskOnceAndKeepStagesApart(t *testing.T) {
	type stages struct{ count, groups, channels, tasks int } // channels and tasks are a group's
	for _, shape := range [][]stages{
		{},
		{{1, 1, 1, 1}},
		{{1, 2, 5, 7}, {3, 1, 1, 1}},
		{{1, 400, 5, 250}},
		{{1, 20, 5, 500}, {9000, 1, 1, 1}},
		{{200, 20, 5, 5}},
	} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			var plan container.Plan
			stage := 0
			for _, s := range shape {
				for range s.count {
					for range s.groups {
						group := container.TaskGroup{ID: len(plan.Groups), Stage: stage, Channels: s.channels}
						for range s.tasks {
							group.Tasks = append(group.Tasks, len(plan.Tasks))
							plan.Tasks = append(plan.Tasks, plugin.Task{ID: len(plan.Tasks), Stage: stage})
						}
						plan.Groups = append(plan.Groups, group)
					}
					stage++
				}
			}
			portions, err := divide(&plan)
			if err != nil || len(portions) > maxPortions {
				t.Fatalf("%d portions: %v", len(portions), err)
			}
			next := 0
			for _, together := range runsOf(portions, func(p portion) int { return p.Stage }) {
				var planned []int
				for _, p := range together {
					steps, err := p.Steps.unpack()
					if err != nil {
						t.Fatal(err)
					}
					for _, step := range steps {
						for _, task := range step.Tasks {
							if task.ID != next {
								t.Fatalf("task %d comes in the place of %d", task.ID, next)
							}
							next, planned = next+1, append(planned, task.Stage)
						}
					}
				}
				if len(together) > 1 && len(slices.Compact(planned)) > 1 {
					t.Fatal("tasks of several stages run at once")
				}
			}
			if next != len(plan.Tasks) {
				t.Errorf("%d of %d tasks", next, len(plan.Tasks))
			}
			if len(shape) > 1 && portions[1].Stage != portions[0].Stage {
				t.Error("the wide stage is not spread")
			}
		})
	}
}
