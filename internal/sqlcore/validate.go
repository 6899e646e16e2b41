package sqlcore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin/database"
)

// validate checks all that can be checked of the targets, and plans how rows reach them.
// Before preSql has run, it passes over the tables that preSql may define.
func (s *sink) validate(ctx context.Context, beforePreSQL bool) error {
	settled := map[*target]bool{}
	for _, t := range s.targets {
		if beforePreSQL && t.definedBy(s.pre) {
			continue
		}
		settled[t] = true
		if t.table == nil && !s.create {
			return t.with(ctx, func(c Conn) error {
				return fmt.Errorf("%w (createTable makes a missing table)", missingTable(ctx, c, t.server, t.name))
			})
		}
	}
	if _, err := expand(slices.Concat(s.pre, s.post), s.targets); err != nil {
		return err
	}
	if err := s.findMissingTypes(ctx); err != nil {
		return err
	}
	err := s.eachTarget(func(t *target) (err error) {
		if !settled[t] {
			return nil
		}
		table := t.table
		if table == nil {
			t.Created = true
			if table, err = s.design(t); err != nil {
				return err
			}
		}
		if err := s.match(t, table); err != nil {
			return err
		}
		return s.checkGuarantees(t, table)
	})
	if err != nil {
		return err
	}
	s.rank()
	if err := s.planWays(ctx, settled); err != nil {
		return err
	}
	s.order()
	return s.eachServer(func(server *server, targets []*target) error {
		var loads []*Load
		for _, t := range targets {
			if load := t.load; settled[t] && t.table != nil {
				load.Mode = s.mode
				loads = append(loads, &load)
			}
		}
		if server.Check == nil || len(loads) == 0 {
			return nil
		}
		return server.with(ctx, func(c Conn) error { return server.Check(ctx, c, loads) })
	})
}

// checkGuarantees refuses a table that cannot give what the job asks for.
func (s *sink) checkGuarantees(t *target, table *Table) error {
	if s.env.Durable && table.Volatile != "" {
		return fmt.Errorf("%s, so a crash of the server would lose rows that the job's state counts as written; run the job without state", table.Volatile)
	}
	if s.mode != database.Refresh {
		return nil
	}
	if table.NoRollback != "" {
		return fmt.Errorf("refresh needs a transaction, and %s", table.NoRollback)
	}
	refreshed := func(name Name) bool {
		return slices.ContainsFunc(s.targets, func(other *target) bool { return other.server == t.server && other.name == name })
	}
	// A trigger or a rule is taken to put new rows into the heirs, as in partitioning by hand.
	for _, heir := range table.Heirs {
		if !refreshed(heir) && !table.NoBulk && !table.Columns[0].FillsNull {
			return fmt.Errorf("refresh would delete the rows of %s, which inherits from it; refresh both tables in one job, or use upsert", heir)
		}
	}
	for _, k := range table.ForeignKeys {
		if k.Parent == table.Name && !refreshed(k.Child) {
			return fmt.Errorf("refresh would delete the rows that %s (%s) refers to; refresh both tables in one job, or use upsert", k.Child, strings.Join(k.Columns, ", "))
		}
	}
	return nil
}

// planWays stages every target or none, so that a job's rows appear together and its
// report is true.
func (s *sink) planWays(ctx context.Context, settled map[*target]bool) error {
	allNew, worthIt, cyclic := true, false, false
	for _, t := range s.targets {
		if t.Via, t.LateKey = direct, nil; settled[t] && t.table == nil {
			worthIt = worthIt || t.inferred() || s.lateKey(t) != nil
		} else {
			allNew = false
		}
		cyclic = cyclic || t.cyclic
	}
	refused, err := s.cannotCreate(ctx, func(t *target) bool { return s.mode == database.Refresh || cyclic || t.table == nil && settled[t] })
	if err != nil {
		return err
	}
	undoable := !slices.ContainsFunc(s.targets, func(t *target) bool { return t.table != nil && t.table.NoRollback != "" })
	staged := s.mode == database.Refresh || allNew && worthIt || cyclic && undoable && refused == nil
	if refused != nil && (staged || refused.table == nil) {
		return fmt.Errorf("table %s: the job must create a table for it, or a staging table beside it, and this user may not", refused.name)
	}
	for _, t := range s.targets {
		switch {
		case !staged || !settled[t]:
		case t.table == nil:
			t.Via, t.LateKey = byRename, s.lateKey(t)
		default:
			t.Via = byCopy
		}
	}
	return nil
}

// cannotCreate returns the first of some targets beside which no table may be created, or nil.
func (s *sink) cannotCreate(ctx context.Context, among func(*target) bool) (refused *target, err error) {
	err = s.eachServer(func(server *server, targets []*target) error {
		asked := map[string]bool{}
		for _, t := range targets {
			if server.MayCreate == nil || refused != nil || !among(t) || asked[t.name.Schema] {
				continue
			}
			asked[t.name.Schema] = true
			err := server.with(ctx, func(c Conn) error {
				may, err := server.MayCreate(ctx, c, t.name)
				if !may {
					refused = t
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return refused, err
}

// lateKey returns the key of a new table if it is better added after the rows, and no row
// can break it.
func (s *sink) lateKey(t *target) []string {
	key := t.load.Table.PrimaryKey
	if !t.KeyAfterLoad || s.merges() || !subset(t.load.Unique, key) {
		return nil
	}
	return key
}
