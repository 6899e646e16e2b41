package stream

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/sluice-etl/sluice/plugin"
)

// Factories returns DataX's streamreader and streamwriter.
func Factories() []plugin.Factory {
	return []plugin.Factory{
		plugin.ReaderFactory("streamreader", "Makes up records from constants, counters and random values.", newStreamReader),
		plugin.WriterFactory("streamwriter", "Prints records to standard output or a file, or drops them.", newStreamWriter),
	}
}

type readerParams struct {
	Column           []columnParams `param:"column,required" doc:"The columns to make." example:"[{\"type\":\"string\",\"value\":\"hello\"},{\"type\":\"long\",\"random\":\"1,100\"}]"`
	SliceRecordCount int64          `param:"sliceRecordCount,required" doc:"How many records each channel makes." example:"10"`
}

type streamReader struct {
	perTask    int64
	constants  plugin.Record // with NULL in the generated columns
	generators []generator
}

// A generator makes the values of one column that is not constant.
type generator struct {
	column int
	next   nextValue
}

// nextValue returns the value of the record with the given index.
type nextValue func(index int64, s *scratch) (plugin.Value, error)

// scratch is what the generators of one attempt share.
type scratch struct {
	random *rand.Rand
	text   []byte
}

func newStreamReader(p readerParams) (plugin.Reader[plugin.Record], error) {
	r := &streamReader{perTask: p.SliceRecordCount}
	var faults []error
	if p.SliceRecordCount < 0 {
		faults = append(faults, plugin.BadParam("sliceRecordCount", "cannot be negative"))
	}
	schema := make(plugin.Schema, len(p.Column))
	values := make([]plugin.Value, len(p.Column))
	for i, params := range p.Column {
		column, err := params.compile()
		if fault, ok := errors.AsType[*plugin.ParamError](err); ok {
			fault.Key = fmt.Sprintf("column[%d].%s", i, fault.Key)
			faults = append(faults, fault)
		}
		schema[i], values[i] = plugin.Column{Name: params.Name, Kind: column.kind}, column.constant
		if params.Name == "" {
			schema[i].Name = fmt.Sprintf("column%d", i+1)
		}
		if column.next != nil {
			r.generators = append(r.generators, generator{i, column.next})
		}
	}
	r.constants = plugin.NewRecord(schema, values...)
	return r, errors.Join(faults...)
}

func (r *streamReader) Open(_ context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	// Random values come from the run's id, so that a retry makes the same ones.
	seed := fnv.New64()
	_, _ = seed.Write([]byte(env.RunID))
	return plugin.Source[plugin.Record]{
		Tables:     []plugin.Table{{Schema: r.constants.Schema()}},
		Repeatable: true,
		Split: func(_ context.Context, want int) ([]plugin.Split, error) {
			if r.perTask > math.MaxInt64/int64(want) {
				return nil, fmt.Errorf("%d channels cannot make %d records each; lower sliceRecordCount", want, r.perTask)
			}
			return splitEvenly(r.perTask*int64(want), int64(want)), nil
		},
		Read: func(_ context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
			first, end, err := parseSplit(task.Split)
			if err != nil {
				return err
			}
			return r.read(first, end, &scratch{random: rand.New(rand.NewPCG(seed.Sum64(), uint64(first)))}, out)
		},
	}, nil
}

func (r *streamReader) read(first, end int64, s *scratch, out plugin.Sender[plugin.Record]) error {
	for i := first; i < end; i++ {
		rec := out.Next()
		rec.CopyFrom(&r.constants)
		for _, g := range r.generators {
			v, err := g.next(i, s)
			if err != nil {
				return fmt.Errorf("column %d, record %d: %w", g.column+1, i+1, err)
			}
			rec.Set(g.column, v)
		}
		if err := out.Emit(); err != nil {
			return err
		}
	}
	return nil
}
