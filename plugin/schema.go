package plugin

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Table describes one stream of like records: a table, a query's result, a set of files.
type Table struct {
	Name   string `json:"name,omitempty"`
	Schema Schema `json:"schema,omitempty"`

	// Key names the columns that are unique together and never NULL, if any are known.
	// A transformer that changes one of them drops it.
	Key []string `json:"key,omitempty"`

	// Incremental says that only the rows beyond a cursor are read, so they must not
	// replace the target's.
	Incremental bool `json:"incremental,omitempty"`

	// Overlaps says that a run may deliver rows that the run before it delivered.
	// The engine then demands an idempotent sink.
	Overlaps bool `json:"overlaps,omitempty"`
}

// A Schema lists the columns of a [Record], in order. Once in use it is never changed.
type Schema []Column

// Index returns the position of the column called name or, failing that, of the only
// one whose name differs in letter case alone. It returns -1 if there is none.
func (s Schema) Index(name string) int {
	if i := slices.IndexFunc(s, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	alike := func(c Column) bool { return strings.EqualFold(c.Name, name) }
	i := slices.IndexFunc(s, alike)
	if slices.ContainsFunc(s[i+1:], alike) {
		return -1
	}
	return i
}

// Names returns the names of the columns.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.Name
	}
	return names
}

// A Column describes the values at one position of a [Record]. Each limit's zero value
// means no limit.
type Column struct {
	Name string `json:"name"`

	// Kind is what the values are expected to be; [KindNull] expects nothing. A source
	// with loose types may still send a value of another kind, so a writer passes every
	// value through a [Converter] or looks at [Value.Kind].
	Kind    Kind `json:"kind"`
	NotNull bool `json:"notNull,omitempty"`

	// Bits is the width of an integer. For an inferred decimal, 64 says that a float64
	// holds every sampled value; for an inferred float, that some have over 15 digits.
	Bits int `json:"bits,omitempty"`
	// Length is the most characters of a text, or the most bytes of a byte string.
	Length int `json:"length,omitempty"`
	// Precision and Scale are a decimal's digits in all, and after the point.
	// A Scale without a Precision is no limit, but what to expect.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Resolution is the smallest step of a time, timestamp or instant: at most a second.
	Resolution time.Duration `json:"resolution,omitempty"`

	// System and Type are the column's type where it comes from, such as "postgres" and
	// "text[]", so that a like system can create the same.
	System string `json:"system,omitempty"`
	Type   string `json:"type,omitempty"`

	// Override is set when Kind was inferred from a sample: it is the setting that
	// declares another kind. A writer that derives its own column from this one keeps
	// it; a value that does not fit then fails the job with this advice; see [Column.Misfit].
	Override string `json:"override,omitempty"`
}

// A Kind is the type of a [Value].
type Kind uint8

// The kinds. Those from KindDecimal on are held as bytes.
const (
	KindNull      Kind = iota
	KindBool           // true or false
	KindInt            // an int64
	KindUint           // a uint64
	KindFloat32        // an IEEE 754 single
	KindFloat64        // an IEEE 754 double
	KindDate           // a calendar day
	KindTime           // a time of day, to the nanosecond, from 00:00:00 to 24:00:00
	KindTimestamp      // a wall-clock date and time, in no zone
	KindInstant        // a point in time, with the offset in which it was given
	KindDecimal        // an exact number of any size, NaN or an infinity
	KindText           // UTF-8 text
	KindBytes          // a byte string
	KindUUID           // 16 bytes
	KindJSON           // the text of a JSON value
	KindNative         // a value that no other kind holds, as its own system prints it
	kindCount
)

var kindNames = [kindCount]string{
	"null", "bool", "int", "uint", "float32", "float64", "date", "time", "timestamp", "instant",
	"decimal", "text", "bytes", "uuid", "json", "native",
}

func (k Kind) String() string {
	if k >= kindCount {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText accepts a kind's name, in any letter case.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames[:], strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown type %q; use one of %s", text, strings.Join(kindNames[1:], ", "))
	}
	*k = Kind(i)
	return nil
}
