package mysql_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// types pairs values, as SQL, with what they are read as.
var types = []struct {
	typ    string
	values [][2]string
}{
	{"tinyint(1)", [][2]string{{"0", "int 0"}, {"5", "int 5"}, {"-3", "int -3"}}},
	{"tinyint unsigned", [][2]string{{"255", "uint 255"}}},
	{"smallint", [][2]string{{"-32768", "int -32768"}}},
	{"mediumint", [][2]string{{"-8388608", "int -8388608"}, {"8388607", "int 8388607"}}},
	{"int(6) zerofill", [][2]string{{"42", "uint 42"}}},
	{"bigint", [][2]string{{"-9223372036854775808", "int -9223372036854775808"}}},
	{"bigint unsigned", [][2]string{{"1", "uint 1"}, {"18446744073709551614", "uint 18446744073709551614"}}},
	{"bit(1)", [][2]string{{"b'0'", "bool false"}, {"b'1'", "bool true"}}},
	{"bit(12)", [][2]string{{"b'100000110101'", "uint 2101"}, {"b'1001'", "uint 9"}}},
	{"bit(64)", [][2]string{{"0xffffffffffffffff", "uint 18446744073709551615"}}},
	{"float", [][2]string{{"1234567.9", "float32 1234567.9"}, {"3.402823466e38", "float32 3.4028235e+38"}, {"1e-45", "float32 1e-45"}, {"7.038530691851209e-26", "float32 7.038531e-26"}}},
	{"float(7,2)", [][2]string{{"1.14", "float32 1.14"}}},
	{"double", [][2]string{{"0.1e0 + 0.2e0", "float64 0.30000000000000004"}, {"-1.7976931348623157e308", "float64 -1.7976931348623157e+308"}, {"5e-324", "float64 5e-324"}}},
	{"double(10,2)", [][2]string{{"1.14", "float64 1.14"}}},
	{"decimal(20,2)", [][2]string{{"123456789012345678.91", "decimal 123456789012345678.91"}, {"-0.5", "decimal -0.50"}}},
	{"decimal(65,0)", [][2]string{{strings.Repeat("9", 65), "decimal " + strings.Repeat("9", 65)}}},
	{"decimal(6,2) zerofill", [][2]string{{"1.5", "decimal 1.50"}}},
	{"year", [][2]string{{"0", "int 0"}, {"1901", "int 1901"}, {"2155", "int 2155"}}},
	{"date", [][2]string{{"'0001-01-01'", "date 0001-01-01"}, {"'9999-12-31'", "date 9999-12-31"}, {"'0000-00-00'", "native 0000-00-00"}, {"'2024-02-00'", "native 2024-02-00"}}},
	{"datetime(6)", [][2]string{
		{"'2024-01-02 03:04:05.678901'", "timestamp 2024-01-02 03:04:05.678901"}, {"'2024-03-10 02:30:00'", "timestamp 2024-03-10 02:30:00"},
		{"'0001-01-01 00:00:00'", "timestamp 0001-01-01 00:00:00"}, {"0", "native 0000-00-00 00:00:00.000000"},
	}},
	{"timestamp(3) null", [][2]string{{"'2024-03-05 10:00:00.25'", "instant 2024-03-05T16:00:00.25Z"}, {"'2024-07-05 10:00:00'", "instant 2024-07-05T15:00:00Z"}, {"0", "native 0000-00-00 00:00:00"}}},
	{"timestamp null", [][2]string{{"'1969-12-31 18:00:01'", "instant 1970-01-01T00:00:01Z"}, {"'2038-01-18 21:14:07'", "instant 2038-01-19T03:14:07Z"}}},
	{"time(6)", [][2]string{{"'23:59:59.999999'", "time 23:59:59.999999"}, {"'24:00:00'", "time 24:00:00"}, {"'-838:59:59'", "native -838:59:59.000000"}, {"'-00:00:00.5'", "native -00:00:00.500000"}, {"'100:00:00'", "native 100:00:00.000000"}}},
	{"char(5) charset utf8mb4", [][2]string{{"' é😀'", "text  é😀"}, {"''", "text "}}},
	{"varchar(20) charset utf8mb4", [][2]string{{"x'0a0d092c225c27001a'", "text \n\r\t,\"\\'\x00\x1a"}, {`'\N'`, `text \N`}, {"'NULL'", "text NULL"}, {"' a '", "text  a "}, {`'a\'`, `text a\`}}},
	{"varchar(5) charset latin1", [][2]string{{"'é€'", "text é€"}}},
	{"text charset gbk", [][2]string{{`'億乗\'`, `text 億乗\`}}},
	{"tinytext charset utf16", [][2]string{{"'a😀'", "text a😀"}}},
	{"enum('2','1','it''s','a,b (c)','é😀') charset utf8mb4", [][2]string{{"'1'", "text 1"}, {"'it''s'", "text it's"}, {"'a,b (c)'", "text a,b (c)"}, {"'é😀'", "text é😀"}}},
	{"set('é','b','c') charset latin1", [][2]string{{"'é,c'", "text é,c"}, {"''", "text "}}},
	{"binary(3)", [][2]string{{"x'ff'", `bytes \xff0000`}}},
	{"varbinary(9)", [][2]string{{"x'e05c0ae0275c4e00ff'", `bytes \xe05c0ae0275c4e00ff`}, {"''", `bytes \x`}}},
	{"longblob", [][2]string{{"x'f09f'", `bytes \xf09f`}}},
	{"json", [][2]string{{`'{"n": 9007199254740993, "é": "a\\b\n😀"}'`, `json {"n": 9007199254740993, "é": "a\\b\n😀"}`}, {"'null'", "json null"}}},
	{"point", [][2]string{{"point(1, 2)", `bytes \x000000000101000000000000000000f03f0000000000000040`}}},
	{"uuid", [][2]string{{"'123e4567-e89b-12d3-a456-426614174000'", "uuid 123e4567-e89b-12d3-a456-426614174000"}}},
	{"inet6", [][2]string{{"'2001:db8::ff00:42'", "native 2001:db8::ff00:42"}}},
}

// everyType fills the table src with all of types that the server has, and returns how it reads.
func everyType(t *testing.T, d *db) (want []string) {
	t.Helper()
	columns, rows := []string{"id int primary key"}, make([]string, 6)
	for i := range rows {
		rows[i], want = "("+strconv.Itoa(i), append(want, "int "+strconv.Itoa(i))
	}
	for n, c := range types {
		if (c.typ == "uuid" || c.typ == "inet6") && !isMariaDB(d) {
			continue
		}
		columns = append(columns, fmt.Sprintf("c%d %s", n, c.typ))
		for i := range rows {
			value := [2]string{"null", "NULL"}
			if i < len(c.values) {
				value = c.values[i]
			}
			rows[i], want[i] = rows[i]+", "+value[0], want[i]+"|"+value[1]
		}
	}
	d.Exec(t, "create table src ("+strings.Join(columns, ", ")+")", "insert into src values "+strings.Join(rows, "), ")+")")
	return want
}

func TestEveryTypeIsReadExactly(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		want := everyType(t, d)
		assert.Equal(t, read(t, from(d, "src")), want)
	})
}

func TestEveryTypeArrivesUnchanged(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		want := everyType(t, d)
		d.Exec(t, "create table copied like src", "create table queried like src")
		for table, source := range map[string]reader{"copied": from(d, "src"), "created": from(d, "src"), "queried": query(d, "select * from src")} {
			run(t, job{Reader: source, Writer: into(d, table)})
			assert.Equal(t, read(t, from(d, table)), want)
		}
		holds(t, d, "checksum table copied", d.Name+".copied|"+d.Rows(t, "checksum table src")[0][1])

		const definition = "select column_type, collation_name, is_nullable, column_key from information_schema.columns " +
			"where table_schema = database() and table_name = ? and column_name <> 'c28' order by ordinal_position"
		assert.Equal(t, d.Rows(t, definition, "created"), d.Rows(t, definition, "src"))
	})
}

