package mysql

import (
	"context"
	"fmt"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// comparedValues is how many of a cursor's latest values are searched for uncommitted ones.
const comparedValues = 50_000

// uncommitted finds the values that only a dirty read sees. Unlike the server's list of
// transactions, that takes no privilege but SELECT.
func uncommitted(ctx context.Context, c sqlcore.Conn, latest string, args []plugin.Value) (rows []string, err error) {
	read := func(isolation string, limit int, each func(value string)) error {
		if _, err := c.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL "+isolation, startTransaction); err != nil {
			return err
		}
		err := c.Query(ctx, fmt.Sprint(latest, " LIMIT ", limit), args, func(row []plugin.Value) error {
			each(row[0].String())
			return nil
		})
		if err == nil {
			_, err = c.Exec(ctx, "COMMIT")
		}
		return err
	}
	unmatched := map[string]int{}
	if err := read("READ UNCOMMITTED", comparedValues, func(value string) { unmatched[value]++ }); err != nil || len(unmatched) == 0 {
		return nil, err
	}
	// It reads further, since rows whose deletion is uncommitted take up room here.
	err = read("READ COMMITTED", 2*comparedValues, func(value string) { unmatched[value]-- })
	for value, n := range unmatched {
		if n > 0 {
			rows = append(rows, "the transaction that wrote the value "+value)
		}
	}
	return rows, err
}
