// Package examples_test runs what the README tells a new user to run.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/testserver"
)

func TestTheREADMEsCommandsWorkAndCanBeRepeated(t *testing.T) {
	sqlite := testserver.NeedProgram(t, "sqlite3")
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "examples", "orders"), os.DirFS("orders")); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("go", "build", "-o", dir, "../cmd/sluice", "./embed").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := func(want, program string, args ...string) {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), want) {
			t.Errorf("%s printed %q, want %q: %v", program, out, want, err)
		}
	}
	for range 2 {
		run("read 1000, written 911, filtered 89, rejected 0", filepath.Join(dir, "sluice"), "run", "examples/orders/job.yaml")
		run("wrote 1000 orders", filepath.Join(dir, "embed"))
	}
	// SQLite's own reading of the file finds each row of both tables, and no other.
	run("911|911|1000\n", sqlite, "orders.db", ".import --csv --schema temp examples/orders/orders.csv csv", `
		select (select count(*) from orders),
			(select count(*) from orders o join csv c using (order_id, placed_at, city, postcode, product, quantity, unit_price)
				where c.status != 'cancelled' and coalesce(o.note, '') = c.note and o.total = printf('%.2f', c.quantity * c.unit_price)),
			(select count(*) from quantities join csv using (order_id, placed_at, quantity))`)
}