func TestATableCreatedFromAQueryHoldsItsValues(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		everyType(t, d)
		run(t, job{Reader: query(d, "select * from src"), Writer: into(d, "created")})
		assert.Equal(t, read(t, query(d, "select * from created order by id")), read(t, query(d, "select * from src")))
	})
}

func TestComputedColumnsAreReadExactly(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int, b bit(8), ts timestamp null)", "insert into t values (1, 65, '2024-01-01'), (2, 5, '2024-01-02')")
		for text, want := range map[string][]string{
			"select max(b), max(ts), null, 'a', count(*), sum(id) from t;":        {"uint 65|instant 2024-01-02T06:00:00Z|NULL|text a|int 2|decimal 3"},
			"select id, id, ts from t order by id desc limit 1 -- the last":       {"int 2|int 2|instant 2024-01-02T06:00:00Z"},
			"with w as (select * from t) select ts from w order by id desc":       {"instant 2024-01-02T06:00:00Z", "instant 2024-01-01T06:00:00Z"},
			"select b from t where id = 1 union all select b from t where id = 2": {"uint 65", "uint 5"},
			"show tables": {"text t"},
		} {
			assert.Equal(t, read(t, query(d, text)), want)
		}
	})
}

func TestWhatTheServerWouldChangeIsRejected(t *testing.T) {
	instant := func(year int) plugin.Value { return plugin.Instant(time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC)) }
	cases := []struct {
		typ  string
		good any
		bad  []any
	}{
		{"varchar(3)", "abc", []any{"abcd", "abc ", "😀"}},
		{"varchar(3) charset latin1", "é", []any{"北"}},
		{"varchar(3) charset ascii", "e", []any{"é"}},
		{"char(3)", "a", []any{"a "}},
		{"tinytext", "a", []any{strings.Repeat("é", 128), strings.Repeat(" ", 256)}},
		{"tinyblob", "a", []any{strings.Repeat(" ", 256)}},
		{"binary(2)", "ab", []any{"a", "abc"}},
		{"int not null", 1, []any{"abc", "1.5", 1 << 31, nil, "1x"}},
		{"mediumint unsigned", 1, []any{-1, 1 << 24}},
		{"bit(2)", 3, []any{4}},
		{"year", 2024, []any{24, 1900}},
		{"decimal(4,2)", "1.5", []any{"1.005", "100", plugin.Decimal("NaN")}},
		{"decimal(4,2) unsigned", "1.5", []any{"-1"}},
		{"double", "1.5", []any{plugin.Float64(math.NaN()), plugin.Float64(math.Inf(-1))}},
		{"float(5,2)", "1.14", []any{"1.125", "1000"}},
		{"date", "2024-02-29", []any{"2023-02-29", "2024-01-01 10:00:00", plugin.UnixDate(3_000_000), plugin.UnixDate(-800_000)}},
		{"datetime", "2024-01-01", []any{"2024-01-01 10:00:00.5", "2024-00-01 10:00:00.5", "2024-01-01 25:00:00"}},
		{"timestamp null", instant(2000), []any{instant(1969), instant(2200)}},
		{"time", "10:00:00", []any{"839:00:00", "-01:00:00.5", "10:61:00"}},
		{"enum('a','b')", "b", []any{"c", "A", "1", ""}},
		{"set('a','b')", "a,b", []any{"c", "b,a", "a,a", "3"}},
		{"json", "[1]", []any{"{"}},
		{"point", nil, []any{plugin.Bytes([]byte("here"))}},
	}
	onPaths(t, func(t *testing.T, d *db) {
		for i, c := range cases {
			t.Run(c.typ, func(t *testing.T) {
				table := fmt.Sprint("t", i)
				d.Exec(t, "create table "+table+" (id int, v "+c.typ+")")
				for _, bad := range c.bad {
					rejects := runRejecting(t, job{Reader: records("id,v", row(1, c.good), row(2, bad), row(3, c.good)), Writer: into(d, table)})
					if len(rejects) != 1 || rejects[0].Column != "v" && c.typ != "point" {
						t.Errorf("%v: rejects are %v; want one that names column v", bad, rejects)
					}
				}
				holds(t, d, "select distinct id from "+table+" order by id", "1", "3")
			})
		}
	})
}

