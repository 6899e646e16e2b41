package sqlcore

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A shard is a [database.Shard] whose database has been reached.
type shard struct {
	*server
	table, query string
}

type shards []shard

// openShards connects to each shard, as login says. Those of one database share a server.
func openShards[Pool comparable](ctx context.Context, driver Driver[Pool], login Endpoint[Pool], session []string, configs []database.Shard[Pool]) (shards, error) {
	var opened shards
	servers := map[Endpoint[Pool]]*server{}
	for _, config := range configs {
		at := login
		at.URL, at.Pool = config.URL, config.Pool
		if servers[at] == nil {
			s, err := reach(ctx, driver, at, config.Fallbacks, session)
			if err != nil {
				return nil, errors.Join(err, opened.close())
			}
			servers[at] = s
		}
		opened = append(opened, shard{servers[at], config.Table, config.Query})
	}
	return opened, nil
}

// reach returns the server at an endpoint, or else at the first fallback that answers.
func reach[Pool comparable](ctx context.Context, driver Driver[Pool], at Endpoint[Pool], fallbacks, session []string) (*server, error) {
	var noPool Pool
	if (at.URL == "") == (at.Pool == noPool) {
		return nil, errors.New("a database needs either a URL or a Pool")
	}
	var failures []error
	for _, at.URL = range append([]string{at.URL}, fallbacks...) {
		db, err := driver(ctx, at)
		if err == nil {
			s := &server{Database: db}
			if err = s.start(ctx, session); err == nil {
				return s, nil
			}
			_ = s.close()
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// servers returns each server once, in order.
func (all shards) servers() []*server {
	var servers []*server
	for _, s := range all {
		if !slices.Contains(servers, s.server) {
			servers = append(servers, s.server)
		}
	}
	return servers
}

func (all shards) close() error {
	var errs []error
	for _, s := range all.servers() {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// withShards returns a config's own database, if it names one, and then its shards.
func withShards[Pool comparable](own database.Shard[Pool], more []database.Shard[Pool]) []database.Shard[Pool] {
	var noPool Pool
	if own.URL == "" && own.Pool == noPool && len(more) > 0 {
		return more
	}
	return append([]database.Shard[Pool]{own}, more...)
}

// probe is the [plugin.Lifecycle.Probe] of a step outside any task. Only a wait for a lock is a stall there.
func (all shards) probe(ctx context.Context) plugin.Activity {
	for _, s := range all.servers() {
		s.mu.Lock()
		lent := slices.Clone(s.lent)
		s.mu.Unlock()
		if s.Blocker == nil {
			continue
		}
		for _, busy := range lent {
			var blocker string
			_ = s.with(ctx, func(c Conn) (err error) { // a step is not ended for want of an answer
				blocker, err = s.Blocker(ctx, c, busy)
				return err
			})
			if blocker != "" {
				return plugin.Activity{Detail: blocker}
			}
		}
	}
	return plugin.Activity{Working: true}
}
