package sqlstate_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/container/state/sqlstate"
)

// A store goes into a job's State, which does this for each run.
func Example() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite3", filepath.Join(dir, "state.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	ctx, store := context.Background(), sqlstate.SQLite(db)
	journal, err := store.Lock(ctx, "nightly")
	if err != nil {
		log.Fatal(err)
	}
	_, err = store.Lock(ctx, "nightly")
	fmt.Println(errors.Is(err, state.ErrLocked), journal.Unlock(ctx))
	// Output: true <nil>
}
