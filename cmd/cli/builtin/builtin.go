// Package builtin is the stock sluice command: [cli] with every plugin of this module.
package builtin

import (
	"slices"

	"github.com/sluice-etl/sluice/cmd/cli"
	"github.com/sluice-etl/sluice/container/state/stateurl"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/excel"
	"github.com/sluice-etl/sluice/plugin/file/ftp"
	"github.com/sluice-etl/sluice/plugin/file/jsonl"
	"github.com/sluice-etl/sluice/plugin/file/parquet"
	"github.com/sluice-etl/sluice/plugin/file/s3"
	"github.com/sluice-etl/sluice/plugin/file/sftp"
	"github.com/sluice-etl/sluice/plugin/file/zstd"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/sqldb"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
	"github.com/sluice-etl/sluice/plugin/transform"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

// Program returns the stock command, to whose Plugins a host may add. rdbmsreader and
// rdbmswriter serve the URLs of drivers, and those of our own three databases.
func Program(drivers ...sqldb.Driver) cli.Program {
	drivers = slices.Concat(drivers, []sqldb.Driver{
		{Schemes: []string{"mysql", "mariadb"}, Connector: mysql.Factories()},
		{Schemes: []string{"postgres", "postgresql"}, Connector: postgres.Factories()},
		{Schemes: []string{"sqlite"}, Connector: sqlite.Factories()},
	})
	files := []file.Extension{
		jsonl.Extension(), jsonl.ArrayExtension(), parquet.Extension(), excel.Extension(),
		zstd.Extension(), s3.Extension(), sftp.Extension(), ftp.Extension(),
	}
	return cli.Program{
		StateStore: stateurl.Open,
		Plugins: slices.Concat(
			stream.Factories(),
			file.Factories(files...),
			jsonl.Factories(files...),
			excel.Factories(),
			s3.Factories(files...),
			ftp.Factories(files...),
			mysql.Factories(),
			postgres.Factories(),
			sqlite.Factories(),
			sqldb.Factories(drivers...),
			transform.Factories(),
			expr.Factories(),
		),
	}
}
