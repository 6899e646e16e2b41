package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// rewrittenQuery names the tables that this transaction has read whose files are not those
// that its snapshot knows. TRUNCATE and ALTER TABLE leave such a table looking empty.
// Before version 14, pg_identify_object fails on the relation of another database's lock.
const rewrittenQuery = `
	WITH l AS MATERIALIZED (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384)
	SELECT l.relation::regclass FROM l LEFT JOIN pg_class c ON c.oid = l.relation
	WHERE c.relfilenode IS DISTINCT FROM coalesce(pg_relation_filenode(l.relation), 0)
		AND (pg_identify_object('pg_class'::regclass, l.relation, 0)).type IN ('table', 'materialized view')`

// Read sends its transaction and its query together, in one round trip.
func (c *conn) Read(ctx context.Context, scan sqlcore.Scan, out plugin.Sender[plugin.Record]) error {
	// A scan that joined another in mid-table would give the rows in another order.
	before := []string{"BEGIN READ ONLY", settings(label, scan.Tag, "synchronize_seqscans", "off")}
	after := []string{"COMMIT"}
	if scan.Snapshot != "" {
		before = append([]string{beginSnapshot, "SET TRANSACTION SNAPSHOT " + quoteText(scan.Snapshot)}, before[1:]...)
		after = []string{rewrittenQuery, "COMMIT"}
	}
	rows := newDecoder(scan.Schema, out)
	var batch pgconn.Batch
	for _, statement := range before {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	batch.ExecParams(scan.Query, textArgs(scan.Args), nil, nil, rows.formats())
	for _, statement := range after {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}

	running, abandon := context.WithCancel(ctx)
	defer abandon()
	results := c.pg.ExecBatch(running, &batch)
	done := 0
	for ; results.NextResult(); done++ {
		var err error
		result := results.ResultReader()
		if done == len(before) {
			err = c.receive(result, rows)
		} else if done > len(before) && result.NextRow() {
			err = fmt.Errorf("table %s was truncated, rewritten or replaced while it was being read; run the job again", result.Values()[0])
		}
		if err != nil {
			abandon()
			_ = results.Close()
			return err
		}
		_, _ = result.Close() // results has the error too
	}
	err := classify(ctx, results.Close())
	if scan.Snapshot != "" && done == 1 && err != nil && ctx.Err() == nil && !errors.Is(err, plugin.ErrTransient) {
		return fmt.Errorf("%w: %w", sqlcore.ErrSnapshotLost, err)
	}
	return err
}

// receive gives the rows of result to their decoder.
func (c *conn) receive(result *pgconn.ResultReader, rows *decoder) error {
	if err := rows.expect(result.FieldDescriptions()); err != nil {
		return err
	}
	c.inbox.onRow = rows.send
	defer func() { c.inbox.onRow, c.inbox.large = nil, nil }()
	if result.NextRow() {
		return errors.New("pgconn has read a row ahead of its description")
	}
	return rows.err
}
