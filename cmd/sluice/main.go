// Sluice moves tables and files, and runs DataX's job files. See "sluice --help".
package main

import (
	"os"

	"github.com/sluice-etl/sluice/cmd/cli/builtin"
)

func main() { os.Exit(builtin.Program().Main()) }
