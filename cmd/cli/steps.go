package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/steps"
	"github.com/sluice-etl/sluice/plugin"
)

func (a *app) planCommand() *cobra.Command {
	var flags resumeFlags
	cmd := a.stepCommand(&cobra.Command{
		Use:   "plan JOB DIR",
		Short: "First of three steps: prepare the target, and write the plan",
		Long: `Plan, group and finish are "run" in three steps, for a scheduler that spreads a job over
machines. Give each step the same job, variables and DIR, which all of them must reach.

Plan does prepare the target, preSql included; "run --dry-run" changes nothing. It prints the
numbers of the task groups, a line for each stage. The groups of a line may run at once,
when those of the lines above are done.`,
		Example: a.examples(`plan job.json /shared/run`, `group job.json /shared/run 0`, `finish job.json /shared/run`),
		Args:    cobra.ExactArgs(2),
	}, func(ctx context.Context, s step) error {
		if err := flags.setPolicy(&s.Job.State); err != nil {
			return err
		}
		plan, err := s.Plan(ctx)
		if err != nil {
			return fmt.Errorf("%w%s", err, aftermath(container.Report{}, err, false))
		}
		s.outcome.Plans = append(s.outcome.Plans, plan)
		if !plan.ExactlyOnce {
			a.warn("a group of this job cannot be run twice, since that could double its records")
		}
		for _, stage := range plan.Stages() {
			var ids []any
			for _, group := range stage {
				ids = append(ids, group.ID)
			}
			fmt.Fprintln(a.beside(s.outcome), ids...)
		}
		return nil
	})
	flags.add(cmd.Flags())
	return cmd
}

func (a *app) groupCommand() *cobra.Command {
	return a.stepCommand(&cobra.Command{
		Use:     "group JOB DIR NUMBER",
		Short:   "Second step: run one task group of the plan",
		Example: a.examples(`group job.json /shared/run "$JOB_COMPLETION_INDEX"`),
		Args:    cobra.ExactArgs(3),
	}, func(ctx context.Context, s step) error {
		id, err := strconv.Atoi(s.args[2])
		if err != nil {
			return usageError{fmt.Errorf("the group is a number, not %q", s.args[2])}
		}
		if !s.quiet {
			a.showProgress(&s.Job, s.stdout)
		}
		results, err := s.RunGroup(ctx, id)
		var report container.Report
		for _, result := range results {
			report.RunID = result.RunID
			report.Add(result.Counts)
			report.TasksCommitted++
		}
		if s.outcome.include(report); err == nil && !s.quiet {
			fmt.Fprintf(a.stderr, "group %d: %s\n", id, counts(report.Counts))
		}
		return err
	})
}

func (a *app) finishCommand() *cobra.Command {
	var abort bool
	cmd := a.stepCommand(&cobra.Command{
		Use:     "finish JOB DIR",
		Short:   "Last step: publish what the groups wrote, and clean up",
		Example: a.examples(`finish job.json /shared/run --report report.json`, `finish job.json /shared/run --abort`),
		Args:    cobra.ExactArgs(2),
	}, func(ctx context.Context, s step) error {
		if abort {
			return s.Abort(ctx)
		}
		report, err := s.Finish(ctx)
		if s.outcome.include(report); err == nil && !s.quiet {
			fmt.Fprint(a.stderr, summary(report))
		}
		return err
	})
	cmd.Flags().BoolVar(&abort, "abort", false, "give the run up: discard what it staged, and publish nothing")
	return cmd
}

// A step is what plan, group and finish work with.
type step struct {
	steps.Run[plugin.Record]
	args    []string
	quiet   bool
	stdout  jobfile.Stdout
	outcome *outcome
}

// stepCommand completes a command whose first arguments are JOB and DIR.
func (a *app) stepCommand(cmd *cobra.Command, work func(context.Context, step) error) *cobra.Command {
	var files fileFlags
	var output outputFlags
	files.add(cmd.Flags())
	output.add(cmd.Flags())
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		return a.reporting(output.report, func(outcome *outcome) error {
			file, err := a.load(ctx, &files, args[0])
			switch {
			case err != nil:
				return err
			case len(file.Jobs) > 1:
				return errors.New("a job with several content entries cannot run in steps; give each entry a file of its own")
			case file.DryRun:
				return errors.New(`the job sets dryRun, and the steps would change the target; use "run"`)
			}
			j := file.Jobs[0]
			j.Logger = a.logger(output.level)
			return work(ctx, step{steps.Run[plugin.Record]{Job: j, Dir: args[1]}, args, output.quiet, file.Stdout, outcome})
		})
	})
	return cmd
}
