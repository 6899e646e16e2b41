package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/internal/testserver"
)

// bentoBatch is how many rows Bento moves at once.
const bentoBatch = 1000

// A bentoEnd is an input or an output of Bento's.
type bentoEnd struct {
	config     lab.Object
	processors []lab.Object
	// header is a file that must hold the header beforehand, since Bento writes none.
	header lab.Output
}

// bento runs on two threads, in batches, without its HTTP server and its copies for replay.
func (b *bench) bento(in, out bentoEnd, mappings ...string) lab.Entrant {
	processors := append([]lab.Object{}, in.processors...) // it refuses null
	for _, m := range mappings {
		processors = append(processors, mapping(m))
	}
	config := b.WriteJSON(".yaml", lab.Object{
		"http": lab.Object{"enabled": false}, "logger": lab.Object{"level": "ERROR"}, "metrics": lab.Object{"none": lab.Object{}},
		"input": in.config, "pipeline": lab.Object{"threads": 2, "processors": append(processors, out.processors...)}, "output": out.config,
	})
	cmd := exec.Command(b.Build("bento"), "-c", config)
	cmd.Env = append(os.Environ(), "GOGC=400") // it allocates for every value
	e := lab.Tool("Bento", cmd)
	e.Output = out.header
	return e
}

func mapping(text string) lab.Object { return lab.Object{"mapping": text} }

func bentoFromFile(path string) bentoEnd {
	files := lab.Object{"paths": []string{path}, "auto_replay_nacks": false}
	switch filepath.Ext(path) {
	case ".jsonl":
		files["scanner"] = lab.Object{"lines": lab.Object{}}
		return bentoEnd{config: batched(lab.Object{"file": files})}
	case ".parquet": // which it reads as the stored integers
		files["batch_count"] = bentoBatch
		return bentoEnd{config: lab.Object{"parquet": files}, processors: []lab.Object{{"mutation": `
			let micros = this.created % 1000000
			root.created = "%s.%06d".format(((this.created - $micros) / 1000000).ts_format("2006-01-02 15:04:05", "UTC"), $micros)
			root.day = (this.day * 86400).ts_format("2006-01-02", "UTC")
			root.amount = this.amount / 100`}}}
	}
	files["batch_count"] = bentoBatch
	return bentoEnd{config: lab.Object{"csv": files}}
}

func batched(input lab.Object) lab.Object {
	return lab.Object{"batched": lab.Object{"child": input, "policy": lab.Object{"count": bentoBatch, "period": "50ms"}}}
}

func bentoFromTable(d lab.Data, db *lab.Database) bentoEnd {
	var columns []string
	for _, c := range d.Columns {
		if db.IsPostgres() && (c.Type == "date" || c.Type == "timestamp(6)") {
			c.Name += "::text"
		}
		columns = append(columns, c.Name)
	}
	driver, dsn := bentoDSN(db)
	var halves []lab.Object
	for _, where := range d.Halves() {
		halves = append(halves, batched(lab.Object{"sql_select": lab.Object{
			"driver": driver, "dsn": dsn, "table": db.Source(d), "columns": columns, "where": where, "auto_replay_nacks": false,
		}}))
	}
	return bentoEnd{config: lab.Object{"broker": lab.Object{"inputs": halves}}}
}

func bentoDSN(db *lab.Database) (driver, dsn string) {
	if db.IsPostgres() {
		return "postgres", db.URL + "?sslmode=disable"
	}
	return "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?interpolateParams=true", testserver.User, testserver.Password, db.Server.Addr, db.Name)
}

// bentoValue is a column's value, with NULL for the empty text that its CSV input gives.
func bentoValue(c lab.Column) string {
	if c.Type == "text" {
		return fmt.Sprintf(`if this.%s == "" { null } else { this.%[1]s }`, c.Name)
	}
	return "this." + c.Name
}

func bentoToTable(d lab.Data, db *lab.Database) bentoEnd {
	driver, dsn := bentoDSN(db)
	return bentoInsert(d, driver, dsn, 2, bentoBatch)
}

func bentoInsert(d lab.Data, driver, dsn string, connections, rows int) bentoEnd {
	end := bentoEnd{config: lab.Object{"sql_insert": lab.Object{
		"driver": driver, "dsn": dsn, "table": "target", "columns": strings.Split(d.Names(), ", "),
		"args_mapping": "root = [" + d.List(bentoValue) + "]", "max_in_flight": connections,
	}}}
	if rows < bentoBatch {
		end.processors = []lab.Object{{"split": lab.Object{"size": rows}}}
	}
	return end
}

func (b *bench) bentoToFile(d lab.Data, path string) bentoEnd {
	typed := mapping("root = {" + d.List(func(c lab.Column) string {
		value := map[string]string{
			"bigint": ".int64()", "integer": ".int64()", "decimal(12,2)": ".number()", "double precision": ".number()", "boolean": ".bool()",
		}[c.Type]
		return fmt.Sprintf("%q: %s%s", c.Name, bentoValue(c), value)
	}) + "}")
	lines := lab.Object{"archive": lab.Object{"format": "lines"}}
	end := bentoEnd{config: lab.Object{"file": lab.Object{"path": path, "codec": "lines"}}}
	switch filepath.Ext(path) {
	case ".jsonl":
		end.processors = []lab.Object{typed, lines}
	case ".parquet": // a file for each batch, with times as text: it has no other way
		var schema []lab.Object
		for _, c := range d.Columns {
			kind, ok := map[string]string{
				"bigint": "INT64", "integer": "INT64", "decimal(12,2)": "DOUBLE", "double precision": "DOUBLE", "boolean": "BOOLEAN",
			}[c.Type]
			if !ok {
				kind = "UTF8"
			}
			schema = append(schema, lab.Object{"name": c.Name, "type": kind, "optional": c.Type == "text"})
		}
		end.processors = []lab.Object{typed, {"parquet_encode": lab.Object{"schema": schema, "default_compression": "snappy", "default_encoding": "PLAIN"}}}
		end.config = lab.Object{"file": lab.Object{"path": filepath.Join(b.Directory(), "${! uuid_v4() }.parquet"), "codec": "all-bytes"}}
	default:
		fields := d.List(func(c lab.Column) string {
			if c.Type == "text" {
				return fmt.Sprintf(`if this.%s.or("") == "" { "" } else { "\"" + this.%[1]s.string().replace_all("\"", "\"\"") + "\"" }`, c.Name)
			}
			return "this." + c.Name + ".string()"
		})
		end.processors = []lab.Object{mapping("root = [" + fields + `].join(",")`), lines}
		end.header = b.ToFile(d, ".csv")
		end.header.Reset = func() { b.Do(func() error { return os.WriteFile(path, []byte(d.Names()+"\n"), 0o644) }) }
	}
	return end
}
