package sqldb_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/sqldb"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	pool, err := sql.Open("sqlite3", ":memory:") // or any other driver
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	db := &sqldb.DB{DB: pool, Dialect: sqldb.Dialect{Transactions: true, MaxArguments: 999}}

	sink := stream.NewCollector[plugin.Record]()
	job := container.Job[plugin.Record]{
		Reader: sqldb.NewReader(sqldb.ReaderConfig{Pool: db, Query: "select 7 as id, 'Ada' as name"}),
		Writer: sink,
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sink.Records())
	// Output: [id=7 name=Ada]
}
