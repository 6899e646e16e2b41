package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/plugin"
)

// classify marks the error of a call that has no records.
func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return plugin.Transient(fmt.Errorf("the connection was lost: %w", err))
	}
	if server.Detail != "" {
		err = fmt.Errorf("%w: %s", err, shorten(server.Detail))
	}
	switch {
	case fromPooler(server) && server.Message == "query_wait_timeout":
		return plugin.Transient(fmt.Errorf("%w: the pooler had no free connection; a job needs one for each channel on each side, and one more for a reader", err))
	case passes(server), fromPooler(server), server.SeverityUnlocalized == "FATAL", server.SeverityUnlocalized == "PANIC":
		// The last three end the session, perhaps after its commit has taken effect.
		return plugin.Transient(err)
	default:
		return err
	}
}

// passes reports whether e tells of a state that does not last.
func passes(e *pgconn.PgError) bool {
	switch e.Code {
	case "40001", // serialization_failure
		"40P01", // deadlock_detected
		"55P03", // lock_not_available
		"53300", // too_many_connections
		"57P01", // admin_shutdown
		"57P02", // crash_shutdown
		"57P03", // cannot_connect_now
		"08000", "08001", "08003", "08006":
		return true
	default:
		return false
	}
}

// classifyWrite also marks what is the fault of a row.
func classifyWrite(ctx context.Context, err error) error {
	err = classify(ctx, err)
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(server.Code) != 5 {
		return err
	}
	switch class := server.Code[:2]; {
	case class == "22", class == "23", // a value, a constraint
		server.Code == "21000",                   // two rows of one upsert have the same key
		server.Code == "54000",                   // too large for an index or a page
		server.Code == "P0001",                   // a trigger's RAISE
		server.Routine == "ExecWithCheckOptions", // a policy, or a view's CHECK OPTION
		server.Code == "42601" && readsValues(server.File):
		return plugin.BadRecord(columnOf(server), err)
	default:
		return err
	}
}

// readsValues reports whether a source file of the server parses a type whose bad values are
// syntax errors, like those of SQL.
func readsValues(file string) bool {
	return slices.ContainsFunc([]string{"tsquery", "tsvector", "jsonpath", "ltree", "ltxtquery", "hstore"},
		func(name string) bool { return strings.HasPrefix(file, name) })
}

// columnOf returns the column at fault, if the server has named it.
func columnOf(e *pgconn.PgError) string {
	if _, rest, ok := strings.Cut(e.Where, ", column "); ok && strings.Contains(e.Where, "COPY ") {
		name, _, _ := strings.Cut(rest, ": ")
		return name
	}
	if rest, ok := strings.CutPrefix(e.Detail, "Key ("); ok {
		if name, _, _ := strings.Cut(rest, ")="); !strings.ContainsAny(name, ",(") {
			return strings.Trim(name, `"`)
		}
	}
	return e.ColumnName
}

// classifyConnect marks a server that is not there yet, but no wrong name or certificate.
func classifyConnect(ctx context.Context, err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		if passes(server) || poolerIsBusy(server) {
			return plugin.Transient(server)
		}
		return server
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return err
	}
	if _, ok := errors.AsType[net.Error](err); ctx.Err() == nil && (ok || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)) {
		return plugin.Transient(err)
	}
	return err
}

func hasCode(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

func shorten(text string) string {
	const most = 200
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
