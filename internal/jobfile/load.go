// Package jobfile turns job files into jobs. Package config is its face for hosts; the
// command uses all of it.
package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
	"github.com/sluice-etl/sluice/plugin"
)

// A Loader turns job files into jobs. Package config documents the fields that hosts have too.
type Loader struct {
	Registry   plugin.Registry
	Vars       map[string]string
	LookupEnv  func(name string) (value string, ok bool)
	Core       string
	StateStore func(url string) (state.Store, error)

	// State, if set, takes the place of job.setting.state.
	State string

	// VarsUnknown says that a file is only being checked, by someone who has given no variables.
	VarsUnknown bool
}

// A File is a job file that has no fault.
type File struct {
	Jobs   []container.Job[plugin.Record]
	DryRun bool

	// Stdout tells a program whether it may print there itself.
	Stdout Stdout

	// Needs names the variables that have no value, under [Loader.VarsUnknown]. If there are
	// any, there are no Jobs.
	Needs []string

	// Warnings tells of what was ignored, and Differences of what DataX would do otherwise.
	Warnings, Differences []Note
}

// Load reads the job file at path. The error for a file with faults is [Faults].
func (ld Loader) Load(path string) (*File, error) {
	root, err := parseFile(path)
	if err != nil {
		return nil, err
	}
	return ld.interpret(path, root)
}

// Read is [Loader.Load] for the content of the file called name.
func (ld Loader) Read(name string, r io.Reader) (*File, error) {
	root, err := parse(name, r)
	if err != nil {
		return nil, err
	}
	return ld.interpret(name, root)
}

func (ld Loader) interpret(name string, root *tree.Node) (*File, error) {
	if ld.Core != "" {
		core, err := readCore(ld.Core)
		if err != nil {
			return nil, err
		}
		root.Underlay(core)
	}

	l := load{Loader: ld, findings: newFindings(), root: root}
	undefined := l.expandVariables()
	l.dropRepeatedKeys()
	if err := l.decode(root, &l.doc); err != nil {
		return nil, err
	}
	jobs := l.jobs(cmp.Or(l.doc.Job.Name, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))))
	needs := l.reportVariables(undefined)
	if len(l.faults) > 0 {
		return nil, Faults(inFileOrder(l.faults))
	}
	if needs != nil {
		jobs = nil // they were made from values that are not the real ones
	}
	l.findDifferences()
	return &File{
		Jobs: jobs, DryRun: l.doc.Job.Setting.DryRun, Stdout: l.stdout(), Needs: needs,
		Warnings: inFileOrder(l.warnings), Differences: inFileOrder(l.differences),
	}, nil
}

func parseFile(path string) (*tree.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parse(path, file)
}

func parse(name string, r io.Reader) (*tree.Node, error) {
	data, err := io.ReadAll(io.LimitReader(r, tree.MaxSize+1))
	if err != nil {
		return nil, err
	}
	root, err := tree.Parse(name, data)
	if syntax, ok := errors.AsType[*tree.Error](err); ok {
		return nil, Faults{{File: syntax.File, Line: syntax.Line, Column: syntax.Column, Message: syntax.Message}}
	}
	return root, err
}

// A load is the work on one file.
type load struct {
	Loader
	*findings
	root *tree.Node
	doc  Document
}

// faultAt reports the value at path, unless its fault may follow from an earlier one.
func (l *load) faultAt(path, format string, args ...any) {
	if at, rest := l.root.Follow(path); !l.follows(tree.JoinPath(at.Path(), rest)) {
		l.faultBelow(l.root, path, format, args...)
	}
}

// dropRepeatedKeys refuses what DataX settles silently in favour of the last.
func (l *load) dropRepeatedKeys() {
	l.root.Walk(func(object *tree.Node) {
		if object.Kind != tree.Object {
			return
		}
		seen := make(map[string]*tree.Node, len(object.Children))
		object.Children = slices.DeleteFunc(object.Children, func(member *tree.Node) bool {
			first := seen[member.Name]
			if first == nil {
				seen[member.Name] = member
			} else if !first.Equal(member) {
				l.fault(member, "is also set on line %d, to something else; keep one", first.Line)
			}
			return first != nil
		})
	})
}

func (l *load) jobs(name string) []container.Job[plugin.Record] {
	l.refuseFeatures()
	if len(l.doc.Job.Content) > maxEntries {
		l.fault(l.root.Find("job.content"), "has more than %d entries; one entry can copy many tables", maxEntries)
		return nil
	}
	shared := l.settings()
	jobs := make([]container.Job[plugin.Record], len(l.doc.Job.Content))
	for i, entry := range l.doc.Job.Content {
		path := fmt.Sprintf("job.content[%d]", i)
		job := shared
		if job.Name = name; len(jobs) > 1 {
			job.Name = fmt.Sprintf("%s[%d]", name, i)
		}
		job.Formats.Zone = l.zone(entry)
		at := path + ".reader"
		job.Reader = build(l, at, entry.Reader, l.factory(Reader, at, entry.Reader).NewReader)
		for k, step := range entry.Transformer {
			at = fmt.Sprintf("%s.transformer[%d]", path, k)
			job.Transformers = append(job.Transformers, build(l, at, step, l.factory(Transformer, at, step).NewTransformer))
		}
		at = path + ".writer"
		job.Writer = build(l, at, entry.Writer, l.factory(Writer, at, entry.Writer).NewWriter)
		if l.doc.Job.Setting.DryRun {
			job.Writer = dryWriter{job.Writer}
		}
		if node := l.root.Find(path); node != nil {
			job.State.Key, job.State.Fingerprint = l.identify(name, node, job.Formats.Zone)
		}
		job.Hooks = l.rejects(i)
		jobs[i] = job
	}
	return jobs
}

// refuseFeatures reports what a file asks for that would otherwise be left undone.
func (l *load) refuseFeatures() {
	job := l.doc.Job
	if job.Setting.KeyVersion != "" {
		l.faultAt("job.setting.keyVersion", `encrypted values are not supported; write each as "${env:NAME}", set that environment variable, and remove this key`)
	}
	for key, h := range map[string]handler{"job.preHandler": job.PreHandler, "job.postHandler": job.PostHandler} {
		if h != (handler{}) {
			l.faultAt(key, "Java handlers are not supported; use the writer's preSql and postSql, or hooks in Go")
		}
	}
	switch entries := len(job.Content); {
	case entries > 1 && !job.Setting.AllContent:
		second, _ := l.root.Follow("job.content[1]")
		l.faults = append(l.faults, l.note(second, "",
			"there are %d entries, and DataX runs only the first; remove the others, or set job.setting.allContent to run them all", entries))
	case entries > 1 && cmp.Or(l.State, job.Setting.State) != "":
		l.faultAt("job.setting.allContent", "cannot go with a state, since resuming one entry would repeat those before it; give each entry a file of its own")
	}
}
