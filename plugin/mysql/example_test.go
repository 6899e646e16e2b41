package mysql_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
)

// This brings a replica's table up to date with four channels. The password comes from the
// variable MYSQL_PWD.
func Example() {
	job := container.Job[plugin.Record]{
		Reader: mysql.NewReader(mysql.ReaderConfig{
			URL: "mysql://etl@localhost/shop", Table: "orders", SplitKey: database.AutoKey,
		}),
		Writer: mysql.NewWriter(mysql.WriterConfig{
			URL: "mysql://etl@localhost/reports", CreateTable: true, Mode: database.Upsert,
		}),
		Channels: 4,
	}
	report, err := job.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Written, "rows")
}
