package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
)

func TestServersKeepCommittedRowsThroughACrash(t *testing.T) {
	for _, kind := range []Kind{Postgres, MariaDB, MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			db := Dedicated(t, kind).NewDatabase(t)
			db.Exec(t, "create table t (n int)", "insert into t values (41)")
			db.Server.Crash()
			if err := accepts(db.Server.Addr); err == nil {
				t.Fatal("the crashed server still accepts connections")
			}
			assert.NoError(t, db.Server.Restart())
			client := db.Client()
			client.Stdin = strings.NewReader("select n + 1 from t;")
			if out, err := client.CombinedOutput(); err != nil || !strings.Contains(string(out), "42") {
				t.Errorf("the client printed %q, %v; want 42", out, err)
			}
		})
	}
}

func TestAServerEndsWithAPanickingTest(t *testing.T) {
	if os.Getenv("SLUICE_TEST_PANIC") != "" {
		s := Shared(t, Postgres)
		fmt.Println(s.Addr, s.Dir)
		panic("as planned")
	}
	NeedProgram(t, "initdb")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "SLUICE_TEST_PANIC=1")
	out, _ := child.Output()
	var addr, dir string
	if _, err := fmt.Sscan(string(out), &addr, &dir); err != nil || !strings.HasPrefix(addr, host) {
		t.Fatalf("the child printed %q", out)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		_, err := os.Stat(dir)
		if accepts(addr) != nil && (err != nil || runtime.GOOS == "windows") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the server at %s, or its directory %s, is still there", addr, dir)
		}
	}
}
