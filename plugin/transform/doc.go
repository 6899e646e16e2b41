// Package transform holds the built-in transformers of [plugin.Record]: those that select,
// drop, rename, cast and mask columns, and those of DataX and Addax. Package expr, below
// this one, filters and computes with expressions.
//
// Each is a [plugin.Binder] for a job's Transformers. Its arguments are checked, and its
// columns found, before the job changes anything. It allocates nothing per record, and
// leaves a record that it rejects as it was.
//
// Positions and lengths count Unicode code points, from 0. A transformer of text takes a
// column of any kind as its text, and leaves a column of text. Changing a column of the
// table's key leaves the table with no key.
package transform
