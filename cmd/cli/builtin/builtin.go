// Package builtin is the stock sluice command: [cli] with every plugin of this module.
package builtin

import (
	"slices"

	"github.com/sluice-etl/sluice/cmd/cli"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// Program returns the stock command, to which a host may add plugins.
func Program() cli.Program {
	return cli.Program{
		Plugins: slices.Concat(
			stream.Factories(),
			mysql.Factories(),
			sqlite.Factories(),
		),
	}
}
