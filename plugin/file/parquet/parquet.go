// Package parquet is the Apache Parquet format for package file.
//
// Reading takes the logical types, decimals of any size, INT96 timestamps, and lists,
// maps and structs as JSON. All channels read one file at once, a page of each column at a
// time. In writing, each channel encodes row groups of its own, and these are joined
// without being decoded.
package parquet

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Format is Parquet as a [driver.Format]. The zero value reads every column and writes
// Snappy pages.
type Format struct {
	// Columns selects the columns to read, in this order. Nil reads all, and every file
	// must then have the same ones.
	Columns []string

	// Codec compresses the pages that are written: "snappy" (the default), "zstd", "gzip",
	// "lz4" or "none".
	Codec string

	// RowGroupRows and RowGroupBytes end a row group, whichever is reached first. The bytes
	// are counted before compression, and bound a channel's memory. Zero means 131,072 rows
	// and 32 MiB.
	RowGroupRows, RowGroupBytes int64

	// TimeUnit is what times and timestamps are stored in: a millisecond, a microsecond or a
	// nanosecond. Zero means nanoseconds for a column that is known to have them, and
	// otherwise microseconds.
	TimeUnit time.Duration

	// Types stores the columns of these names as other types than the source's.
	Types map[string]plugin.Type

	dataX   bool          // values are converted under [plugin.Formats.DataX]
	byPlace plugin.Schema // the names and types of all columns, or nil for the source's
}

// DataX returns the format as DataX's writers have it: columns, unless nil, gives the name
// and type of each column by its place, and values are converted under [plugin.Formats.DataX].
// It fails if [Format.Codec] cannot be codec.
func DataX(codec string, columns plugin.Schema) (Format, error) {
	_, err := codecNamed(codec)
	return Format{Codec: codec, dataX: true, byPlace: columns}, err
}

// Suffix implements [driver.Format].
func (Format) Suffix() string { return ".parquet" }

func (f Format) validate() error {
	var faults []error
	if _, err := codecNamed(f.Codec); err != nil {
		faults = append(faults, plugin.BadParam("codec", "%w", err))
	}
	if !slices.Contains([]time.Duration{0, time.Millisecond, time.Microsecond, time.Nanosecond}, f.TimeUnit) {
		faults = append(faults, plugin.BadParam("timeUnit", "it must be ms, us or ns"))
	}
	if f.RowGroupRows < 0 {
		faults = append(faults, plugin.BadParam("rowGroupRows", "it cannot be negative"))
	}
	if f.RowGroupBytes < 0 {
		faults = append(faults, plugin.BadParam("rowGroupBytes", "it cannot be negative"))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Types)) {
		if f.Types[name].Pattern != "" {
			faults = append(faults, plugin.BadParam("types."+name, "Parquet stores no date pattern; give it to the reader"))
		}
	}
	return errors.Join(faults...)
}

type params struct {
	Columns       []string               `doc:"Reading: the columns to read, in this order. Default: all."`
	Codec         string                 `doc:"Writing: snappy (the default), zstd, gzip, lz4 or none."`
	RowGroupRows  int64                  `doc:"Writing: the most rows in a row group. Default: 131072."`
	RowGroupBytes int64                  `doc:"Writing: the most bytes in a row group, before compression. Default: 32 MiB."`
	TimeUnit      string                 `doc:"Writing: the unit of times and timestamps: ms, us or ns. Default: us, or ns for a column known to have them."`
	Types         map[string]plugin.Type `doc:"Writing: the types to store columns as, by name, such as decimal(18,2). Default: the source's."`
}

// Extension teaches filereader and filewriter the format "parquet".
func Extension() file.Extension {
	return file.FormatExtension("parquet", "Apache Parquet.", []string{".parquet", ".parq"}, func(p params) (driver.Format, error) {
		f := Format{Columns: p.Columns, Codec: p.Codec, RowGroupRows: p.RowGroupRows, RowGroupBytes: p.RowGroupBytes, Types: p.Types}
		if p.TimeUnit != "" {
			var err error
			if f.TimeUnit, err = time.ParseDuration("1" + p.TimeUnit); err != nil {
				f.TimeUnit = -1
			}
		}
		return f, f.validate()
	})
}
