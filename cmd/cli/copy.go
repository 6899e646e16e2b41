package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/copyjob"
)

// mostCopyChannels keeps a large machine from taking all of a server's connections unasked.
const mostCopyChannels = 8

func (a *app) copyCommand() *cobra.Command {
	var copying copyFlags
	var files fileFlags
	var run runFlags
	var printJob bool
	cmd := &cobra.Command{
		Use:   "copy SOURCE TARGET",
		Short: "Copy tables or files, with no job file",
		Long: `Copy moves records from SOURCE to TARGET. Each is a database (postgres://, mysql://,
sqlite:PATH) or a file: a path, a glob, a URL, or "-" for a standard stream. A file's name
gives its format and compression.

A missing table is created. A file that exists is replaced only with --mode refresh.`,
		Example: a.examples(
			`copy orders.csv sqlite:shop.db --table orders`,
			`copy postgres://app@db/shop orders.parquet --table orders`,
			`copy mysql://app@old/shop postgres://app@new/shop --table '*'`,
			`copy sqlite:shop.db - --query 'select * from orders where total > 100'`,
			`copy export.txt orders.jsonl --from delimiter=';' --from encoding=GBK`),
		Args: cobra.ExactArgs(2),
		RunE: action(func(ctx context.Context, args []string) error {
			if !printJob {
				return withFlagAdvice(a.run(ctx, &run, func() (*jobfile.File, error) { return a.loadCopy(&files, copying.between(args)) }))
			}
			if files.state != "" {
				copying.Setting = append(copying.Setting, "state="+files.state)
			}
			text, err := copying.between(args).PublicJobFile()
			if err != nil {
				return usageError{err}
			}
			_, err = a.stdout.Write(text)
			return err
		}),
	}
	copying.add(cmd)
	files.addState(cmd.Flags())
	run.add(cmd.Flags())
	cmd.Flags().BoolVar(&printJob, "print-job", false, "print the job file in place of running it, with ${env:...} for its passwords")
	return cmd
}

// withFlagAdvice tells where the keys go that an error advises in a job file's terms.
func withFlagAdvice(err error) error {
	if err == nil || !regexp.MustCompile(`\b(set|give|give their|declare it with|declare them in|check|raise) "\w+"`).MatchString(err.Error()) {
		return err
	}
	return fmt.Errorf("%w\nThe source's keys are given as in --from encoding=GBK or --from types.zip=text, and the target's with --to.", err) //nolint:staticcheck,revive // It is a line of its own.
}

// copyFlags are the flags of every command that takes SOURCE TARGET.
type copyFlags struct {
	copyjob.Copy
	rejects    string
	errorLimit int64
}

func (f *copyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.Table, "table", "t", "", "the `NAME`, list or glob of the tables to read; for a file or a query, the table to write")
	flags.StringVar(&f.Query, "query", "", "the `SQL` whose result is read")
	flags.StringVar(&f.Mode, "mode", "insert", "insert, upsert (on the primary key) or refresh (replace all, or nothing)")
	flags.IntVar(&f.Channels, "channels", min(runtime.GOMAXPROCS(0), mostCopyChannels), "the most tasks that run at once")
	flags.StringArrayVar(&f.Reader, "from", nil, "a parameter of the reader, as `key=value`")
	flags.StringArrayVar(&f.Writer, "to", nil, "a parameter of the writer, as `key=value`")
	flags.StringArrayVar(&f.Setting, "set", nil, "a key of job.setting, as in speed.record=1000 or timeout=1h (`key=value`)")
	flags.Int64Var(&f.errorLimit, "error-limit", 0, "the most records that may be rejected")
	flags.StringVar(&f.rejects, "rejects", "", "keep every rejected record in `FILE`, as JSON Lines")
	completeFlag(cmd, "mode", "insert", "upsert", "refresh")
}

func (f *copyFlags) between(args []string) copyjob.Copy {
	c := f.Copy
	c.Source, c.Target = args[0], args[1]
	if f.errorLimit != 0 {
		c.Setting = append(c.Setting, fmt.Sprintf("errorLimit.record=%d", f.errorLimit))
	}
	if f.rejects != "" {
		c.Setting = append(c.Setting, "rejects="+f.rejects)
	}
	return c
}

// loadCopy words faults and warnings for someone who has seen no job file.
func (a *app) loadCopy(files *fileFlags, c copyjob.Copy) (*jobfile.File, error) {
	if c.Channels < 1 {
		return nil, usageError{errors.New("--channels must be at least 1")}
	}
	text, err := c.JobFile()
	if err != nil {
		return nil, usageError{err}
	}
	loader, err := a.loader(files)
	if err != nil {
		return nil, err
	}
	file, err := loader.Read("copy.json", bytes.NewReader(text))
	notes, faulty := errors.AsType[jobfile.Faults](err)
	if err != nil && !faulty {
		return nil, err
	} else if !faulty {
		notes = file.Warnings // on a command line, a key that would be ignored is a mistake
	}
	sides := strings.NewReplacer(
		"job.content[0].reader.parameter.", "source's ", "job.content[0].writer.parameter.", "target's ",
		"job.content[0].reader.parameter", "source", "job.content[0].writer.parameter", "target",
		"job.content[0].reader.name", "source", "job.content[0].writer.name", "target", "job.setting.", "")
	var faults []error
	for _, note := range notes {
		// A URL that is no database's has gone to the file plugins, which know only their own.
		message := strings.Replace(note.Message, "use a local path", "use postgres, mysql, sqlite, a local path", 1)
		faults = append(faults, fmt.Errorf("%s: %s", sides.Replace(note.Key), strings.TrimSuffix(message, ", ignored")))
	}
	if faults != nil {
		return nil, usageError{errors.Join(faults...)}
	}
	return file, nil
}
