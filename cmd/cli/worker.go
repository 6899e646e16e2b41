package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/worker"

	"github.com/sluice-etl/sluice/container/temporal"
	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/internal/jobfile"
)

func (a *app) workerCommand() *cobra.Command {
	var (
		server        temporalFlags
		files         fileFlags
		jobs, metrics string
		channels      int
		level         = logLevel(slog.LevelWarn)
	)
	cmd := &cobra.Command{
		Use:   "worker --temporal HOST:PORT",
		Short: "Take part in the jobs that are run on Temporal",
		Long: `Worker takes tasks of the jobs that "run --temporal" starts, until it gets a signal.

It reads each job file itself: at the path that "run" was given or, with --jobs, by its name
in that directory. Passwords come from that file, the worker's environment and its own -D.`,
		Example: a.examples(`worker --temporal localhost:7233 --jobs /etc/sluice/jobs --metrics 9464`),
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	server.add(flags, "the Temporal server, as `HOST:PORT`")
	files.add(flags)
	addMetricsFlag(flags, &metrics)
	flags.StringVar(&jobs, "jobs", "", "run only the job files in `DIR`")
	flags.IntVar(&channels, "channels", max(4, runtime.GOMAXPROCS(0)), "the most tasks that this worker runs at once")
	flags.Var(&level, "loglevel", "debug, info, warn or error")

	cmd.RunE = action(func(ctx context.Context, _ []string) error {
		if server.address == "" || channels < 1 {
			return usageError{errors.New("give --temporal HOST:PORT, and at least one channel")}
		}
		loader, err := a.loader(&files)
		if err != nil {
			return err
		}
		hooks, stopMetrics, err := serveMetrics(metrics)
		if err != nil {
			return err
		}
		defer stopMetrics()
		logger := a.logger(level)
		connection, err := server.dial(ctx, logger)
		if err != nil {
			return err
		}
		defer connection.Close()

		// At a signal the tasks roll back at once, and go to other workers.
		w := worker.New(connection, server.queue, worker.Options{
			MaxConcurrentActivityExecutionSize: channels, BackgroundActivityContext: ctx, WorkerStopTimeout: guard.Grace,
		})
		temporal.Register(w, func(_ context.Context, request temporal.Request) (temporal.Job, error) {
			j, err := loadRequested(loader, jobs, request)
			j.Logger, j.Hooks, j.ProgressInterval = logger, append(j.Hooks, hooks), 0
			return temporal.JobOf(j), err
		})
		interrupt := make(chan any)
		defer context.AfterFunc(ctx, func() { close(interrupt) })()
		fmt.Fprintf(a.stderr, "working on the task queue %q, with %s\n", server.queue, plural(channels, "channel"))
		return w.Run(interrupt)
	})
	return cmd
}

// loadRequested loads the file that request names, from dir if that is set.
func loadRequested(loader jobfile.Loader, dir string, request temporal.Request) (job, error) {
	path := request.Job
	if dir != "" {
		path = filepath.Join(dir, filepath.Base(path))
	}
	host, _ := os.Hostname() // only for messages
	vars := maps.Clone(loader.Vars)
	maps.Copy(vars, request.Vars)

	loader.Vars = request.Vars
	outline, err := loader.Outline(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return job{}, fmt.Errorf("the worker on %s has no %s; workers read job files themselves, at the same path or in their --jobs directory", host, path)
	case err != nil:
		return job{}, err
	case request.Version != "" && outline.Digest != request.Version:
		return job{}, fmt.Errorf("the worker on %s has another edition of %s than the job was started with", host, path)
	}
	loader.Vars = vars
	file, err := loader.Load(path)
	switch {
	case err != nil:
		return job{}, err
	case len(file.Jobs) > 1:
		return job{}, fmt.Errorf("%w: it has several content entries; give each a file of its own", temporal.ErrNotDistributable)
	case file.DryRun:
		return job{}, fmt.Errorf("%w: it sets dryRun; run it without --temporal", temporal.ErrNotDistributable)
	case file.Stdout != jobfile.StdoutUnused:
		return job{}, fmt.Errorf("%w: it writes to standard output", temporal.ErrNotDistributable)
	}
	return file.Jobs[0], nil
}
