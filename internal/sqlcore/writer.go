package sqlcore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// NewWriter returns the writer of a connector.
func NewWriter[Pool comparable](driver Driver[Pool], config database.WriterConfig[Pool]) plugin.Writer[plugin.Record] {
	return &writer[Pool]{driver, config}
}

type writer[Pool comparable] struct {
	driver Driver[Pool]
	config database.WriterConfig[Pool]
}

func (w *writer[Pool]) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[plugin.Record], error) {
	c := w.config
	configs := withShards(database.Shard[Pool]{URL: c.URL, Pool: c.Pool, Table: c.Table}, c.Shards)
	connect := func(ctx context.Context, writing bool) (shards, error) {
		return openShards(ctx, w.driver, Endpoint[Pool]{Username: c.Username, Password: c.Password, Writing: writing, Logger: env.Logger}, c.Session, configs)
	}
	shards, err := connect(ctx, !env.Verifying)
	if err != nil {
		return plugin.Sink[plugin.Record]{}, err
	}
	jdbc := IsJDBC(configs[0].URL)
	s := &sink{env: env, shards: shards, sources: tables, finished: map[step]bool{}, options: options{
		mode: cmp.Or(c.Mode, database.Insert), columns: c.Columns, key: c.Key, create: c.CreateTable,
		pre: c.PreSQL, post: c.PostSQL, round: c.Round || jdbc, emptyAsNull: c.EmptyAsNull, dataX: jdbc,
	}}
	if err := s.open(ctx); err != nil {
		return plugin.Sink[plugin.Record]{}, errors.Join(fatal(err), shards.close())
	}
	sink := plugin.Sink[plugin.Record]{
		Promises: s.promised,
		Begin:    s.begin,
		Order:    func(table int) plugin.Order { return s.routes[table].order },
		ReadBack: &readBack{s, connect},
		Rounds:   s.round,
		Zone:     s.env.Formats.Zone,
		Lifecycle: plugin.Lifecycle{
			Prepare: s.prepare,
			Memo:    s.memo,
			Probe: func(ctx context.Context, task plugin.Task) (plugin.Activity, error) {
				if task.ID == plugin.NoTask {
					return s.shards.probe(ctx), nil
				}
				return s.routes[task.Split.Table].target.probe(ctx, s.tag(task))
			},
			Post:    s.finish,
			Cleanup: s.cleanup,
			Close:   func(context.Context) error { return shards.close() },
		},
	}
	if s.promised.Rollback && !s.promised.Idempotent && (s.ledgered || !env.Durable) {
		sink.Settle = s.settle
	}
	return sink, nil
}

// IsJDBC reports whether url is a JDBC URL, which marks a job as written for DataX.
func IsJDBC(url string) bool { return strings.HasPrefix(strings.ToLower(url), "jdbc:") }

// options are a writer's configuration, less its databases.
type options struct {
	mode                       database.Mode
	columns, key, pre, post    []string
	create, round, emptyAsNull bool
	// dataX allows what DataX's jobs rely on.
	dataX bool
}

// A sink is an opened writer.
type sink struct {
	options
	env     plugin.Env
	shards  shards
	sources []plugin.Table

	targets []*target
	routes  []*route // by source table

	// noZone says why the job has no time zone, if UTC must not stand in.
	noZone error

	promised plugin.Promises
	// ledgered says that each database has a ledger of the run.
	ledgered bool

	// traces holds a *trace by task.
	traces sync.Map
	// finished holds the steps of Post that this process has taken.
	finished map[step]bool
}

type sinkMemo struct {
	Version  int    `json:"v"`
	Ledgered bool   `json:"ledgered,omitempty"`
	Plans    []plan `json:"plans"`
}

func (s *sink) memo() ([]byte, error) {
	memo := sinkMemo{Version: formatVersion, Ledgered: s.ledgered}
	for _, t := range s.targets {
		memo.Plans = append(memo.Plans, t.plan)
	}
	return json.Marshal(memo)
}

