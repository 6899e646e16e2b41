package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type sample struct {
	declared string
	values   []string
}

const awkward = "a\nb\rc\td,e\"f\\g\\N'\\.é😀 "

func builtIn(version int) []sample {
	samples := []sample{
		{"boolean", []string{"t", "f"}},
		{"smallint", []string{"-32768", "32767"}},
		{"integer", []string{"-2147483648", "2147483647"}},
		{"bigint", []string{"-9223372036854775808", "9223372036854775807"}},
		{"real", []string{"1234567.9", "1e-45", "3.4028235e38", "NaN", "-Infinity"}},
		{"double precision", []string{"0.1", "5e-324", "1.7976931348623157e308", "NaN", "Infinity"}},
		{"numeric", []string{"0", "0.00", "-0.00001230", "10000", "1e-20", "1e40", "123456789." + strings.Repeat("987654321", 6), "NaN"}},
		{"numeric(20,2)", []string{"123456789012345678.91", "-0.01", "5"}},
		{"numeric(10,2)", []string{"12345678.90", "-0.10", "5", "NaN"}},
		{"date", []string{"2024-02-29", "0001-01-01", "0044-03-15 BC", "0001-02-29 BC", "5874897-12-31", "infinity", "-infinity"}},
		{"time", []string{"00:00:00", "23:59:59.999999", "24:00:00"}},
		{"timestamp", []string{"2024-01-02 03:04:05.678901", "1969-12-31 23:59:59.999999", "4713-01-01 00:00:00.5 BC", "294276-12-31 23:59:59.999999", "infinity"}},
		{"timestamptz(3)", []string{"2024-03-05 10:00:00.125+08", "1800-01-01 00:00:00Z", "0100-06-01 00:00:00Z BC", "-infinity"}},
		{"text", []string{"", awkward, `\N`, `\.`, "007"}},
		{"varchar(3)", []string{"😀😀😀", " a "}},
		{"char(4)", []string{"ab"}},
		{"name", []string{"x"}},
		{"bytea", []string{`\x`, `\x00ff5c0a09`}},
		{"uuid", []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
		{"json", []string{`{"b": 1,  "a":1.10, "b":2}`, "1.10", "null", `"\\n"`}},
		{"jsonb", []string{`{"n":9007199254740993}`, "[]"}},
		{"mood", []string{"so so"}},
		{"price", []string{"1.50"}},
	}
	if version >= 15 {
		samples = append(samples, sample{"numeric", []string{"-Infinity"}}, sample{"numeric(5,-2)", []string{"1234500"}})
	}
	return samples
}

func native() []sample {
	return []sample{
		{"text[]", []string{`{"p,q",NULL,""}`, `{{a},{"b\\c"}}`}},
		{"float8[]", []string{"{0.1,1e-320}", "[0:1]={1,2}"}},
		{"mood[]", []string{`{ok,"so so"}`}},
		{"pair", []string{`(1,"a b")`}},
		{"interval", []string{"-1 year 2 mons -3 days 04:05:06.789", "0"}},
		{"int4range", []string{"[1,5)", "empty"}},
		{"tstzrange", []string{"[2024-01-01 00:00+08,)"}},
		{"timetz", []string{"10:00:00.5+05:30"}},
		{"inet", []string{"192.0.2.1/24"}}, {"macaddr", []string{"08:00:2b:01:02:03"}},
		{"bit(4)", []string{"0101"}}, {"varbit", []string{"", "1"}},
		{"money", []string{"12.34"}}, {"point", []string{"(0.1,2)"}}, {"xml", []string{"<a>b</a>"}},
		{"tsvector", []string{"a:1 b:2"}}, {"oid", []string{"4294967295"}}, {`"char"`, []string{"x"}},
	}
}

const ownTypes = `CREATE TYPE mood AS ENUM ('ok', 'so so'); CREATE DOMAIN amount AS numeric(6,2);
	CREATE DOMAIN price AS amount CHECK (VALUE > 0); CREATE TYPE pair AS (n integer, s text)`

// table returns the statements that create t with a column for each sample, and fill it.
func table(samples []sample) (create, fill string) {
	create = "CREATE TABLE t (id integer PRIMARY KEY"
	for i, s := range samples {
		create += fmt.Sprintf(", c%d %s", i, s.declared)
		for j, v := range s.values {
			fill += fmt.Sprintf("INSERT INTO t (id, c%d) VALUES (%d, $q$%s$q$);", i, 100*i+j, v)
		}
	}
	return create + ")", fill
}

func TestEveryTypeArrivesUnchanged(t *testing.T) {
	const all = "SELECT t::text FROM t ORDER BY id"
	for name, samples := range map[string][]sample{"binary": builtIn(version(t)), "text": append(builtIn(version(t)), native()...)} {
		t.Run(name, func(t *testing.T) {
			create, fill := table(samples)
			source := newDatabase(t, ownTypes, create, fill)
			want := Join(source.Rows(t, all))
			// Neither side's own settings may show in the values.
			hostile := "?DateStyle=SQL,DMY&IntervalStyle=sql_standard&extra_float_digits=-5&TimeZone=Asia/Kathmandu&bytea_output=escape&client_encoding=LATIN1"

			target := newDatabase(t, ownTypes)
			for _, mode := range []database.Mode{database.Insert, database.Upsert, database.Refresh} {
				Run(t, Job{Reader: from(source.URL + hostile), Writer: into(target.URL+hostile, mode)})
				expect(t, target, all, want...)
			}
			const types = "SELECT format_type(atttypid, atttypmod), attnotnull FROM pg_attribute WHERE attrelid = 't'::regclass ORDER BY attnum"
			expect(t, target, types, Join(source.Rows(t, types))...)

			file := "sqlite:" + filepath.Join(t.TempDir(), "t.db")
			Run(t, Job{Reader: from(source.URL), Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: file, CreateTable: true})})
			Run(t, Job{Reader: sqlite.NewReader(sqlite.ReaderConfig{URL: file, Table: "t"}), Writer: into(target.URL, database.Refresh)})
			expect(t, target, all, want...)

			Run(t, Job{Reader: postgres.NewReader(postgres.ReaderConfig{URL: source.URL, Query: "TABLE t"}), Writer: into(target.URL, database.Refresh)})
			expect(t, target, all, want...)
		})
	}
}

