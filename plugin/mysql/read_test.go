package mysql_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// taskSizes reads the column n of a table, which numbers its rows from 1, with four channels.
// It checks that each row comes once, and returns how many each task had.
func taskSizes(t *testing.T, d *db, config mysql.ReaderConfig, rows int) (sizes []int) {
	t.Helper()
	type taskKey struct{}
	var mu sync.Mutex
	seen := make([]int, rows+1)
	config.Columns = []string{"n"}
	run(t, job{
		Reader: mysql.NewReader(config), Channels: 4,
		Writer: plugin.WriterFunc[plugin.Record](func(ctx context.Context, batch []plugin.Record) error {
			mu.Lock()
			defer mu.Unlock()
			sizes[ctx.Value(taskKey{}).(int)] += len(batch)
			for _, rec := range batch {
				seen[rec.Get(0).Int()]++
			}
			return nil
		}),
		Hooks: []container.Hooks{{
			Schedule: func(_ context.Context, plan *container.Plan) error {
				sizes = make([]int, len(plan.Tasks))
				return nil
			},
			TaskStart: func(ctx context.Context, task plugin.Task) context.Context {
				return context.WithValue(ctx, taskKey{}, task.ID)
			},
		}},
	})
	if i := slices.IndexFunc(seen[1:], func(times int) bool { return times != 1 }); i >= 0 {
		t.Errorf("%s: row %d was read %d times", d.Name, i+1, seen[i+1])
	}
	return sizes
}

func TestEveryKindOfKeySplitsEvenlyWithEachRowOnce(t *testing.T) {
	const rows = 20000
	onServers(t, func(t *testing.T, d *db) {
		for name, c := range map[string]struct{ columns, values, key string }{
			"skewed":     {"k bigint primary key", "if(i = 1, 1700000000000000000, i)", "auto"},
			"unsigned":   {"k bigint unsigned primary key", "18446744073709551615 - i", "k"},
			"decimal":    {"k decimal(40,10) primary key", "123456789012345678901234567890 + i * 0.0000000001", "k"},
			"float":      {"k float", "i / 7", "k"},
			"case-blind": {"k varchar(40) primary key", "if(i % 2, upper(left(sha2(i, 256), 32)), left(sha2(i, 256), 32))", "k"},
			"latin1":     {"k varchar(9) charset latin1 unique", "concat(elt(i % 4 + 1, 'å', 'Z', 'é', ''''), i)", "k"},
			"binary":     {"k binary(16) primary key", "unhex(left(sha2(i, 256), 32))", "auto"},
			"bit":        {"k bit(16)", "i", "k"},
			"nullable":   {"k int, index (k)", "if(i % 10, i, null)", "k"},
			"composite":  {"a char(1), b int, primary key (a, b)", "if(i % 3, 'x', 'y'), i", "auto"},
			"zero dates": {"k date not null, index (k)", "if(i % 10 < 3, '0000-00-00', cast('2020-01-01' + interval i day as char))", "k"},
			"time":       {"k time(6) primary key", "sec_to_time((i - 10000) * 100.5)", "k"},
			"timestamp":  {"k timestamp(6) not null default '2000-01-01' primary key", "from_unixtime(1730613600 + i * 0.4)", "k"},
		} {
			t.Run(name, func(t *testing.T) {
				d.DB.SetMaxOpenConns(1)
				d.Exec(t, "set time_zone = '+00:00'", "drop table if exists t", "create table t (n int, "+c.columns+")")
				series(t, d, "t", "i, "+c.values, rows)
				sizes := taskSizes(t, d, mysql.ReaderConfig{URL: "jdbc:" + d.URL, Table: "t", SplitKey: c.key}, rows)
				if len(sizes) < 3 || slices.Max(sizes) > rows/2 {
					t.Errorf("the tasks had %v rows", sizes)
				}
			})
		}
	})
}

