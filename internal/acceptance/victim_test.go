package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

// A victim is a job whose target has no key, so that nothing but the job keeps a row from
// being stored twice.
type victim struct {
	dir, state string
	// store is the database that holds the state, if no directory does.
	store *database
	// proxy lies before the target, if that is a server, whose transactions start with begin.
	proxy *testserver.Proxy
	begin string

	// want holds the ids that must be in the target at the end, and ids returns those that are.
	want []int
	ids  func() []int
	// reset makes the target as it was before the job. whileDead checks it after a kill, and
	// afterwards at the end.
	reset, whileDead, afterwards func()
}

type object = map[string]any

// The source is in parts, of which the first is large enough to be split.
var partEnds = []int{10_000, 10_000, 10_001, 11_000, sourceRows}

const (
	sourceRows = 12_000
	// Every badEvery-th row has a note that no integer column takes.
	badEvery = 2_500
	// stale is the id of the row that is in a target before the job.
	stale = -1
)

func eachPart(visit func(part int, ids []int)) {
	id := 0
	for part, end := range partEnds {
		var ids []int
		for ; id < end; id++ {
			ids = append(ids, id)
		}
		visit(part, ids)
	}
}

func note(id int) string {
	if id%badEvery == 0 {
		return "bad"
	}
	return strconv.Itoa(id % 7)
}

func (v *victim) path(name string) string { return filepath.Join(v.dir, name) }

// define writes the job file.
func (v *victim) define(t *testing.T, reader, writer object, rejects bool) {
	setting := object{"speed": object{"channel": 3}}
	for id := range sourceRows {
		if !rejects || note(id) != "bad" {
			v.want = append(v.want, id)
		}
	}
	if rejects {
		setting["errorLimit"], setting["rejects"] = object{"record": sourceRows - len(v.want)}, v.path("rejects.jsonl")
	}
	data, err := json.Marshal(object{"job": object{"setting": setting, "content": []object{{"reader": reader, "writer": writer}}}})
	assert.NoError(t, err)
	assert.NoError(t, os.WriteFile(v.path("job.json"), data, 0o600))
}

// unfinished reports whether the state holds a run.
func (v *victim) unfinished(t *testing.T) bool {
	if v.store != nil {
		return v.store.Value(t, "select count(*) from sluice_state where name = 'job'") != "0"
	}
	runs, err := filepath.Glob(filepath.Join(v.state, "*", "job"))
	assert.NoError(t, err)
	return len(runs) > 0
}

func scenarios() map[string]func(*testing.T, *victim) {
	all := map[string]func(*testing.T, *victim){
		"files/one": func(t *testing.T, v *victim) {
			v.files(t, "filewriter", object{"path": v.path("out/all.csv"), "writeMode": "truncate"}, false)
		},
		"files/rejects": func(t *testing.T, v *victim) {
			v.files(t, "filewriter", object{"path": v.path("out/all.csv"), "writeMode": "truncate"}, true)
		},
		"files/many": func(t *testing.T, v *victim) {
			v.files(t, "txtfilewriter", object{"path": v.path("out"), "fileName": "part", "writeMode": "append"}, false)
		},
		"files/replaced": func(t *testing.T, v *victim) {
			v.files(t, "txtfilewriter", object{"path": v.path("out"), "fileName": "part", "writeMode": "truncate"}, false)
		},
	}
	for _, system := range systems {
		for _, way := range []string{"append", "reload", "refresh", "create"} {
			all[system+"/"+way] = func(t *testing.T, v *victim) { v.tables(t, system, way) }
		}
	}
	return all
}

