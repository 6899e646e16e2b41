package file

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Factories returns filereader and filewriter, and DataX's txtfilereader and txtfilewriter.
// They know the formats, stores and compressions of this package, and those of extensions.
func Factories(extensions ...Extension) []plugin.Factory {
	type txtReaderParams struct {
		Path []string `param:"path,required" doc:"Files, directories, or patterns in which * stands for anything, slashes included, and ? for one character or none."`
		DataXReaderParams
	}
	type txtWriterParams struct {
		Path     string `param:"path,required" doc:"The directory."`
		FileName string `param:"fileName,required" doc:"Starts the names of the files, which end in __ and a UUID."`
		Suffix   string `doc:"Ignored, as in DataX."`
		DataXWriterParams
	}
	return []plugin.Factory{
		{
			Name: "filereader", Summary: "Reads files of any format from any location.", Params: paramsType[readerParams](extensions),
			NewReader: func(decode plugin.Decoder) (plugin.Reader[plugin.Record], error) {
				return build(decode, extensions, newReaderFromParams)
			},
		},
		{
			Name: "filewriter", Summary: "Writes files of any format to any location.", Params: paramsType[writerParams](extensions),
			NewWriter: func(decode plugin.Decoder) (plugin.Writer[plugin.Record], error) {
				return build(decode, extensions, newWriterFromParams)
			},
		},
		plugin.ReaderFactory("txtfilereader", "Reads local text files, with DataX's defaults.", func(p txtReaderParams) (plugin.Reader[plugin.Record], error) {
			config, err := p.Config(extensions...)
			config.Paths, config.DataXPatterns = p.Path, true
			return NewReader(config), err
		}),
		plugin.WriterFactory("txtfilewriter", "Writes local text files, with DataX's defaults.", func(p txtWriterParams) (plugin.Writer[plugin.Record], error) {
			config, err := p.Config(extensions...)
			config.Path, config.Naming.Prefix = p.Path, p.FileName
			return NewWriter(config), errors.Join(err, config.Naming.validate())
		}),
	}
}

// paramsType returns a struct that embeds P, and has a field for each extension with parameters.
func paramsType[P any](extensions []Extension) reflect.Type {
	// StructOf cannot embed a type with methods or without an exported name, so P is spread.
	var fields []reflect.StructField
	for _, f := range reflect.VisibleFields(reflect.TypeFor[P]()) {
		if !f.Anonymous {
			fields = append(fields, reflect.StructField{Name: f.Name, Type: f.Type, Tag: f.Tag})
		}
	}
	for i, e := range extensions {
		if e.params != nil && e.params.NumField() > 0 {
			tag := fmt.Sprintf("param:%q doc:%q", e.name, e.summary)
			fields = append(fields, reflect.StructField{Name: extensionField(i), Type: e.params, Tag: reflect.StructTag(tag)})
		}
	}
	return reflect.StructOf(fields)
}

func extensionField(i int) string { return fmt.Sprint("Extension", i) }

// A configured is an extension, and the parameters that a job has given it.
type configured struct {
	Extension
	given any
}

func build[P, Plugin any](decode plugin.Decoder, extensions []Extension, construct func(P, []configured) (Plugin, error)) (none Plugin, err error) {
	all := reflect.New(paramsType[P](extensions)).Elem()
	if err := decode(all.Addr().Interface()); err != nil {
		return none, err
	}
	var params P
	own := reflect.ValueOf(&params).Elem()
	for _, f := range reflect.VisibleFields(own.Type()) {
		if !f.Anonymous {
			own.FieldByIndex(f.Index).Set(all.FieldByName(f.Name))
		}
	}
	given := make([]configured, len(extensions))
	for i, e := range extensions {
		given[i].Extension = e
		if field := all.FieldByName(extensionField(i)); field.IsValid() {
			given[i].given = field.Interface()
		} else if e.params != nil {
			given[i].given = reflect.Zero(e.params).Interface()
		}
	}
	return construct(params, given)
}

// within moves the keys of an extension's faults into its object.
func (e configured) within(err error) error {
	switch err := err.(type) { //nolint:errorlint // The tree of faults is rebuilt as it is.
	case nil:
		return nil
	case *plugin.ParamError:
		if err.Key == "path" {
			return err
		}
		return &plugin.ParamError{Key: e.name + "." + err.Key, Err: err.Err}
	case interface{ Unwrap() []error }:
		var faults []error
		for _, fault := range err.Unwrap() {
			faults = append(faults, e.within(fault))
		}
		return errors.Join(faults...)
	default:
		return &plugin.ParamError{Key: e.name, Err: err}
	}
}

