package temporal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/container"
)

// This file holds what the workflow and its activities say to each other. All of it is in
// the histories of running workflows, so a change needs a new formatVersion.

const formatVersion = 1

const (
	planActivity    = "sluice.Plan"
	portionActivity = "sluice.RunPortion"
	publishActivity = "sluice.Publish"
	closeActivity   = "sluice.Close"

	prepareUpdate  = "prepare"
	portionsUpdate = "portions"

	briefQuery    = "brief"
	resultsQuery  = "results"
	progressQuery = "progress"
)

// Temporal's default limits are 2 MB for a payload, 4 MB for a message, 50 MB and 51,200
// events for a history, and 2,000 pending activities. JSON makes a blob a third larger.
const (
	pageBytes    = 256 << 10 // what is sent at once, of a list that can be divided
	maxBlobBytes = 1 << 20
	maxPlanBytes = 12 << 20 // stored twice: as it arrives, and as it is handed out
	maxHistory   = 45 << 20 // beyond this the run fails while it can still clean up
	maxPortions  = 5000     // of up to six events each
	maxChannels  = 2000
	maxTables    = 2000 // in a report

	// maxBriefBytes bounds the copies of a run's brief in its activities' inputs.
	maxBriefBytes = 3 << 20
)

// A blob is a T that the workflow carries without looking into it: a byte of format version,
// then gzipped JSON.
type blob[T any] []byte

func pack[T any](what string, value T) (blob[T], error) {
	packed := bytes.NewBuffer([]byte{formatVersion})
	zip := gzip.NewWriter(packed)
	if err := json.NewEncoder(zip).Encode(value); err != nil {
		return nil, err
	}
	if err := zip.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), checkSize(what, packed.Len(), maxBlobBytes)
}

func checkSize(what string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("%w: %s take %d KiB when compressed, and Temporal has room for %d; divide the job",
			ErrNotDistributable, what, size>>10, limit>>10)
	}
	return nil
}

func (b blob[T]) unpack() (value T, err error) {
	if len(b) == 0 || b[0] != formatVersion {
		return value, fmt.Errorf("the run was begun by another release: this one reads format version %d", formatVersion)
	}
	zip, err := gzip.NewReader(bytes.NewReader(b[1:]))
	if err == nil {
		err = json.NewDecoder(zip).Decode(&value)
	}
	return value, err
}

// firstPage returns as many of items as make a page, and at least one if there is any.
func firstPage[T any](items []T, size func(T) int) []T {
	total := 0
	for i, item := range items {
		if total += size(item); total > pageBytes && i > 0 {
			return items[:i]
		}
	}
	return items
}

// A brief is what every activity needs to know of the run.
type brief struct {
	Request Request `json:"request"`
	// Plan has no tasks and no groups.
	Plan container.Plan `json:"plan"`
}

func packBrief(request Request, plan container.Plan) (blob[brief], error) {
	plan.Tasks, plan.Groups = nil, nil
	return pack("the job's variables, schemas and lists of files", brief{request, plan})
}

// A layout is the result of the plan activity.
type layout struct {
	Brief   blob[brief]   `json:"brief"`
	Job     string        `json:"job,omitempty"`
	RunID   string        `json:"runId"`
	Tasks   int           `json:"tasks"`
	Timeout time.Duration `json:"timeoutNanos,omitempty"`
	// MaxRejects is the job's ErrorLimit.Records.
	MaxRejects int64 `json:"maxRejects,omitempty"`
	// Portions are the last page of them. Updates have brought any others.
	Portions []portion `json:"portions"`
}

// A portion is the tasks of one activity.
type portion struct {
	// A stage starts when the one before is done. Its queues run at once, each with as many
	// of its portions as it has Channels.
	Stage    int `json:"stage"`
	Queue    int `json:"queue"`
	Channels int `json:"channels"`
	// Share is its part of the job, from 0 to 1.
	Share float64      `json:"share"`
	Steps blob[[]step] `json:"steps"`
}

func (p portion) size() int { return len(p.Steps) + 100 }

// An assignment is the input of each activity after the plan's.
type assignment struct {
	// Brief is nil if it is too large to repeat, and must be asked for.
	Brief blob[brief] `json:"brief,omitempty"`
	Pulse pulse       `json:"pulse"`

	Steps blob[[]step] `json:"steps,omitempty"` // to run

	// Results are the first page of those to publish, which cover so many Portions and Tasks.
	Results  []blob[[]result] `json:"results,omitempty"`
	Portions int              `json:"portions,omitempty"`
	Tasks    int              `json:"tasks,omitempty"`

	Published bool `json:"published,omitempty"` // says how to close
}

// A result is a task's, with what Publish needs to know of that task.
type result struct {
	container.TaskResult
	Table int `json:"table,omitempty"`
}

func resultsPage(results []blob[[]result]) []blob[[]result] {
	return firstPage(results, func(b blob[[]result]) int { return len(b) })
}

// An account is the result of an activity, or the details of its error.
type account struct {
	Report    container.Report `json:"report"`
	Results   blob[[]result]   `json:"results,omitempty"`
	Published bool             `json:"published,omitempty"`
}

// A progress is the answer to the progress query, and the details of a heartbeat.
type progress struct {
	Report container.Report `json:"report"`
	Phase  container.Phase  `json:"phase,omitempty"`
	// Done runs from 0 to 1.
	Done float64 `json:"done"`
	// Running holds the shares of the portions that Report lacks so far, by activity ID.
	Running map[string]float64 `json:"running,omitempty"`
}

// addTo adds the counts of part, a report of some tasks, to total.
func addTo(total *container.Report, part container.Report) {
	const reportedRejects = 10
	total.Add(part.Counts)
	total.Staged += part.Staged
	total.TasksCommitted += part.TasksCommitted
	total.TasksResumed += part.TasksResumed
	total.Retries += part.Retries
	for _, reject := range part.FirstRejects[:min(len(part.FirstRejects), reportedRejects-len(total.FirstRejects))] {
		// A record may hold anything, and does not belong in a history.
		reject.Record, reject.Raw = nil, nil
		reject.Position, reject.Err = storable(reject.Position, 200), errors.New(storable(fmt.Sprint(reject.Err), 300))
		total.FirstRejects = append(slices.Clip(total.FirstRejects), reject)
	}
}

// storable returns text as Temporal takes it: short, and UTF-8 as protocol buffers demand.
func storable(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
