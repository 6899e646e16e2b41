package lab

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Column has a type that all the databases spell alike, and a DuckDB expression in the
// row's number i, which counts from 1.
type Column struct{ Name, Type, Value string }

// Data describes a table. Its first column, id, is the key. The same Data always gives the same rows.
type Data struct {
	Kind    string
	Rows    int
	Columns []Column
}

// Orders is a business table, of about 230 bytes a row as CSV. A tenth of its notes are
// NULL, and a fifth hold a comma, a quote, a line break or Chinese text. No text is empty,
// since most peers cannot tell that from NULL.
func Orders(rows int) Data {
	return Data{"orders", rows, []Column{
		{"id", "bigint", "i"},
		{"user_id", "integer", random(1, 1e6)},
		{"amount", "decimal(12,2)", random(2, 1e6) + " * 0.01"},
		{"ratio", "double precision", random(3, 1<<53) + " / 2 ^ 53"},
		{"active", "boolean", random(4, 2) + " = 0"},
		{"created", "timestamp(6)", "timestamp '2024-01-01' + to_microseconds(" + random(5, 365*86400e6) + ")"},
		{"day", "date", "date '2020-01-01' + " + random(6, 1800) + "::integer"},
		{"name", "varchar(40)", "'name_' || left(md5(i::text), 5 + i % 16)"},
		{"email", "varchar(80)", "printf('user%d@%.8s.example.com', i, md5((i % 1000)::text))"},
		{"note", "text", `if(i % 10 = 0, null, left(coalesce(
			['red, green ', null, 'a "quoted" word ', null, e'two\nlines ', null, '包装完好，送货上门。'][i % 20], '')
			|| repeat(md5((-i)::text) || ' ', 7), 1 + ` + random(7, 200) + "))"},
	}}
}

// Narrow has three short numbers.
func Narrow(rows int) Data {
	return Data{"narrow", rows, []Column{
		{"id", "bigint", "i"}, {"sensor", "integer", random(1, 1000)}, {"reading", "decimal(8,3)", random(2, 1e6) + " * 0.001"},
	}}
}

// Wide has 300 columns.
func Wide(rows int) Data {
	d := Data{"wide", rows, []Column{{"id", "bigint", "i"}}}
	for n := 1; n < 300; n++ {
		name := fmt.Sprint("c", n)
		d.Columns = append(d.Columns, []Column{
			{name, "integer", random(n, 1e5)},
			{name, "decimal(10,2)", random(n, 1e6) + " * 0.01"},
			{name, "text", "'tag' || " + random(n, 1e4)},
		}[n%3])
	}
	return d
}

// Documents has a text of 1 MB in each row.
func Documents(rows int) Data {
	return Data{"documents", rows, []Column{
		{"id", "bigint", "i"}, {"body", "text", `repeat(md5(i::text) || e', and "so" on\n', 21740)`},
	}}
}

// Chinese has about 220 bytes of Chinese text in each row, all of which GBK can hold.
func Chinese(rows int) Data {
	const text = "repeat('春天的早晨，仓库开始整理昨天收到的订单。客户希望货物在周末以前送到，并且提前打电话联系。', 4)"
	return Data{"chinese", rows, []Column{
		{"id", "bigint", "i"},
		{"title", "text", "substr(" + text + ", 1 + " + random(1, 40) + ", 8)"},
		{"body", "text", "substr(" + text + ", 1 + " + random(2, 40) + ", 30 + " + random(3, 70) + ")"},
	}}
}

func random(seed int, below int64) string {
	return fmt.Sprintf("(hash(i * 1000 + %d) %% %d)::bigint", seed, below)
}

// Name is that of the data's files and source tables.
func (d Data) Name() string { return fmt.Sprintf("%s_%d", d.Kind, d.Rows) }

// List joins a text for each column with commas.
func (d Data) List(text func(Column) string) string {
	texts := make([]string, len(d.Columns))
	for i, c := range d.Columns {
		texts[i] = text(c)
	}
	return strings.Join(texts, ", ")
}

