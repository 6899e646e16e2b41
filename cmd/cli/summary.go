package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
)

func summary(r container.Report) string {
	var text strings.Builder
	if len(r.Tables) > 1 {
		for _, table := range r.Tables {
			fmt.Fprintf(&text, "  %s: %s\n", table.Name, counts(table.Counts))
		}
	}
	fmt.Fprintf(&text, "%s in %v", counts(r.Counts), roughly(r.Elapsed))
	if r.TasksResumed > 0 {
		fmt.Fprintf(&text, "; resumed after %d of %s", r.TasksResumed, plural(r.Tasks, "task"))
	} else {
		fmt.Fprintf(&text, " (%.0f records/s)", float64(r.Read)/max(r.Elapsed, time.Millisecond).Seconds())
	}
	if r.Retries > 0 {
		fmt.Fprintf(&text, "; %s retried", plural(r.Retries, "attempt"))
	}
	if bottleneck := r.Bottleneck(); bottleneck != container.BottleneckNone {
		fmt.Fprintf(&text, "; bottleneck: %s", bottleneck)
	}
	return text.String() + "\n"
}

func counts(c exchanger.Counts) string {
	text := fmt.Sprintf("read %d, written %d, filtered %d, rejected %d", c.Read, c.Written, c.Filtered, c.Rejected)
	for _, name := range slices.Sorted(maps.Keys(c.Named)) {
		text += fmt.Sprintf(", %s %d", name, c.Named[name])
	}
	return text
}

// aftermath follows a failed job's error with what the target holds, and what to do next.
func aftermath(r container.Report, err error, stateful bool) string {
	switch {
	case errors.Is(err, container.ErrCannotResume):
		return "\nRun again with --resume to go on regardless, or with --start-over to discard that run."
	case r.Tasks == 0:
		return ""
	}
	text := fmt.Sprintf("\nCommitted: %s, by %d of %s.", plural(r.Written, "record"), r.TasksCommitted, plural(r.Tasks, "task"))
	if r.Staged > 0 {
		text += fmt.Sprintf(" Not published: %s.", plural(r.Staged, "record"))
	}
	if stateful && r.TasksCommitted > 0 {
		text += " The same command goes on from here."
	}
	return text
}

func describePlan(name string, plan *container.Plan) string {
	const mostTasks = 10 // of a table
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s, %s, %s\n", name, plural(len(plan.Tables), "table"), plural(len(plan.Tasks), "task"), plural(len(plan.Groups), "group"))
	labels := make([][]string, len(plan.Tables))
	for _, task := range plan.Tasks {
		label := fmt.Sprintf("task %d: %s", task.ID, cmp.Or(task.Split.Label, "one part"))
		if task.Split.Records > 0 {
			label += fmt.Sprintf(", about %s", plural(task.Split.Records, "record"))
		}
		labels[task.Split.Table] = append(labels[task.Split.Table], label)
	}
	for i, table := range plan.Tables {
		var columns []string
		for _, column := range table.Schema {
			columns = append(columns, fmt.Sprintf("%s %v", column.Name, column.Kind))
		}
		fmt.Fprintf(&text, "  %s (%s)\n", cmp.Or(table.Name, "records"), strings.Join(columns, ", "))
		for _, label := range labels[i][:min(len(labels[i]), mostTasks)] {
			fmt.Fprintf(&text, "    %s\n", label)
		}
		if more := len(labels[i]) - mostTasks; more > 0 {
			fmt.Fprintf(&text, "    and %d more\n", more)
		}
	}
	return text.String()
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func roughly(d time.Duration) time.Duration {
	if d < 10*time.Second {
		return max(d.Round(time.Millisecond), time.Millisecond)
	}
	return d.Round(time.Second)
}

// byteSize is written as DataX writes it, in powers of 1024.
func byteSize(bytes float64) string {
	unit := ""
	for _, larger := range []string{"KB", "MB", "GB", "TB"} {
		if bytes >= 1024 {
			bytes, unit = bytes/1024, larger
		}
	}
	if unit == "" {
		return fmt.Sprintf("%dB", int(bytes))
	}
	return fmt.Sprintf("%.2f%s", bytes, unit)
}
