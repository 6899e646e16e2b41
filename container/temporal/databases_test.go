package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/temporal"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type row struct{ ID, N int64 }

// A zombie has the server give up the first attempt that comes to commit. That attempt then
// waits until its successor is at work, and commits regardless.
type zombie struct {
	temporal  client.Client
	struck    atomic.Bool
	succeeded chan struct{}
	woken     chan struct{}
}

func (z *zombie) haunt(w plugin.Writer[row]) plugin.Writer[row] {
	succeed := sync.OnceFunc(func() { close(z.succeeded) })
	return opener.Writer[row](func(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[row], error) {
		sink, err := w.Open(ctx, env, tables)
		if activity.GetInfo(ctx).Attempt > 1 {
			succeed()
		}
		begin := sink.Begin
		sink.Begin = func(ctx context.Context, task plugin.Task) (plugin.Tx[row], error) {
			tx, err := begin(context.WithoutCancel(ctx), task)
			return zombieTx{tx, z}, err
		}
		return sink, err
	})
}

type zombieTx struct {
	plugin.Tx[row]
	*zombie
}

func (tx zombieTx) Commit(ctx context.Context) ([]byte, error) {
	if !tx.struck.Swap(true) {
		defer close(tx.woken)
		if err := tx.temporal.CompleteActivity(ctx, activity.GetInfo(ctx).TaskToken, nil, errors.New("lost")); err != nil {
			return nil, err
		}
		<-tx.succeeded
		time.Sleep(20 * time.Millisecond)
	}
	return tx.Tx.Commit(context.WithoutCancel(ctx))
}

func TestTwoAttemptsAtOnceLeaveEachRowOnce(t *testing.T) {
	connection, err := client.Dial(client.Options{HostPort: testserver.Temporal(t).Addr, Logger: quiet()})
	assert.NoError(t, err)
	t.Cleanup(connection.Close)

	for _, kind := range []testserver.Kind{testserver.Postgres, testserver.MariaDB, testserver.MySQL} {
		for mode, c := range map[database.Mode]struct{ key, want string }{
			database.Insert:  {"", "1001"},
			database.Upsert:  {"PRIMARY KEY", "1000"},
			database.Refresh: {"", "1000"},
		} {
			t.Run(fmt.Sprint(kind, " ", mode), func(t *testing.T) {
				t.Parallel()
				db := testserver.NewDatabase(t, kind)
				db.Exec(t, "CREATE TABLE t (id bigint "+c.key+", n bigint)", "INSERT INTO t VALUES (0, 0)")
				target := mysql.NewWriter(mysql.WriterConfig{URL: db.URL, Table: "t", Mode: mode})
				if kind == testserver.Postgres {
					target = postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: "t", Mode: mode})
				}
				z := &zombie{temporal: connection, succeeded: make(chan struct{}), woken: make(chan struct{})}
				job := container.Job[row]{
					Reader: stream.Generate(1000, func(i int64, r *row) { *r = row{i, 1} }),
					Writer: z.haunt(plugin.WriteAs[row](target)), Channels: 2,
				}
				w := worker.New(connection, t.Name(), worker.Options{DeadlockDetectionTimeout: time.Minute})
				temporal.Register(w, func(context.Context, temporal.Request) (temporal.Job, error) { return temporal.JobOf(job), nil })
				assert.NoError(t, w.Start())
				defer w.Stop()

				report, err := temporal.Client{Temporal: connection, TaskQueue: t.Name()}.Run(t.Context(), temporal.Request{Job: t.Name()})
				assert.NoError(t, err)
				<-z.woken
				if report.Written != 1000 || report.Retries == 0 {
					t.Errorf("%v, after %d retries", report, report.Retries)
				}
				got := db.Rows(t, "SELECT count(*), count(DISTINCT id), sum(n) FROM t")
				if diff := cmp.Diff([][]string{{c.want, "1000", "1000"}}, got); diff != "" {
					t.Errorf("rows, distinct rows and sum (-want +got):\n%s", diff)
				}
			})
		}
	}
}
