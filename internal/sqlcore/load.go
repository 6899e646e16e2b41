package sqlcore

import (
	"iter"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A Load says where rows go and how.
type Load struct {
	// Table takes the rows. It may be a staging table.
	Table *Table
	// Columns are those that are written, in the order of a row's values.
	Columns []Column

	// Mode is never Refresh, except in [Dialect.Check].
	Mode database.Mode
	// Key names the columns that a mode other than Insert goes by. It is empty for a
	// table that has no such key, where nothing can conflict.
	Key []string
	// Distinct says that no two rows have the same Key. Otherwise the last must win,
	// or under InsertIgnore the first.
	Distinct bool

	// Unique names columns that no two rows share, if any are known.
	Unique []string

	// Stream lets one statement take every batch, since an error ends the transaction.
	Stream bool
}

// Names returns the names of the columns.
func (l *Load) Names() []string { return columnNames(l.Columns) }

// Writes reports whether there are names, and each is that of one of the columns.
func (l *Load) Writes(names []string) bool { return subset(names, l.Names()) }

// WrittenKeys returns the table's unique keys that the rows have in full.
func (l *Load) WrittenKeys() [][]string {
	return slices.DeleteFunc(slices.Clone(l.Table.keys()), func(key []string) bool { return !l.Writes(key) })
}

// KeysToCheck returns those of WrittenKeys that a staging table for the rows needs.
func (l *Load) KeysToCheck() [][]string {
	return slices.DeleteFunc(l.WrittenKeys(), func(key []string) bool { return subset(l.Unique, key) && len(l.Key) == 0 })
}

// A Batch is the records of one write, on their way to a [Loader].
type Batch struct {
	records []plugin.Record
	columns []converter
	row     []plugin.Value
	special func(*Column, plugin.Value) (plugin.Value, bool)
	bad     plugin.BadRecords

	// round says that the job allows values to be rounded, and lost counts those of Lose.
	round bool
	lost  int64
}

// A converter makes one field of a record fit one column.
type converter struct {
	*plugin.Converter
	field       int
	column      *Column
	emptyAsNull bool
	override    string
}

// Len returns the most rows that the batch has.
func (b *Batch) Len() int { return len(b.records) }

// Rows yields each row with its index, except those that have been rejected. Every value
// is NULL, or of its column's kind and within its limits, or what [Dialect.Special] gave.
// A row is valid until the next.
func (b *Batch) Rows() iter.Seq2[int, []plugin.Value] {
	return func(yield func(int, []plugin.Value) bool) {
		b.rounded() // an earlier pass has counted the same values
		for i := range b.records {
			if b.bad != nil && b.bad[i] != nil {
				continue
			}
			if err := b.convert(&b.records[i]); err != nil {
				b.Reject(i, err)
			} else if !yield(i, b.row) {
				return
			}
		}
	}
}

// Reject notes that the row at index is not stored. cause is a [plugin.BadRecord].
func (b *Batch) Reject(index int, cause error) { b.bad.Add(index, cause) }

// Misfit returns the [plugin.Column.Misfit] of the column at index.
func (b *Batch) Misfit(index int, cause error) error {
	c := b.columns[index]
	return plugin.Column{Name: c.column.Name, Override: c.override}.Misfit(cause)
}

// Lose is called for a value that the database would round or pad as it stores it. It
// returns cause unless the job allows that, and then counts the value as rounded.
func (b *Batch) Lose(cause error) error {
	if !b.round {
		return cause
	}
	b.lost++
	return nil
}

// MayRound reports whether the job allows values to be rounded.
func (b *Batch) MayRound() bool { return b.round }

// CountRounded counts a value that the database has rounded in the row at each index, unless
// that is a reject. It follows the last pass over Rows.
func (b *Batch) CountRounded(indexes []int) {
	for _, i := range indexes {
		if b.bad[i] == nil {
			b.lost++
		}
	}
}

func (b *Batch) convert(rec *plugin.Record) error {
	for i := range b.columns {
		c := &b.columns[i]
		v := rec.Get(c.field)
		if c.emptyAsNull && v.Kind() == plugin.KindText && len(v.Bytes()) == 0 {
			v = plugin.Value{}
		}
		converted, err := c.Convert(v)
		if err != nil {
			ok := false
			if b.special != nil && !v.IsNull() {
				converted, ok = b.special(c.column, v)
			}
			if !ok {
				return err
			}
		}
		b.row[i] = converted
	}
	return nil
}

// rounded returns how many values have been rounded since it was last called.
func (b *Batch) rounded() (n int64) {
	n, b.lost = b.lost, 0
	for _, c := range b.columns {
		n += c.Rounded()
	}
	return n
}

// QuoteName returns a table's name as SQL.
func (d *Dialect) QuoteName(n Name) string {
	if n.Schema == "" {
		return d.Quote(n.Table)
	}
	return d.Quote(n.Schema) + "." + d.Quote(n.Table)
}

// QuoteAll returns names as a list in SQL.
func (d *Dialect) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Into returns the part of a load's statement from INTO to the end of its columns.
func (d *Dialect) Into(load *Load) string {
	return "INTO " + d.QuoteName(load.Table.Name) + " (" + d.QuoteAll(load.Names()) + ")"
}

// InsertStatement returns the statement that stores rows, as [Dialect.Insert] describes.
func (d *Dialect) InsertStatement(load *Load, rows string) string {
	if d.Insert == nil {
		return "INSERT " + d.Into(load) + " " + rows
	}
	return d.Insert(load, rows)
}

// DoubleQuote is the [Dialect.Quote] of standard SQL.
func DoubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// OnConflict returns the clause with which PostgreSQL and SQLite upsert, or ignore.
func (d *Dialect) OnConflict(load *Load) string {
	var assignments []string
	for _, c := range load.Columns {
		if !slices.Contains(load.Key, c.Name) && !c.InsertOnly {
			assignments = append(assignments, d.Quote(c.Name)+" = excluded."+d.Quote(c.Name))
		}
	}
	switch {
	case load.Mode == database.InsertIgnore:
		return "ON CONFLICT DO NOTHING"
	case len(assignments) == 0:
		return "ON CONFLICT (" + d.QuoteAll(load.Key) + ") DO NOTHING"
	default:
		return "ON CONFLICT (" + d.QuoteAll(load.Key) + ") DO UPDATE SET " + strings.Join(assignments, ", ")
	}
}