func (s *sink) open(ctx context.Context) error {
	if err := s.checkMode(); err != nil {
		return err
	}
	if err := s.findTargets(ctx); err != nil {
		return err
	}
	if err := s.adoptZone(ctx); err != nil {
		return err
	}
	switch {
	case s.env.Verifying:
		return s.eachTarget(func(t *target) error {
			if t.table == nil {
				return t.with(ctx, func(c Conn) error { return missingTable(ctx, c, t.server, t.name) })
			}
			return s.match(t, t.table)
		})
	case s.env.Joining && s.env.Memo == nil: // only Cleanup can follow
		s.ledgered = true
		return nil
	case s.env.Joining:
		return s.join(ctx)
	}
	if err := s.validate(ctx, len(s.pre) > 0); err != nil {
		return err
	}
	s.promised = s.promises()
	return s.planLedger(ctx)
}

func (s *sink) checkMode() error {
	for _, server := range s.shards.servers() {
		modes := append([]database.Mode{database.Insert, database.Refresh}, server.Modes...)
		if s.mode == database.Refresh && server.NoRefresh != "" {
			return errors.New(server.NoRefresh)
		}
		if !slices.Contains(modes, s.mode) {
			return fmt.Errorf("%s has no write mode %q; use one of %q", server.System, s.mode, modes)
		}
	}
	for _, source := range s.sources {
		if len(source.Schema) == 0 && source.Name != "" {
			return fmt.Errorf("table %s of the source has no columns", source.Name)
		}
		if len(source.Schema) == 0 {
			return errors.New("the source does not say what its columns are")
		}
		if source.Incremental && s.mode == database.Refresh {
			return errors.New("refresh would replace the whole table with only the new rows of an incremental read; use insert or upsert")
		}
	}
	return nil
}

// join takes up the run that an earlier Open prepared.
func (s *sink) join(ctx context.Context) error {
	var memo sinkMemo
	if err := decode(s.env.Memo, &memo); err != nil {
		return fmt.Errorf("the writer's part of the plan: %w", err)
	}
	if len(memo.Plans) != len(s.targets) {
		return fmt.Errorf("the list of target tables has %w", plugin.ErrChanged)
	}
	for i, t := range s.targets {
		t.plan = memo.Plans[i]
	}
	s.ledgered = memo.Ledgered
	if err := s.bind(ctx); err != nil {
		return err
	}
	s.promised = s.promises()
	return nil
}

func (s *sink) promises() plugin.Promises {
	p := plugin.Promises{AtomicWrites: true, Rollback: true, Streams: true, Staged: true, Idempotent: s.merges()}
	for _, t := range s.targets {
		undoable := !t.NoTransactions && (t.table == nil || t.table.NoRollback == "")
		p.Rollback = p.Rollback && undoable
		p.AtomicWrites = p.AtomicWrites && undoable && !t.NoSavepoints
		p.Staged = p.Staged && (t.Via != direct || s.mode == database.Refresh)
		p.Idempotent = p.Idempotent && !t.repeats
		if !t.ordered() {
			p.TasksPerChannel = max(p.TasksPerChannel, t.TasksPerChannel)
		}
	}
	p.Streams, p.AutoCommit = p.Rollback, !p.Rollback
	return p
}

// merges reports whether the mode looks for a row with the same key.
func (o *options) merges() bool { return o.mode != database.Insert && o.mode != database.Refresh }

func (s *sink) eachTarget(visit func(*target) error) error {
	for _, t := range s.targets {
		if err := visit(t); err != nil {
			return fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	return nil
}

// targetsIn returns the targets in one database, parents before children.
func (s *sink) targetsIn(server *server) []*target {
	targets := slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return t.server != server })
	slices.SortStableFunc(targets, func(a, b *target) int { return a.depth - b.depth })
	return targets
}

// eachServer visits each database with its targets.
func (s *sink) eachServer(visit func(*server, []*target) error) error {
	for _, server := range s.shards.servers() {
		if err := visit(server, s.targetsIn(server)); err != nil {
			return err
		}
	}
	return nil
}