func TestTypeThatTheTargetLacksIsCreatedAsItsKind(t *testing.T) {
	source := newDatabase(t, ownTypes, "CREATE TABLE t (m mood, p price, r pair)", `INSERT INTO t VALUES ('ok', 1, '(1,a)')`)
	target := newDatabase(t)
	Run(t, Job{Reader: from(source.URL), Writer: into(target.URL, "")})
	expect(t, target, "SELECT m, p, r, pg_typeof(m), pg_typeof(p) FROM t", "ok|1.00|(1,a)|text|numeric")
}

func TestValueThatWouldChangeIsRejectedByColumn(t *testing.T) {
	db := newDatabase(t, ownTypes, keyless)
	for _, c := range [][3]string{
		{"text", "a\x00b", "ab"}, {"text[]", "{a\x00}", "{a}"}, {"varchar(3)", "abc ", "abc"}, {"name", strings.Repeat("é", 32), "a"},
		{"smallint", "32768", "1"}, {"bigint", "18446744073709551614", "1"}, {"numeric(4,2)", "1.005", "1.50"}, {"numeric(4,2)", "100", "1.50"},
		{"numeric", "1e-20000", "1"}, {"real", "0.123456789", "0.5"}, {"timestamp(0)", "2024-01-01 00:00:00.5", "2024-01-01"},
		{"timestamp", "999999-01-01", "2024-01-01"}, {"date", "9999999-01-01", "2024-01-01"}, {"date", "0000-00-00", "2024-01-01"},
		{"jsonb", `"\u0000"`, "1"}, {"mood", "bad", "ok"}, {"price", "-1", "1"}, {"bit(3)", "1111", "111"}, {"varchar(1)[]", "{ab}", "{a}"},
		{"money", "1.005", "1.5"}, {`"char"`, "ab", "a"},
	} {
		t.Run(c[0], func(t *testing.T) {
			db.Exec(t, "DROP TABLE t", "CREATE TABLE t (id integer PRIMARY KEY, v "+c[0]+")")
			for _, mode := range []database.Mode{database.Insert, database.Upsert} {
				rejects := Rejects(t, Job{Reader: Text("id|v", "1|"+c[2], "2|"+c[1], "3|"+c[2]), Writer: into(db.URL, mode)})
				if len(rejects) != 1 || mode == database.Insert && rejects[0].Column != "v" {
					t.Errorf("%s: rejects: %v", mode, rejects)
				}
				expect(t, db, "SELECT id FROM t ORDER BY 1", "1", "3")
			}
		})
	}
}

