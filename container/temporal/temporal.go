// Package temporal spreads a job over the workers of a Temporal task queue.
//
// Each worker calls [Register] with a func that turns a [Request] into the job, secrets and
// all. A [Client] then runs requests. Temporal stores the request, the plan and the tasks'
// results, and never the job itself.
//
// The workflow takes the job through [container.Job.Plan], RunGroup, Finish and Cleanup,
// each as an activity. It divides the task groups into portions of one channel and
// a few tasks, and keeps as many of them running as the job has channels.
//
// An activity whose worker dies or freezes is run again elsewhere. Each record still lands
// once, because only jobs whose plan is [container.Plan.ExactlyOnce] are accepted. The one
// step that is never repeated is preparing the target: a frozen worker could wake and empty
// a table that others have loaded since. If its worker is lost, the run fails before it has
// written a record.
//
// A job whose State is in a database resumes a failed run, as it does in one process.
package temporal

import (
	"time"

	"github.com/sluice-etl/sluice/container"
)

// WorkflowName is the name under which [Register] puts the workflow. It takes a [Request]
// and returns a [container.Report], so it can also be a child of the host's own workflows.
const WorkflowName = "sluice.Run"

// A Request names a job to the workers. It is stored in Temporal's history, so it must hold
// no secret.
type Request struct {
	// Job, Vars and Version mean whatever the workers' [Resolver] takes them to: a job's
	// name or a file's path, its parameters, and which edition of it the caller expects.
	Job     string            `json:"job"`
	Vars    map[string]string `json:"vars,omitempty"`
	Version string            `json:"version,omitempty"`

	// Policy, unless it is zero, replaces the job's for an unfinished run in its State.
	Policy container.Policy `json:"policy,omitempty"`

	// HeartbeatTimeout is how long a worker may be silent before its work goes to another.
	// Zero means 15 seconds. It is at least 3 seconds, and 60 ms for each of a stage's channels.
	HeartbeatTimeout time.Duration `json:"heartbeatTimeoutNanos,omitempty"`

	// Attempts is how often an activity is tried when its worker is lost or its error is
	// transient. Zero means six. Within an activity, the job's own Retry applies to each task.
	Attempts int `json:"attempts,omitempty"`
}
