package acceptance

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

const chinookRows = 15607

// newChinook loads the edition for a system with that system's own client.
func newChinook(t *testing.T, system string) *database {
	t.Helper()
	d := newDatabase(t, system)
	name := map[string]string{pg: "Chinook_PostgreSql.sql", mySQL: "Chinook_MySql.sql", lite: "Chinook_Sqlite.sqlite"}[d.family]
	data, err := os.ReadFile(testserver.NeedData(t, "data", "chinook", name))
	assert.NoError(t, err)
	if system == lite {
		assert.NoError(t, os.WriteFile(d.Name, data, 0o600))
	} else {
		d.client(t, regexp.MustCompile(`(?m)^(DROP DATABASE|CREATE DATABASE|USE|\\c) .*`).ReplaceAllString(string(data), ""))
	}
	return d
}

// layout returns the columns of each table.
func (d *database) layout(t *testing.T) map[string][]string {
	t.Helper()
	columns := map[string][]string{}
	for _, table := range d.tables(t) {
		rows, err := d.DB.Query("select * from " + d.quote(table) + " limit 0")
		assert.NoError(t, err)
		columns[table], err = rows.Columns()
		assert.NoError(t, errors.Join(err, rows.Close()))
	}
	return columns
}

// dump returns every row as the system's own client shows it, sorted.
func (d *database) dump(t *testing.T) []string {
	t.Helper()
	layout := d.layout(t)
	var script strings.Builder
	for table, columns := range layout {
		fmt.Fprintf(&script, "select '%s'", table)
		for _, column := range columns {
			fmt.Fprintf(&script, ", coalesce(%s, 'NULL')", d.hexText(d.quote(column)))
		}
		fmt.Fprintf(&script, " from %s;\n", d.quote(table))
	}
	hasFraction := regexp.MustCompile(`(?i)(date|price|total)$`).MatchString
	var rows []string
	for line := range strings.Lines(strings.ReplaceAll(d.client(t, script.String()), "\t", "|")) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "|")
		for i, column := range layout[fields[0]] {
			if text, err := hex.DecodeString(fields[i+1]); err == nil {
				if hasFraction(column) {
					text = []byte(hideZeros(string(text)))
				}
				fields[i+1] = fmt.Sprintf("%s=%q", column, text)
			}
		}
		rows = append(rows, strings.Join(fields, " "))
	}
	slices.Sort(rows)
	return rows
}

// verify runs the command on the job that copy would.
func verify(t *testing.T, src, dst *database) (out string, status int) {
	t.Helper()
	job := filepath.Join(t.TempDir(), "job.json")
	assert.NoError(t, os.WriteFile(job, []byte(output(t, sluice(t, "copy", src.URL, dst.URL, "--table", "*", "--print-job"))), 0o600))
	cmd := sluice(t, "verify", job)
	cmd.Env = append(os.Environ(), "SOURCE_PASSWORD="+testserver.Password, "TARGET_PASSWORD="+testserver.Password)
	text, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		assert.NoError(t, err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

func TestChinookMovesWholeBetweenEveryPair(t *testing.T) {
	for _, from := range systems {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			src := newChinook(t, from)
			want := src.dump(t)
			assert.Equal(t, len(want), chinookRows, "rows")
			for _, to := range systems {
				t.Run("to "+to, func(t *testing.T) {
					dst := newDatabase(t, to)
					output(t, sluice(t, "copy", src.URL, dst.URL, "--table", "*"))
					assert.Equal(t, dst.dump(t), want, "rows")
					if out, status := verify(t, src, dst); status != 0 {
						t.Errorf("verify exits with %d:\n%s", status, out)
					}
				})
			}
		})
	}
}

// The editions have foreign keys, one of them from a table to itself.
func TestChinookRefreshesAndFillsItsOwnSchema(t *testing.T) {
	for _, system := range systems {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			src, dst := newChinook(t, system), newChinook(t, system)
			want := src.dump(t)
			name := func(snake string) string {
				if system == pg {
					return snake
				}
				return dst.quote(dst.tables(t)[slices.IndexFunc(dst.tables(t), func(table string) bool {
					return strings.EqualFold(table, strings.ReplaceAll(snake, "_", ""))
				})])
			}
			for _, mode := range []string{"refresh", "upsert"} {
				dst.Exec(t, "update "+name("genre")+" set name = 'stale'", "delete from "+name("playlist_track"))
				output(t, sluice(t, "copy", src.URL, dst.URL, "--table", "*", "--mode", mode, "--channels", "4"))
				assert.Equal(t, dst.dump(t), want, mode)
			}

			dst.Exec(t, "update "+name("employee")+" set "+map[bool]string{true: "reports_to", false: "ReportsTo"}[system == pg]+" = null")
			for table := range strings.FieldsSeq("playlist_track playlist invoice_line invoice customer employee track album artist genre media_type") {
				dst.Exec(t, "delete from "+name(table))
			}
			output(t, sluice(t, "copy", src.URL, dst.URL, "--table", "*", "--channels", "4"))
			assert.Equal(t, dst.dump(t), want, "insert")
		})
	}
}

func TestOneChangedMicrosecondFailsVerify(t *testing.T) {
	src := newChinook(t, lite)
	for system, later := range map[string]string{
		pg: `"InvoiceDate" + interval '1 microsecond'`, mariaDB: "InvoiceDate + interval 1 microsecond",
		mySQL: "InvoiceDate + interval 1 microsecond", lite: "InvoiceDate || '.000001'",
	} {
		t.Run(system, func(t *testing.T) {
			dst := newDatabase(t, system)
			output(t, sluice(t, "copy", src.URL, dst.URL, "--table", "*"))
			dst.Exec(t, fmt.Sprintf("update %s set %s = %s where %s = 317", dst.quote("Invoice"), dst.quote("InvoiceDate"), later, dst.quote("InvoiceId")))
			if out, status := verify(t, src, dst); status != 1 || !strings.Contains(out, "Invoice") || !strings.Contains(out, "317") {
				t.Errorf("verify exits with %d; want 1, and the table and key in:\n%s", status, out)
			}
		})
	}
}
