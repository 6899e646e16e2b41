package jsonl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

const (
	maxColumns = 16384

	// system marks the columns whose values come with their own kinds, so that a string
	// among numbers is written as a string again.
	system = "json"
)

// A sighting is what the sample has shown of one column.
type sighting struct {
	name             string
	classes          class
	strings, numbers infer.Sample
	// nonFinite: there are strings, but only those that stand for NaN and the infinities.
	nonFinite bool
	// marked: some value has the jsonMark.
	marked bool
}

func (s *sighting) observe(t *token) {
	switch t.class {
	case classString:
		s.nonFinite = isNonFinite(t.text) && (s.nonFinite || s.classes&classString == 0)
		if t.onlyLooksLikeBytes() {
			s.strings.Observe(t.raw) // which is text
		} else {
			s.strings.Observe(t.text)
		}
	case classNested:
		s.marked = s.marked || bytes.HasSuffix(t.raw, []byte(jsonMark))
	case classNumber:
		// Inference takes 1e5 for a code, as it may be in CSV.
		if e := bytes.IndexAny(t.text, "eE") + 1; e > 0 && t.text[e]-'0' <= 9 {
			s.numbers.Observe(slices.Concat(t.text[:e], []byte("+"), t.text[e:]))
		} else {
			s.numbers.Observe(t.text)
		}
	}
	s.classes |= t.class
}

func isNonFinite(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// column infers the type. A string is never taken for a number or a boolean.
func (s *sighting) column(options driver.ReadOptions) plugin.Column {
	seen := new(infer.Sample)
	switch kind := s.strings.Kind(); {
	case s.classes == classNumber:
		seen = &s.numbers
	case s.classes == classNumber|classString && s.nonFinite:
		seen = &s.numbers
		seen.Observe([]byte("NaN"))
	case s.classes == classBool:
		seen.Observe([]byte("true"))
	case s.classes == classString && (kind >= plugin.KindDate && kind <= plugin.KindInstant || kind == plugin.KindUUID || kind == plugin.KindBytes):
		seen = &s.strings
	}
	c := seen.Column(options, s.name)
	if _, declared := options.Declared(s.name); !declared && s.classes&classNested != 0 {
		c.Kind = plugin.KindJSON
	}
	if !s.marked {
		c.System = system
	}
	return c
}

// A sample is the first rows of the files.
type sample struct {
	picker    *picker // nil for every member
	sightings []*sighting
	byName    map[string]*sighting
	scanner   scanner

	rows, bytes int64 // that are left to take
	good        bool
	fault       error // the first, in case no row is good
}

var errEnough = errors.New("the sample is complete")

// inferSchema returns the columns of the rows at root: fields, or else all their members in the
// order in which they appear.
func inferSchema(ctx context.Context, files []*driver.Input, root []string, fields []field, options driver.ReadOptions) (plugin.Schema, error) {
	s := &sample{byName: map[string]*sighting{}, rows: options.SampleRows, bytes: options.SampleBytes}
	if fields != nil {
		s.picker = newPicker(fields)
	}
	for _, f := range fields {
		s.sightings = append(s.sightings, &sighting{name: f.name})
	}
	var buf []byte
	for _, in := range files {
		err := findRows(ctx, in, driver.Range{}, root, &buf, func(text []byte, line int64, fault error) error {
			if fault == nil {
				fault = s.observe(text)
			}
			if s.good = s.good || fault == nil; !s.good && s.fault == nil {
				s.fault = fmt.Errorf("%s: line %d: %w", in.Name, line, fault)
			}
			if len(s.sightings) > maxColumns {
				return fmt.Errorf("its rows have more than %d different members", maxColumns)
			}
			if s.rows, s.bytes = s.rows-1, s.bytes-int64(len(text)); s.rows <= 0 || s.bytes <= 0 {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.Name, err)
		}
	}
	if fields == nil {
		for _, name := range slices.Sorted(maps.Keys(options.Types)) {
			if name != "*" {
				s.sighting([]byte(name))
			}
		}
	}
	if len(s.sightings) == 0 {
		return nil, cmp.Or(s.fault, fmt.Errorf(`%s has no rows with members, so it has no columns; to take it for an empty table, declare them in "types"`, files[0].Name))
	}
	schema := make(plugin.Schema, len(s.sightings))
	for i, seen := range s.sightings {
		schema[i] = seen.column(options)
	}
	return schema, nil
}

func (s *sample) sighting(name []byte) *sighting {
	seen := s.byName[string(name)]
	if seen == nil {
		seen = &sighting{name: string(name)}
		s.byName[seen.name], s.sightings = seen, append(s.sightings, seen)
	}
	return seen
}

// observe takes in a row, unless it is broken.
func (s *sample) observe(text []byte) error {
	var t token
	scan := &s.scanner
	for scan.open(text, '{'); scan.more(); scan.readValue(&t) {
		scan.readName()
	}
	if scan.err != nil {
		return scan.err
	}
	if s.picker != nil {
		return s.picker.pickRow(text, func(i int, t *token) error {
			s.sightings[i].observe(t)
			return nil
		})
	}
	for scan.open(text, '{'); len(s.sightings) <= maxColumns && scan.more(); {
		seen := s.sighting(scan.readName())
		scan.readValue(&t)
		seen.observe(&t)
	}
	return nil
}

// isRejectsFile reports whether the first row of in is a line of a job's rejects file.
func isRejectsFile(ctx context.Context, in *driver.Input) bool {
	var names []string
	// A fault here is met again, and reported, in taking the sample.
	_ = findRows(ctx, in, driver.Range{}, nil, new([]byte), func(text []byte, _ int64, _ error) error {
		var s scanner
		for s.open(text, '{'); s.more(); s.readValue(new(token)) {
			if name := string(s.readName()); name != "table" && name != "column" {
				names = append(names, name)
			}
		}
		return errEnough
	})
	always := []string{"task", "position", "stage", "cause"}
	return len(names) >= len(always) && slices.Equal(names[:len(always)], always) &&
		!slices.ContainsFunc(names[len(always):], func(name string) bool { return name != "record" && name != "raw" && name != "rawBase64" })
}
