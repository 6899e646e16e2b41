package s3

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/parquet"
)

// Factories returns DataX's ossreader and osswriter, and Addax's s3reader and s3writer.
// They know the compressions of extensions.
func Factories(extensions ...file.Extension) []plugin.Factory {
	f := factories{extensions}
	return []plugin.Factory{
		plugin.ReaderFactory("ossreader", "Reads text or Parquet from Alibaba Cloud OSS, with DataX's defaults.", f.ossReader),
		plugin.WriterFactory("osswriter", "Writes text or Parquet to Alibaba Cloud OSS, with DataX's defaults.", f.ossWriter),
		plugin.ReaderFactory("s3reader", "Reads text or Parquet from an S3-compatible store, with Addax's defaults.", f.s3Reader),
		plugin.WriterFactory("s3writer", "Writes text or Parquet to an S3-compatible store, with Addax's defaults.", f.s3Writer),
	}
}

type factories struct{ extensions []file.Extension }

type bucketParams struct {
	Endpoint               string        `param:"endpoint,required" doc:"The server's URL; a bare host means HTTPS."`
	Region                 string        `doc:"The bucket's region. Default: the endpoint's, and else the server is asked."`
	AccessID               string        `param:"accessId,required" doc:"The access key's id."`
	AccessKey              plugin.Secret `param:"accessKey,required" doc:"The secret key."`
	Bucket                 string        `param:"bucket,required" doc:"The bucket."`
	PathStyleAccessEnabled bool          `doc:"Puts the bucket in the path, and not in the host's name. That is always so for an address, or a host without a dot."`
	Cname                  string        `doc:"Ignored."`
	SSLEnabled             bool          `param:"sslEnabled" doc:"Ignored: the endpoint's scheme decides."`
}

func (p bucketParams) store(scheme string) Store {
	s := Store{Endpoint: p.Endpoint, Region: p.Region, AccessID: p.AccessID, AccessKey: p.AccessKey, Bucket: p.Bucket, Addressing: HostStyle, scheme: scheme}
	if p.PathStyleAccessEnabled {
		s.Addressing = PathStyle
	}
	return s
}

type readerParams struct {
	bucketParams
	Object            []string `param:"object,required" doc:"Keys, or patterns in which * stands for anything, slashes included, and ? for one character or none."`
	FileFormat        string   `doc:"csv (the default) and text are both read as CSV; or parquet."`
	SuccessOnNoObject bool     `doc:"Lets the patterns match nothing."`
	EnableInnerSplit  bool     `doc:"Ignored: a large object is split wherever that is safe."`
	BalanceThreshold  float64  `doc:"Ignored."`
	file.DataXReaderParams
}

func (f factories) readerConfig(p readerParams, scheme string) (file.ReaderConfig, error) {
	isParquet := strings.EqualFold(p.FileFormat, "parquet")
	if isParquet {
		p.Compress = "" // the file names its codec
	}
	config, err := p.Config(f.extensions...)
	if isParquet {
		config.Format = p.Typed(parquet.Format{})
	} else if name := strings.ToLower(p.FileFormat); name != "" && name != "csv" && name != "text" {
		err = errors.Join(err, plugin.BadParam("fileFormat", "%q is not supported; use csv, text or parquet", p.FileFormat))
	}
	store := p.store(scheme)
	config.Store, config.DataXPatterns = store, true
	for _, object := range p.Object {
		config.Paths = append(config.Paths, cmp.Or(strings.TrimLeft(object, "/"), "."))
	}
	config.AllowNone = p.SuccessOnNoObject
	return config, errors.Join(err, store.validate())
}

func (f factories) ossReader(p readerParams) (plugin.Reader[plugin.Record], error) {
	config, err := f.readerConfig(p, "oss")
	return file.NewReader(config), err
}

func (f factories) s3Reader(p readerParams) (plugin.Reader[plugin.Record], error) {
	p.CSVReaderConfig.TrimWhitespace = cmp.Or(p.CSVReaderConfig.TrimWhitespace, new(false))
	config, err := f.readerConfig(p, "s3")
	return file.NewReader(config), err
}

type writerParams struct {
	bucketParams
	Column        []hiveColumn `doc:"For Parquet: the name and type of each column, in order. Default: the source's."`
	ParquetSchema string       `doc:"Not supported: give column."`
	file.DataXWriterParams
}

type hiveColumn struct {
	Name      string `param:"name,required" doc:"The column's name."`
	Type      string `param:"type,required" doc:"Its Hive type, such as bigint, string, timestamp or decimal(18,2)."`
	Precision int    `doc:"A decimal's digits. Default: 10."`
	Scale     int    `doc:"A decimal's digits after the point. Default: 2, unless precision is given."`
}

func (c hiveColumn) column() (plugin.Column, error) {
	name := strings.ToLower(strings.TrimSpace(c.Type))
	if bits := map[string]int{"tinyint": 8, "smallint": 16, "int": 32, "integer": 32}[name]; bits > 0 {
		return plugin.Column{Name: c.Name, Kind: plugin.KindInt, Bits: bits}, nil
	}
	switch {
	case name == "float":
		name = "float32"
	case name == "char":
		name = "text"
	case name == "binary":
		name = "bytes"
	case name == "decimal" && c.Precision > 0:
		name = fmt.Sprintf("decimal(%d,%d)", c.Precision, c.Scale)
	case name == "decimal":
		name = fmt.Sprintf("decimal(10,%d)", cmp.Or(c.Scale, 2))
	}
	var t plugin.Type
	err := t.UnmarshalText([]byte(name))
	return t.Column(c.Name), err
}

