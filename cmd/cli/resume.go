package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/sluice-etl/sluice/container"
)

// resumeFlags say what becomes of an unfinished run that is not resumed unasked.
type resumeFlags struct{ resume, startOver bool }

func (f *resumeFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.resume, "resume", false, "go on with the unfinished run in the state, even if it is old or the job has changed")
	flags.BoolVar(&f.startOver, "start-over", false, "discard the unfinished run in the state; rows that it committed stay")
}

func (f *resumeFlags) policy() (policy container.Policy, err error) {
	switch {
	case f.resume && f.startOver:
		err = usageError{errors.New("--resume and --start-over exclude each other")}
	case f.resume:
		policy = container.ResumeAnyway
	case f.startOver:
		policy = container.StartOver
	}
	return policy, err
}

func (f *resumeFlags) setPolicy(state *container.State) (err error) {
	if state.Policy, err = f.policy(); err == nil && (f.resume || f.startOver) && state.Store == nil {
		return usageError{errors.New("--resume and --start-over need a state: give --state, or set job.setting.state")}
	}
	return err
}
