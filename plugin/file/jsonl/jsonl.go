// Package jsonl is the JSON Lines format for package file. It also reads and writes a
// JSON array of objects.
//
// Each object is a row and each member a column. Numbers keep their digits, a string is
// never taken for a number, and nested values are JSON. A file of lines is read by all
// channels at once, and a broken line is a reject that leaves the others readable.
package jsonl

import (
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Format is JSON as a [driver.Format]. The zero value writes an object on each line. It
// reads that, an array of objects, and objects that span several lines.
type Format struct {
	// Root is the path to the rows within each top-level value, such as "data.items". What
	// lies there is a row or an array of rows. Empty means the value itself, or its member
	// "record" if the file is a job's rejects file; "$" means the value itself in any case.
	Root string

	// Columns selects the columns to read, in this order, by paths such as "id", "tags[0]"
	// and "['a.b'].c". One that leads nowhere gives NULL. Nil means every member of the
	// first rows, and a later row with another member is then a reject.
	Columns []string

	// Array writes one array of objects instead of lines.
	Array bool

	// Addax's reader has fields in place of Columns, and reads under [plugin.Formats.DataX].
	fields []field
	dataX  bool
}

// Suffix implements [driver.Format].
func (f Format) Suffix() string {
	if f.Array {
		return ".json"
	}
	return ".jsonl"
}

type params struct {
	Root    string   `doc:"Reading: the path to the rows within each top-level value, such as data.items. Default: the value itself, or the record of each line of a rejects file."`
	Columns []string `doc:"Reading: the columns to read, as paths such as id, address.city or tags[0]. Default: every member."`
}

// Extension teaches filereader and filewriter the format "jsonl", which writes lines.
func Extension() file.Extension {
	return file.FormatExtension("jsonl", "JSON Lines: an object on each line.", []string{".jsonl", ".ndjson"}, Format{}.with)
}

// ArrayExtension teaches filereader and filewriter the format "json", which writes an array.
func ArrayExtension() file.Extension {
	return file.FormatExtension("json", "A JSON array of objects.", []string{".json"}, Format{Array: true}.with)
}

func (f Format) with(p params) (driver.Format, error) {
	f.Root, f.Columns = p.Root, p.Columns
	_, _, err := f.compile()
	return f, err
}
