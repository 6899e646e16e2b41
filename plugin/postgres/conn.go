package postgres

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// conn implements [sqlcore.Conn]. It leaves nothing in its session from one transaction to
// the next, so it works through a pooler such as PgBouncer.
type conn struct {
	pg    *pgconn.PgConn
	inbox inbox
	// hangUp closes its sockets.
	hangUp func()
	// transaction is what the last transactionQuery gave.
	transaction string
	// violations holds the codes with which each table has refused rows, for later tasks' screeners.
	violations map[sqlcore.Name][]string
}

func (c *conn) Exec(ctx context.Context, statements ...string) (changed int64, err error) {
	results := c.pg.Exec(ctx, strings.Join(statements, ";\n"))
	for results.NextResult() {
		result := results.ResultReader()
		for result.NextRow() {
			if fields := result.FieldDescriptions(); len(fields) == 1 && fields[0].Name == transactionColumn {
				c.transaction = string(result.Values()[0])
			}
		}
		tag, _ := result.Close() // results has the error too
		changed = tag.RowsAffected()
	}
	return changed, classifyWrite(ctx, results.Close())
}

// textArgs returns values as text, whose types the server infers from the query.
func textArgs(values []plugin.Value) [][]byte {
	args := make([][]byte, len(values))
	for i, v := range values {
		if !v.IsNull() {
			args[i] = appendText([]byte{}, v)
		}
	}
	return args
}

func (c *conn) Query(ctx context.Context, query string, args []plugin.Value, each func([]plugin.Value) error) error {
	running, abandon := context.WithCancel(ctx)
	defer abandon()
	var batch pgconn.Batch
	// The planner takes queries on the catalog for costly ones, and compiling them takes seconds.
	batch.ExecParams(settings("jit", "off"), nil, nil, nil, nil)
	batch.ExecParams(query, textArgs(args), nil, nil, nil)
	results := c.pg.ExecBatch(running, &batch)
	var row []plugin.Value
	for isQuery := false; results.NextResult(); isQuery = true {
		result := results.ResultReader()
		for isQuery && result.NextRow() {
			row = row[:0]
			for i, text := range result.Values() {
				row = append(row, textValue(result.FieldDescriptions()[i].DataTypeOID, text))
			}
			if err := each(row); err != nil {
				abandon()
				_ = results.Close()
				return err
			}
		}
		_, _ = result.Close() // results has the error too
	}
	return classify(ctx, results.Close())
}

// textValue keeps a value as the server printed it, unless it may be needed for arithmetic.
func textValue(oid uint32, text []byte) plugin.Value {
	kind := plugin.KindText
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		kind = plugin.KindInt
	case pgtype.TimestamptzOID:
		kind = plugin.KindInstant
	}
	if text == nil {
		return plugin.Value{}
	}
	if v, ok := plugin.Parse(kind, text); ok {
		return v
	}
	return plugin.Text(text)
}

// queryJSON passes arg to a query as JSON, and returns the JSON of each row that it gives.
func queryJSON[Row any](ctx context.Context, c sqlcore.Conn, query string, arg any) (rows []Row, err error) {
	text, err := json.Marshal(arg)
	if err != nil {
		return nil, err
	}
	err = c.Query(ctx, query, []plugin.Value{plugin.Text(text)}, func(values []plugin.Value) error {
		var row Row
		if !values[0].IsNull() {
			if err := json.Unmarshal(values[0].Bytes(), &row); err != nil {
				return err
			}
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Close gives a query that was abandoned a moment to be cancelled in the server.
func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
	c.hangUp()
	return nil
}
