package temporal

import (
	"slices"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
)

// Each portion opens the plugins and takes room in the history, so there should be few.
// Yet a slow worker should not keep the others waiting, nor a retry lose much.
const (
	portionsPerChannel = 16
	portionsPerPlan    = 1000 // aimed at; every channel of every stage still gets one
	tasksPerPortion    = 100  // unless that would make more than portionsPerPlan
)

// A step is one call of RunGroup. A portion has several only if its stages were joined.
type step struct {
	Tasks    []plugin.Task `json:"tasks"` // in the order in which they start
	Channels int           `json:"channels"`
	// StageChannels is what Channels is a part of, and so gives its part of the job's limits.
	StageChannels int `json:"stageChannels"`
}

// within returns plan with only the step's tasks, and their group.
func (s step) within(plan container.Plan) (*container.Plan, container.TaskGroup) {
	group := container.TaskGroup{Stage: s.Tasks[0].Stage, Channels: s.Channels}
	for _, task := range s.Tasks {
		group.Tasks = append(group.Tasks, task.ID)
	}
	plan.Tasks = slices.SortedFunc(slices.Values(s.Tasks), func(a, b plugin.Task) int { return a.ID - b.ID })
	plan.Groups = []container.TaskGroup{{Stage: group.Stage, Channels: s.StageChannels}}
	return &plan, group
}

// A draft is a portion whose steps are not packed yet.
type draft struct {
	portion
	steps []step
	tasks int
}

// divide returns the portions of plan, by stage and queue.
//
// Tasks that must run in order have a stage each, and so can be too many for a history.
// The narrowest stages are then joined into portions that run them one after another.
func divide(plan *container.Plan) ([]portion, error) {
	drafts := draftPortions(plan, 0)
	for narrow := 1; len(drafts) > maxPortions; narrow *= 2 {
		drafts = draftPortions(plan, narrow)
	}
	portions, size := make([]portion, len(drafts)), 0
	for i, d := range drafts {
		steps, err := pack("the tasks of one activity", d.steps)
		if err != nil {
			return nil, err
		}
		portions[i] = d.portion
		portions[i].Steps, portions[i].Share = steps, float64(d.tasks)/float64(len(plan.Tasks))
		size += len(steps)
	}
	return portions, checkSize("the plan's tasks", size, maxPlanBytes)
}

// draftPortions joins the stages of up to narrow channels, and spreads the others.
func draftPortions(plan *container.Plan, narrow int) (drafts []draft) {
	least := ceilDiv(len(plan.Tasks), portionsPerPlan)
	joined := max(least, tasksPerPortion)
	joining := false // the last draft holds whole stages, and has room for more
	number := 0      // of the workflow's stage
	for _, stage := range plan.Stages() {
		channels := 0
		for _, group := range stage {
			channels += group.Channels
		}
		if channels > narrow {
			joining = false
			number++
			for _, group := range stage {
				size := max(least, min(tasksPerPortion, ceilDiv(len(group.Tasks), portionsPerChannel*group.Channels)))
				// Whole rounds of equal portions keep every channel busy to the end.
				count := min(len(group.Tasks), ceilDiv(len(group.Tasks), size*group.Channels)*group.Channels)
				for i := range count {
					ids := group.Tasks[i*len(group.Tasks)/count : (i+1)*len(group.Tasks)/count]
					drafts = append(drafts, draft{
						portion{Stage: number, Queue: group.ID, Channels: group.Channels},
						[]step{{tasksOf(plan, ids), 1, channels}}, len(ids),
					})
				}
			}
			continue
		}
		for _, group := range stage {
			for ids := range slices.Chunk(group.Tasks, joined) {
				if !joining {
					number++
					drafts = append(drafts, draft{portion: portion{Stage: number, Channels: 1}})
				}
				last := &drafts[len(drafts)-1]
				last.steps = append(last.steps, step{tasksOf(plan, ids), group.Channels, channels})
				last.tasks += len(ids)
				joining = last.tasks < joined
			}
		}
	}
	return drafts
}

func tasksOf(plan *container.Plan, ids []int) []plugin.Task {
	tasks := make([]plugin.Task, len(ids))
	for i, id := range ids {
		tasks[i] = plan.Tasks[id]
	}
	return tasks
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