func TestAJobThatRoundsCountsWhatTheServerChanges(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (c char(3), b binary(2), f float(5,2), e enum('a'), n decimal(3,1), at datetime)")
		report := run(t, job{
			Reader: records("c,b,f,e,n,at", row("a ", "a", "1.126", "A", "1.25", "2024-01-01 10:00:00.6")),
			Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "t", Round: true}),
		})
		holds(t, d, "select * from t", "a|a\x00|1.13|a|1.3|2024-01-01 10:00:01")
		assert.Equal(t, report.Named, map[string]int64{"rounded": 6})
	})
}

func TestJSONNumbersKeepTheirValuesOrAreRejected(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key, j json)")
		random := rand.New(rand.NewPCG(1, 2))
		numbers := []float64{0.9999999999999999, 985.6906946328695, math.MaxFloat64, 5e-324, 1e23}
		for range 1000 {
			numbers = append(numbers, random.Float64(), -1e6*random.Float64(), math.Float64frombits(random.Uint64N(0x7ff<<52)))
		}
		var rows [][]plugin.Value
		for i, f := range numbers {
			rows = append(rows, row(i, fmt.Sprintf(`{"a": ["1.5", %v, 1]}`, f)))
		}
		rejects := runRejecting(t, job{Reader: records("id,j", rows...), Writer: into(d, "t")})
		if len(rejects) > len(numbers)/500 {
			t.Errorf("%d of %d doubles were rejected, such as %v", len(rejects), len(numbers), &rejects[0])
		}
		for _, stored := range d.Rows(t, "select id, json_extract(j, '$.a[1]') from t") {
			id, _ := strconv.Atoi(stored[0])
			if f, _ := strconv.ParseFloat(stored[1], 64); f != numbers[id] {
				t.Errorf("%v became %s", numbers[id], stored[1])
			}
		}

		changed := records("id,j", row(-1, "123456789012345678901234567890"), row(-2, `{"a":1,"a":2}`), row(-3, "0.12345678901234567890123"))
		if rejects := runRejecting(t, job{Reader: changed, Writer: into(d, "t")}); !isMariaDB(d) {
			assert.Equal(t, len(rejects), 3)
		} else {
			holds(t, d, "select j from t where id = -1", "123456789012345678901234567890")
		}
	})
}

