package plugin

import (
	"errors"
	"fmt"
)

var (
	// ErrSkip is what a [Transformer] returns to filter the record out.
	ErrSkip = errors.New("skip this record")

	// ErrTransient matches, with [errors.Is], the errors that [Transient] has marked.
	ErrTransient = errors.New("transient error")

	// ErrInferredType is wrapped by a [Column.Misfit] that is the fault of a guessed type.
	// The engine names the record and fails the job, whatever its error limit.
	ErrInferredType = errors.New("its type was inferred from the first rows")

	// ErrChanged is wrapped by an Open that cannot join a run because its source or
	// target is no longer the one that the run was planned for.
	ErrChanged = errors.New("changed since the run was planned")

	// ErrPublished is wrapped by the errors that [Published] has marked. A job that fails
	// with it has written its records, and running it afresh would write them again.
	ErrPublished = errors.New("the records are published")
)

// Published marks err, in a sink's [Lifecycle.Post], as one that came after all the records
// were in place. They then count as written, and are never discarded. It returns nil for nil.
func Published(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w, but a later step failed: %w", ErrPublished, err)
}

// Transient marks err as one that another attempt may not meet: a lost connection, a
// deadlock, a throttled request. It returns nil for nil.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

type transientError struct{ error }

func (e transientError) Unwrap() error      { return e.error }
func (transientError) Is(target error) bool { return target == ErrTransient }

// BadRecord marks err as the fault of a record's values, which no retry would mend.
// column names the one at fault, or is empty.
func BadRecord(column string, err error) error {
	return &RecordError{Column: column, Err: err}
}

// IsBadRecord reports whether err is, or wraps, a [BadRecord].
func IsBadRecord(err error) bool {
	_, bad := errors.AsType[*RecordError](err)
	return bad
}

// Misfit returns the [BadRecord] for a value that c cannot hold. If c has an Override, it
// wraps [ErrInferredType] and gives that advice.
func (c Column) Misfit(cause error) error {
	if c.Override != "" {
		cause = fmt.Errorf("%w; %w, so declare it with %s", cause, ErrInferredType, c.Override)
	}
	return BadRecord(c.Name, cause)
}

// A RecordError is what [BadRecord] returns.
type RecordError struct {
	Column string
	Err    error
}

func (e *RecordError) Error() string {
	if e.Column == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("column %q: %v", e.Column, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// BadRecords is returned by a [Tx.Write] that has stored all of its batch except these
// records. It maps each one's index in the batch to its cause.
type BadRecords map[int]error

func (b BadRecords) Error() string { return fmt.Sprintf("%d bad records in a batch", len(b)) }

// Err returns b, or nil if it is empty.
func (b BadRecords) Err() error {
	if len(b) == 0 {
		return nil
	}
	return b
}

// Add notes that the record at index is bad. It works on a nil map.
func (b *BadRecords) Add(index int, cause error) {
	if *b == nil {
		*b = BadRecords{}
	}
	(*b)[index] = cause
}
