// Package cli is the sluice command, for a host to build with its own plugins or drivers.
//
// It links no connector itself; package [github.com/sluice-etl/sluice/cmd/cli/builtin]
// lists those of the stock command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	_ "time/tzdata" // a job must find its zone on a machine that has no list of them

	"github.com/spf13/cobra"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/plugin"
)

// A Program is one build of the command.
type Program struct {
	// Name is what the help calls the command. Empty means "sluice".
	Name string
	// Version is what "version" prints. Empty means the main module's.
	Version string

	// Plugins are those that job files may name.
	Plugins []plugin.Factory

	// StateStore returns the store for a state that is a URL, without connecting to it.
	// Nil allows only directories.
	StateStore func(url string) (state.Store, error)
}

// Main runs the command on the process's arguments, streams and signals, and returns the
// status for [os.Exit]. Unless GOGC is set, it has the garbage collector keep a smaller heap.
func (p Program) Main() int {
	if os.Getenv("GOGC") == "" {
		tuneCollector()
	}
	p.Name = cmp.Or(p.Name, "sluice")
	a := &app{Program: p, stdin: os.Stdin, stdout: os.Stdout, stderr: &console{file: os.Stderr}}
	ctx, stop := a.watchSignals(context.Background())
	defer stop()
	return a.exitStatus(ctx, a.execute(ctx, os.Args[1:]))
}

// An app is one call of the command.
type app struct {
	Program
	registry plugin.Registry

	stdin  io.Reader
	stdout *os.File
	stderr *console

	// asDataX is set when the call is datax.py's, and so its log and exit statuses are too.
	asDataX bool
}

// commands lists the subcommands, each of which has a file of its own.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.runCommand(), a.copyCommand(), a.checkCommand(), a.verifyCommand(),
		a.planCommand(), a.groupCommand(), a.finishCommand(), a.workerCommand(),
		a.pluginsCommand(), a.versionCommand(),
	}
}

func (a *app) execute(ctx context.Context, args []string) (err error) {
	if a.registry, err = plugin.NewRegistry(a.Plugins...); err != nil {
		return err
	}
	root := a.rootCommand()
	root.AddCommand(a.commands()...)
	root.PersistentPreRunE = protectArguments
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if failed, ok := errors.AsType[actionError](err); ok {
		err = failed.error
	} else if err != nil {
		err = usageError{err}
	}
	if _, ok := errors.AsType[usageError](err); ok && !errors.Is(err, errReported) {
		return fmt.Errorf("%w\nSee \"%s --help\".", err, cmd.CommandPath()) //nolint:revive,staticcheck // printed as it is
	}
	return err
}

// An actionError came from a command's own work, and not from cobra's checks of its arguments.
type actionError struct{ error }

// action makes a command's RunE.
func action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd.Context(), args); err != nil {
			return actionError{err}
		}
		return nil
	}
}

func (a *app) examples(lines ...string) string {
	prefix := "  " + a.Name + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

func (a *app) warn(message string) { fmt.Fprintf(a.stderr, "warning: %s\n", message) }
