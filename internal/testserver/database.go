package testserver

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/sluice-etl/sluice/internal/assert"
)

// Null is how [Database.Rows] shows SQL's NULL.
const Null = "NULL"

// A Database is an empty database on a [Server].
type Database struct {
	Server *Server
	Name   string
	// URL is postgres://… or mysql://…, with the password and no parameters.
	URL string
	// DB is a pool for setting up and checking. It takes several statements at once.
	DB *sql.DB
}

// NewDatabase creates a database for one test on the [Shared] server.
func NewDatabase(t testing.TB, kind Kind) *Database {
	t.Helper()
	return Shared(t, kind).NewDatabase(t)
}

// NewDatabase creates a database for one test. It goes when the server does.
func (s *Server) NewDatabase(t testing.TB) *Database {
	t.Helper()
	d, err := s.CreateDatabase("test_" + strings.ToLower(rand.Text()[:10]))
	assert.NoError(t, err)
	t.Cleanup(func() { _ = d.DB.Close() })
	return d
}

// CreateDatabase creates a database for a caller that is not a test, and that
// closes [Database.DB]. The name is a plain SQL identifier.
func (s *Server) CreateDatabase(name string) (*Database, error) {
	if err := s.Kind.administer(s.Addr, "create database "+name); err != nil {
		return nil, err
	}
	db, err := s.Kind.open(s.Addr, name)
	if err != nil {
		return nil, err
	}
	return &Database{Server: s, Name: name, URL: s.Kind.url(s.Addr, name, User, Password), DB: db}, nil
}

// URLAt returns the database's URL by way of another address, such as a [Proxy]'s.
func (d *Database) URLAt(addr string) string {
	return d.Server.Kind.url(addr, d.Name, User, Password)
}

// URLAs returns the database's URL for another account.
func (d *Database) URLAs(user, password string) string {
	return d.Server.Kind.url(d.Server.Addr, d.Name, user, password)
}

// JDBC returns the database's JDBC URL, to be used with [User] and [Password].
func (d *Database) JDBC() string {
	scheme := "jdbc:mysql://"
	if d.Server.Kind == Postgres {
		scheme = "jdbc:postgresql://"
	}
	return scheme + d.Server.Addr + "/" + d.Name
}

// Client returns a command that runs the server's own client (psql, mariadb or
// mysql) on the database, with further arguments.
func (d *Database) Client(args ...string) *exec.Cmd {
	s := d.Server
	connect := []string{"--no-defaults", "--default-character-set=utf8mb4",
		"--host=" + host, "--port=" + strconv.Itoa(s.Port), "--user=" + User, "--database=" + d.Name}
	if s.Kind == Postgres {
		connect = []string{"--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname=" + d.URL}
	}
	cmd := exec.Command(s.client, append(connect, args...)...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+Password, "PGCLIENTENCODING=UTF8")
	return cmd
}

// Exec runs statements, each perhaps on another connection, and fails the test
// if one fails.
func (d *Database) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := d.DB.Exec(statement); err != nil {
			t.Fatalf("%.300s: %v", statement, err)
		}
	}
}

// Rows returns a query's result as text, with [Null] for NULL.
func (d *Database) Rows(t testing.TB, query string, args ...any) [][]string {
	t.Helper()
	return Rows(t, d.DB, query, args...)
}

// Value returns the only value that a query gives, as [Database.Rows] shows it.
func (d *Database) Value(t testing.TB, query string, args ...any) string {
	t.Helper()
	rows := d.Rows(t, query, args...)
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("%s: got %q, want one value", query, rows)
	}
	return rows[0][0]
}

// Rows is [Database.Rows] for any pool.
func Rows(t testing.TB, db *sql.DB, query string, args ...any) [][]string {
	t.Helper()
	rows, err := db.Query(query, args...)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	assert.NoError(t, err)
	cells, into := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		into[i] = &cells[i]
	}
	var result [][]string
	for rows.Next() {
		assert.NoError(t, rows.Scan(into...))
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = Null; cell.Valid {
				row[i] = cell.String
			}
		}
		result = append(result, row)
	}
	assert.NoError(t, rows.Err())
	return result
}

func (k Kind) url(addr, database, user, password string) string {
	u := url.URL{Scheme: "mysql", User: url.UserPassword(user, password), Host: addr, Path: "/" + database}
	if k == Postgres {
		u.Scheme = "postgres"
	}
	return u.String()
}

func (k Kind) open(addr, database string) (*sql.DB, error) {
	if k == Postgres {
		return sql.Open("pgx", k.url(addr, database, User, Password))
	}
	config := mysql.NewConfig()
	config.Addr, config.User, config.Passwd, config.DBName = addr, User, Password, database
	config.MultiStatements, config.Logger = true, new(mysql.NopLogger)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// administer runs a statement that concerns the whole server.
func (k Kind) administer(addr, statement string) error {
	database := ""
	if k == Postgres {
		database = "postgres"
	}
	db, err := k.open(addr, database)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}
