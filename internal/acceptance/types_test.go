package acceptance

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// A class says how values are compared, whichever system shows them.
type class int

const (
	asText class = iota
	asBytes
	asNumber
	asFloat32
	asFloat64
	asMoment
	asJSON
)

// A sqlType is a column type with values for it, each as text that its system takes.
type sqlType struct {
	name   string
	class  class
	random func(*rand.Rand) string
	// extremes has values, each with the families that must reject it.
	extremes extremes
}

type extremes map[string]string

func integers(name string, bits int, signed bool) sqlType {
	size, low := new(big.Int).Lsh(big.NewInt(1), uint(bits)), new(big.Int)
	if signed {
		low.Neg(new(big.Int).Rsh(size, 1))
	}
	at := func(offset uint64) string { return new(big.Int).Add(low, new(big.Int).SetUint64(offset)).String() }
	return sqlType{name, asNumber, func(r *rand.Rand) string { return at(r.Uint64() >> (64 - bits)) },
		extremes{at(0): "", at(math.MaxUint64 >> (64 - bits)): "", "0": ""}}
}

func digits(r *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = '0' + byte(r.IntN(10))
	}
	return string(text)
}

func decimals(name string, precision, scale int, more extremes) sqlType {
	most := "0" + strings.Repeat("9", precision-scale) + "." + strings.Repeat("9", scale)
	more[most], more["-"+most], more["0"] = "", "", ""
	return sqlType{name, asNumber, func(r *rand.Rand) string {
		return []string{"0", "-0"}[r.IntN(2)] + digits(r, r.IntN(precision-scale+1)) + "." + digits(r, r.IntN(scale+1))
	}, more}
}

func floats(name string, bits int, more extremes) sqlType {
	format := func(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }
	if bits == 32 {
		more[format(math.MaxFloat32)], more[format(math.SmallestNonzeroFloat32)] = "", ""
		return sqlType{name, asFloat32, func(r *rand.Rand) string {
			return format(float64(math.Float32frombits(r.Uint32N(0xff<<23) | r.Uint32()<<31)))
		}, more}
	}
	more[format(-math.MaxFloat64)], more["5e-324"], more["0.30000000000000004"], more["1e+15"] = "", "", "", ""
	return sqlType{name, asFloat64, func(r *rand.Rand) string {
		return format(math.Float64frombits(r.Uint64N(0x7ff<<52) | r.Uint64()<<63))
	}, more}
}

func texts(name string, length int, more extremes) sqlType {
	const alphabet = "aZ09 \t\n\r,;'\"\\N%_`?$é北😀\x01\x1a\x7f\u0301\u2028\ufeff\ufffd\U0010ffff"
	runes := []rune(alphabet)
	more[""], more[`\N`], more["NULL"], more[`\.`], more["007"], more[strings.Repeat("😀", length)] = "", "", "", "", "", ""
	return sqlType{name, asText, func(r *rand.Rand) string {
		text := make([]rune, r.IntN(min(length, 40)+1))
		for i := range text {
			text[i] = runes[r.IntN(len(runes))]
		}
		return string(text)
	}, more}
}

func byteStrings(name string, least, most int) sqlType {
	return sqlType{name, asBytes, func(r *rand.Rand) string {
		b := make([]byte, least+r.IntN(most-least+1))
		for i := range b {
			b[i] = byte(r.Uint32())
		}
		return hex.EncodeToString(b)
	}, extremes{strings.Repeat("00", least): "", strings.Repeat("5c", most): ""}}
}

const (
	dateLayout  = "2006-01-02"
	clockLayout = "15:04:05.999999"
	bothLayout  = dateLayout + " " + clockLayout
)

func moments(name, layout string, firstYear, lastYear int, more extremes) sqlType {
	first, end := time.Date(firstYear, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC)
	more[first.Format(layout)], more[end.Add(-time.Microsecond).Format(layout)] = "", ""
	return sqlType{name, asMoment, func(r *rand.Rand) string {
		return time.UnixMicro(first.UnixMicro() + r.Int64N(end.UnixMicro()-first.UnixMicro())).UTC().Format(layout)
	}, more}
}

func documents(name string) sqlType {
	return sqlType{name, asJSON, func(r *rand.Rand) string {
		return fmt.Sprintf(`{"z": [%d, 0.%s1, null, true], "é\"": {"k": "\\\n😀%d"}}`, r.Int64(), digits(r, r.IntN(12)), r.Int())
	}, extremes{`{"n": 9007199254740993}`: "", "null": "", `""`: "", "18446744073709551615": "", "[]": ""}}
}

func uuids(name string) sqlType {
	return sqlType{name, asText, func(r *rand.Rand) string {
		return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48))
	}, extremes{"00000000-0000-0000-0000-000000000000": "", "ffffffff-ffff-ffff-ffff-ffffffffffff": ""}}
}

// only is a type with just these values, spelt as its system shows them.
func only(name string, class class, values ...string) sqlType {
	t := sqlType{name: name, class: class, extremes: extremes{}}
	for _, v := range values {
		t.extremes[v] = ""
	}
	return t
}

