package postgres_test

import (
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/exchanger"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin/database"
)

func TestScreeningRejectsNoRowThatTheServerTakes(t *testing.T) {
	const parent = "CREATE TABLE parent (id integer PRIMARY KEY); INSERT INTO parent VALUES (1); "
	const function = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
	// The first row of each is refused, which has the others screened.
	for name, c := range map[string]struct {
		since      int
		mode       database.Mode
		setup      string
		rows, want string
		rejects    int
	}{
		"an heir has the key": {
			setup: "CREATE TABLE t (a integer PRIMARY KEY, b text); CREATE TABLE heir () INHERITS (t); INSERT INTO t VALUES (1); INSERT INTO heir VALUES (2)",
			rows:  "1|x 2|x", want: "1|NULL 2|x 2|NULL", rejects: 1,
		},
		"an index compares in its own way": {
			setup: "CREATE EXTENSION citext; CREATE TABLE t (a citext, b text); CREATE UNIQUE INDEX ON t (a text_pattern_ops); INSERT INTO t VALUES ('k')",
			rows:  "k|x K|y", want: "K|y k|NULL", rejects: 1,
		},
		"the row before it would be rounded": {
			setup: "CREATE TABLE t (a integer PRIMARY KEY, b interval(0)); INSERT INTO t VALUES (1)",
			rows:  "1|1s 8|1s 9|1s 7|1s 2|1.5s 2|1s", want: "1|NULL 2|00:00:01 7|00:00:01 8|00:00:01 9|00:00:01", rejects: 2,
		},
		"a check sees the stored value": {
			setup: "CREATE TABLE t (a numeric(5,2) CHECK (a > 0 AND scale(a) = 2), b char(3) CHECK (b LIKE '___'))",
			rows:  "0|x 1.5|x", want: "1.50|x  ", rejects: 1,
		},
		"a partition's trigger mends it": {
			setup: "CREATE TABLE t (a integer CHECK (a > 0), b text NOT NULL) PARTITION BY RANGE (a); CREATE TABLE t1 PARTITION OF t DEFAULT; " +
				function + "NEW.a = abs(NEW.a); NEW.b = 'x'; RETURN NEW; END $$; CREATE TRIGGER f BEFORE INSERT ON t1 FOR EACH ROW EXECUTE FUNCTION f()",
			rows: "0|x -1|x 2|NULL", want: "1|x 2|x", rejects: 1,
		},
		"a trigger adds the parent": {
			setup: parent + "CREATE TABLE t (a integer REFERENCES parent, b text); " + function + "INSERT INTO parent SELECT NEW.a WHERE NEW.a > 0; RETURN NULL; END $$; " +
				`CREATE TRIGGER "A" AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`,
			rows: "0|x 2|x", want: "2|x", rejects: 1,
		},
		"the parent's operator is outside the search path": {
			setup: "CREATE SCHEMA x; CREATE EXTENSION citext SCHEMA x; CREATE TABLE parent (id x.citext PRIMARY KEY); INSERT INTO parent VALUES ('k'); " +
				"CREATE TABLE t (a x.citext REFERENCES parent, b text)",
			rows: "z|x K|x", want: "K|x", rejects: 1,
		},
		"the parent is partitioned, by an enum": {
			setup: "CREATE TYPE e AS ENUM ('x', 'y', 'z'); CREATE TABLE parent (id e PRIMARY KEY) PARTITION BY LIST (id); " +
				"CREATE TABLE p1 PARTITION OF parent FOR VALUES IN ('x'); CREATE TABLE p2 PARTITION OF parent DEFAULT; INSERT INTO parent VALUES ('x'), ('y'); " +
				"CREATE TABLE t (a integer, b e REFERENCES parent)",
			rows: "1|z 2|x 3|y 4|z", want: "2|x 3|y", rejects: 2,
		},
		"it updates an orphan": {
			mode:  database.Upsert,
			setup: parent + "CREATE TABLE t (a integer PRIMARY KEY, b integer); INSERT INTO t VALUES (2, 9); ALTER TABLE t ADD FOREIGN KEY (b) REFERENCES parent NOT VALID",
			rows:  "1|9 2|9", want: "2|9", rejects: 1,
		},
		"it is skipped": {
			mode:  database.InsertIgnore,
			setup: parent + "CREATE TABLE t (a integer PRIMARY KEY, b integer REFERENCES parent); INSERT INTO t VALUES (2, 1)",
			rows:  "1|9 2|9", want: "2|1", rejects: 1,
		},
		"a foreign key is not enforced": {
			since: 18,
			setup: parent + "CREATE TABLE t (a integer REFERENCES parent, b integer REFERENCES parent NOT ENFORCED)",
			rows:  "9|1 1|9", want: "1|9", rejects: 1,
		},
		"a foreign key has a period": {
			since: 18,
			setup: "CREATE TABLE parent (a int4range, b int4range, PRIMARY KEY (a, b WITHOUT OVERLAPS)); INSERT INTO parent VALUES ('[1,2)', '[1,9)'); " +
				"CREATE TABLE t (a int4range, b int4range, FOREIGN KEY (a, PERIOD b) REFERENCES parent (a, PERIOD b))",
			rows: "[5,6)|[2,3) [1,2)|[2,3)", want: "[1,2)|[2,3)", rejects: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if version(t) < c.since {
				t.Skip("it needs PostgreSQL", c.since)
			}
			db := newDatabase(t, c.setup)
			rejects := Rejects(t, Job{Reader: Text("a|b", strings.Fields(c.rows)...), Writer: into(db.URL, c.mode), Buffer: exchanger.Buffer{Size: 2}})
			got := strings.Join(Join(db.Rows(t, `SELECT * FROM t ORDER BY a::text COLLATE "C", b`)), " ")
			if got != c.want || len(rejects) != c.rejects {
				t.Errorf("got %q, want %q; rejects: %v", got, c.want, rejects)
			}
		})
	}
}

func TestScreeningFindsManyBadRowsInFewRoundTrips(t *testing.T) {
	for _, constraint := range []string{"PRIMARY KEY", "REFERENCES parent", "CHECK (id > 1000)"} {
		db := newDatabase(t, "CREATE TABLE parent (id bigint PRIMARY KEY)", "CREATE TABLE t (id integer "+constraint+")")
		if constraint == "PRIMARY KEY" {
			db.Exec(t, "INSERT INTO t SELECT generate_series(1, 1000)")
		}
		proxy, url := proxied(t, db)
		struck := proxy.Inject(testserver.Fault{Action: testserver.Delay, Pattern: "ROLLBACK TO", Skip: 20})
		if rejects := Rejects(t, Job{Reader: Text("id", Lines(1000, "%d")...), Writer: into(url, "")}); len(rejects) != 1000 {
			t.Errorf("%s: %d rejects", constraint, len(rejects))
		}
		select {
		case <-struck:
			t.Errorf("%s: the rows were found by halving", constraint)
		default:
		}
	}
}
