package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-etl/sluice/internal/jobfile"
)

func (a *app) checkCommand() *cobra.Command {
	var flags fileFlags
	var quiet bool
	cmd := &cobra.Command{
		Use:   "check JOB...",
		Short: "Find every fault in job files, offline",
		Long: `Check reports every fault in each job file, with its line and key, and lists what will
differ from DataX. A folder stands for the .json, .yaml and .yml files below it. Nothing is
connected to; "run --dry-run" does that.

If no variable is given, it names those that each job needs. If any is, all must be.`,
		Example: a.examples(`check jobs/`, `check orders.json -Dday=20240102`),
		Args:    cobra.MinimumNArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			loader, err := a.loader(&flags)
			if err != nil {
				return err
			}
			loader.VarsUnknown = len(loader.Vars) == 0
			paths, err := jobFiles(args)
			if err != nil {
				return err
			}
			ready := 0
			for _, path := range paths {
				file, err := a.read(ctx, loader, path)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if a.printVerdict(path, file, err, quiet); err == nil {
					ready++
				}
			}
			fmt.Fprintf(a.stdout, "%d of %d ready\n", ready, len(paths))
			if ready < len(paths) {
				return errReported
			}
			return nil
		}),
		ValidArgsFunction: completeJobFiles,
	}
	flags.add(cmd.Flags())
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "leave out what will differ from DataX")
	return cmd
}

func (a *app) printVerdict(path string, file *jobfile.File, err error, quiet bool) {
	list := func(label string, notes []jobfile.Note) {
		for _, note := range notes {
			fmt.Fprintf(a.stdout, "  %s %s\n", label, note)
		}
	}
	path = shownName(path)
	if err == nil {
		given := ""
		if file.Needs != nil {
			given = ", given -D" + strings.Join(file.Needs, " -D")
		}
		fmt.Fprintf(a.stdout, "%s: ready%s\n", path, given)
		list("warning:", file.Warnings)
		for _, note := range file.Differences {
			if !quiet {
				fmt.Fprintf(a.stdout, "  differs: %s: %s\n", note.Key, note.Message)
			}
		}
		return
	}
	fmt.Fprintf(a.stdout, "%s: not ready\n", path)
	if faults, ok := errors.AsType[jobfile.Faults](err); ok {
		list("error:", faults)
	} else {
		fmt.Fprintf(a.stdout, "  error: %v\n", err)
	}
}

func jobExtensions() []string { return []string{"json", "yaml", "yml"} }

func completeJobFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return jobExtensions(), cobra.ShellCompDirectiveFilterFileExt
}

// jobFiles replaces each folder by the job files below it.
func jobFiles(args []string) (paths []string, err error) {
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		before := len(paths)
		err := fs.WalkDir(os.DirFS(arg), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && slices.Contains(jobExtensions(), strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))) {
				paths = append(paths, filepath.Join(arg, path))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(paths) == before {
			return nil, fmt.Errorf("there is no .json, .yaml or .yml file in %s", arg)
		}
	}
	return paths, nil
}