func TestJDBCJobRoundsAndCounts(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (n numeric(4,2), at timestamp(0))")
	writer := postgres.NewWriter(postgres.WriterConfig{URL: db.JDBC(), Username: "sluice", Password: "not-a-secret", Table: "t", EmptyAsNull: true})
	report := Run(t, Job{Reader: Text("n|at", "1.005|2024-01-01 00:00:00.5", "|NULL"), Writer: writer})
	expect(t, db, "SELECT n, at::text FROM t", "1.01|2024-01-01 00:00:01", "NULL|NULL")
	if got := report.Named["rounded"]; got != 2 {
		t.Errorf("%d values were counted as rounded", got)
	}
}

func TestNumbersReachABitStringAsBits(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (flags bit(6), one bit(1))")
	schema := plugin.Schema{{Name: "flags", Kind: plugin.KindUint}, {Name: "one", Kind: plugin.KindBool}}
	records := []plugin.Record{plugin.NewRecord(schema, plugin.Uint(10), plugin.Bool(true))}
	Run(t, Job{Reader: stream.WithSchema(stream.FromSlice(records), schema), Writer: into(db.URL, "")})
	expect(t, db, "SELECT flags::text, one::text FROM t", "001010|1")
}

func TestManyRefusedRowsAreFoundAsSingleInsertsWould(t *testing.T) {
	for _, unique := range []string{"", "UNIQUE"} {
		definition := " (id integer PRIMARY KEY, p integer REFERENCES parent, n integer CHECK (n % 11 <> 0), other integer " + unique + ")"
		db := newDatabase(t, "CREATE TABLE parent AS SELECT generate_series(1, 20) AS id", "ALTER TABLE parent ADD PRIMARY KEY (id)",
			"CREATE TABLE t"+definition, "CREATE TABLE want"+definition)
		random := rand.New(rand.NewPCG(3, 4))
		rows := make([]string, 3000)
		for i := range rows {
			rows[i] = strings.ReplaceAll(fmt.Sprint(random.IntN(5000), "|", random.IntN(23), "|", i+1, "|", random.IntN(20000)), "|0|", "|NULL|")
		}
		db.Exec(t, `DO $$ DECLARE f int[]; line text; BEGIN FOREACH line IN ARRAY '{`+strings.Join(rows, ",")+`}'::text[] LOOP
			f = string_to_array(line, '|', 'NULL');
			BEGIN INSERT INTO want VALUES (f[1], f[2], f[3], f[4]); EXCEPTION WHEN integrity_constraint_violation THEN END;
		END LOOP; END $$`)
		want := Join(db.Rows(t, "TABLE want ORDER BY n"))
		if rejects := Rejects(t, Job{Reader: Text("id|p|n|other", rows...), Writer: into(db.URL, "")}); len(rejects) != len(rows)-len(want) {
			t.Errorf("%d rejects, want %d", len(rejects), len(rows)-len(want))
		}
		expect(t, db, "TABLE t ORDER BY n", want...)

		db.Exec(t, "TRUNCATE t")
		Rejects(t, Job{Reader: Text("id|p|n", Lines(3000, "%[1]d|1|%[1]d")...), Writer: into(db.URL, database.Upsert)})
		expect(t, db, "SELECT count(*) FROM t", fmt.Sprint(3000-3000/11))
	}
}