func TestZeroDates(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int primary key, day date not null)", "insert into src values (1, '0000-00-00'), (2, '2024-01-02')")
		for name, c := range map[string]struct {
			url    string
			want   string
			counts map[string]int64
		}{
			"kept":    {d.URL, "0000-00-00", nil},
			"asked":   {d.URL + "?zeroDateTimeBehavior=convertToNull", "NULL", map[string]int64{"zero dates": 1}},
			"implied": {"jdbc:" + d.URL, "NULL", map[string]int64{"zero dates": 1}},
			"refused": {"jdbc:" + d.URL + "?zeroDateTimeBehavior=EXCEPTION", "0000-00-00", nil},
		} {
			report := run(t, job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: c.url, Table: "src"}), Writer: into(d, name)})
			holds(t, d, "select day from "+name+" order by id", c.want, "2024-01-02")
			assert.Equal(t, report.Named, c.counts)
		}

		d.Exec(t, "create table strict like src")
		strict := mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "strict", Session: []string{"set sql_mode = 'NO_ZERO_DATE'"}})
		if rejects := runRejecting(t, job{Reader: from(d, "src"), Writer: strict}); len(rejects) != 1 || rejects[0].Column != "day" {
			t.Errorf("rejects are %v; want the zero date", rejects)
		}
		holds(t, d, "select id from strict", "2")
	})
}

func TestTheHourThatComesTwiceIsKeptApart(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (ts timestamp(6) null)", "create table dst like src",
			"set time_zone = '+00:00'; insert into src values ('2024-11-03 06:30:00.5'), ('2024-11-03 07:30:00.5'); set time_zone = default")
		d.Exec(t, "create view seen as select * from src")
		for i, source := range []reader{from(d, "src"), from(d, "seen"), query(d, "select * from src"), query(d, "select * from seen")} {
			if i > 0 && mergesHours(t, d) {
				sqltest.Fail(t, job{Reader: source, Writer: stream.Discard[plugin.Record]()}, "SET time_zone")
				continue
			}
			assert.Equal(t, read(t, source), []string{"instant 2024-11-03T06:30:00.5Z", "instant 2024-11-03T07:30:00.5Z"})
		}
		run(t, job{Reader: from(d, "src"), Writer: into(d, "dst")})
		holds(t, d, "select unix_timestamp(ts) from dst", "1730615400.500000", "1730619000.500000")
	})
}

