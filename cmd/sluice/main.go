// Sluice moves tables and files, and runs DataX's job files. See "sluice --help".
package main

import (
	"os"
	_ "time/tzdata" // a job's zone must not depend on what the machine has installed

	"github.com/sluice-etl/sluice/cmd/cli/builtin"
)

func main() { os.Exit(builtin.Program().Main()) }
