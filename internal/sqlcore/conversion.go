package sqlcore

import (
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// checkConversions finds the field of each column that is written, and checks that it can be converted.
func (s *sink) checkConversions(r *route) error {
	t, names := r.target, columnNames(r.matched)
	r.fields = make([]int, len(t.load.Columns))
	for i, c := range t.load.Columns {
		r.fields[i] = slices.Index(names, c.Name)
		conversion := s.conversion(r, i)
		from, to := conversion.From, conversion.To
		if s.noZone != nil && needsZone(from.Kind, to.Kind) {
			return fmt.Errorf("column %s: a time zone is needed to make %s values of %s ones, and %w; name one in common.column.timeZone", c.Name, to.Kind, from.Kind, s.noZone)
		}
		if slices.Contains(t.load.Key, c.Name) && !to.NotNull && !from.NotNull {
			t.repeats = true
		}
		if _, err := plugin.NewConverter(conversion); err != nil {
			return err
		}
	}
	return nil
}

// conversion says how a route's values become those of the load's column at index.
func (s *sink) conversion(r *route, index int) plugin.Conversion {
	t, c := r.target, &r.target.load.Columns[index]
	from, to := r.source.Schema[r.fields[index]], c.Column
	to.NotNull = to.NotNull && !c.FillsNull
	if t.Loose {
		to = unlimited(to)
		if from.System == to.System && from.Type == to.Type && from.Kind == to.Kind {
			to.Kind = plugin.KindNull
		}
	}
	if t.Receive != nil {
		to = t.Receive(from, to)
	}
	if t.Created {
		to.Override = from.Override
	}
	if slices.Contains(t.load.Key, c.Name) && !to.NotNull && !from.NotNull {
		// NULL conflicts with nothing, so the row would be added by every attempt.
		to.NotNull = s.mode == database.Upsert && !s.dataX
	}
	return plugin.Conversion{From: from, To: to, Formats: s.env.Formats, Round: s.round && to.Override == "", EpochMillis: s.dataX}
}

// unlimited returns a column without the sizes that a loose database does not enforce.
func unlimited(c plugin.Column) plugin.Column {
	c.Length, c.Precision = 0, 0
	return c
}

// newBatch returns the batch of one transaction.
func (s *sink) newBatch(r *route) (*Batch, error) {
	b := &Batch{columns: make([]converter, len(r.fields)), row: make([]plugin.Value, len(r.fields)), special: r.target.Special, round: s.round}
	for i, field := range r.fields {
		conversion := s.conversion(r, i)
		c, err := plugin.NewConverter(conversion)
		if err != nil {
			return nil, err
		}
		kind := conversion.To.Kind
		isNumber := kind >= plugin.KindInt && kind <= plugin.KindFloat64 || kind == plugin.KindDecimal
		b.columns[i] = converter{c, field, &r.target.load.Columns[i], s.emptyAsNull && isNumber, conversion.To.Override}
	}
	return b, nil
}
