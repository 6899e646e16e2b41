package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/plugin"
)

// job is the only kind that the command runs.
type job = container.Job[plugin.Record]

// outputFlags are the flags of every command that opens a job's plugins.
type outputFlags struct {
	report string
	quiet  bool
	level  logLevel
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	f.level = logLevel(slog.LevelWarn)
	flags.StringVar(&f.report, "report", "", "write the outcome to `FILE` as JSON, also after a failure; - is standard output")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print no progress and no summary")
	flags.Var(&f.level, "loglevel", "debug, info, warn or error")
}

// runFlags are the flags of every command that runs a whole job.
type runFlags struct {
	outputFlags
	resumeFlags
	dryRun  bool
	metrics string

	dataX bool
	jobID int64
}

func (f *runFlags) add(flags *pflag.FlagSet) {
	f.outputFlags.add(flags)
	f.resumeFlags.add(flags)
	addMetricsFlag(flags, &f.metrics)
	flags.BoolVar(&f.dryRun, "dry-run", false, "connect, check and print the plan, and change nothing")
}

// run runs the jobs of a file until one fails, and reports whatever happens, a failure to
// load the file included.
func (a *app) run(ctx context.Context, f *runFlags, load func() (*jobfile.File, error)) error {
	return a.reporting(f.report, func(outcome *outcome) error {
		file, err := load()
		if err != nil {
			if f.dataX {
				newDataXLog(a.beside(outcome), f.jobID, false).failure("Framework-03", err)
			}
			return err
		}
		hooks, stopMetrics, err := serveMetrics(f.metrics)
		if err != nil {
			return err
		}
		defer stopMetrics()
		for _, j := range file.Jobs {
			if err := f.setPolicy(&j.State); err != nil {
				return err
			}
			j.Logger, j.Hooks = a.logger(f.level), append(j.Hooks, hooks)
			if f.dryRun || file.DryRun {
				err = a.dryRun(ctx, j, outcome)
			} else {
				err = a.runJob(ctx, f, j, file.Stdout, outcome)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *app) runJob(ctx context.Context, f *runFlags, j job, stdout jobfile.Stdout, outcome *outcome) error {
	switch {
	case outcome.onStdout && stdout != jobfile.StdoutUnused:
		return usageError{errors.New("the job writes to standard output, so --report needs a file")}
	case f.quiet:
	case f.dataX && stdout == jobfile.StdoutFile:
		newDataXLog(a.stderr, f.jobID, j.Transformers != nil).watch(&j)
	case f.dataX:
		newDataXLog(a.beside(outcome), f.jobID, j.Transformers != nil).watch(&j)
	default:
		a.showProgress(&j, stdout)
	}
	report, err := j.Run(ctx)
	outcome.include(report)
	if err != nil {
		return fmt.Errorf("%w%s", err, aftermath(report, err, j.State.Store != nil))
	}
	if !f.quiet && !f.dataX {
		fmt.Fprint(a.stderr, summary(report))
	}
	return nil
}

func (a *app) dryRun(ctx context.Context, j job, outcome *outcome) error {
	plan, err := j.DryRun(ctx)
	if err != nil {
		return err
	}
	outcome.Plans = append(outcome.Plans, plan)
	_, err = fmt.Fprintf(a.beside(outcome), "%sThis was a dry run: nothing was changed.\n", describePlan(j.Name, plan))
	return err
}