// configure returns the catalog of a job, and the format that the job names, if any.
func configure(text csv.Format, extensions []configured, formatName string) (*catalog, driver.Format, error) {
	plain := make([]Extension, len(extensions))
	for i, e := range extensions {
		plain[i] = e.Extension
	}
	c := newCatalog(text, plain)
	var faults []error
	for _, e := range extensions {
		if e.format != nil {
			format, err := e.format(e.given)
			c.formats, faults = append(c.formats, namedFormat{e.name, e.matches, format}), append(faults, e.within(err))
		}
	}
	if formatName == "" {
		return c, nil, errors.Join(faults...)
	}
	format, err := c.format(formatName)
	if err != nil {
		faults = append(faults, &plugin.ParamError{Key: "format", Err: err})
	}
	return c, format, errors.Join(faults...)
}

// resolve returns the store of a path or URL, the name in it, and what tells it from others.
func resolve(location string, extensions []configured) (store driver.Store, name, origin string, err error) {
	scheme, rest, isURL := cutScheme(location)
	switch {
	case !isURL:
		return nil, location, "", nil
	case scheme == "file":
		return nil, rest, "", nil
	}
	var schemes []string
	for _, e := range extensions {
		if e.store == nil {
			continue
		}
		if schemes = append(schemes, e.matches...); !slices.Contains(e.matches, scheme) {
			continue
		}
		authority, _, _ := strings.Cut(rest, "/")
		parsed, err := url.Parse(scheme + "://" + authority)
		if err != nil || strings.ContainsAny(authority, "?#") {
			// The parser's own error shows the password.
			return nil, "", "", plugin.BadParam("path", "the %s URL is malformed; in a user name or password, write / ? # %% as %%2F %%3F %%23 %%25", scheme)
		}
		parsed.Path = rest[len(authority):]
		store, name, err := e.store(parsed, e.given)
		return store, name, scheme + "://" + authority, e.within(err)
	}
	return nil, "", "", plugin.BadParam("path", "unknown kind of URL %q; use a local path%s", scheme, strings.Join(append([]string{""}, schemes...), ", or "))
}

func newReaderFromParams(p readerParams, extensions []configured) (plugin.Reader[plugin.Record], error) {
	config := ReaderConfig{
		Encoding: p.Encoding, Types: p.Types, SampleRows: p.SampleRows, Table: p.Table,
		AllowNone: p.AllowNone, Hidden: p.Hidden, MaxExpansion: p.MaxExpansion,
	}
	if len(p.Tables) > 0 {
		config.Tables = p.Tables
	}
	text, err := p.csv()
	faults := []error{err, checkEncoding(p.Encoding), nil, nil}
	config.catalog, config.Format, faults[2] = configure(text, extensions, p.Format)
	config.Compression, faults[3] = config.catalog.compressionParam(p.Compress)
	var first string
	for i, location := range p.Path {
		store, name, origin, err := resolve(location, extensions)
		if i == 0 {
			config.Store, first = store, origin
		} else if err == nil && origin != first {
			err = plugin.BadParam(fmt.Sprintf("path[%d]", i), "all paths must be in one place; read the others in another job")
		}
		config.Paths, faults = append(config.Paths, name), append(faults, err)
	}
	return NewReader(config), errors.Join(faults...)
}

func newWriterFromParams(p writerParams, extensions []configured) (plugin.Writer[plugin.Record], error) {
	config := WriterConfig{Encoding: p.Encoding, MaxFileSize: int64(p.MaxFileSize), Naming: Naming{Prefix: p.FileName}, FilePerTask: p.FilePerTask, SuccessMarker: p.SuccessMarker}
	if len(p.PartitionBy) > 0 {
		config.PartitionBy = p.PartitionBy
	}
	text, err := p.csv()
	faults := []error{err, checkEncoding(p.Encoding), config.Naming.validate(), nil, nil, nil, nil}
	config.catalog, config.Format, faults[3] = configure(text, extensions, p.Format)
	config.Compression, faults[4] = config.catalog.writableCompression(p.Compress)
	config.Mode, faults[5] = parseMode(p.WriteMode)
	config.Store, config.Path, _, faults[6] = resolve(p.Path, extensions)
	return NewWriter(config), errors.Join(faults...)
}
