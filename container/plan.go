package container

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// planVersion is the version of a plan's format, and of the state that holds one.
const planVersion = 1

// A Plan is the tasks, groups and schemas of one run. It is plain data that holds no
// secret, and encoding/json carries it whole.
type Plan struct {
	Version int       `json:"version"`
	RunID   string    `json:"runId"`
	Started time.Time `json:"started"`
	// Fingerprint is the job's [State.Fingerprint].
	Fingerprint string `json:"fingerprint,omitempty"`

	// Tables are the reader's.
	Tables []plugin.Table `json:"tables"`
	// Tasks are in source order.
	Tasks []plugin.Task `json:"tasks"`
	// Groups are in the order of their stages.
	Groups []TaskGroup `json:"groups"`

	// ExactlyOnce says that a group may be run again, or twice at once, without doubling
	// a record.
	ExactlyOnce bool `json:"exactlyOnce"`

	// Published is set by [Job.Finish] once the records are in place, even if
	// something fails after that. [Job.Cleanup] then discards none of them.
	Published bool `json:"published,omitempty"`

	// What the plugins ask to be told again, in their own formats.
	SourceMemo []byte `json:"sourceMemo,omitempty"`
	SinkMemo   []byte `json:"sinkMemo,omitempty"`
	Cursor     []byte `json:"cursor,omitempty"`
	NextCursor []byte `json:"nextCursor,omitempty"`
}

// A TaskGroup is tasks that share a number of channels: the unit that can run in another
// process. The groups of one stage run at once, when those of all lower stages are done.
type TaskGroup struct {
	// ID is the group's index in [Plan.Groups].
	ID       int `json:"id"`
	Stage    int `json:"stage"`
	Channels int `json:"channels"`
	// Tasks are the IDs of the group's tasks, in the order in which they start.
	Tasks []int `json:"tasks"`
}

func newPlan(fingerprint string, cursor []byte) *Plan {
	return &Plan{Version: planVersion, RunID: newRunID(), Started: time.Now(), Fingerprint: fingerprint, Cursor: cursor}
}

// newRunID needs only to be unique. The runtime seeds this generator from the system, and
// package crypto would add a tenth to what the engine weighs in a host's binary.
func newRunID() string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	id := make([]byte, 16)
	for i := range id {
		id[i] = alphabet[rand.N(len(alphabet))]
	}
	return string(id)
}

// Stages returns the plan's groups, stage by stage.
func (p *Plan) Stages() [][]TaskGroup {
	var stages [][]TaskGroup
	for i, group := range p.Groups {
		if i == 0 || group.Stage != p.Groups[i-1].Stage {
			stages = append(stages, nil)
		}
		stages[len(stages)-1] = append(stages[len(stages)-1], group)
	}
	return stages
}

// channelsOf returns how many channels the groups of a stage have together.
func (p *Plan) channelsOf(stage int) (channels int) {
	i, _ := slices.BinarySearchFunc(p.Groups, stage, func(g TaskGroup, stage int) int { return cmp.Compare(g.Stage, stage) })
	for ; i < len(p.Groups) && p.Groups[i].Stage == stage; i++ {
		channels += p.Groups[i].Channels
	}
	return channels
}

// newTasks makes a task of each split, in the stage that its table's order gives it.
// A serial table takes a stage for each of its tasks.
func newTasks(splits []plugin.Split, orders []plugin.Order) []plugin.Task {
	tasks := make([]plugin.Task, len(splits))
	taken := make([]int, len(orders)) // stages, by table
	depth := map[int]int{}            // stages, by level
	for i, split := range splits {
		tasks[i] = plugin.Task{ID: i, Split: split}
		order := orders[split.Table]
		if order.Serial {
			tasks[i].Stage = taken[split.Table]
			taken[split.Table]++
		}
		depth[order.Level] = max(depth[order.Level], tasks[i].Stage+1)
	}
	first, next := map[int]int{}, 0
	for _, level := range slices.Sorted(maps.Keys(depth)) {
		first[level] = next
		next += depth[level]
	}
	for i := range tasks {
		tasks[i].Stage += first[orders[tasks[i].Split.Table].Level]
	}
	return tasks
}

