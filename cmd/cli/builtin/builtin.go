// Package builtin lists what the stock sluice command links: every plugin of this module.
package builtin

import (
	"slices"

	"github.com/sluice-etl/sluice/cmd/cli"
	"github.com/sluice-etl/sluice/plugin"
)

// Program returns the stock command, to which a host may add plugins.
func Program() cli.Program {
	return cli.Program{Plugins: slices.Concat[[]plugin.Factory]()}
}
