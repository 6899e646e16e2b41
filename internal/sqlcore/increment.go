package sqlcore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A position is how far one relation has been read.
type position struct {
	Column string `json:"column"`
	// At is the greatest value so far, or nil if there has been none.
	At *literal `json:"at,omitempty"`

	// Ties and Nulls are the rows delivered whose column was At, or NULL. More of either
	// may yet appear. They are kept only if Layout, a hash of the table's columns, is set.
	Layout uint64 `json:"layout,omitempty,string"`
	Ties   rowSet `json:"ties,omitzero"`
	Nulls  rowSet `json:"nulls,omitzero"`
}

// An increment is the part of a relation that one run reads.
type increment struct {
	column Column

	// From is the lower bound, or nil for the first run.
	From *literal `json:"from,omitempty"`
	Old  position `json:"old"`
	New  position `json:"new"`

	// Overlaps says that the rows at From, and those with NULL, are all read again.
	Overlaps bool `json:"overlaps,omitempty"`
}

// A cursor holds the position of each relation, by its name.
type cursor struct {
	Version   int                 `json:"v"`
	Positions map[string]position `json:"positions"`
}

type sourceMemo struct {
	Version    int                   `json:"v"`
	Increments map[string]*increment `json:"increments"`
}

// cursorNames returns the name under which each relation's position is kept. It leaves
// out the server's address, which may change from run to run, unless it is needed.
func (s *source) cursorNames() []string {
	names := make([]string, len(s.relations))
	taken := map[string]int{}
	for i, r := range s.relations {
		name := r.table.Name.String()
		if len(s.snapshots) > 1 {
			name = r.Label + " " + name
		}
		if taken[name]++; taken[name] > 1 || !r.inCatalog() {
			name += "#" + strconv.Itoa(taken[name])
		}
		names[i] = name
	}
	return names
}

func (s *source) openIncrements(ctx context.Context, config database.Incremental) error {
	if !s.env.Stateful {
		return errors.New("an incremental read keeps its cursor in the job's state, and this job has none; set state")
	}
	var last cursor
	var planned sourceMemo
	if s.env.Memo != nil {
		if err := decode(s.env.Memo, &planned); err != nil {
			return fmt.Errorf("the reader's part of the plan: %w", err)
		}
	} else if s.env.Cursor != nil {
		if err := decode(s.env.Cursor, &last); err != nil {
			return fmt.Errorf("the stored cursor: %w", err)
		}
	}
	names := s.cursorNames()
	return s.eachRelation(ctx, func(ctx context.Context, i int, r *relation) error {
		column, err := r.orderedColumn(config.Column)
		if err != nil {
			return fmt.Errorf("incremental: %w", err)
		}
		if s.env.Memo != nil {
			if r.increment = planned.Increments[names[i]]; r.increment == nil {
				return fmt.Errorf("the list of tables has %w", plugin.ErrChanged)
			}
			r.increment.column = column
		} else {
			r.increment = &increment{column: column, Old: last.Positions[names[i]]}
			if err := r.with(ctx, func(c Conn) error { return r.advance(ctx, c, config, s.env.Logger) }); err != nil {
				return fmt.Errorf("incremental: %w", err)
			}
		}
		r.out.Incremental, r.out.Overlaps = true, r.increment.Overlaps
		in := r.increment
		if in.Overlaps && in.New.Layout != 0 {
			s.env.Logger.Warn("the rows at the stored cursor can no longer be recognised, since the table's columns or a very large tie have changed; they are read again", "table", r.out.Name)
		}
		if in.New.Ties.summarized() || in.New.Nulls.summarized() {
			s.env.Logger.Warn("too many rows share the cursor's last value, or have none, to remember each; if more join them, the next run needs a writer that upserts",
				"table", r.out.Name, "column", column.Name, "limit", mostRemembered)
		}
		return nil
	})
}

