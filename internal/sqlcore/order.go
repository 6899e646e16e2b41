package sqlcore

import "github.com/sluice-etl/sluice/plugin"

// rank sets the depth of each target, and finds those whose foreign keys form a cycle.
func (s *sink) rank() {
	const visiting, visited = 1, 2
	byName, state := map[place]*target{}, map[*target]int{}
	for _, t := range s.targets {
		byName[place{t.server, t.name}] = t
	}
	var visit func(*target)
	visit = func(t *target) {
		if state[t] != 0 || t.table == nil {
			return
		}
		state[t], t.depth, t.cyclic = visiting, 0, false
		for _, k := range t.table.ForeignKeys {
			switch parent := byName[place{t.server, k.Parent}]; {
			case k.Child != t.name || parent == nil:
			case state[parent] == visiting:
				t.cyclic = true
			default:
				visit(parent)
				t.depth = max(t.depth, parent.depth+1)
			}
		}
		state[t] = visited
	}
	for _, t := range s.targets {
		visit(t)
	}
}

// ordered reports whether rows may share a key, so that their order decides which is stored.
func (t *target) ordered() bool { return len(t.load.Key) > 0 && !t.load.Distinct }

// order says when the tasks of each route may run.
func (s *sink) order() {
	s.rank()
	earlier := map[*target]int{}
	for i, r := range s.routes {
		t := r.target
		r.order = plugin.Order{}
		if t.Via == direct {
			r.order = plugin.Order{Level: t.depth * len(s.routes), Serial: t.cyclic}
		}
		switch {
		case t.OneWriter:
			r.order = plugin.Order{Level: r.order.Level + i, Serial: true}
		case t.ordered():
			r.order = plugin.Order{Level: r.order.Level + earlier[t], Serial: true}
		}
		earlier[t]++
	}
}
