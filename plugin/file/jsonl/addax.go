package jsonl

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/internal/datax"
)

type addaxParams struct {
	Path       []string      `param:"path,required" doc:"Files, directories or globs."`
	Column     []addaxColumn `example:"[{\"index\": \"$.id\", \"type\": \"long\"}]" doc:"The values to read. Default: every member."`
	SingleLine *bool         `doc:"Ignored: the layout is seen from the file, and a path with [*] leads to the rows."`
	Encoding   string        `doc:"The encoding of the files. Default: UTF-8."`
	Compress   string        `doc:"gzip, bzip2, zip or zstd. Default: what a file's name says."`
}

type addaxColumn struct {
	Index  string  `doc:"The value's JSONPath, such as $.score.math or $.result[*].id."`
	Value  *string `doc:"A constant, in place of index."`
	Type   string  `param:"type,required" doc:"string, long, double, boolean or date."`
	Format string  `doc:"The Java pattern of a date."`
}

// Factories returns Addax's jsonfilereader. It knows the compressions of extensions.
func Factories(extensions ...file.Extension) []plugin.Factory {
	build := func(p addaxParams) (plugin.Reader[plugin.Record], error) {
		format, formatErr := p.format()
		config, err := file.DataXReaderParams{Encoding: p.Encoding, Compress: p.Compress}.Config(extensions...)
		if config.Paths, config.Format = p.Path, format; p.Compress == "" {
			config.Compression = nil
		}
		return file.NewReader(config), errors.Join(err, formatErr)
	}
	return []plugin.Factory{plugin.ReaderFactory("jsonfilereader", "Reads local JSON files, with Addax's defaults.", build)}
}

func (p addaxParams) format() (Format, error) {
	f := Format{Root: "$", dataX: true}
	var faults []error
	rooted := false
	for i, c := range p.Column {
		key := fmt.Sprintf("column[%d]", i)
		column := field{name: "column" + strconv.Itoa(i+1)}
		if c.Value != nil {
			column.constant = &token{class: classString, raw: plugin.Text(*c.Value).AppendJSON(nil), text: []byte(*c.Value)}
		}
		if (c.Index == "") == (c.Value == nil) {
			faults = append(faults, plugin.BadParam(key, `give either "index" or "value"`))
		}
		var err error
		if column.declared, err = datax.Type(key, c.Type, c.Format); err != nil {
			faults = append(faults, err)
		}
		if c.Index != "" {
			var root string
			if root, column.path, err = splitAtRows(c.Index); err == nil && rooted && root != f.Root {
				err = fmt.Errorf("its rows lie at %s and those of the columns before it at %s; all must come from one array", root, f.Root)
			}
			if f.Root, rooted = root, true; err != nil {
				faults = append(faults, &plugin.ParamError{Key: key + ".index", Err: err})
			}
		}
		f.fields = append(f.fields, column)
	}
	return f, errors.Join(faults...)
}

// splitAtRows cuts a path after its last "[*]".
func splitAtRows(path string) (root string, rest []step, err error) {
	steps, err := parsePath(path)
	if err != nil || !spreads(steps) {
		return "$", steps, err
	}
	cut := len(steps)
	for steps[cut-1].index != everyElement {
		cut--
	}
	if cut == len(steps) {
		return "", nil, errors.New("the array's elements must be objects, and the path must go on to a member")
	}
	_, err = rootNames(steps[:cut])
	return path[:strings.LastIndex(path, "[*]")], steps[cut:], err
}
