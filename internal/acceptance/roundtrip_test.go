package acceptance

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

// A sample is the values in the table of one type, by id. The first is NULL.
type sample struct {
	sqlType
	table  string
	values []string
}

func (s *sample) create(t *testing.T, d *database) {
	d.Exec(t, fmt.Sprintf("create table %s (id integer primary key, v %s null)", s.table, s.name))
}

// fill stores the values through the system's driver, which the connectors do not use so.
func (s *sample) fill(t *testing.T, d *database) {
	t.Helper()
	rows := []string{"(0, null)"}
	for id, v := range s.values[1:] {
		literal := fmt.Sprintf("x'%x'", v)
		switch {
		case s.class == asBytes && d.family == pg:
			literal = `'\x` + v + "'"
		case s.class == asBytes:
			literal = "x'" + v + "'"
		case d.family == pg:
			literal = fmt.Sprintf(`convert_from('\x%x', 'UTF8')::%s`, v, s.name)
		case strings.HasPrefix(s.name, "bit"):
			literal = v
		case d.family == mySQL:
			literal = "convert(" + literal + " using utf8mb4)"
		case s.class == asFloat64: // SQLite's own parser is not always exact
			f, _ := strconv.ParseFloat(v, 64)
			_, err := d.DB.Exec("insert into "+s.table+" values (?, ?)", id+1, f)
			assert.NoError(t, err)
			continue
		default:
			literal = "cast(" + literal + " as text)"
		}
		rows = append(rows, fmt.Sprintf("(%d, %s)", id+1, literal))
	}
	d.Exec(t, "insert into "+s.table+" values "+strings.Join(rows, ", "))
}

// stored returns the values that a database has, by id, each in its normal form.
func (s *sample) stored(t *testing.T, d *database) map[int]string {
	t.Helper()
	value, isHex := d.hexText("v"), true
	switch isFloat := s.class == asFloat32 || s.class == asFloat64; {
	case s.class == asBytes:
		value, isHex = map[string]string{pg: "encode(v, 'hex')", mySQL: "hex(v)", lite: value}[d.family], false
	case d.family == mySQL && (isFloat || strings.HasPrefix(s.name, "bit") && s.class == asNumber):
		value, isHex = "v + 0", false
	case d.family == lite && (isFloat || s.class == asNumber):
		value, isHex = "iif(1, v, 0)", false
	}
	values := map[int]string{}
	for _, row := range d.Rows(t, "select id, "+value+" from "+s.table) {
		id, err := strconv.Atoi(row[0])
		assert.NoError(t, err)
		if values[id] = row[1]; row[1] == testserver.Null {
			continue
		}
		if isHex {
			text, err := hex.DecodeString(row[1])
			assert.NoError(t, err)
			row[1] = string(text)
		}
		values[id] = s.class.normal(row[1])
	}
	return values
}

// normal returns what all spellings of a value have in common.
func (c class) normal(text string) string {
	switch c {
	case asBytes:
		text = strings.ToLower(text)
	case asNumber:
		text = strings.NewReplacer("true", "1", "false", "0", "$", "", ",", "").Replace(text)
		if n, ok := new(big.Rat).SetString(text); ok {
			text = n.RatString()
		}
	case asFloat32, asFloat64:
		if f, err := strconv.ParseFloat(text, map[class]int{asFloat32: 32, asFloat64: 64}[c]); err == nil {
			text = fmt.Sprint(f)
		}
	case asMoment:
		text = hideZeros(strings.NewReplacer("T", " ", "Z", "", "+00", "").Replace(text))
	case asJSON:
		var document any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&document) == nil {
			text = fmt.Sprintf("%#v", exactNumbers(document))
		}
	}
	return strconv.Quote(text)
}

func exactNumbers(document any) any {
	switch d := document.(type) {
	case json.Number:
		return json.Number(asNumber.normal(d.String()))
	case []any:
		for i := range d {
			d[i] = exactNumbers(d[i])
		}
	case map[string]any:
		for name := range d {
			d[name] = exactNumbers(d[name])
		}
	}
	return document
}

// kept returns the values that a database must hold, as stored does.
func (s *sample) kept(d *database) map[int]string {
	values := map[int]string{0: testserver.Null}
	for id, v := range s.values[1:] {
		refusers := strings.Fields(s.extremes[v])
		if !slices.Contains(refusers, d.family) && (d.system != mySQL || !slices.Contains(refusers, "strict")) {
			values[id+1] = s.class.normal(v)
		}
	}
	return values
}

// Each type has a table, which goes into a new table of every system, and from there back
// into one of its own type. A value arrives unchanged, or is one of the few that are known
// not to fit, and then is a reject that names its column.
func TestRandomValuesOfEveryTypeGoThereAndBack(t *testing.T) {
	const randomValues = 40
	for _, from := range systems {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			src, random := newDatabase(t, from), newRandom(t)
			var samples []*sample
			for i, typ := range typesOf(from) {
				s := &sample{typ, fmt.Sprintf("t%02d", i), append([]string{""}, slices.Sorted(maps.Keys(typ.extremes))...)}
				for n := 0; n < randomValues && typ.random != nil; n++ {
					s.values = append(s.values, typ.random(random))
				}
				s.create(t, src)
				s.fill(t, src)
				assert.Equal(t, s.stored(t, src), s.kept(src), "the source's "+s.name)
				samples = append(samples, s)
			}
			for _, to := range systems {
				t.Run("to "+to, func(t *testing.T) {
					there, back := newDatabase(t, to), newDatabase(t, from)
					for _, s := range samples {
						s.create(t, back)
					}
					rejects := map[string]int{}
					for _, reject := range copyRejecting(t, src.reader("*"), there.writer("")) {
						if rejects[reject.Table]++; reject.Column != "v" {
							t.Errorf("the reject names no column: %v", &reject)
						}
					}
					for _, reject := range copyRejecting(t, there.reader("*"), back.writer("")) {
						t.Errorf("on the way back: %v", &reject)
					}
					for _, s := range samples {
						want := s.kept(there)
						assert.Equal(t, s.stored(t, there), want, s.name+" there")
						assert.Equal(t, s.stored(t, back), want, s.name+" back")
						assert.Equal(t, rejects[s.table], len(s.values)-len(want), s.name+" rejects")
					}
					if out, status := verify(t, there, back); status != 0 {
						t.Errorf("verify exits with %d:\n%.3000s", status, out)
					}
				})
			}
		})
	}
}
