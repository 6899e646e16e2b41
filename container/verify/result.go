package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A Result says how a target compares with its source.
type Result struct {
	// Tables holds each table of the target once, however many sources it has.
	Tables []Table `json:"tables"`

	// Filtered and Rejected count the source's records that were left out of the comparison,
	// as the job leaves them out: by a transformer, or under its error limit.
	Filtered int64 `json:"filtered"`
	Rejected int64 `json:"rejected"`
}

// A Table is the result for one table of the target.
type Table struct {
	Name       string `json:"name"`
	Equal      bool   `json:"equal"`
	SourceRows int64  `json:"sourceRows"`
	TargetRows int64  `json:"targetRows"`
	// Unreadable is how many of the target's rows could not be read.
	Unreadable int64 `json:"unreadable,omitempty"`

	// Columns names those whose values differ, if the sides have equally many rows.
	// It lacks a column whose values have only moved between rows.
	Columns []string `json:"columns,omitempty"`

	// Differences holds the first keys that differ, in the order of the keys. It is empty
	// if the table has no key, or if a side cannot be read twice.
	Differences []Difference `json:"differences,omitempty"`
}

// A Difference is a key whose rows are not the same on both sides.
type Difference struct {
	Key plugin.Record `json:"key"`
	// SourceRows and TargetRows count the rows that have the key.
	SourceRows int64 `json:"sourceRows"`
	TargetRows int64 `json:"targetRows"`
	// Columns names those whose values differ, if the counts are equal.
	Columns []string `json:"columns,omitempty"`
}

// Equal reports whether every table of the target holds the rows of its source, and no others.
func (r Result) Equal() bool {
	return len(r.Tables) > 0 && !slices.ContainsFunc(r.Tables, func(t Table) bool { return !t.Equal })
}

// String renders r for people, with a line for each table and each differing key.
func (r Result) String() string {
	var lines []string
	for _, t := range r.Tables {
		lines = append(lines, t.String())
		for _, d := range t.Differences {
			lines = append(lines, "  "+d.String())
		}
	}
	if r.Rejected > 0 {
		lines = append(lines, fmt.Sprintf("%s of the source could not be read or transformed, and so not compared", rows(r.Rejected)))
	}
	return strings.Join(lines, "\n")
}

func (t Table) String() string {
	name := cmp.Or(t.Name, "the table")
	switch {
	case t.Equal:
		return fmt.Sprintf("%s: equal, %s", name, rows(t.SourceRows))
	case t.Unreadable > 0:
		return fmt.Sprintf("%s: DIFFERENT, %s in the source and %d in the target, of which %d cannot be read", name, rows(t.SourceRows), t.TargetRows, t.Unreadable)
	case t.SourceRows != t.TargetRows:
		return fmt.Sprintf("%s: DIFFERENT, %s in the source and %d in the target", name, rows(t.SourceRows), t.TargetRows)
	case t.Columns == nil:
		return fmt.Sprintf("%s: DIFFERENT, %s on each side, with values that have moved between rows", name, rows(t.SourceRows))
	default:
		return fmt.Sprintf("%s: DIFFERENT, %s on each side, with other values in %s", name, rows(t.SourceRows), strings.Join(t.Columns, ", "))
	}
}

func (d Difference) String() string {
	switch {
	case d.TargetRows == 0:
		return fmt.Sprintf("%s: missing from the target", d.Key)
	case d.SourceRows == 0:
		return fmt.Sprintf("%s: only in the target", d.Key)
	case d.SourceRows != d.TargetRows:
		return fmt.Sprintf("%s: %s in the source and %d in the target", d.Key, rows(d.SourceRows), d.TargetRows)
	case d.Columns == nil:
		return fmt.Sprintf("%s: values have moved between the rows with this key", d.Key)
	default:
		return fmt.Sprintf("%s: differs in %s", d.Key, strings.Join(d.Columns, ", "))
	}
}

func rows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