func TestUsersSQLKeepsTheServersZoneAndMode(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (ts timestamp null)", "insert into src values ('2024-01-01 00:30'), ('2024-07-01 00:30'), ('2024-06-30 23:30')",
			"create table dst (ts timestamp null, loaded datetime default current_timestamp)", "create table log (zone text, mode text)")
		const note = "insert into log values (@@time_zone, @@sql_mode)"
		run(t, job{
			Reader: mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "src", Where: "date(ts) in ('2024-01-01', '2024-07-01')"}),
			Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "dst", PreSQL: []string{note}, PostSQL: []string{note}}),
		})
		holds(t, d, "select ts, abs(timestampdiff(minute, loaded, now())) < 30 from dst", "2024-01-01 00:30:00|1", "2024-07-01 00:30:00|1")
		holds(t, d, "select * from log", "Test/Central|NO_BACKSLASH_ESCAPES", "Test/Central|NO_BACKSLASH_ESCAPES")
	})
}

func TestASessionsCharacterSetChangesNoText(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (v text charset utf8mb4)", `insert into src values ('😀乗\''')`)
		session := []string{"SET NAMES gbk"}
		run(t, job{
			Reader: mysql.NewReader(mysql.ReaderConfig{URL: "jdbc:" + d.URL + "?characterEncoding=gbk", Table: "src", Session: session}),
			Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "dst", CreateTable: true, Session: session}),
		})
		holds(t, d, "select v from dst", `😀乗\'`)
	})
}

func TestACharacterThatUnicodeLacksIsRejected(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int primary key, v text charset gbk)", "create view seen as select * from src",
			"insert into src values (1, _gbk x'B1B1AAA13F'), (2, '北?'), (3, ''), (4, null)")
		for _, table := range []string{"src", "seen"} {
			rejects := runRejecting(t, job{Reader: from(d, table), Writer: into(d, table+"_copy")})
			if len(rejects) != 1 || rejects[0].Column != "v" || !strings.Contains(string(rejects[0].Raw), "B1B1AAA13F") {
				t.Errorf("rejects are %v", rejects)
			}
			holds(t, d, "select * from "+table+"_copy order by id", "2|北?", "3|", "4|NULL")
		}
	})
}

func TestACharacterThatUnicodeLacksIsRejectedInQueriesAndExpressions(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int primary key, v varchar(9) charset gbk)", "insert into src values (1, _gbk x'B1B1AAA1'), (2, '北?'), (3, null)")
		for i, config := range []mysql.ReaderConfig{
			{Query: "select * from src"}, {Query: "select id, concat(v, '') v from src order by id limit 3"},
			{Query: "select id, max(v) v from src group by id"}, {Table: "src", Columns: []string{"id", "trim(v) as v"}},
		} {
			config.URL = d.URL
			rejects := runRejecting(t, job{Reader: mysql.NewReader(config), Writer: into(d, fmt.Sprint("t", i))})
			if len(rejects) != 1 || rejects[0].Column != "v" {
				t.Errorf("%d: rejects are %v", i, rejects)
			}
			holds(t, d, fmt.Sprint("select * from t", i, " order by id"), "2|北?", "3|NULL")
		}
	})
}

func TestACharacterThatUnicodeLacksBoundsNoSplit(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (n int, k varchar(9) charset gbk collate gbk_bin primary key)")
		series(t, d, "t", "i, concat(if(i <= 9000, _gbk x'A3B1', _gbk x'AAA1'), i)", 20000)
		j := job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "t", Columns: []string{"n"}, SplitKey: "k"}), Writer: stream.Discard[plugin.Record](), Channels: 4}
		sqltest.Fail(t, j, `"k"`, "AAA1")

		d.Exec(t, "update t set k = concat('北', n) where n > 9000")
		assert.Equal(t, len(taskSizes(t, d, mysql.ReaderConfig{URL: d.URL, Table: "t", SplitKey: "k"}, 20000)), 4)
	})
}

func TestTextThatOutgrowsAPacketAsUTF8IsWhole(t *testing.T) {
	const characters = 1_500_000 // of two bytes in GBK and three in UTF-8, where a packet has 4 MB
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v longtext charset gbk)", fmt.Sprintf("insert into t values (repeat(_gbk x'B1B1', %d))", characters))
		if got := read(t, from(d, "t"))[0]; got != "text "+strings.Repeat("北", characters) {
			t.Errorf("got %d bytes: %.20s", len(got), got)
		}
	})
}