// advance fixes the increment's bounds, and notes the rows that lie on them.
func (r *relation) advance(ctx context.Context, c Conn, config database.Incremental, logger *slog.Logger) (err error) {
	in, column := r.increment, r.increment.column
	if in.Old.Column != "" && in.Old.Column != column.Name {
		return fmt.Errorf("the stored cursor is on column %s, not %s; remove the job's state to read everything again", in.Old.Column, column.Name)
	}
	in.New = position{Column: column.Name, At: in.Old.At}
	if in.From, err = lookBack(column, in.Old.At, config); err != nil {
		return err
	}

	f, name := r.filter(), r.Quote(column.Name)
	if in.Old.At != nil {
		f.and(f.compare(column, ">", *in.Old.At))
	}
	query := r.selectFrom("MAX("+name+")", f)
	if r.Offset != nil { // not every type has a MAX
		f.and(name + " IS NOT NULL")
		query = r.selectFrom(name, f) + " ORDER BY " + name + " DESC " + r.Offset(0)
	}
	greatest, err := firstRow(ctx, c, query, f)
	if err != nil {
		return err
	}
	looksBack := config.Lookback > 0 || config.LookbackCount > 0
	if greatest != nil {
		in.New.At = &greatest[0]
	}
	if greatest != nil && !looksBack && r.Uncommitted != nil {
		if err := r.awaitCommits(ctx, c, logger); err != nil {
			return err
		}
	}

	switch unique := func(key []string) bool { return slices.Equal(key, []string{column.Name}) }; {
	case looksBack || r.table.View:
		// A view's rows cannot be recognised, since it may compute them anew each time.
		in.Overlaps = true
		return nil
	case column.NotNull && slices.ContainsFunc(r.table.keys(), unique):
		return nil
	default:
		return r.rememberEdges(ctx, c)
	}
}

// lookBack returns the lower bound of a run whose cursor is at.
func lookBack(column Column, at *literal, config database.Incremental) (*literal, error) {
	kind := column.Kind
	isTime := kind == plugin.KindDate || kind == plugin.KindTimestamp || kind == plugin.KindInstant
	isCount := kind == plugin.KindInt || kind == plugin.KindUint || kind == plugin.KindDecimal
	switch {
	case config.Lookback < 0 || config.LookbackCount < 0:
		return nil, errors.New("the lookback is negative")
	case config.Lookback > 0 && isCount:
		return nil, fmt.Errorf("column %s holds numbers, so its lookback is a number, not a duration", column.Name)
	case config.LookbackCount > 0 && isTime:
		return nil, fmt.Errorf("column %s holds times, so its lookback is a duration such as 5m, not a number", column.Name)
	case at == nil || config.Lookback == 0 && config.LookbackCount == 0:
		return at, nil
	}
	if config.LookbackCount > 0 {
		if n, err := strconv.ParseInt(at.Text, 10, 64); err == nil {
			n = max(n, math.MinInt64+config.LookbackCount) - config.LookbackCount
			return &literal{plugin.KindInt, strconv.FormatInt(n, 10)}, nil
		}
		if n, err := strconv.ParseUint(at.Text, 10, 64); err == nil {
			return &literal{plugin.KindUint, strconv.FormatUint(n-uint64(config.LookbackCount), 10)}, nil
		}
		return nil, fmt.Errorf("the cursor %q is no integer, so nothing can be taken from it", at.Text)
	}
	for _, kind := range []plugin.Kind{plugin.KindDate, plugin.KindTimestamp, plugin.KindInstant} {
		v, ok := plugin.Parse(kind, []byte(at.Text))
		if !ok {
			continue
		}
		// Whole seconds, so that no column has to round the bound.
		switch t := v.Time().Add(-config.Lookback).Truncate(time.Second); {
		case kind == plugin.KindDate:
			v = plugin.Date(t)
		case at.Kind == plugin.KindInstant:
			v = plugin.Instant(t)
		default: // as text, this sorts before the other spellings of the same time
			v = plugin.Timestamp(t)
		}
		return &literal{at.Kind, v.String()}, nil
	}
	return nil, fmt.Errorf("the cursor %q is no date or time, so no duration can be taken from it", at.Text)
}

// restrict narrows f to the increment, less the rows that readEdges reads.
func (in *increment) restrict(f *filter) {
	if in.New.At == nil {
		f.and("1 = 0")
		return
	}
	lower, upper := ">", "<="
	if in.New.Layout != 0 {
		upper = "<"
	} else if in.Overlaps {
		lower = ">="
	}
	if in.From != nil {
		f.and(f.compare(in.column, lower, *in.From))
	}
	f.and(f.compare(in.column, upper, *in.New.At))
}

func (s *source) cursor() []byte {
	next := cursor{Positions: map[string]position{}}
	if s.env.Cursor != nil { // a table that this run does not read keeps its position
		_ = json.Unmarshal(s.env.Cursor, &next)
	}
	next.Version = formatVersion
	for i, name := range s.cursorNames() {
		next.Positions[name] = s.relations[i].increment.New
	}
	data, _ := json.Marshal(next) // it holds nothing that JSON cannot
	return data
}

func (s *source) memo() ([]byte, error) {
	memo := sourceMemo{formatVersion, map[string]*increment{}}
	for i, name := range s.cursorNames() {
		memo.Increments[name] = s.relations[i].increment
	}
	return json.Marshal(memo)
}
