package file

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type job = container.Job[plugin.Record]

// splitSmall lets even a small file be split.
func (c ReaderConfig) splitSmall() ReaderConfig {
	c.smallestSplit = 1
	return c
}

// tree makes a directory of files, given as names and contents in turn.
func tree(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		assert.NoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		assert.NoError(t, os.WriteFile(name, []byte(files[i+1]), 0o666))
	}
	return dir
}

// contents returns the files below dir, hidden ones included, by name.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	assert.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

// A reading is what a reader gave.
type reading struct {
	tables  []plugin.Table
	records []plugin.Record
	rejects []string
	log     string
	tasks   int
	err     error
}

// rows renders each value as its kind and text.
func (r reading) rows() (rows []string) {
	for _, rec := range r.records {
		fields := make([]string, rec.Len())
		for i := range fields {
			if fields[i] = "NULL"; !rec.Get(i).IsNull() {
				fields[i] = rec.Get(i).Kind().String() + ":" + rec.Get(i).String()
			}
		}
		rows = append(rows, strings.Join(fields, " | "))
	}
	return rows
}

func readFrom(t testing.TB, reader plugin.Reader[plugin.Record], channels int) (r reading) {
	var log bytes.Buffer
	sink := stream.NewCollector[plugin.Record]()
	report, err := job{
		Reader: reader, Writer: sink, Channels: channels, ErrorLimit: container.ErrorLimit{Records: 1000},
		Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Hooks: []container.Hooks{{
			Init: func(_ context.Context, tables []plugin.Table) error { r.tables = tables; return nil },
			Reject: func(_ context.Context, reject exchanger.Reject) error {
				if channels == 1 {
					r.rejects = append(r.rejects, reject.Error())
				}
				return nil
			},
		}},
	}.Run(t.Context())
	r.records, r.log, r.tasks, r.err = sink.Records(), strings.ReplaceAll(log.String(), `\"`, `"`), report.Tasks, err
	return r
}

// readText reads text as the file in.csv.
func readText(t testing.TB, text string, config ReaderConfig) reading {
	config.Path = filepath.Join(tree(t, "in.csv", text), "in.csv")
	return readFrom(t, NewReader(config), 1)
}

func fromRecords(records []plugin.Record) plugin.Reader[plugin.Record] {
	return stream.WithSchema(stream.FromSlice(records), records[0].Schema())
}

var itemSchema = plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "note", Kind: plugin.KindText}}

func item(i int) plugin.Record {
	return plugin.NewRecord(itemSchema, plugin.Int(int64(i)), plugin.Text(fmt.Sprintf("a,\n\"%d\"", i)))
}

func items(n int) []plugin.Record {
	records := make([]plugin.Record, n)
	for i := range records {
		records[i] = item(i)
	}
	return records
}

func itemsCSV(n int) string {
	var text strings.Builder
	text.WriteString("id,note\n")
	for i := range n {
		fmt.Fprintf(&text, "%d,\"a,\n\"\"%d\"\"\"\n", i, i)
	}
	return text.String()
}

func write(t testing.TB, records []plugin.Record, config WriterConfig, channels int) error {
	_, err := job{Reader: fromRecords(records), Writer: NewWriter(config), Channels: channels}.Run(t.Context())
	return err
}

// changedStore returns the local disk, with a change to its volume.
func changedStore(change func(*volume)) driver.Store {
	return ownStore(func() volume {
		v := localVolume()
		change(&v)
		return v
	})
}

// distant has none of the short cuts of the local disk.
var distant = changedStore(func(v *volume) { v.local, v.extend, v.OpenAt, v.Sync = false, nil, nil, nil })

// check runs a property with a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		assert.NoError(t, flag.Set("rapid.seed", "1"))
	}
	assert.NoError(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}
