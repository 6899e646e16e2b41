package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/describe"
)

// rootCommand is "run" called as datax.py is, with no subcommand.
func (a *app) rootCommand() *cobra.Command {
	cmd := a.jobCommand(true)
	cmd.Use, cmd.Version = a.Name+" JOB", a.version()
	cmd.Short = "Move tables and files, fast and exactly"
	cmd.Long = cmd.Short + `.

With a job file and no subcommand, the command stands in for datax.py: it takes its flags,
and gives its log lines and exit statuses.`
	cmd.Example = a.examples(
		`copy orders.csv sqlite:shop.db --table orders`,
		`run job.json -p "-Dday=20240102"`,
		`job.json`,
		`-r mysqlreader -w postgresqlwriter > job.json`)
	cmd.SilenceErrors, cmd.SilenceUsage, cmd.SuggestionsMinimumDistance = true, true, 2
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || filepath.Ext(args[0]) != "" || strings.ContainsAny(args[0], `/\`) || args[0] == "-" {
			return nil
		}
		if _, err := os.Stat(args[0]); !errors.Is(err, os.ErrNotExist) {
			return nil
		}
		if likely := cmd.SuggestionsFor(args[0]); len(likely) > 0 {
			return fmt.Errorf("there is no command %q; did you mean %q?", args[0], likely[0])
		}
		return fmt.Errorf("there is no command or job file %q", args[0])
	}
	return cmd
}

func (a *app) runCommand() *cobra.Command {
	cmd := a.jobCommand(false)
	cmd.Use, cmd.Short = "run JOB", "Run a job file"
	cmd.Long = `Run runs a job file: DataX's JSON, or the same in YAML. JOB is a path, an HTTP URL, or "-"
for standard input.`
	cmd.Example = a.examples(
		`run job.json -p "-Dday=20240102 -Dcity='New York'"`,
		`run job.yaml --state /var/lib/sluice --report report.json`,
		`run job.json --dry-run`)
	return cmd
}

func (a *app) jobCommand(asDataX bool) *cobra.Command {
	var files fileFlags
	var run runFlags
	var server temporalFlags
	var reader, writer string
	cmd := &cobra.Command{ValidArgsFunction: completeJobFiles}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		a.asDataX = run.dataX
		switch {
		case reader != "" || writer != "":
			return a.printTemplate(reader, writer)
		case asDataX && len(args) == 0 && cmd.Flags().NFlag() == 0:
			fmt.Fprint(a.stderr, cmd.UsageString())
			return usageError{errReported}
		case len(args) != 1:
			return usageError{errJobCount}
		case server.address == "" && slices.ContainsFunc([]string{"temporal", "namespace", "task-queue"}, cmd.Flags().Changed):
			return usageError{errors.New("--temporal needs the server's HOST:PORT")}
		case server.address != "" && !run.dryRun:
			return a.runOnTemporal(ctx, &server, &files, &run, args[0])
		}
		return a.run(ctx, &run, func() (*jobfile.File, error) { return a.load(ctx, &files, args[0]) })
	})

	flags := cmd.Flags()
	files.add(flags)
	run.add(flags)
	if !asDataX {
		server.add(flags, "run the job on the workers of the Temporal server at `HOST:PORT`")
	}
	flags.BoolVar(&run.dataX, "datax", asDataX, "give DataX's log lines, on standard output, and its exit statuses")
	flags.Int64Var(&run.jobID, "jobid", -1, "the job's number in DataX's log lines")
	flags.StringVarP(&reader, "reader", "r", "", "with -w, print a job to fill in for the reader `NAME`")
	flags.StringVarP(&writer, "writer", "w", "", "with -r, print a job to fill in for the writer `NAME`")
	addIgnoredFlags(flags)
	a.completePlugins(cmd, jobfile.Reader, jobfile.Writer)
	return cmd
}

// addIgnoredFlags accepts those of datax.py that mean nothing here.
func addIgnoredFlags(flags *pflag.FlagSet) {
	flags.StringP("mode", "m", "", "")
	flags.BoolP("debug", "d", false, "")
	flags.Lookup("mode").Hidden, flags.Lookup("debug").Hidden = true, true
}

func (a *app) completePlugins(cmd *cobra.Command, roles ...jobfile.Role) {
	for _, role := range roles {
		var names []string
		for _, f := range jobfile.Plugins(a.registry, role) {
			names = append(names, f.Name)
		}
		completeFlag(cmd, string(role), names...)
	}
}

func completeFlag(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // fails only for a flag that cmd lacks
}

func (a *app) printTemplate(reader, writer string) error {
	if reader == "" || writer == "" {
		return usageError{errors.New("give both -r and -w")}
	}
	job, err := describe.Template(a.registry, reader, writer)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "\"%s plugins %s %s\" lists all of their parameters.\n", a.Name, reader, writer)
	_, err = fmt.Fprint(a.stdout, job)
	return err
}
