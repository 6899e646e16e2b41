package config

import (
	"errors"
	"io"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/plugin"
)

// A Loader turns job files into jobs. It connects to nothing and changes nothing.
type Loader struct {
	// Registry holds the plugins that a file may name.
	Registry plugin.Registry

	// Vars holds the values of ${name} and $name. As in DataX, "user.timezone" is also the
	// zone of a job that names none.
	Vars map[string]string

	// LookupEnv gives the values of ${env:NAME}; [os.LookupEnv] fits. Nil lets a file
	// read no environment variable.
	LookupEnv func(name string) (value string, ok bool)

	// Core is the path of a site-wide core.json, which each file is laid over. Empty means none.
	Core string

	// StateStore returns the store for a job.setting.state that is a URL, without
	// connecting to it. Nil allows only directories.
	StateStore func(url string) (state.Store, error)
}

// A File is a job file that has no fault.
type File struct {
	// Jobs holds a job for each entry of job.content, to be run in order until one fails.
	// There are several only under job.setting.allContent.
	Jobs []container.Job[plugin.Record]

	// DryRun says that the file asks for [container.Job.DryRun]. Its jobs refuse to run.
	DryRun bool

	// Warnings tells of what was ignored.
	Warnings []Note
}

// Load reads the job file at path. The error for a file with faults is [Faults].
func (l Loader) Load(path string) (*File, error) { return public(l.private().Load(path)) }

// Read is [Loader.Load] for a file's content. name stands for the file in faults, tells
// YAML by its ending, and names a job that does not name itself.
func (l Loader) Read(name string, r io.Reader) (*File, error) {
	return public(l.private().Read(name, r))
}

// A Note says something about one place in a job file. It holds no password.
type Note struct {
	File string
	// Line and Column count from 1.
	Line, Column int
	// Key is a path such as "job.content[0].reader.name". It is empty for faults of syntax.
	Key     string
	Message string
}

// String returns the note as "file:line:column: key: message".
func (n Note) String() string { return jobfile.Note(n).String() }

// Faults is the error for a job file that cannot run: all that is wrong with it, in the
// file's order.
type Faults []Note

// Error returns a line for each fault.
func (f Faults) Error() string { return jobfile.Faults(notes[jobfile.Note](f)).Error() }

func (l Loader) private() jobfile.Loader {
	return jobfile.Loader{Registry: l.Registry, Vars: l.Vars, LookupEnv: l.LookupEnv, Core: l.Core, StateStore: l.StateStore}
}

func public(file *jobfile.File, err error) (*File, error) {
	if faults, ok := errors.AsType[jobfile.Faults](err); ok {
		return nil, Faults(notes[Note](faults))
	} else if err != nil {
		return nil, err
	}
	return &File{Jobs: file.Jobs, DryRun: file.DryRun, Warnings: notes[Note](file.Warnings)}, nil
}

func notes[To, From Note | jobfile.Note](from []From) (to []To) {
	for _, note := range from {
		to = append(to, To(note))
	}
	return to
}
