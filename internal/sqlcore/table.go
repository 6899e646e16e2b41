package sqlcore

import (
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// A Name is the exact name of a table, without quotes. An empty Schema is the default one.
type Name struct {
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table"`
}

func (n Name) String() string {
	if n.Schema == "" {
		return n.Table
	}
	return n.Schema + "." + n.Table
}

// A Table is what the catalog says of a table or view.
type Table struct {
	// Name is spelt as the catalog has it, with its schema if the database has any.
	Name    Name
	Columns []Column

	// PrimaryKey and each of UniqueKeys name columns that are unique together in all rows.
	PrimaryKey []string
	UniqueKeys [][]string
	// DeferrableKeys are those of them that no mode can go by.
	DeferrableKeys [][]string

	// ForeignKeys holds those from this table and those to it.
	ForeignKeys []ForeignKey

	// Heirs are the tables that inherit from it, at any depth, partitions aside. A statement
	// on it reaches their rows too, unless it says ONLY.
	Heirs []Name

	// Rows and Bytes estimate the size. Zero means unknown.
	Rows, Bytes int64
	// Pages is for [Dialect.Pages].
	Pages int64

	// View says that the rows are not the table's own.
	View bool
	// Restricted says that the user may not read every column.
	Restricted bool
	// NoRollback says why writes cannot be undone, as in "its engine is MyISAM".
	NoRollback string
	// Volatile says why a crash of the server empties the table, as in "it is UNLOGGED".
	Volatile string
	// NoBulk says that rows must go through INSERT, for the sake of rules or policies.
	NoBulk bool
}

// A Column is a column of a [Table].
type Column struct {
	plugin.Column

	// Base is the driver's own word for how values are stored, where Type does not say.
	Base string
	// Charset is the encoding in which text is stored, where each column has its own.
	Charset string
	// ReadsNull says that a value may be read as NULL in spite of NotNull, as a zero date.
	ReadsNull bool
	// Generated says that the database computes the value, so none is written.
	Generated bool
	// InsertOnly says that no UPDATE may set it.
	InsertOnly bool
	// HasDefault says that a row may leave the column out.
	HasDefault bool
	// FillsNull says that the database replaces NULL, as with AUTO_INCREMENT.
	FillsNull bool
	// Sequence names what numbers the column, for [Dialect.AfterLoad].
	Sequence string
	// Unordered says that ORDER BY and "<" disagree on it, as with MySQL's ENUM.
	Unordered bool
	// From is set among the columns of a [Load]: to the source's column, or to the zero one if
	// its sources' types differ.
	From *plugin.Column
}

// asRead returns the column as that of a record.
func (c Column) asRead() plugin.Column {
	c.NotNull = c.NotNull && !c.ReadsNull
	return c.Column
}

// A ForeignKey says that the Columns of Child refer to the ParentColumns of Parent.
// Both names are as in [Table.Name].
type ForeignKey struct {
	Child, Parent          Name
	Columns, ParentColumns []string
	// Indirect says that the key is really that of a partition of one of them, or of a table
	// under it, so it may not hold for every row.
	Indirect bool
}

// Schema returns the columns as those of a record.
func (t *Table) Schema() plugin.Schema {
	schema := make(plugin.Schema, len(t.Columns))
	for i, c := range t.Columns {
		schema[i] = c.asRead()
	}
	return schema
}

// SelfReferring reports whether a row of t may need another row of t.
func (t *Table) SelfReferring() bool {
	return slices.ContainsFunc(t.ForeignKeys, func(k ForeignKey) bool { return k.Child == k.Parent })
}

// keys returns the unique keys, the primary one first.
func (t *Table) keys() [][]string {
	if len(t.PrimaryKey) == 0 {
		return t.UniqueKeys
	}
	return append([][]string{t.PrimaryKey}, t.UniqueKeys...)
}

// key returns the first unique key that is never NULL, or nil.
func (t *Table) key() []string {
	for _, key := range t.keys() {
		if !slices.ContainsFunc(key, func(name string) bool { return !t.column(name).NotNull }) {
			return key
		}
	}
	return nil
}

// identity returns the columns that tell one row from another, or nil.
func (t *Table) identity() []string {
	if len(t.PrimaryKey) > 0 {
		return t.PrimaryKey
	}
	return t.key()
}

// column returns the column of exactly that name, or the zero Column.
func (t *Table) column(name string) Column {
	for _, c := range t.Columns {
		if c.Name == name {
			return c
		}
	}
	return Column{}
}