// Names lists the columns' names.
func (d Data) Names() string { return d.List(func(c Column) string { return c.Name }) }

// Halves returns the conditions that select the two halves of the rows.
func (d Data) Halves() []string {
	return []string{fmt.Sprint("id <= ", d.Rows/2), fmt.Sprint("id > ", d.Rows/2)}
}

// Read returns the DuckDB expression that reads the data from files, by their suffix.
func (d Data) Read(glob string) string {
	columns := d.List(func(c Column) string { return fmt.Sprintf("%s: '%s'", c.Name, c.Type) })
	switch {
	case strings.HasSuffix(glob, ".parquet"):
		return fmt.Sprintf("read_parquet('%s')", glob)
	case strings.HasSuffix(glob, ".jsonl"):
		return fmt.Sprintf("read_json('%s', format = 'newline_delimited', columns = {%s})", glob, columns)
	}
	return fmt.Sprintf(`read_csv('%s', auto_detect = false, header = true, escape = '"', allow_quoted_nulls = false, columns = {%s})`, glob, columns)
}

// Generated returns a DuckDB expression for the data's rows.
func (l *Lab) Generated(d Data) string {
	path := l.Path(d.Name() + ".parquet")
	l.Once(path, func() {
		values := d.List(func(c Column) string { return fmt.Sprintf("(%s)::%s as %s", c.Value, c.Type, c.Name) })
		l.Exec(DuckDB(fmt.Sprintf("copy (select %s from range(1, %d) t(i)) to '%s'", values, d.Rows+1, path)))
	})
	return d.Read(path)
}

// Export writes a query's rows to a file, in the format that its name says, and returns its path.
func (l *Lab) Export(name, query string) string {
	path := l.Path(name)
	l.Once(path, func() { l.Exec(DuckDB(fmt.Sprintf("copy (%s) to '%s'", query, path))) })
	return path
}

// File returns the path of the data as a file with the suffix, such as ".csv.gz".
func (l *Lab) File(d Data, suffix string) string {
	return l.Export(d.Name()+suffix, "from "+l.Generated(d))
}

// HalfFiles returns the paths of the data as two CSV files.
func (l *Lab) HalfFiles(d Data) (paths []string) {
	for i, half := range d.Halves() {
		paths = append(paths, l.Export(fmt.Sprintf("%s-%d.csv", d.Name(), i), "from "+l.Generated(d)+" where "+half))
	}
	return paths
}

// GBKFile returns the path of the data as CSV in GBK.
func (l *Lab) GBKFile(d Data) string {
	path := l.Path(d.Name() + "-gbk.csv")
	l.Once(path, func() { l.save(path, exec.Command("iconv", "-f", "UTF-8", "-t", "GBK", l.File(d, ".csv"))) })
	return path
}

// digest sums a hash of each row, so that order does not count and every value does.
func (l *Lab) digest(d Data, rows string) string {
	values := d.List(func(c Column) string { return c.Name + "::" + c.Type })
	return l.Exec(DuckDB(fmt.Sprintf("select printf('%%d rows with the checksum %%s', count(*), sum(hash(hash(%s)))::text) from %s", values, rows)))
}

// SmallFiles returns a directory that holds the data as CSV files of so many rows.
func (l *Lab) SmallFiles(d Data, rows int) string {
	whole, dir := l.File(d, ".csv"), l.Path(d.Name()+"-files")
	l.Do(func() error {
		text, err := os.ReadFile(whole)
		if err != nil {
			return err
		}
		records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		if err != nil {
			return err
		}
		errs := []error{os.MkdirAll(dir, 0o755)}
		for part := range slices.Chunk(records[1:], rows) {
			var file bytes.Buffer
			errs = append(errs, csv.NewWriter(&file).WriteAll(slices.Concat(records[:1], part)),
				os.WriteFile(filepath.Join(dir, part[0][0]+".csv"), file.Bytes(), 0o644))
		}
		return errors.Join(errs...)
	})
	return dir
}
