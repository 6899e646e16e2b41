package file

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// folders returns the keys and the still escaped values of the folders such as "day=2" in name.
func folders(name string) (keys, values []string) {
	for element := range strings.SplitSeq(path.Dir(name), "/") {
		if key, value, ok := strings.Cut(element, "="); ok && key != "" {
			keys, values = append(keys, unescapeName(key)), append(values, value)
		}
	}
	return keys, values
}

// A partitionReader adds the columns that folders hold to the records of files.
type partitionReader struct {
	schema  plugin.Schema
	from    []int           // by column: the file's column, or -1
	columns []int           // those that folders give
	values  []plugin.Record // by file, in the order of columns
}

// newPartitionReader returns nil if folders add nothing to inFiles.
func newPartitionReader(files []sourceFile, inFiles plugin.Schema, options driver.ReadOptions) (*partitionReader, error) {
	if len(files) == 0 {
		return nil, nil
	}
	keys, _ := folders(files[0].found.below)
	texts := make([][]string, len(files))
	for i, f := range files {
		var own []string
		if own, texts[i] = folders(f.found.below); !slices.Equal(own, keys) {
			return nil, fmt.Errorf("the folders of %s give the columns %q, but those of %s give %q; read them in separate jobs", files[0].Name, keys, f.Name, own)
		}
	}
	p := &partitionReader{schema: slices.Clone(inFiles), values: make([]plugin.Record, len(files))}
	for i := range inFiles {
		p.from = append(p.from, i)
	}
	var taken []int
	for k, key := range keys {
		if slices.Contains(p.schema.Names(), key) {
			continue
		}
		var seen infer.Sample
		for i := range files {
			if texts[i][k] != hiveNull {
				seen.Observe([]byte(unescapeName(texts[i][k])))
			}
		}
		taken, p.columns, p.from = append(taken, k), append(p.columns, len(p.schema)), append(p.from, -1)
		p.schema = append(p.schema, seen.Column(options, key))
	}
	if taken == nil {
		return nil, nil
	}
	added := p.schema[len(inFiles):]
	for n, column := range added {
		parser, err := infer.NewParser(options, column)
		if err != nil {
			return nil, err
		}
		for i, f := range files {
			if n == 0 {
				p.values[i].Reset(added)
			}
			if text := texts[i][taken[n]]; text != hiveNull {
				v, err := parser.Parse([]byte(unescapeName(text)))
				if err != nil {
					// It must not pass for the fault of one record.
					return nil, fmt.Errorf("the folder of %s: %s", f.Name, err.Error())
				}
				p.values[i].Set(n, v)
			}
		}
	}
	return p, nil
}

// arrange puts the columns in the order of schema, which has the same names.
func (p *partitionReader) arrange(schema plugin.Schema) {
	from := make([]int, len(schema))
	columns := slices.Clone(p.columns)
	inFile := 0
	for i, column := range schema {
		n := slices.IndexFunc(p.columns, func(c int) bool { return p.schema[c].Name == column.Name })
		if from[i] = -1; n >= 0 {
			columns[n] = i
		} else {
			from[i] = inFile
			inFile++
		}
	}
	p.schema, p.from, p.columns = schema, from, columns
}

func (p *partitionReader) complete(rec *plugin.Record, file int) {
	rec.Reshape(p.schema, p.from)
	for n, column := range p.columns {
		rec.Set(column, p.values[file].Get(n))
	}
}