func TestWhatTheServerRoundsInsideANativeTypeIsRejectedOrCounted(t *testing.T) {
	db := newDatabase(t, keyless, "CREATE DOMAIN tenths AS numeric(4,1); CREATE DOMAIN seconds AS interval(0); CREATE TYPE reading AS (n tenths, note text)")
	for _, c := range [][3]string{
		{"interval(0)", "00:00:01.5", "1.5 hours"}, {"interval day", "1 day 02:00:00", "2 days"}, {"seconds", "1.5 s", "1 s"},
		{"timetz(0)", "10:00:00.5+08", "10:00:00+08"}, {"numeric(4,1)[]", "{1,1.25}", "{1,1.50,NULL}"}, {"varchar(1)[]", `{"a "}`, "{a}"},
		{"timestamp(0)[]", `{"2024-01-01 00:00:00.5"}`, "{2024-01-01}"}, {"tenths[]", "{1.25}", "{1.50}"}, {"reading", "(1.25,v1.25)", "(1.5,v1.25)"},
		{"interval", "00:00:00.0000005", "00:00:00.000005000"}, {"real[]", "{0.123456789}", "{0.1}"}, {"money[]", "{1.005}", "{1.5}"},
		{"tsrange", "[2024-01-01 00:00:00.123456789,)", "[2024-01-01 00:00:00.123456,)"},
	} {
		t.Run(c[0], func(t *testing.T) {
			db.Exec(t, "DROP TABLE t", "CREATE TABLE t (id integer PRIMARY KEY, tags text[], v "+c[0]+")")
			source := Text("id|tags|v", "1|{}|"+c[2], "2|{}|"+c[1], "3|{}|NULL")
			for _, mode := range []database.Mode{database.Insert, database.Upsert, database.Refresh} {
				if rejects := Rejects(t, Job{Reader: source, Writer: into(db.URL, mode)}); len(rejects) != 1 || rejects[0].Column != "v" {
					t.Errorf("%s: rejects: %v", mode, rejects)
				}
				expect(t, db, "SELECT id FROM t ORDER BY 1", "1", "3")
			}
			report := Run(t, Job{Reader: source, Writer: postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: "t", Mode: database.Upsert, Round: true})})
			if report.Written != 3 || report.Named["rounded"] != 1 {
				t.Errorf("%d rows were written, and %d values rounded", report.Written, report.Named["rounded"])
			}
		})
	}
}

func TestMoneyIsADecimal(t *testing.T) {
	amounts := []string{"-0.05", "-92233720368547758.08", "0.00", "0.50", "1234.56", "92233720368547758.07"}
	db := newDatabase(t, "CREATE TABLE t (v money)")
	Run(t, Job{Reader: Text("v", amounts...), Writer: into(db.URL, "")})
	expect(t, db, "SELECT v::numeric::text FROM t ORDER BY 1", amounts...)
	Equal(t, Read(t, Job{Reader: from(db.URL)}), amounts...)
}

func TestValueWithASyntaxErrorIsAReject(t *testing.T) {
	db := newDatabase(t, keyless, "CREATE EXTENSION ltree")
	for typ, bad := range map[string]string{"tsquery": "a &", "tsvector": "'a", "jsonpath": "$.[", "ltree": "a..b"} {
		for _, mode := range []database.Mode{database.Insert, database.Upsert} {
			db.Exec(t, "DROP TABLE t", "CREATE TABLE t (id integer PRIMARY KEY, v "+typ+")")
			if rejects := Rejects(t, Job{Reader: Text("id|v", "1|"+bad, "2|1"), Writer: into(db.URL, mode)}); len(rejects) != 1 {
				t.Errorf("%s: rejects: %v", typ, rejects)
			}
			expect(t, db, "SELECT id FROM t", "2")
		}
	}
}
