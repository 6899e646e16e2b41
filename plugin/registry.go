package plugin

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
)

// A Factory gives a plugin a name in job files. [ReaderFactory], [TransformerFactory] and
// [WriterFactory] make one from a func that takes the plugin's parameters as a struct P.
//
// Package config decodes a job's "parameter" object into P. A field's key is its name
// with a lower-case first letter, or its tag: `param:"splitPk"`, `param:"path,required"`.
// An embedded struct adds its fields. A `doc:"..."` tag describes the key to users. Use a
// pointer to tell an absent key from a zero, [Secret] for passwords, and
// [encoding.TextUnmarshaler] or [encoding/json.Unmarshaler] for types with a syntax or
// several shapes. A single value is accepted where a list is wanted. An
// `example:"<JSON>"` tag puts the key into starter jobs, and a key whose doc starts with
// "Ignored" is accepted but never decoded.
//
// The func validates without touching the outside, and reports each fault as a
// [ParamError], several through [errors.Join]. It is also called when some keys could not
// be decoded; their fields are then zero.
type Factory struct {
	Name    string
	Summary string
	// Params is the type P.
	Params reflect.Type

	// One of these is set. It calls decode with a *P, and builds the plugin.
	NewReader      func(decode Decoder) (Reader[Record], error)
	NewTransformer func(decode Decoder) (Transformer[Record], error)
	NewWriter      func(decode Decoder) (Writer[Record], error)
}

// A Decoder fills the struct that params points to.
type Decoder func(params any) error

// ReaderFactory returns the factory of a reader.
func ReaderFactory[P any](name, summary string, build func(P) (Reader[Record], error)) Factory {
	return Factory{Name: name, Summary: summary, Params: reflect.TypeFor[P](), NewReader: decoded(build)}
}

// TransformerFactory returns the factory of a transformer.
func TransformerFactory[P any](name, summary string, build func(P) (Transformer[Record], error)) Factory {
	return Factory{Name: name, Summary: summary, Params: reflect.TypeFor[P](), NewTransformer: decoded(build)}
}

// WriterFactory returns the factory of a writer.
func WriterFactory[P any](name, summary string, build func(P) (Writer[Record], error)) Factory {
	return Factory{Name: name, Summary: summary, Params: reflect.TypeFor[P](), NewWriter: decoded(build)}
}

func decoded[P, Plugin any](build func(P) (Plugin, error)) func(Decoder) (Plugin, error) {
	return func(decode Decoder) (none Plugin, err error) {
		var params P
		if err := decode(&params); err != nil {
			return none, err
		}
		return build(params)
	}
}

// A Registry is the set of plugins that job files may name. The zero value is empty.
type Registry struct {
	factories map[string]Factory
}

// NewRegistry returns a registry of the factories. A repeated name is an error.
func NewRegistry(factories ...Factory) (Registry, error) {
	r := Registry{make(map[string]Factory, len(factories))}
	for _, f := range factories {
		if _, taken := r.factories[f.Name]; taken {
			return Registry{}, fmt.Errorf("two plugins are called %q", f.Name)
		}
		r.factories[f.Name] = f
	}
	return r, nil
}

// Lookup returns the factory called name.
func (r Registry) Lookup(name string) (Factory, bool) {
	f, ok := r.factories[name]
	return f, ok
}

// Names returns the names of all factories, sorted.
func (r Registry) Names() []string { return slices.Sorted(maps.Keys(r.factories)) }

// A ParamError is a fault in a plugin's parameters.
type ParamError struct {
	// Key is the path below "parameter", such as "column[2].type".
	Key string
	Err error
}

// BadParam returns a [ParamError] whose cause is formatted as by [fmt.Errorf].
func BadParam(key, format string, args ...any) error {
	return &ParamError{Key: key, Err: fmt.Errorf(format, args...)}
}

func (e *ParamError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *ParamError) Unwrap() error { return e.Err }

// A Secret is text that prints, logs and marshals masked. Convert it to a string to use it.
type Secret string

const masked = "******"

// Format implements [fmt.Formatter].
func (Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, masked) }

// LogValue implements [slog.LogValuer].
func (Secret) LogValue() slog.Value { return slog.StringValue(masked) }

// MarshalText implements [encoding.TextMarshaler].
func (Secret) MarshalText() ([]byte, error) { return []byte(masked), nil }
