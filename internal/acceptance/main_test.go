package acceptance

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/sqlite"
)

// build returns the path of the command, which it builds on first use.
var build func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sluice-command-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	build = sync.OnceValues(func() (string, error) {
		if out, err := exec.Command("go", "build", "-o", dir, "../../cmd/sluice").CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, out)
		}
		return exec.LookPath(filepath.Join(dir, "sluice"))
	})
	m.Run()
}

func sluice(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := build()
	assert.NoError(t, err)
	return exec.Command(path, args...)
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%.300s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func setting(t *testing.T, name string, otherwise int) int {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	assert.NoError(t, err)
	return n
}

func newRandom(t *testing.T) *rand.Rand {
	seed := setting(t, "SLUICE_SEED", 1)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("SLUICE_SEED=%d", seed)
		}
	})
	var stream uint64 // each test has its own
	for _, c := range t.Name() {
		stream = 31*stream + uint64(c)
	}
	return rand.New(rand.NewPCG(uint64(seed), stream))
}

// The systems that the tests run on. Both of MySQL's are of the family "mysql".
const (
	pg      = string(testserver.Postgres)
	mariaDB = string(testserver.MariaDB)
	mySQL   = string(testserver.MySQL)
	lite    = "sqlite"
)

var systems = []string{pg, mariaDB, mySQL, lite}

// A database is an empty one of any system.
type database struct {
	*testserver.Database
	system, family string
}

func newDatabase(t *testing.T, system string) *database {
	t.Helper()
	if system != lite {
		return &database{testserver.NewDatabase(t, testserver.Kind(system)), system, strings.Replace(system, mariaDB, mySQL, 1)}
	}
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sql.Open("sqlite3", path)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &database{&testserver.Database{Name: path, URL: "sqlite:" + path, DB: db}, lite, lite}
}

// client runs a script through the system's own client, which prints bare values.
func (d *database) client(t *testing.T, script string) string {
	t.Helper()
	var cmd *exec.Cmd
	switch d.family {
	case pg:
		cmd = d.Client("--no-align", "--tuples-only")
	case mySQL:
		cmd = d.Client("--batch", "--skip-column-names")
	default:
		cmd = exec.Command(testserver.NeedProgram(t, "sqlite3"), "-bail", "-batch", d.Name)
	}
	cmd.Stdin = strings.NewReader(script)
	return output(t, cmd)
}

func (d *database) quote(name string) string {
	if d.family == mySQL {
		return "`" + name + "`"
	}
	return `"` + name + `"`
}

// hexText returns the SQL for the text of a value in hex, which no client changes.
func (d *database) hexText(value string) string {
	switch d.family {
	case pg:
		return "encode(convert_to(" + value + "::text, 'UTF8'), 'hex')"
	case mySQL:
		return "hex(cast(" + value + " as char charset utf8mb4))"
	default:
		return "iif(" + value + " is null, null, hex(" + value + "))"
	}
}

// tables lists them all.
func (d *database) tables(t *testing.T) (names []string) {
	t.Helper()
	query := map[string]string{
		pg:    "select tablename from pg_tables where schemaname = 'public' order by 1",
		mySQL: "show tables",
		lite:  "select name from sqlite_schema where type = 'table' order by 1",
	}[d.family]
	for _, row := range d.Rows(t, query) {
		names = append(names, row[0])
	}
	return names
}

func (d *database) reader(table string) plugin.Reader[plugin.Record] {
	switch d.family {
	case pg:
		return postgres.NewReader(postgres.ReaderConfig{URL: d.URL, Table: table})
	case mySQL:
		return mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: table})
	default:
		return sqlite.NewReader(sqlite.ReaderConfig{URL: d.URL, Table: table})
	}
}

// writer creates the tables that are missing.
func (d *database) writer(table string) plugin.Writer[plugin.Record] {
	switch d.family {
	case pg:
		return postgres.NewWriter(postgres.WriterConfig{URL: d.URL, Table: table, CreateTable: true})
	case mySQL:
		return mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: table, CreateTable: true})
	default:
		return sqlite.NewWriter(sqlite.WriterConfig{URL: d.URL, Table: table, CreateTable: true})
	}
}

// plugin returns the start of the names of its plugins in job files.
func (d *database) plugin() string { return strings.Replace(d.family, pg, "postgresql", 1) }

// hideZeros drops the zeros that end the fraction of a number or a time.
func hideZeros(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