// tables makes a job between two databases of a system. The way "append" has rejects, and
// keeps its state in a database; "reload" empties the table in preSql.
func (v *victim) tables(t *testing.T, system, way string) {
	src, dst := newDatabase(t, system), newDatabase(t, system)
	eachPart(func(part int, ids []int) {
		src.Exec(t, fmt.Sprintf("create table part_%d (id integer primary key, note varchar(9))", part))
		rows := make([]string, len(ids))
		for i, id := range ids {
			rows[i] = fmt.Sprintf("(%d, '%s')", id, note(id))
		}
		if len(rows) > 0 {
			src.Exec(t, fmt.Sprintf("insert into part_%d values %s", part, strings.Join(rows, ", ")))
		}
	})
	url := dst.URL
	if system != lite {
		v.proxy = testserver.NewProxy(t, dst.Server.Addr)
		v.begin = map[string]string{pg: "BEGIN", mySQL: "START TRANSACTION"}[dst.family]
		url = dst.URLAt(v.proxy.Addr) + map[string]string{pg: "?sslmode=disable", mySQL: "?ssl-mode=DISABLED"}[dst.family]
	}
	reader := object{"url": src.URL, "table": "part_*", "splitPk": "id", "column": []string{"id + 0 as id", "note"}} // so it has no key
	writer := object{"url": url, "table": "t", "postSql": []string{"insert into posted select count(*) from t"}}
	create := []string{"create table t (id integer, note varchar(9))", fmt.Sprintf("insert into t values (%d, '')", stale)}
	switch way {
	case "append":
		create = []string{"create table t (id integer, note integer)"}
		v.store = newDatabase(t, system)
		v.state = v.store.URL
	case "reload":
		writer["preSql"] = []string{"delete from t"}
	case "refresh":
		writer["writeMode"] = "refresh"
	case "create":
		writer["createTable"], create = true, nil
	}
	v.define(t, object{"name": src.plugin() + "reader", "parameter": reader}, object{"name": dst.plugin() + "writer", "parameter": writer}, way == "append")

	dst.Exec(t, "create table posted (n integer)")
	v.reset = func() { dst.Exec(t, append([]string{"drop table if exists t", "delete from posted"}, create...)...) }
	v.ids = func() (ids []int) {
		for _, row := range dst.Rows(t, "select id from t") {
			id, err := strconv.Atoi(row[0])
			assert.NoError(t, err)
			ids = append(ids, id)
		}
		return ids
	}
	v.whileDead = func() {
		if way != "refresh" {
			return
		}
		if rows := dst.Value(t, "select count(*) from t"); rows != "1" && rows != strconv.Itoa(sourceRows) {
			t.Errorf("a reader sees %s rows, which are neither the old nor the new", rows)
		}
	}
	v.afterwards = func() {
		assert.Equal(t, dst.Rows(t, "select n from posted"), [][]string{{strconv.Itoa(len(v.want))}}, "what postSql saw")
		assert.Equal(t, dst.tables(t), []string{"posted", "t"}, "tables")
	}
}

// files makes a job from CSV files to the writer's, in the directory out.
func (v *victim) files(t *testing.T, name string, writer object, rejects bool) {
	eachPart(func(part int, ids []int) {
		text := []byte("id,note\n")
		for _, id := range ids {
			text = fmt.Appendf(text, "%d,%s\n", id, note(id))
		}
		assert.NoError(t, os.WriteFile(v.path(fmt.Sprintf("part_%d.csv", part)), text, 0o600))
	})
	reader := object{"path": v.path("part_*.csv"), "types": object{"id": "int", "note": map[bool]string{true: "int", false: "text"}[rejects]}}
	v.define(t, object{"name": "filereader", "parameter": reader}, object{"name": name, "parameter": writer}, rejects)

	out, single := v.path("out"), name == "filewriter"
	list := func() (visible, hidden []string) {
		entries, err := os.ReadDir(out)
		assert.NoError(t, err)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), ".") {
				hidden = append(hidden, entry.Name())
			} else {
				visible = append(visible, entry.Name())
			}
		}
		return visible, hidden
	}
	v.reset = func() {
		if writer["writeMode"] == "append" || single { // else the last job's files are there to be replaced
			assert.NoError(t, os.RemoveAll(out))
		}
		assert.NoError(t, os.MkdirAll(out, 0o700))
		if single {
			assert.NoError(t, os.WriteFile(filepath.Join(out, "all.csv"), fmt.Appendf(nil, "id,note\n%d,\n", stale), 0o600))
		}
	}
	v.ids = func() (ids []int) {
		visible, _ := list()
		for _, name := range visible {
			text, err := os.ReadFile(filepath.Join(out, name))
			assert.NoError(t, err)
			for line := range strings.Lines(strings.TrimPrefix(string(text), "id,note\n")) {
				field, _, _ := strings.Cut(line, ",")
				id, err := strconv.Atoi(field)
				assert.NoError(t, err)
				ids = append(ids, id)
			}
		}
		return ids
	}
	v.whileDead = func() {
		if ids := v.ids(); single && !slices.Equal(ids, []int{stale}) && !slices.Equal(ids, v.want) {
			t.Errorf("the file has %d rows, which are neither the old nor the new", len(ids))
		}
	}
	v.afterwards = func() {
		_, hidden := list()
		assert.Equal(t, hidden, nil, "files left behind")
	}
}
