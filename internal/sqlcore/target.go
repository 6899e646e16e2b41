package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A target is one table that is written.
type target struct {
	*server
	plan

	// spellings are the names that it may have, and name the one that it has or will get.
	spellings []Name
	name      Name
	// table is nil while it does not exist.
	table *Table
	// staging names its staging table, in case it has one.
	staging string
	// renamed says that this process has given the staging table the target's name.
	renamed bool

	routes []*route
	load   Load
	// repeats says that a row which is written twice may be stored twice, in spite of the mode.
	repeats bool

	// depth is the length of the longest chain of foreign keys from it to other targets.
	// cyclic says that a chain leads back to where it has been.
	depth  int
	cyclic bool
}

// A plan is what a run decides about a target once, in Prepare.
type plan struct {
	Via way `json:"via,omitempty"`
	// Created says that the run makes the table from the source's columns.
	Created bool `json:"created,omitempty"`
	// Made says that it has done so, under the table's own name.
	Made bool `json:"made,omitempty"`
	// LateKey is the primary key that the table gets after its rows.
	LateKey []string `json:"lateKey,omitempty"`
}

// A way is how rows reach their table.
type way string

const (
	direct way = ""
	// byCopy fills a staging table, whose rows Post copies.
	byCopy way = "copy"
	// byRename fills a new table under a staging name, which Post changes.
	byRename way = "rename"
)

// A route leads one table of the source to its target.
type route struct {
	source plugin.Table
	target *target
	// matched holds the column of each field. fields holds the field of each column that
	// is written.
	matched []Column
	fields  []int
	order   plugin.Order
}

func (t *target) stagingName() Name { return Name{t.name.Schema, t.staging} }

// inferred reports whether a column of the source has a type that was guessed.
func (t *target) inferred() bool {
	return slices.ContainsFunc(t.routes[0].source.Schema, func(c plugin.Column) bool { return c.Override != "" })
}

// findTargets decides which table each of the source's goes to, and looks them up.
func (s *sink) findTargets(ctx context.Context) error {
	var named []*target
	byName := false
	for _, shard := range s.shards {
		entries, err := expandTables(shard.table)
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			entries = []string{"*"}
		}
		for _, entry := range entries {
			schema, _, isGlob := shard.parseGlob(entry)
			if !isGlob {
				named = append(named, &target{server: shard.server, spellings: shard.spellings(entry)})
				continue
			}
			if len(s.shards) > 1 {
				return errors.New("a writer with several databases must name the tables of each")
			}
			if named, err = s.namesakes(shard.server, schema); err != nil {
				return err
			}
			byName = true
			break
		}
	}
	if len(named) != 1 && len(named) != len(s.sources) {
		return fmt.Errorf("the writer names %d tables and the source has %d; name one for all, one for each, or none", len(named), len(s.sources))
	}
	s.targets = named
	if err := s.lookUp(ctx); err != nil {
		return err
	}

	s.targets = nil
	found := map[place]*target{}
	for i, source := range s.sources {
		t := named[i%len(named)]
		if at := (place{t.server, t.name}); found[at] != nil {
			if t = found[at]; byName && t.routes[0].source.Name != source.Name {
				return fmt.Errorf("the source's tables %s and %s would both go to %s; give the writer a list of tables", t.routes[0].source.Name, source.Name, t.name)
			}
		} else {
			t.staging = ownName(s.env.RunID, strconv.Itoa(len(s.targets)))
			found[at], s.targets = t, append(s.targets, t)
		}
		r := &route{source: source, target: t}
		s.routes, t.routes = append(s.routes, r), append(t.routes, r)
	}
	return nil
}

// namesakes returns, for each table of the source, a target of the same name.
func (s *sink) namesakes(server *server, schema string) ([]*target, error) {
	targets := make([]*target, len(s.sources))
	for i, source := range s.sources {
		if source.Name == "" {
			return nil, errors.New("the source has no name to give the table; name the writer's table")
		}
		name := Name{schema, source.Name}
		if from, table, ok := strings.Cut(source.Name, "."); ok && schema == "" && server.CreateSchema != nil && source.Schema[0].System == server.System {
			name = Name{from, table}
		}
		lower := Name{name.Schema, strings.ToLower(name.Table)}
		targets[i] = &target{server: server, spellings: slices.Compact([]Name{name, lower})}
	}
	return targets, nil
}

// lookUp asks the catalog about every target.
func (s *sink) lookUp(ctx context.Context) error {
	return s.eachServer(func(server *server, targets []*target) error {
		spellings := make([][]Name, len(targets))
		for i, t := range targets {
			spellings[i] = t.spellings
		}
		return server.with(ctx, func(c Conn) error {
			tables, err := inspectAny(ctx, c, spellings)
			for i, table := range tables {
				t := targets[i]
				if t.table, t.name = table, t.spellings[0]; table != nil {
					t.name = table.Name
				}
			}
			return err
		})
	})
}

// bind looks up the tables that the rows are loaded into, and fits the source to them.
func (s *sink) bind(ctx context.Context) error {
	err := s.eachServer(func(server *server, targets []*target) error {
		spellings := make([][]Name, len(targets))
		for i, t := range targets {
			if spellings[i] = []Name{t.name}; t.Via != direct {
				spellings[i] = []Name{t.stagingName()}
			}
			if t.Via == byRename { // Post may have renamed it already
				spellings[i] = append(spellings[i], t.name)
			}
		}
		return server.with(ctx, func(c Conn) error {
			tables, err := inspectAny(ctx, c, spellings)
			for i, table := range tables {
				if t := targets[i]; table == nil || t.Via == byCopy && t.table == nil {
					return fmt.Errorf("table %s, or its staging table, is gone: the target has %w", t.name, plugin.ErrChanged)
				}
				targets[i].load.Table = table
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	err = s.eachTarget(func(t *target) error {
		loaded := t.load.Table
		if t.Via != byCopy {
			t.table = loaded
		}
		err := s.match(t, t.table)
		t.load.Table = loaded
		return err
	})
	s.order()
	return err
}
