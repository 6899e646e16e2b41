package cli_test

import (
	"os"

	"github.com/sluice-etl/sluice/cmd/cli"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// The whole main func of a command that has only the stream plugins.
func Example() {
	os.Exit(cli.Program{Name: "mover", Plugins: stream.Factories()}.Main())
}
