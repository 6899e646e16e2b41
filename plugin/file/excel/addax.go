package excel

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
)

// Factories returns Addax's excelreader and excelwriter.
func Factories() []plugin.Factory {
	return []plugin.Factory{
		plugin.ReaderFactory("excelreader", "Reads local .xlsx workbooks, with Addax's defaults.", newAddaxReader),
		plugin.WriterFactory("excelwriter", "Writes a local .xlsx workbook, with Addax's defaults.", newAddaxWriter),
	}
}

type addaxReaderParams struct {
	Path     []string `param:"path,required" doc:"Files, directories or globs."`
	Header   bool     `example:"true" doc:"Skips the first row."`
	SkipRows uint16   `doc:"Skips so many more rows."`
	Sheet    string   `doc:"The sheet's name. Default: the first visible one."`
}

func newAddaxReader(p addaxReaderParams) (plugin.Reader[plugin.Record], error) {
	f := Format{Sheet: p.Sheet, Header: HeaderAbsent, SkipRows: int(p.SkipRows), addax: true}
	if p.Header {
		f.SkipRows++
	}
	return file.NewReader(file.ReaderConfig{Paths: p.Path, Format: f, NoPartitions: true}), nil
}

type addaxWriterParams struct {
	Path     string   `param:"path,required" doc:"The directory."`
	FileName string   `param:"fileName,required" doc:"The workbook, which is replaced. A name without a dot gets .xlsx."`
	Header   []string `example:"[]" doc:"The first row. By default there is none."`
	Sheet    string   `doc:"The sheet's name. Default: Sheet1."`
}

func newAddaxWriter(p addaxWriterParams) (plugin.Writer[plugin.Record], error) {
	f := Format{Sheet: p.Sheet, names: p.Header, addax: true}
	if len(p.Header) == 0 {
		f.Header = HeaderAbsent
	}
	switch strings.ToLower(path.Ext(p.FileName)) {
	case "":
		p.FileName += f.Suffix()
	case ".xls":
		return nil, plugin.BadParam("fileName", "the old .xls format is not written; use .xlsx")
	}
	return file.NewWriter(file.WriterConfig{Path: filepath.Join(p.Path, p.FileName), Format: f, Mode: file.Replace}), nil
}
