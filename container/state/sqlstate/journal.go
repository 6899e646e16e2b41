package sqlstate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// A holder has the lock of one job.
type holder interface {
	// use calls f while the lock is held, perhaps more than once.
	use(ctx context.Context, f func(querier) error) error
	release(ctx context.Context) error
}

// A journal is a [state.Journal].
type journal struct {
	dialect
	holder
	job string
}

// ownerName is that of the value which says who took the lock last. It is hidden from
// the engine.
const ownerName = "#owner"

func (j *journal) Get(ctx context.Context, name string) (value []byte, err error) {
	err = j.use(ctx, func(q querier) error {
		value, err = j.get(ctx, q, name)
		return err
	})
	return value, err
}

func (j *journal) get(ctx context.Context, q querier, name string) (value []byte, err error) {
	query := fmt.Sprintf("SELECT value FROM sluice_state WHERE job = %s AND name = %s", j.mark(1), j.mark(2))
	if err = q.QueryRowContext(ctx, query, j.job, name).Scan(&value); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

func (j *journal) Put(ctx context.Context, name string, value []byte) error {
	return j.use(ctx, func(q querier) error { return j.put(ctx, q, name, value) })
}

func (j *journal) put(ctx context.Context, q querier, name string, value []byte) error {
	statement := fmt.Sprintf("INSERT INTO sluice_state (job, name, value) VALUES (%s, %s, %s) %s", j.mark(1), j.mark(2), j.mark(3), j.upsert)
	_, err := q.ExecContext(ctx, statement, j.job, name, value)
	return err
}

// prefixed returns the end of a statement on the values whose names match a pattern.
func (j *journal) prefixed() string {
	return fmt.Sprintf(" FROM sluice_state WHERE job = %s AND name LIKE %s", j.mark(1), j.mark(2))
}

const notOwner = " AND name <> '" + ownerName + "'"

func (j *journal) Names(ctx context.Context, prefix string) ([]string, error) {
	var names []string
	err := j.use(ctx, func(q querier) error {
		rows, err := q.QueryContext(ctx, "SELECT name"+j.prefixed()+notOwner, j.job, prefix+"%")
		if err != nil {
			return err
		}
		defer rows.Close()
		for names = nil; rows.Next(); {
			var name string
			if err := rows.Scan(&name); err != nil {
				return err
			}
			names = append(names, name)
		}
		return rows.Err()
	})
	return names, err
}

func (j *journal) Delete(ctx context.Context, prefix string) error {
	return j.use(ctx, func(q querier) error {
		_, err := q.ExecContext(ctx, "DELETE"+j.prefixed()+notOwner, j.job, prefix+"%")
		return err
	})
}

func (j *journal) Unlock(ctx context.Context) error { return j.release(ctx) }
