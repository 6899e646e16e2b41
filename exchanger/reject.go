package exchanger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
)

// An Op is what was being done to a record when it was rejected.
type Op string

// The operations.
const (
	OpRead      Op = "read"
	OpTransform Op = "transform"
	OpWrite     Op = "write"
)

// A Reject is a record that could not be read, converted or stored: "dirty" in DataX.
// It is also the error that names the record when a job's error limit is passed.
type Reject struct {
	Task  int
	Table string
	// Position is where the record came from: a file and line, or a table and key.
	Position string
	// Op is "stage" in JSON.
	Op Op
	// Column is empty if no one column is at fault.
	Column string
	// Err is the cause. It keeps its type unless the reject had to wait on disk, as those
	// beyond a task's first megabyte and those of a resumed run do.
	Err error

	// Record is the record as JSON, as it stood when Op failed. If the reader could not
	// make one, Raw is its input instead.
	Record json.RawMessage
	Raw    []byte
}

func (r *Reject) Error() string {
	return fmt.Sprintf("%s: %v", r.Position, &plugin.RecordError{Column: r.Column, Err: r.Err})
}

func (r *Reject) Unwrap() error { return r.Err }

type rejectJSON struct {
	Task      int             `json:"task"`
	Table     string          `json:"table,omitempty"`
	Position  string          `json:"position"`
	Op        Op              `json:"stage"`
	Column    string          `json:"column,omitempty"`
	Cause     string          `json:"cause"`
	Record    json.RawMessage `json:"record,omitempty"`
	Raw       string          `json:"raw,omitempty"`
	RawBase64 []byte          `json:"rawBase64,omitempty"`
}

// MarshalJSON renders r as a line of a rejects file. Raw is "raw" if it is UTF-8 and
// "rawBase64" if not.
func (r Reject) MarshalJSON() ([]byte, error) {
	j := rejectJSON{
		Task: r.Task, Table: r.Table, Position: r.Position, Op: r.Op,
		Column: r.Column, Cause: fmt.Sprint(r.Err), Record: r.Record,
	}
	if utf8.Valid(r.Raw) {
		j.Raw = string(r.Raw)
	} else {
		j.RawBase64 = r.Raw
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false) // people mend these by hand
	err := encoder.Encode(j)
	return bytes.TrimSpace(line.Bytes()), err
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Reject) UnmarshalJSON(line []byte) error {
	var j rejectJSON
	err := json.Unmarshal(line, &j)
	*r = Reject{
		Task: j.Task, Table: j.Table, Position: j.Position, Op: j.Op,
		Column: j.Column, Err: errors.New(j.Cause), Record: j.Record, Raw: append(j.RawBase64, j.Raw...),
	}
	return err
}

// reject counts a reject, and returns an error if the attempt cannot go on. rec is nil at OpRead.
func (x *exchange[T]) reject(op Op, position int64, rec *T, raw []byte, cause error) error {
	if errors.Is(cause, plugin.ErrInferredType) {
		return fmt.Errorf("%s: %w", x.locate(position, rec), cause) // the record is good, so it is no reject
	}
	counts := Counts{Rejected: 1}
	if op != OpWrite {
		counts.Read = 1 // it never reached the channel, where the others are counted
	}
	x.tally.add(counts)
	if x.Reject == nil {
		return new(x.describe(op, position, rec, raw, cause))
	}
	return x.Reject(func() Reject { return x.describe(op, position, rec, raw, cause) })
}

func (x *exchange[T]) describe(op Op, position int64, rec *T, raw []byte, cause error) Reject {
	r := Reject{
		Task: x.Task.ID, Table: x.Table.Name, Position: x.locate(position, rec),
		Op: op, Err: cause, Raw: bytes.Clone(raw),
	}
	if bad, ok := cause.(*plugin.RecordError); ok { //nolint:errorlint // a wrapper's words must stay
		r.Column, r.Err = bad.Column, bad.Err
	}
	if rec != nil {
		var err error
		if r.Record, err = marshal(rec); err != nil {
			r.Raw = fmt.Appendf(nil, "%+v", *rec)
		}
	}
	return r
}

func marshal[T any](rec *T) ([]byte, error) {
	if record, ok := any(rec).(*plugin.Record); ok {
		return record.MarshalJSON()
	}
	return json.Marshal(rec)
}

// locate renders a position for people. rec may be nil.
func (x *exchange[T]) locate(position int64, rec *T) string {
	if x.Source.Locate != nil {
		return x.Source.Locate(x.Task, position)
	}
	var parts []string
	if x.Table.Name != "" {
		parts = append(parts, x.Table.Name)
	}
	if record, ok := any(rec).(*plugin.Record); ok && record != nil {
		for _, name := range x.Table.Key {
			if value, ok := record.Lookup(name); ok {
				parts = append(parts, name+"="+value.String())
			}
		}
	}
	return strings.Join(append(parts, fmt.Sprintf("record %d of task %d", position, x.Task.ID)), ", ")
}
