package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-etl/sluice/container"
)

// An outcome is what --report writes. For several jobs its counts are their sums.
type outcome struct {
	Succeeded bool   `json:"succeeded"`
	Error     string `json:"error,omitempty"`
	container.Report
	Bottleneck container.Bottleneck `json:"bottleneck,omitempty"`
	// Plans are those of a dry run.
	Plans []*container.Plan `json:"plans,omitempty"`

	onStdout bool
}

func (o *outcome) include(report container.Report) {
	if o.Started.IsZero() {
		o.Report = report
		return
	}
	o.Add(report.Counts)
	o.Elapsed += report.Elapsed
	o.Staged += report.Staged
	o.Tasks += report.Tasks
	o.TasksCommitted += report.TasksCommitted
	o.Retries += report.Retries
	o.Tables = append(o.Tables, report.Tables...)
	o.FirstRejects = append(o.FirstRejects, report.FirstRejects...)
}

// beside returns standard output, unless the report has taken it.
func (a *app) beside(o *outcome) io.Writer {
	if o.onStdout {
		return a.stderr
	}
	return a.stdout
}

// reporting does work, and writes its outcome to path.
func (a *app) reporting(path string, work func(*outcome) error) error {
	return a.writingJSON(path, func() (any, error) {
		o := outcome{onStdout: path == "-"}
		err := work(&o)
		if o.Succeeded, o.Bottleneck = err == nil, o.Report.Bottleneck(); err != nil {
			o.Error = err.Error()
		}
		return o, err
	})
}

// protectArguments refuses a --report that would empty the job file or the source.
func protectArguments(cmd *cobra.Command, args []string) error {
	path, _ := cmd.Flags().GetString("report") // "" for a command without one
	report, _ := os.Stat(path)
	for _, arg := range args {
		if info, err := os.Stat(strings.TrimPrefix(arg, "sqlite:")); err == nil && info.Mode().IsRegular() && os.SameFile(info, report) {
			return fmt.Errorf("--report would replace %s; give it a file of its own", arg)
		}
	}
	return nil
}

// writingJSON writes what work returns to path, if there is one. The file is emptied first,
// so that a wrong path stops the job before it starts, and a crash leaves no earlier report.
func (a *app) writingJSON(path string, work func() (any, error)) (err error) {
	out := a.stdout
	if path != "" && path != "-" {
		if out, err = os.Create(path); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
		defer func() { err = errors.Join(err, out.Close()) }()
	}
	value, err := work()
	if path == "" {
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if writeErr := encoder.Encode(value); writeErr != nil && err == nil {
		return fmt.Errorf("the job succeeded, but its report could not be written: %w", writeErr)
	}
	return err
}