func TestATableIsSplitOnlyIfAskedAndWorthIt(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (n int primary key, two int not null, e enum('b', 'a'))", "create table small (n int, k int)",
			"insert into small values (1, 1), (2, 50), (3, null)")
		series(t, d, "t", "i, i % 2, 'a'", 20000)
		assert.Equal(t, taskSizes(t, d, mysql.ReaderConfig{URL: d.URL, Table: "t"}, 20000), []int{20000})
		assert.Equal(t, taskSizes(t, d, mysql.ReaderConfig{URL: d.URL, Table: "t", SplitKey: "two"}, 20000), []int{10000, 10000})
		assert.Equal(t, taskSizes(t, d, mysql.ReaderConfig{URL: d.URL, Table: "small", SplitKey: "k"}, 3), []int{3})
		sqltest.Fail(t, job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "t", SplitKey: "e"}), Writer: stream.Discard[plugin.Record]()}, "order")
	})
}

func TestShardsAndOtherDatabasesAreRead(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		other := d.Server.NewDatabase(t)
		d.Exec(t, "create table t_00 (n int)", "create table t_01 (n int)", "create table T_01 (x int)", "insert into t_00 values (1)", "insert into t_01 values (2)")
		other.Exec(t, "create table t_02 (n int)", "insert into t_02 values (3)", "create table odd (m int)")
		run(t, job{Reader: from(d, "t_[00-01],"+other.Name+".t_02"), Writer: into(d, other.Name+".merged")})
		holds(t, other, "select n from merged order by n", "1", "2", "3")
		sqltest.Fail(t, job{Reader: from(d, "t_00,"+other.Name+".odd"), Writer: into(other, "merged")})
		sqltest.Fail(t, job{Reader: from(d, "T_00"), Writer: into(other, "merged")}, "did you mean `t_00`")
	})
}

func TestAColumnThatChangesTypeBetweenTasksFailsTheJob(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v bit(8))", "insert into t values (65)")
		alter := container.Hooks{Schedule: func(context.Context, *container.Plan) error {
			d.Exec(t, "alter table t modify v decimal(5,2)")
			return nil
		}}
		sqltest.Fail(t, job{Reader: from(d, "t"), Writer: stream.Discard[plugin.Record](), Hooks: []container.Hooks{alter}}, `"v" is now of type decimal`)
	})
}

func TestATableThatIsEmptiedBetweenTasksGivesNoShortSuccess(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key)")
		series(t, d, "t", "i", 20000)
		var once sync.Once
		truncate := container.Hooks{TaskEnd: func(context.Context, container.TaskStatus, error) { once.Do(func() { d.Exec(t, "truncate t") }) }}
		report, err := job{
			Reader: mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "t", SplitKey: "id"}), Writer: stream.Discard[plugin.Record](),
			Channels: 4, Budget: container.NewBudget(container.BudgetConfig{Channels: 1}), Hooks: []container.Hooks{truncate},
		}.Run(t.Context())
		if err == nil && report.Read != 20000 {
			t.Errorf("the job succeeded with %d rows", report.Read)
		}
	})
}

func TestIncrementalReadsKeepEveryDigitAndBothOfTheRepeatedHours(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		for _, typ := range []string{"datetime(6)", "timestamp(6) null"} {
			d.Exec(t, "drop table if exists src, dst", "create table src (id int primary key, at "+typ+", index (at))", "create table dst (id int, at "+typ+")")
			nightly := job{
				Name: "nightly", Writer: into(d, "dst"), State: container.State{Store: state.Dir(t.TempDir())},
				Reader: mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "src", Incremental: database.Incremental{Column: "at"}}),
			}
			var want []string
			for i, at := range []string{"01-01 12:00:00.250750", "01-01 12:00:00.250750", "01-01 12:00:00.250751", "07-01 00:00", "11-03 06:30", "11-03 07:10", "11-03 07:30", "12-01 00:00"} {
				d.Exec(t, fmt.Sprintf("set time_zone = '+00:00'; insert into src values (%d, '2024-%s')", i, at))
				want = append(want, fmt.Sprint(i))
				run(t, nightly)
				run(t, nightly)
				holds(t, d, "select id from dst join src using (id, at) order by id", want...)
			}
		}
	})
}

func TestTheServerOutwaitsASlowJob(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (v longtext)", "create table dst like src")
		series(t, d, "src", "repeat('x', 4000)", 6000)                                  // more than the sockets' buffers hold
		pause := stream.Fault{At: stream.Write, Nth: 2, Delay: 2500 * time.Millisecond} // the server's timeouts are a second
		run(t, job{Reader: from(d, "src"), Writer: stream.FaultyWriter(into(d, "dst"), pause)})
		holds(t, d, "select count(*) from dst", "6000")
	})
}