func (p *Plan) checkSplit(split plugin.Split) error {
	if split.Table < 0 || split.Table >= len(p.Tables) {
		return fmt.Errorf("a split names table %d, and the source has %d", split.Table, len(p.Tables))
	}
	return nil
}

// deal makes the groups of each stage as DataX does: as few as hold the channels, which
// are spread evenly. Tasks go to them in turn, so that each has its share of every resource.
func deal(tasks []plugin.Task, channels, groupChannels int) []TaskGroup {
	byStage := map[int][]plugin.Task{}
	for _, task := range tasks {
		byStage[task.Stage] = append(byStage[task.Stage], task)
	}
	var all []TaskGroup
	for _, stage := range slices.Sorted(maps.Keys(byStage)) {
		channels := min(channels, len(byStage[stage]))
		groups := make([]TaskGroup, (channels-1)/groupChannels+1)
		for i := range groups {
			groups[i].ID, groups[i].Stage = len(all)+i, stage
		}
		for i := range channels {
			groups[i%len(groups)].Channels++
		}
		for i, id := range interleave(byStage[stage]) {
			// Dealing by channel gives a group with more channels more tasks.
			group := &groups[i%channels%len(groups)]
			group.Tasks = append(group.Tasks, id)
		}
		all = append(all, groups...)
	}
	return all
}

// interleave returns the IDs of tasks, taking one of each resource in turn.
func interleave(tasks []plugin.Task) []int {
	seen := map[string]int{}
	var rounds [][]int
	for _, task := range tasks {
		round := seen[task.Split.Resource]
		if seen[task.Split.Resource]++; round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], task.ID)
	}
	return slices.Concat(rounds...)
}

// numberTasks checks the tasks that the Split hooks have left, and numbers them.
func (p *Plan) numberTasks() error {
	for i := range p.Tasks {
		p.Tasks[i].ID = i
		if err := p.checkSplit(p.Tasks[i].Split); err != nil {
			return err
		}
	}
	return nil
}

// numberGroups checks the groups that the Schedule hooks have left, so that no task is
// lost or doubled, and puts them in order.
func (p *Plan) numberGroups() error {
	p.Groups = slices.DeleteFunc(p.Groups, func(g TaskGroup) bool { return len(g.Tasks) == 0 })
	dealt := make([]bool, len(p.Tasks))
	for i := range p.Groups {
		group := &p.Groups[i]
		if group.Channels < 1 {
			return fmt.Errorf("group %d has no channel", i)
		}
		for n, id := range group.Tasks {
			switch {
			case id < 0 || id >= len(p.Tasks) || p.Tasks[id].ID != id:
				return fmt.Errorf("group %d lists task %d, which is not at that place in the plan; edit tasks in a Split hook", i, id)
			case dealt[id]:
				return fmt.Errorf("task %d is listed twice", id)
			case n > 0 && p.Tasks[id].Stage != group.Stage:
				return fmt.Errorf("group %d mixes tasks of stages %d and %d, which must not run together", i, group.Stage, p.Tasks[id].Stage)
			}
			dealt[id], group.Stage = true, p.Tasks[id].Stage
		}
	}
	if id := slices.Index(dealt, false); id >= 0 {
		return fmt.Errorf("task %d is in no group; to leave it out, drop it in a Split hook", id)
	}
	slices.SortStableFunc(p.Groups, func(a, b TaskGroup) int { return cmp.Compare(a.Stage, b.Stage) })
	for i := range p.Groups {
		p.Groups[i].ID = i
	}
	return nil
}

func checkVersion(what string, version int) error {
	if version != planVersion {
		return fmt.Errorf("%s has format version %d, and this release reads version %d", what, version, planVersion)
	}
	return nil
}
