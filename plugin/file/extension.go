package file

import (
	"net/url"
	"reflect"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// An Extension teaches filereader and filewriter a format, a store or a compression; see
// [Factories]. The parameters P of one are an object of their own in a job file, under its
// name, as in "excel": {"sheet": "Orders"}. They are decoded as those of a plugin.Factory
// are, and a plugin.ParamError names its key within that object.
type Extension struct {
	name    string
	summary string
	params  reflect.Type
	matches []string // suffixes, or the schemes of a store

	format      func(params any) (driver.Format, error)
	store       func(location *url.URL, params any) (driver.Store, string, error)
	compression driver.Compression
}

// FormatExtension returns the extension for the format that "format": name asks for, and
// that files whose names end in one of suffixes have.
func FormatExtension[P any](name, summary string, suffixes []string, build func(P) (driver.Format, error)) Extension {
	return Extension{
		name: name, summary: summary, params: reflect.TypeFor[P](), matches: suffixes,
		format: func(params any) (driver.Format, error) { return build(params.(P)) },
	}
}

// StoreExtension returns the extension for URLs with one of schemes. build returns the
// store, and the name or glob within it. The location's Path is the text after the host as
// it was typed, since "?" is a wildcard there. An error must not show the password.
func StoreExtension[P any](name, summary string, schemes []string, build func(location *url.URL, params P) (driver.Store, string, error)) Extension {
	return Extension{
		name: name, summary: summary, params: reflect.TypeFor[P](), matches: schemes,
		store: func(location *url.URL, params any) (driver.Store, string, error) { return build(location, params.(P)) },
	}
}

// CompressionExtension returns the extension for the compression that "compress": name asks
// for, and that files whose names end in its suffix have.
func CompressionExtension(name string, c driver.Compression) Extension {
	return Extension{name: name, matches: []string{c.Suffix()}, compression: c}
}
