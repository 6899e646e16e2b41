package sqlstate_test

import (
	"database/sql"
	"strings"
	"testing"
	"testing/synctest"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/container/state/sqlstate"
)

func TestWaitForAFullPoolEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := sql.Open("sqlite3", ":memory:") // no statement reaches it
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		db.SetMaxOpenConns(1)
		held, err := db.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		for _, store := range []state.Store{sqlstate.Postgres(db), sqlstate.MySQL(db), sqlstate.SQLite(db)} {
			if _, err := store.Lock(t.Context(), "job"); err == nil || !strings.Contains(err.Error(), "gave no connection") {
				t.Error(err)
			}
		}
	})
}
