package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// settings returns the statement that makes the text of a value exact, and the same on every
// server, until the transaction ends: behind a pooler no setting lasts longer. The time zone is
// left as it is, since a job's own SQL may depend on it. more holds other names and values in turn.
func settings(more ...string) string {
	var calls []string
	for pair := range slices.Chunk(append([]string{
		"DateStyle", "ISO", "IntervalStyle", "postgres", "extra_float_digits", "3", "bytea_output", "hex",
		"idle_in_transaction_session_timeout", "0", // a task waits whenever the other side of the job does
	}, more...), 2) {
		calls = append(calls, "set_config('"+pair[0]+"', "+quoteText(pair[1])+", true)")
	}
	return "SELECT " + strings.Join(calls, ", ")
}

// label is the setting that tells a task's session from others.
const label = "application_name"

// The server's epoch changes when it restarts or recovers from a crash. It may then give
// the id of a transaction that was lost to another.
const (
	epoch             = `concat(extract(epoch FROM pg_postmaster_start_time()), '/', extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))`
	transactionColumn = "sluice_transaction"
	transactionQuery  = `SELECT concat(txid_current(), ' ', ` + epoch + `) AS ` + transactionColumn
)

func begin(tag string, stream bool) []string {
	statements := []string{"BEGIN", settings()}
	if tag != "" {
		statements = []string{"BEGIN", settings(label, tag), transactionQuery}
	}
	if !stream {
		statements = append(statements, "SET CONSTRAINTS ALL IMMEDIATE")
	}
	return statements
}

func outcome(c sqlcore.Conn) func(context.Context, sqlcore.Conn) (bool, error) {
	id, began, _ := strings.Cut(c.(*conn).transaction, " ")
	return func(ctx context.Context, other sqlcore.Conn) (bool, error) {
		const pause = 20 * time.Millisecond
		for {
			var status, now string
			err := other.Query(ctx, "SELECT txid_status($1), "+epoch, []plugin.Value{plugin.Text(id)}, func(row []plugin.Value) error {
				status, now = row[0].String(), row[1].String()
				return nil
			})
			switch {
			case err != nil || status == "aborted":
				return false, err
			case now != began:
				return false, errors.New("the server has restarted since; a job with state keeps a ledger there, which outlasts that")
			case status != "in progress":
				return status == "committed", nil
			}
			if err := guard.Sleep(ctx, pause); err != nil {
				return false, err
			}
		}
	}
}

// evict ends only sessions of this run's own user that carry the task's label.
func evict(ctx context.Context, c sqlcore.Conn, tag string) error {
	_, err := c.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = `+quoteText(tag)+`
		AND usename = session_user AND datname = current_database() AND pid <> pg_backend_pid()`)
	if hasCode(err, "42501") { // after SET ROLE; the attempt then waits instead
		return nil
	}
	return err
}

// blockers names the sessions for which that of the pg_stat_activity row a is waiting.
const blockers = `(
	SELECT 'blocked by ' || string_agg(concat('process ', b.pid, ' (', concat_ws(', ', b.usename, nullif(b.application_name, ''), b.state), ')'), ' and ')
	FROM pg_stat_activity b WHERE b.pid = ANY (pg_blocking_pids(a.pid)))`

// blocker passes over CREATE INDEX CONCURRENTLY, whose waits for other transactions are part of
// its work. Behind a pooler it finds no session.
func blocker(ctx context.Context, c, busy sqlcore.Conn) (string, error) {
	found, err := queryJSON[string](ctx, c, `SELECT to_json(`+blockers+`) FROM pg_stat_activity a
		WHERE pid = ($1::json #>> '{}')::int8 AND wait_event_type = 'Lock' AND wait_event <> 'virtualxid'`, busy.(*conn).pg.PID())
	return strings.Join(found, ""), err
}

func probe(ctx context.Context, c sqlcore.Conn, tag string) (plugin.Activity, error) {
	found, err := queryJSON[plugin.Activity](ctx, c, `
		SELECT json_build_object(
			'Working', state = 'active' AND coalesce(wait_event_type, '') NOT IN ('Lock', 'Client'),
			'Detail', CASE wait_event_type WHEN 'Lock' THEN `+blockers+`
				ELSE concat('server process ', pid, ' is ', state, ', waiting for ' || wait_event) END)
		FROM pg_stat_activity a WHERE application_name = $1::json #>> '{}' ORDER BY state = 'active' AND wait_event IS NULL DESC, xact_start DESC`, tag)
	if err != nil || len(found) == 0 {
		return plugin.Activity{Detail: "the server is not working on it"}, err
	}
	return found[0], nil
}

// uncommitted lists the transactions that have written to a table of latest. Planning that
// locks its tables, also those under a view or a parent, which is how they are found.
func uncommitted(ctx context.Context, c sqlcore.Conn, latest string, args []plugin.Value) (writers []string, err error) {
	err = c.Query(ctx, `
		WITH sluice_locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE locktype = 'relation' AND granted)
		SELECT DISTINCT concat('transaction ', theirs.virtualtransaction, ' of server process ' || theirs.pid)
		FROM sluice_locks ours JOIN sluice_locks theirs USING (database, relation) JOIN pg_class ON pg_class.oid = relation
		WHERE ours.pid = pg_backend_pid() AND theirs.mode = 'RowExclusiveLock' AND relkind IN ('r', 'p')
			AND relnamespace <> 'pg_catalog'::regnamespace AND NOT EXISTS (`+latest+` LIMIT 0)`,
		args, func(row []plugin.Value) error {
			writers = append(writers, row[0].String())
			return nil
		})
	return writers, err
}

// exportSnapshot takes no lock on any table, so that it holds up no ALTER or TRUNCATE while
// tasks wait for their turn. Each task checks that none has happened.
func exportSnapshot(ctx context.Context, c sqlcore.Conn) (id string, err error) {
	if _, err := c.Exec(ctx, beginSnapshot); err != nil {
		return "", err
	}
	err = c.Query(ctx, "SELECT pg_export_snapshot()", nil, func(row []plugin.Value) error {
		id = row[0].String()
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("pg_export_snapshot: %w", err)
	}
	return id, nil
}
