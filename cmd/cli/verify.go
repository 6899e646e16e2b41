package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-etl/sluice/container/verify"
	"github.com/sluice-etl/sluice/internal/jobfile"
)

// A comparison is what verify's --report writes.
type comparison struct {
	Equal bool   `json:"equal"`
	Error string `json:"error,omitempty"`
	verify.Result
}

func (a *app) verifyCommand() *cobra.Command {
	var copying copyFlags
	var files fileFlags
	var output outputFlags
	var options verify.Options
	cmd := &cobra.Command{
		Use:   "verify {JOB | SOURCE TARGET}",
		Short: "Compare a target with its source",
		Long: `Verify reads the source, through the job's transformers, and the target, and compares their
counts and checksums. It takes a job file, or the arguments and flags of "copy". It writes
nothing, and exits with 1 if the two differ.`,
		Example: a.examples(`verify job.json`, `verify mysql://app@old/shop postgres://app@new/shop --table '*'`),
		Args:    cobra.RangeArgs(1, 2),
	}
	flags := cmd.Flags()
	copying.add(cmd)
	var ofCopy []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) { ofCopy = append(ofCopy, flag) })
	files.add(flags)
	output.add(flags)
	flags.StringSliceVar(&options.Key, "key", nil, "the `COLUMNS` that tell rows apart (default the source's key, or else the target's)")
	flags.IntVar(&options.MaxKeys, "max-keys", 10, "the most differing keys to name for a table")

	load := func(ctx context.Context, args []string) (*jobfile.File, error) {
		if len(args) == 2 {
			return a.loadCopy(&files, copying.between(args))
		}
		for _, flag := range ofCopy {
			if flag.Changed {
				return nil, usageError{fmt.Errorf("--%s goes with SOURCE TARGET, and not with a job file", flag.Name)}
			}
		}
		return a.load(ctx, &files, args[0])
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if options.MaxKeys == 0 {
			options.MaxKeys = -1 // to verify.Options, zero is the default
		}
		return a.writingJSON(output.report, func() (any, error) {
			var c comparison
			file, err := load(ctx, args)
			if err == nil {
				c.Result, err = a.compare(ctx, file, options, output)
			}
			if c.Equal = err == nil; err != nil && !errors.Is(err, errReported) {
				c.Error = err.Error()
			}
			return c, err
		})
	})
	return cmd
}

// compare prints how each job's target compares with its source, and fails if any differs.
func (a *app) compare(ctx context.Context, file *jobfile.File, options verify.Options, output outputFlags) (all verify.Result, err error) {
	var out io.Writer = a.stdout
	if output.report == "-" {
		out = a.stderr
	}
	for _, j := range file.Jobs {
		j.Logger = a.logger(output.level)
		result, err := verify.Run(ctx, j, options)
		if err != nil {
			return all, err
		}
		if !output.quiet || !result.Equal() {
			fmt.Fprintln(out, strings.TrimSpace(result.String()))
		}
		all.Tables = append(all.Tables, result.Tables...)
		all.Filtered += result.Filtered
		all.Rejected += result.Rejected
	}
	if !all.Equal() {
		return all, errReported
	}
	return all, nil
}
