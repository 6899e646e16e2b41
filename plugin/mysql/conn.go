package mysql

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// A conn is a [sqlcore.Conn].
//
// Users' SQL runs under the time zone and sql_mode that they know from their server.
// What a load or a query of ours needs otherwise is set for that long, and then undone.
type conn struct {
	std    stdsql.Conn
	server *server
	*facts
	// id is the server's for the session.
	id int64

	inTransaction bool
	// undo holds the statements that restore the session, the last first.
	undo []string
	// knownZone is the session's, if no statement can have changed it since it was asked for.
	knownZone *zone
}

func (c *conn) Exec(ctx context.Context, statements ...string) (int64, error) {
	if err := c.restore(ctx); err != nil {
		return 0, err
	}
	c.knownZone = nil
	var before, after []string
	for _, statement := range statements {
		switch {
		case statement == startTransaction:
			c.inTransaction = true
		case statement == "COMMIT", statement == "ROLLBACK":
			c.inTransaction = false
		case strings.HasPrefix(statement, takeLabel):
			c.undo = append(c.undo, dropLabel)
		case strings.HasPrefix(statement, copiesRows):
			before = append(before, c.beExact()...)
		case isWideTable(statement):
			c.allowWideRows(ctx)
		case setsCharset(statement):
			after = []string{setNames} // whatever the job says, we send and expect UTF-8
		}
	}
	changed, err := c.run(ctx, append(before, statements...)...)
	if err == nil {
		_, err = c.run(ctx, after...)
	}
	return changed, err
}

const (
	// exactMode makes a value that does not fit an error in any table, keeps an id of 0 and
	// an empty text as they are, and has backslashes read as we write them.
	exactMode = "SET @sluice_mode = @@sql_mode, sql_mode = TRIM(LEADING ',' FROM CONCAT(" +
		"REPLACE(REPLACE(CONCAT(',', @@sql_mode), ',NO_BACKSLASH_ESCAPES', ''), ',EMPTY_STRING_IS_NULL', ''), " +
		"',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'))"
	restoreMode = "SET sql_mode = @sluice_mode"
)

// beExact returns the statement, if one is needed, that readies the session to store rows.
func (c *conn) beExact() []string {
	if slices.Contains(c.undo, restoreMode) {
		return nil
	}
	c.undo = append(c.undo, restoreMode)
	return []string{exactMode}
}

func setsCharset(statement string) bool {
	statement = strings.ToLower(statement)
	return strings.Contains(statement, "set") && (strings.Contains(statement, "names") || strings.Contains(statement, "char"))
}

// run runs statements on the session as it is.
func (c *conn) run(ctx context.Context, statements ...string) (int64, error) {
	if c.server.address != nil && len(statements) > 1 {
		statements = []string{strings.Join(statements, ";\n")}
	}
	return c.std.Exec(ctx, statements...)
}

// restore undoes our settings, once the transaction that needed them is over.
func (c *conn) restore(ctx context.Context) error {
	if c.inTransaction {
		return nil
	}
	undo := c.undo
	c.undo = nil
	slices.Reverse(undo)
	_, err := c.run(ctx, undo...)
	return err
}

// ask runs a query of our own, whose values are taken as the driver gives them.
func (c *conn) ask(ctx context.Context, query string, args []any, each func(row []plugin.Value) error) error {
	std := c.std
	std.Prepare = false // it takes a round trip, and would clear the warnings
	result, err := std.Open(ctx, query, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	return result.Each(slices.Repeat([]stdsql.Decoder{stdsql.Decode(plugin.KindNull)}, len(result.Types)), each)
}

// integer returns a number from a row of [conn.ask], or zero for NULL.
func integer(v plugin.Value) int64 {
	n, _ := strconv.ParseInt(v.String(), 10, 64)
	return n
}

func (c *conn) Close() error { return c.std.Close() }
