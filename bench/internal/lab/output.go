package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// An Output is a place that a timed program writes to.
type Output struct {
	// Path is the file's path, or the table's name.
	Path string
	// Reset brings the place into the state in which each run finds it.
	Reset func()
	// Rows returns a DuckDB expression for what it holds.
	Rows func() string
}

// Directory holds the files that a run writes.
func (l *Lab) Directory() string { return l.Path("output") }

func (l *Lab) emptyDirectory() {
	l.Do(func() error { return os.RemoveAll(l.Directory()) })
	l.Do(func() error { return os.Mkdir(l.Directory(), 0o755) })
}

// ToFile returns an output that is a file, and any others beside it with the same suffix.
func (l *Lab) ToFile(d Data, suffix string) Output {
	return Output{
		Path:  filepath.Join(l.Directory(), "out"+suffix),
		Reset: l.emptyDirectory,
		Rows:  func() string { return d.Read(filepath.Join(l.Directory(), "*"+suffix)) },
	}
}

// ToSQLite returns an output that is a database with an empty table "target".
// It takes empty text for NULL, since sqlite3 can import no NULL.
func (l *Lab) ToSQLite(d Data) Output {
	path, dump := filepath.Join(l.Directory(), "out.db"), l.Path("dump.csv")
	return Output{
		Path: path,
		Reset: func() {
			l.emptyDirectory()
			columns := d.List(func(c Column) string {
				if c.Name == "id" {
					return "id integer primary key"
				}
				return c.Name + " " + c.Type
			})
			l.Exec(exec.Command("sqlite3", path, fmt.Sprintf("create table target (%s)", columns)))
		},
		Rows: func() string {
			values := d.List(func(c Column) string {
				if c.Type == "double precision" {
					return "printf('%!.20g', " + c.Name + ")"
				}
				return "nullif(" + c.Name + ", '')"
			})
			l.save(dump, exec.Command("sqlite3", "-csv", "-header", path, "select "+values+" from target"))
			return d.Read(dump)
		},
	}
}
