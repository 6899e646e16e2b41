// This is the sluice command with one more plugin and one more database driver.
package main

import (
	"context"
	"database/sql"
	"os"
	"strings"

	_ "github.com/ncruces/go-sqlite3/driver" // stands for Oracle's, or any other

	"github.com/sluice-etl/sluice/cmd/cli/builtin"
	"github.com/sluice-etl/sluice/examples/customplugin"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/sqldb"
)

func main() {
	program := builtin.Program(sqldb.Driver{Schemes: []string{"acme"}, Open: openAcme})
	program.Name = "acme-etl"
	program.Plugins = append(program.Plugins, customplugin.Factory())
	os.Exit(program.Main())
}

// openAcme serves rdbmsreader and rdbmswriter when their URL is jdbc:acme:PATH.
func openAcme(_ context.Context, url, _ string, _ plugin.Secret) (*sqldb.DB, error) {
	_, path, _ := strings.Cut(url, "acme:")
	pool, err := sql.Open("sqlite3", path)
	return &sqldb.DB{DB: pool, Dialect: sqldb.Dialect{Transactions: true}}, err
}
