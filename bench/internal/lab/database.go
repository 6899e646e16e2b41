package lab

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/sluice-etl/sluice/internal/testserver"
)

// A Database is the lab's database on one server, which has 2 GB of buffers and syncs
// as it does by default.
type Database struct {
	*testserver.Database
	lab *Lab
}

// Postgres returns the PostgreSQL database. Work of its own that would disturb a run is put off.
func (l *Lab) Postgres() *Database {
	return l.database(testserver.Postgres, "--shared_buffers=2GB", "--max_wal_size=8GB", "--autovacuum=off", "--checkpoint_timeout=1h")
}

// MariaDB returns the MariaDB database.
func (l *Lab) MariaDB() *Database {
	return l.database(testserver.MariaDB, "--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G")
}

func (l *Lab) database(kind testserver.Kind, args ...string) *Database {
	if l.databases[kind] == nil {
		l.Do(func() error {
			server, err := testserver.Start(kind, testserver.Options{Durable: true, Args: args})
			if err != nil {
				return err
			}
			l.cleanups = append(l.cleanups, server.Stop)
			db, err := server.CreateDatabase("bench")
			if err == nil {
				l.databases[kind] = &Database{db, l}
			}
			return err
		})
	}
	if db := l.databases[kind]; db != nil {
		return db
	}
	// Nothing runs after the failure, but the caller still describes its commands.
	return &Database{&testserver.Database{Server: &testserver.Server{Kind: kind, Process: new(testserver.Process)}}, l}
}

// Fresh returns another database on the same server, made anew.
func (db *Database) Fresh(name string) *Database {
	fresh := *db
	db.Run("drop database if exists %s", name)
	db.lab.Do(func() error {
		created, err := db.Server.CreateDatabase(name)
		if err == nil {
			fresh.Database = created
		}
		return err
	})
	return &fresh
}

// IsPostgres tells the two makes apart.
func (db *Database) IsPostgres() bool { return db.Server.Kind == testserver.Postgres }

// SQL returns the command that runs statements in the server's own client.
func (db *Database) SQL(statements string) *exec.Cmd {
	if db.IsPostgres() {
		return db.Client("--tuples-only", "--no-align", "--command", statements)
	}
	return db.Client("--quick", "--skip-column-names", "--local-infile", "--execute", statements)
}

// Run runs statements, untimed, and returns what they print.
func (db *Database) Run(format string, args ...any) string {
	return db.lab.Exec(db.SQL(fmt.Sprintf(format, args...)))
}

// Create makes an empty table for the data, with a primary key.
func (db *Database) Create(table string, d Data) {
	columns := d.List(func(c Column) string { return c.Name + " " + c.Type })
	if !db.IsPostgres() {
		columns = strings.ReplaceAll(columns, "timestamp", "datetime")
	}
	db.Run("drop table if exists %[1]s; create table %[1]s (%s, primary key (id))", table, columns)
}

// Source returns the name of a table that holds the data.
func (db *Database) Source(d Data) string {
	l, table := db.lab, d.Name()
	l.Once(string(db.Server.Kind)+" "+table, func() {
		db.Create(table, d)
		if db.IsPostgres() {
			db.Run(`\copy %s from '%s' csv header`, table, l.File(d, ".csv"))
			db.Run("vacuum (freeze, analyze) %s", table)
			return
		}
		path := l.Path("mariadb.txt")
		l.save(path, l.Postgres().CopyForMariaDB(d, "true"))
		db.Run("load data local infile '%s' into table %s character set utf8mb4; analyze table %[2]s", path, table)
	})
	return table
}

// CopyForMariaDB returns the command that prints rows of PostgreSQL as LOAD DATA takes them.
func (db *Database) CopyForMariaDB(d Data, where string) *exec.Cmd {
	values := d.List(func(c Column) string {
		if c.Type == "boolean" {
			return c.Name + "::integer"
		}
		return c.Name
	})
	return db.SQL(fmt.Sprintf("copy (select %s from %s where %s) to stdout", values, db.Source(d), where))
}

// ToTable returns an output that is the empty table "target", or what the statements make of that.
func (db *Database) ToTable(d Data, statements ...string) Output {
	return Output{
		Path: "target",
		Reset: func() {
			db.Create("target", d)
			for _, statement := range statements {
				db.Run("%s", statement)
			}
			if db.IsPostgres() {
				db.Run("checkpoint")
			}
		},
		Rows: func() string { return db.Rows(d, "target") },
	}
}

// Rows returns a DuckDB expression for what a table or a subquery holds now.
func (db *Database) Rows(d Data, from string) string {
	dump := db.lab.Path("dump.csv")
	cmd := db.SQL(fmt.Sprintf("copy (select %s from %s) to stdout csv header", d.Names(), from))
	if !db.IsPostgres() {
		fields := d.List(func(c Column) string {
			return fmt.Sprintf(`ifnull(concat('"', replace(%s, '"', '""'), '"'), '')`, c.Name)
		})
		cmd = db.SQL(fmt.Sprintf("select '%s'; select concat_ws(',', %s) from %s", d.Names(), fields, from))
		cmd.Args = append(cmd.Args, "--raw")
	}
	db.lab.save(dump, cmd)
	return d.Read(dump)
}
