package sqlite

import (
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin/database"
)

const system = "sqlite"

// spelling is the part of the dialect that quotes names.
func spelling() *sqlcore.Dialect { return &sqlcore.Dialect{Quote: sqlcore.DoubleQuote} }

func dialect() sqlcore.Dialect {
	return sqlcore.Dialect{
		System:           system,
		Quote:            sqlcore.DoubleQuote,
		FoldColumn:       fold,
		Placeholder:      func(int) string { return "?" },
		Offset:           func(n int64) string { return "LIMIT 1 OFFSET " + strconv.FormatInt(n, 10) },
		Loose:            true,
		ColumnType:       columnType,
		TransactionalDDL: true,
		CreateLike:       createLike,
		Modes:            []database.Mode{database.Upsert, database.Replace, database.InsertIgnore},
		Insert:           insert,
		Special:          special,
		// A deferred transaction that has read cannot wait for the write lock.
		Begin:         func(string, bool) []string { return []string{"BEGIN IMMEDIATE"} },
		OneWriter:     true,
		TogetherScans: true,
		Together: func(statements []string) []string {
			return append([]string{"PRAGMA defer_foreign_keys = ON"}, statements...)
		},
	}
}

func insert(load *sqlcore.Load, rows string) string {
	d := spelling()
	body := d.Into(load) + " " + rows
	switch {
	case len(load.Key) == 0:
		return "INSERT " + body
	case load.Mode == database.Replace:
		return "INSERT OR REPLACE " + body
	default:
		// OR IGNORE would also skip, unreported, rows that break NOT NULL or CHECK.
		return "INSERT " + body + " " + d.OnConflict(load)
	}
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
