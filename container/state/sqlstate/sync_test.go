package sqlstate_test

import (
	"database/sql"
	"log/slog"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state/sqlstate"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/postgres"
)

func nightlySync(shop *sql.DB, warehouse *pgxpool.Pool, logger *slog.Logger) container.Job[plugin.Record] {
	job := container.Job[plugin.Record]{
		Name:   "orders",
		Reader: mysql.NewReader(mysql.ReaderConfig{Pool: shop, Table: "orders", Incremental: database.Incremental{Column: "updated_at"}}),
		Writer: postgres.NewWriter(postgres.WriterConfig{Pool: warehouse, Table: "orders", Mode: database.Upsert}),
		State:  container.State{Store: sqlstate.Postgres(stdlib.OpenDBFromPool(warehouse))},
		Logger: logger,
	}
	return job
}

func TestANightlySyncOnTheHostsPools(t *testing.T) {
	from, to := testserver.NewDatabase(t, testserver.MariaDB), testserver.NewDatabase(t, testserver.Postgres)
	from.Exec(t, "create table orders (id int primary key, updated_at datetime)", "insert into orders values (1, '2024-01-01'), (2, '2024-01-02')")
	to.Exec(t, "create table orders (id int primary key, updated_at timestamp)")
	warehouse, err := pgxpool.New(t.Context(), to.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer warehouse.Close()

	job := nightlySync(from.DB, warehouse, slog.New(slog.DiscardHandler))
	for _, want := range []string{"2024-01-02", "2024-03-01"} {
		if _, err := job.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := to.Value(t, "select count(*) || ' ' || max(updated_at)::date from orders"); got != "2 "+want {
			t.Errorf("got %s, want 2 rows up to %s", got, want)
		}
		from.Exec(t, "update orders set updated_at = '2024-03-01' where id = 1")
	}
}
