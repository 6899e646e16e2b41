package verify

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
)

// A comparison is the state of one Run, over all its passes.
type comparison struct {
	Options
	formats  plugin.Formats
	channels int
	rounds   bool // the writer does, so the source's values are rounded too
	// The seed is new in each run, so that no two tables can be made to collide.
	seed         maphash.Seed
	unrepeatable [2]bool

	pending []plugin.Table    // the source's tables in this pass, until they are matched
	tables  [2][]plugin.Table // as the first pass found them; the sides agree in their indexes
	routes  []route           // by table
	targets []*pair
}

// A route says where the records of one of the job's tables are added up.
type route struct {
	*pair
	// fields holds, for each column of the pair, its position in the table's records.
	fields []int
}

// A pair is one table of the target, with all the sources that are written to it.
type pair struct {
	name    string
	columns []columnPair
	key     []int // positions in columns

	mu sync.Mutex
	// rows counts each side. balances holds the source's checksums less the target's:
	// one for each column, and last the one for whole rows.
	rows     [2]int64
	balances []uint64
	search
}

func (p *pair) equal() bool {
	return p.rows[source] == p.rows[target] && p.balances[len(p.columns)] == 0
}

// match pairs the target's tables with the source's or, in a later pass, checks them.
func (c *comparison) match(targets []plugin.Table) error {
	tables := [2][]plugin.Table{c.pending, targets}
	if c.routes != nil {
		for s := range tables {
			if !slices.EqualFunc(c.tables[s], tables[s], func(a, b plugin.Table) bool {
				return a.Name == b.Name && slices.Equal(a.Schema.Names(), b.Schema.Names())
			}) {
				return errors.New("the tables have changed meanwhile")
			}
		}
		return nil
	}
	if len(targets) != len(c.pending) {
		return fmt.Errorf("%d tables were read back for the source's %d", len(targets), len(c.pending))
	}
	c.tables, c.seed = tables, maphash.MakeSeed()
	firsts := map[string]int{}
	for i, written := range targets {
		from := c.pending[i]
		if len(from.Schema) == 0 || len(from.Schema) != len(written.Schema) {
			return fmt.Errorf("the columns %q were read back for the source's %q", written.Schema.Names(), from.Schema.Names())
		}
		first, shared := firsts[written.Name]
		if !shared {
			first, firsts[written.Name] = i, i
		}
		fields, err := positions(written.Schema, targets[first].Schema.Names())
		if err != nil {
			return fmt.Errorf("the sources of %s have different columns: %w", written.Name, err)
		}
		if shared {
			c.routes = append(c.routes, route{c.routes[first].pair, fields})
			continue
		}
		p, err := c.newPair(from, written)
		if err != nil {
			return err
		}
		c.routes, c.targets = append(c.routes, route{p, fields}), append(c.targets, p)
	}
	for _, p := range c.targets {
		p.sample = newSample(c.memory / 4 / len(c.targets))
	}
	return nil
}

// positions finds the named columns.
func positions(schema plugin.Schema, names []string) ([]int, error) {
	found := make([]int, len(names))
	for i, name := range names {
		if found[i] = i; i < len(schema) && schema[i].Name == name {
			continue // even if another has that name too
		}
		if found[i] = schema.Index(name); found[i] < 0 {
			return nil, fmt.Errorf("there is no column %q among %q", name, schema.Names())
		}
	}
	return found, nil
}

func (c *comparison) newPair(from, written plugin.Table) (p *pair, err error) {
	p = &pair{name: written.Name, balances: make([]uint64, len(written.Schema)+1)}
	for i, column := range written.Schema {
		p.columns = append(p.columns, newColumnPair(from.Schema[i], column))
	}
	switch {
	case c.MaxKeys < 0:
	case len(c.Key) > 0:
		p.key, err = positions(from.Schema, c.Key)
	case len(from.Key) > 0:
		p.key, err = positions(from.Schema, from.Key)
	default:
		p.key, err = positions(written.Schema, written.Key)
	}
	if err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	return p, nil
}

// settled reports whether nothing more is to be learnt from a table.
func (c *comparison) settled(table int) bool { return c.routes[table].purpose == finished }

// advance prepares the next pass, and reports whether there is one.
func (c *comparison) advance() (more bool) {
	differing := 0
	for _, p := range c.targets {
		if p.equal() || len(p.key) == 0 || c.unrepeatable != [2]bool{} {
			p.search = search{purpose: finished}
		} else {
			differing++
		}
	}
	for _, p := range c.targets {
		if p.purpose != finished {
			// Each attempt of either side collects by itself, and the pair keeps what they commit.
			p.advance(c.MaxKeys, max(c.memory/(2*c.channels+differing), 16<<10))
			more = more || p.purpose != finished
		}
	}
	return more
}

// result sums up the first pass.
func (c *comparison) result(reports [2]container.Report) Result {
	result := Result{Filtered: reports[source].Filtered, Rejected: reports[source].Rejected}
	unreadable := map[*pair]int64{}
	for i, table := range reports[target].Tables {
		unreadable[c.routes[i].pair] += table.Rejected
	}
	for _, p := range c.targets {
		t := Table{Name: p.name, SourceRows: p.rows[source], TargetRows: p.rows[target] + unreadable[p], Unreadable: unreadable[p]}
		t.Equal = p.equal() && t.Unreadable == 0
		for i, column := range p.columns {
			if p.rows[source] == p.rows[target] && p.balances[i] != 0 {
				t.Columns = append(t.Columns, column.target.Name)
			}
		}
		result.Tables = append(result.Tables, t)
	}
	return result
}