// writerConfig returns the config of a writer of the format that is named under key.
func (f factories) writerConfig(p writerParams, key, format string) (file.WriterConfig, error) {
	var faults []error
	codec := p.Compress
	switch p.FileFormat = format; strings.ToLower(format) {
	case "orc":
		faults = append(faults, plugin.BadParam(key, "ORC is not supported; use parquet"))
		fallthrough
	case "parquet":
		p.FileFormat, p.Compress = "", ""
	}
	config, err := p.Config(f.extensions...)
	if config.Naming.ID = file.IDHex; !strings.EqualFold(format, "parquet") {
		return config, errors.Join(append(faults, err)...)
	}
	if p.ParquetSchema != "" {
		faults = append(faults, plugin.BadParam("parquetSchema", `it is not supported; list the columns in "column", with nested ones as string`))
	}
	var columns plugin.Schema
	for i, c := range p.Column {
		column, err := c.column()
		if err != nil {
			faults = append(faults, &plugin.ParamError{Key: fmt.Sprintf("column[%d].type", i), Err: err})
		}
		columns = append(columns, column)
	}
	typed, codecErr := parquet.DataX(codec, columns)
	if codecErr != nil {
		faults = append(faults, &plugin.ParamError{Key: "compress", Err: codecErr})
	}
	config.Format, config.Encoding, config.Naming.Suffix = typed, "", typed.Suffix()
	return config, errors.Join(append(faults, err)...)
}

type ossWriterParams struct {
	writerParams
	Object            string   `example:"\"dir/prefix\"" doc:"Starts the keys, which go on with __ and 32 hexadecimal digits."`
	Path              string   `doc:"For Parquet, with fileName: stands for object's directory."`
	FileName          string   `doc:"For Parquet, with path: stands for the rest of object."`
	Suffix            string   `doc:"Ends the keys, after a dot."`
	WriteSingleObject bool     `doc:"All channels write the one key that object names."`
	MaxFileSize       uint32   `doc:"Starts another object once one has so many MB. Default: 100000."`
	BlockSizeInMB     uint32   `doc:"The size of an upload's parts, from 5, which is the default, to 256."`
	Encrypt           bool     `doc:"Asks for server-side encryption with AES-256."`
	GenerateEmptyFile *bool    `doc:"False writes no object where there are no records."`
	Partition         []string `doc:"Not supported: use filewriter's partitionBy."`
	SyncMode          string   `doc:"Not supported: files are not copied as they are."`
}

func (f factories) ossWriter(p ossWriterParams) (plugin.Writer[plugin.Record], error) {
	config, err := f.writerConfig(p.writerParams, "fileFormat", p.FileFormat)
	store := p.store("oss")
	if store.Encrypt = p.Encrypt; p.BlockSizeInMB > 0 {
		store.PartSize = min(max(int64(p.BlockSizeInMB)<<20, minPartSize), maxPartSize)
	}
	faults := []error{err, store.validate()}
	if p.Path != "" && p.FileName != "" {
		p.Object = path.Join(p.Path, p.FileName)
	}
	if p.Object == "" {
		faults = append(faults, plugin.BadParam("object", "it is required"))
	}
	if len(p.Partition) > 0 {
		faults = append(faults, plugin.BadParam("partition", `it is not supported; filewriter's "partitionBy" sorts records into folders`))
	}
	if strings.EqualFold(p.SyncMode, "copy") {
		faults = append(faults, plugin.BadParam("syncMode", "files are not copied as they are; leave the key out to copy their records"))
	}
	if config.Store = store; p.WriteSingleObject {
		if config.Mode == file.Append {
			faults = append(faults, plugin.BadParam("writeMode", "a single object cannot be appended to; use truncate or nonConflict"))
		}
		config.Path, config.FilePerTask = strings.TrimLeft(p.Object, "/"), false
		return file.NewWriter(config), errors.Join(faults...)
	}
	config.Path, config.Naming.Prefix = splitKey(p.Object)
	if p.Suffix = strings.TrimSpace(p.Suffix); p.Suffix != "" {
		config.Naming.Suffix = "." + strings.TrimPrefix(p.Suffix, ".")
	}
	config.MaxFileSize = int64(cmp.Or(p.MaxFileSize, 100000)) << 20
	config.Naming.SkipEmpty = p.GenerateEmptyFile != nil && !*p.GenerateEmptyFile
	return file.NewWriter(config), errors.Join(faults...)
}

type s3WriterParams struct {
	writerParams
	Object      string `param:"object,required" doc:"dir/name.ext gives the keys dir/name_<32 hexadecimal digits>.ext. NULL is by default written as a backslash and N."`
	FileType    string `doc:"text (the default), csv or parquet."`
	MaxFileSize int    `doc:"Ignored, as in Addax."`
}

func (f factories) s3Writer(p s3WriterParams) (plugin.Writer[plugin.Record], error) {
	p.NullFormat = cmp.Or(p.NullFormat, new(`\N`))
	config, err := f.writerConfig(p.writerParams, "fileType", cmp.Or(p.FileType, p.FileFormat))
	store := p.store("s3")
	dir, name := splitKey(p.Object)
	config.Store, config.Path = store, dir
	config.Naming.Prefix, config.Naming.Separator = strings.TrimSuffix(name, path.Ext(name)), "_"
	config.Naming.Suffix = cmp.Or(path.Ext(name), config.Naming.Suffix)
	return file.NewWriter(config), errors.Join(err, store.validate())
}

// splitKey returns the directory of a key, as a path that can only be one, and the rest.
func splitKey(key string) (dir, name string) {
	dir, name = path.Split(strings.TrimLeft(key, "/"))
	return cmp.Or(dir, "./"), name
}