func TestAResultThatTheServerCutsFailsTheJob(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v text)", "insert into t values (repeat('x', 60000)), (repeat('y', 60000))")
		assert.Equal(t, read(t, query(d, "select length(group_concat(v)) from t")), []string{"int 120001"})
		for text, word := range map[string]string{
			"select group_concat(v) from t": "GROUP_CONCAT", "select repeat(v, 100) from t": "max_allowed_packet",
			"with recursive r (n) as (select 1 union all select n + 1 from r where n < 5000) select n from r": "ecursi",
		} {
			limited := mysql.ReaderConfig{URL: d.URL, Query: text, Session: []string{"set group_concat_max_len = 1024"}}
			sqltest.Fail(t, job{Reader: mysql.NewReader(limited), Writer: stream.Discard[plugin.Record]()}, word)
		}
	})
}

func TestNegativeZeroIsKeptOrRejected(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		for _, typ := range []string{"double", "float", "double(5,2)"} {
			d.Exec(t, "drop table if exists t", "create table t (v "+typ+")")
			rejects := runRejecting(t, job{Reader: records("v", row(plugin.Float64(math.Copysign(0, -1)))), Writer: into(d, "t")})
			if got := read(t, from(d, "t")); (isMariaDB(d) || typ == "double(5,2)") != (len(rejects) == 1) || len(got) == 1 && !strings.HasSuffix(got[0], " -0") {
				t.Errorf("%s: read %q, with rejects %v", typ, got, rejects)
			}
		}
	})
}

func TestAVectorIsOneOrElseItsBytes(t *testing.T) {
	schema := plugin.Schema{{Name: "v", Kind: plugin.KindBytes, System: "mysql", Type: "vector(2)"}}
	onPaths(t, func(t *testing.T, d *db) {
		vectors := []plugin.Record{plugin.NewRecord(schema, plugin.Bytes([]byte("\x00\x00\x80\x3f\x00\x00\x20\x40")))}
		run(t, job{Reader: stream.WithSchema(stream.FromSlice(vectors), schema), Writer: into(d, "t")})
		assert.Equal(t, read(t, from(d, "t")), []string{`bytes \x0000803f00002040`})

		_, lacksVectors := d.DB.Exec("create table other (v vector(2))")
		if typ := d.Rows(t, "describe t")[0][1]; (typ == "vector(2)") != (lacksVectors == nil) {
			t.Errorf("the column is of type %s", typ)
		}
		if lacksVectors == nil {
			assert.Equal(t, len(runRejecting(t, job{Reader: records("v", row("abc"), row(strings.Repeat("a", 40))), Writer: into(d, "t")})), 2)
		}
	})
}

func TestLargeValues(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		var rows [][]plugin.Value
		for i, size := range []int{1 << 20, 3 << 20, 5 << 20, 1, 1 << 20} {
			rows = append(rows, row(i, strings.Repeat("x", size)))
		}
		d.Exec(t, "create table t (id int primary key, v longblob)")
		run(t, job{Reader: records("id,v", rows...), Writer: into(d, "t")})
		sink := stream.NewCollector[plugin.Record]()
		run(t, job{Reader: from(d, "t"), Writer: sink})
		assert.Equal(t, len(sink.Records()[2].Get(1).Bytes()), 5<<20)

		d.Exec(t, "truncate t")
		upsert := mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "t", Mode: "upsert"})
		if rejects := runRejecting(t, job{Reader: records("id,v", rows...), Writer: upsert}); len(rejects) != 1 || !strings.Contains(rejects[0].Err.Error(), "max_allowed_packet") {
			t.Errorf("got %d rejects; want one that names max_allowed_packet", len(rejects))
		}
		holds(t, d, "select id, length(v) from t", "0|1048576", "1|3145728", "3|1", "4|1048576")
	})
}

func TestATableOfOneColumnKeepsEmptyTextAndNull(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v text)")
		run(t, job{Reader: records("v", row(""), row(nil), row("\n"), row("")), Writer: into(d, "t")})
		holds(t, d, "select v from t", "", "NULL", "\n", "")
	})
}

func TestOtherWarningsDoNotHideThatARecursionWasCut(t *testing.T) {
	d := newDatabase(t, testserver.MariaDB, true)
	const noisy = "with recursive r (n) as (select 1 union all select n + 1 from r where n < 5000 and concat(n, 'x') > 0) select n from r"
	sqltest.Fail(t, job{Reader: query(d, noisy), Writer: stream.Discard[plugin.Record]()}, "max_recursive_iterations")
}