func typesOf(system string) []sqlType {
	notFinite := func() extremes { return extremes{"NaN": mySQL, "Infinity": mySQL, "-Infinity": mySQL} }
	endless := func() extremes { return extremes{"infinity": mySQL, "-infinity": mySQL} }
	elsewhere := pg + " " + lite
	switch system {
	case pg:
		return []sqlType{
			only("boolean", asNumber, "0", "1"), integers("smallint", 16, true), integers("integer", 32, true), integers("bigint", 64, true),
			floats("real", 32, notFinite()), floats("double precision", 64, notFinite()),
			decimals("numeric(12,2)", 12, 2, extremes{"NaN": mySQL}), decimals("numeric(60,0)", 60, 0, extremes{}), decimals("numeric(90,40)", 90, 40, extremes{"NaN": ""}),
			decimals("numeric", 65, 30, extremes{"Infinity": mySQL, "1" + strings.Repeat("0", 60): mySQL}), only("numeric(3,-2)", asNumber, "99900", "-100"),
			texts("text", 70000, extremes{}), texts("varchar(9)", 9, extremes{}), only("char(3)", asText, "abc", "北京市"), only("name", asText, "n"), byteStrings("bytea", 0, 300),
			moments("date", dateLayout, 1, 9999, extremes{"infinity": mySQL, "10000-01-01": mySQL}), moments("time", clockLayout, 1, 1, extremes{"24:00:00": ""}),
			moments("timestamp", bothLayout, 1, 9999, endless()), moments("timestamptz", bothLayout, 1, 9999, endless()),
			uuids("uuid"), documents("json"), documents("jsonb"), only("jsonb", asJSON, "[0.9999999999999999, 985.6906946328695]"),
			only("interval", asText, "1 year 2 mons -3 days +04:05:06.000007"), only("timetz", asText, "10:00:00.5+08"), only("money", asNumber, "-1234.56"),
			only("text[]", asText, `{"p,q",NULL,""}`), only("int[][]", asText, "{{1,2},{3,4}}", "[0:0]={1}"), only("int4range", asText, "[1,5)", "empty"),
			only("inet", asText, "10.0.0.1/8"), only("cidr", asText, "2001:db8::/32"), only("macaddr", asText, "08:00:2b:01:02:03"),
			only("bit(4)", asText, "0101"), only("varbit", asText, "001", ""), only("point", asText, "(0.1,2)"), only("circle", asText, "<(0,0),1>"),
			only("tsvector", asText, "'a':1 'b'"), only("pg_lsn", asText, "16/B374D848"), only("oid", asText, "4294967295"), only("jsonpath", asText, `$."a"`),
		}
	case lite:
		return []sqlType{
			only("BOOLEAN", asNumber, "0", "1"), integers("INTEGER", 64, true), floats("REAL", 64, extremes{}), decimals("DECIMAL(12,2)", 12, 2, extremes{}),
			texts("TEXT", 70000, extremes{"a\x00b": pg}), texts("VARCHAR(9)", 9, extremes{}), byteStrings("BLOB", 0, 300),
			moments("DATE", dateLayout, 1, 9999, extremes{}), moments("TIME", clockLayout, 1, 1, extremes{}),
			moments("DATETIME", bothLayout, 1, 9999, extremes{"2024-01-02 03:04:05.123456789": pg + " " + mySQL}), uuids("UUID"),
		}
	}
	types := []sqlType{
		integers("tinyint(1)", 8, true), integers("tinyint unsigned", 8, false), integers("smallint", 16, true), integers("smallint unsigned", 16, false),
		integers("mediumint", 24, true), integers("mediumint unsigned", 24, false), integers("int", 32, true), integers("int unsigned", 32, false),
		integers("bigint", 64, true), integers("bigint unsigned", 64, false), integers("bit(1)", 1, false), integers("bit(13)", 13, false), integers("bit(64)", 64, false),
		floats("float", 32, extremes{}), floats("double", 64, extremes{}), only("year", asNumber, "0000", "1901", "2155"),
		decimals("decimal(20,2)", 20, 2, extremes{}), decimals("decimal(65,30)", 65, 30, extremes{}), decimals("decimal(5,5)", 5, 5, extremes{}),
		texts("longtext", 70000, extremes{"a\x00b": pg}), texts("tinytext", 60, extremes{}), texts("varchar(9)", 9, extremes{}), only("char(3)", asText, "", " a", "北京市"),
		only("enum('b','a')", asText, "a", "b"), only("set('b','a')", asText, "", "b,a"),
		byteStrings("binary(4)", 4, 4), byteStrings("varbinary(9)", 0, 9), byteStrings("blob", 0, 300), only("point", asBytes, "000000000101000000000000000000f03f0000000000000040"),
		moments("date", dateLayout, 1, 9999, extremes{}), moments("time(6)", clockLayout, 1, 1, extremes{"24:00:00": "", "-838:59:59": pg}),
		moments("datetime(6)", bothLayout, 1, 9999, extremes{}), moments("timestamp(6)", bothLayout, 1971, 2037, extremes{"1970-01-01 00:00:01": ""}), documents("json"),
	}
	if system == mariaDB {
		zeros := sqlType{name: "datetime", class: asMoment, extremes: extremes{"0000-00-00 00:00:00": elsewhere + " strict", "2024-02-00 00:00:00": elsewhere + " strict"}}
		types = append(types, zeros, uuids("uuid"), only("inet6", asText, "2001:db8::1"))
	}
	return types
}
