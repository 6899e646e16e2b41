package sqlcore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// formatVersion is the version of splits, memos and cursors.
const formatVersion = 1

// NewReader returns the reader of a connector.
func NewReader[Pool comparable](driver Driver[Pool], config database.ReaderConfig[Pool]) plugin.Reader[plugin.Record] {
	return &reader[Pool]{driver, config}
}

type reader[Pool comparable] struct {
	driver Driver[Pool]
	config database.ReaderConfig[Pool]
}

func (r *reader[Pool]) Open(ctx context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	c := r.config
	configs := withShards(database.Shard[Pool]{URL: c.URL, Pool: c.Pool, Table: c.Table, Query: c.Query}, c.Shards)
	hasQuery := slices.ContainsFunc(configs, func(s database.Shard[Pool]) bool { return s.Query != "" })
	switch {
	case hasQuery && (c.Where != "" || !everyColumn(c.Columns) || len(c.ExcludeColumns) > 0):
		return plugin.Source[plugin.Record]{}, errors.New("a query is read as it is: the choice of columns and rows belongs in it")
	case len(c.ExcludeColumns) > 0 && !everyColumn(c.Columns):
		return plugin.Source[plugin.Record]{}, errors.New("columns can be excluded only from all columns; leave them out of the list instead")
	}
	shards, err := openShards(ctx, r.driver, Endpoint[Pool]{Username: c.Username, Password: c.Password, Logger: env.Logger}, c.Session, configs)
	if err != nil {
		return plugin.Source[plugin.Record]{}, err
	}
	s := newSource(env, shards)
	if err := s.open(ctx, selection{c.Columns, c.ExcludeColumns, c.Where, c.SplitKey, c.Incremental}); err != nil {
		return plugin.Source[plugin.Record]{}, errors.Join(fatal(err), shards.close())
	}
	return s.funcs(), nil
}

// A source is an opened reader.
type source struct {
	env       plugin.Env
	shards    shards
	relations []*relation
	snapshots map[*server]*snapshot
}

func newSource(env plugin.Env, shards shards) *source {
	s := &source{env: env, shards: shards, snapshots: map[*server]*snapshot{}}
	for _, server := range shards.servers() {
		s.snapshots[server] = &snapshot{server: server, wanted: env.Joining}
	}
	return s
}

func (s *source) open(ctx context.Context, want selection) error {
	for _, shard := range s.shards {
		err := shard.with(ctx, func(c Conn) error {
			found, err := findRelations(ctx, c, shard)
			s.relations = append(s.relations, found...)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := separateHeirs(s.relations); err != nil {
		return err
	}
	err := s.eachRelation(ctx, func(ctx context.Context, _ int, r *relation) error {
		return r.with(ctx, func(c Conn) error { return r.describe(ctx, c, want) })
	})
	if err != nil || want.incremental.Column == "" || s.env.Verifying {
		return err
	}
	return s.openIncrements(ctx, want.incremental)
}

// eachRelation visits the relations, as many at once as the job has channels.
func (s *source) eachRelation(ctx context.Context, visit func(context.Context, int, *relation) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(s.env.Channels, 1))
	for i, r := range s.relations {
		group.Go(func() error {
			if err := visit(ctx, i, r); err != nil {
				return fmt.Errorf("%s: %w", r.title(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// title names the relation in errors.
func (r *relation) title() string {
	if r.out.Name == "query" && r.query == "" {
		return "table " + excerpt(r.from)
	}
	if r.query != "" {
		return "query " + excerpt(r.query)
	}
	return "table " + r.out.Name
}

func (s *source) funcs() plugin.Source[plugin.Record] {
	source := plugin.Source[plugin.Record]{
		Repeatable:  true,
		Split:       s.split,
		CheapSplits: true, // taskCount makes no more than are worth it
		Read:        s.read,
		Release:     s.releaseSnapshots,
		Lifecycle: plugin.Lifecycle{
			Probe: func(ctx context.Context, task plugin.Task) (plugin.Activity, error) {
				if task.ID == plugin.NoTask {
					return s.shards.probe(ctx), nil
				}
				return s.relations[task.Split.Table].probe(ctx, s.tag(task))
			},
			Close: func(ctx context.Context) error { return errors.Join(s.releaseSnapshots(ctx), s.shards.close()) },
		},
	}
	for _, r := range s.relations {
		source.Tables = append(source.Tables, r.out)
	}
	if s.relations[0].increment != nil {
		source.Cursor, source.Memo = s.cursor, s.memo
	}
	return source
}

func (s *source) tag(task plugin.Task) string { return ownName(s.env.RunID, "r"+strconv.Itoa(task.ID)) }

func (s *source) split(ctx context.Context, want int) ([]plugin.Split, error) {
	asked := demand{tasks: int64(max(want, 1)), durable: s.env.Durable}
	asked.channels = min(cmp.Or(int64(s.env.Channels), asked.tasks), asked.tasks)
	divided := make([][]part, len(s.relations))
	err := s.eachRelation(ctx, func(ctx context.Context, i int, r *relation) (err error) {
		divided[i], err = r.divide(ctx, asked)
		return err
	})
	if err != nil {
		return nil, err
	}
	var splits []plugin.Split
	tasks := map[*server]int{}
	for i, parts := range divided {
		r := s.relations[i]
		tasks[r.server] += len(parts)
		parts[0].Edges = r.increment != nil
		for _, p := range parts {
			p.Version = formatVersion
			data, err := json.Marshal(p)
			if err != nil {
				return nil, err
			}
			splits = append(splits, plugin.Split{Table: i, Data: data, Label: p.label(r), Resource: r.Label, Records: p.rows})
		}
	}
	for server, snapshot := range s.snapshots {
		snapshot.wanted = tasks[server] > 1
	}
	return splits, nil
}

func (s *source) read(ctx context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
	r := s.relations[task.Split.Table]
	var p part
	if err := decode(task.Split.Data, &p); err != nil {
		return fmt.Errorf("split: %w", err)
	}
	f := r.filter()
	if r.increment != nil {
		r.increment.restrict(f)
	}
	if err := p.restrict(r, f); err != nil {
		return err
	}

	snapshot := s.snapshots[r.server]
	scan := Scan{Query: r.selectFrom(r.columnList(), f), Args: f.args, Schema: r.out.Schema, Tag: s.tag(task)}
	var err error
	needsFirst := !s.env.Durable && (p.Pages > 0 || len(p.Key) > 0 && !r.keyNamed)
	if scan.Snapshot, err = snapshot.share(ctx, needsFirst); err != nil {
		return err
	}
	err = r.with(ctx, func(c Conn) error {
		if err := c.Read(ctx, scan, out); err != nil {
			return err
		}
		if len(p.Key) > 0 && r.Snapshot == nil {
			if err := r.checkNotEmptied(ctx, c); err != nil {
				return err
			}
		}
		if !p.Edges {
			return nil
		}
		return r.readEdges(ctx, c, scan, task.Idempotent, out)
	})
	if errors.Is(err, ErrSnapshotLost) {
		snapshot.lose(scan.Snapshot)
		return plugin.Transient(err)
	}
	return err
}

func (s *source) releaseSnapshots(context.Context) error {
	for _, snapshot := range s.snapshots {
		snapshot.release()
	}
	return nil
}

// decode reads JSON that has the current format version under the key "v".
func decode[T any](data []byte, into *T) error {
	var stored struct {
		Version int `json:"v"`
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Version != formatVersion {
		return fmt.Errorf("it has format version %d, and this release reads version %d", stored.Version, formatVersion)
	}
	return json.Unmarshal(data, into)
}
