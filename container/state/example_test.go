package state_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/sluice-etl/sluice/container/state"
)

// A job takes the lock itself; a host only names the store, in container.State.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	store := state.Dir(dir)
	journal, err := store.Lock(ctx, "orders")
	if err != nil {
		log.Fatal(err)
	}
	_, err = store.Lock(ctx, "orders")
	fmt.Println(errors.Is(err, state.ErrLocked), journal.Unlock(ctx))
	// Output: true <nil>
}
