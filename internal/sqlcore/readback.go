package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// readBack reads the tables of a sink, on connections of its own.
type readBack struct {
	sink    *sink
	connect func(ctx context.Context, writing bool) (shards, error)
}

func (b *readBack) Open(ctx context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	for _, r := range b.sink.routes {
		if r.matched == nil {
			return plugin.Source[plugin.Record]{}, fmt.Errorf("table %s does not exist yet", r.target.name)
		}
	}
	shards, err := b.connect(ctx, false)
	if err != nil {
		return plugin.Source[plugin.Record]{}, err
	}
	s := newSource(env, shards)
	servers, written := shards.servers(), b.sink.shards.servers()
	for _, route := range b.sink.routes {
		t, names := route.target, columnNames(route.matched)
		table := *t.load.Table
		if t.Via == byCopy && t.table != nil {
			table = *t.table
		}
		r := &relation{server: servers[slices.Index(written, t.server)], table: &table, from: t.QuoteName(t.name), selected: t.QuoteAll(names)}
		r.out = plugin.Table{Name: t.name.String(), Schema: (&Table{Columns: route.matched}).Schema()}
		for i := range r.out.Schema {
			if t.Loose {
				r.out.Schema[i] = unlimited(r.out.Schema[i])
			}
		}
		if len(servers) > 1 {
			r.out.Name = t.Label + " " + r.out.Name
		}
		if subset(table.key(), names) {
			r.out.Key = table.key()
		}
		_ = r.chooseKey("") // only a key that is named can be wrong
		s.relations = append(s.relations, r)
	}
	if err := separateHeirs(s.relations); err != nil {
		return plugin.Source[plugin.Record]{}, errors.Join(err, shards.close())
	}

	source := s.funcs()
	source.Split = func(ctx context.Context, want int) ([]plugin.Split, error) {
		splits, err := s.split(ctx, want)
		// A table that has several sources is read once.
		return slices.DeleteFunc(splits, func(split plugin.Split) bool {
			route := b.sink.routes[split.Table]
			return route != route.target.routes[0]
		}), err
	}
	return source, nil
}
