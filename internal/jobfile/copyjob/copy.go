// Package copyjob writes the job file for the arguments of "sluice copy".
package copyjob

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/jobfile/redact"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

// A Copy is a job in few words, as "sluice copy" takes it.
type Copy struct {
	// Source and Target are each a database URL, or a file's path or URL.
	Source, Target string

	// Table is the table, list or glob to read from a database, or the list or glob of the
	// files in a folder that are a table each. For any other file, or for a Query, it is the
	// table to write.
	Table string
	Query string

	// Mode is "insert" (the default), "upsert" or "refresh". Only "refresh" replaces a
	// file. A missing table is created in any mode.
	Mode string

	// Channels is job.setting.speed.channel.
	Channels int

	// Reader, Writer and Setting hold further keys as "key=value", which win over the above.
	// Dots in the key lead into objects, and a value that starts with [ or { is JSON. Lists
	// of columns, such as names, may also be given with commas.
	Reader, Writer, Setting []string
}

// JobFile returns the job as JSON for the loader, with its passwords.
func (c Copy) JobFile() ([]byte, error) {
	return c.jobFile(func(_, _, text string) string { return tree.Escape(text) })
}

// PublicJobFile is [Copy.JobFile] with an environment variable in the place of each
// password, such as ${env:SOURCE_PASSWORD}.
func (c Copy) PublicJobFile() ([]byte, error) {
	return c.jobFile(func(side, key, text string) string {
		if redact.Key(key) {
			return "${env:" + side + "_" + strings.ToUpper(key) + "}"
		}
		const stand = "\x00" // in no argument, and safe from Escape
		return strings.ReplaceAll(tree.Escape(redact.Value(key, text, stand)), stand, "${env:"+side+"_PASSWORD}")
	})
}

type object = map[string]any

// jobFile passes each text through spell.
func (c Copy) jobFile(spell func(side, key, text string) string) ([]byte, error) {
	from, reader := endpoint(c.Source)
	to, writer := endpoint(c.Target)
	setting := object{"speed": object{"channel": max(c.Channels, 1)}}
	err := errors.Join(checkPlace("source", c.Source), checkPlace("target", c.Target), c.chooseTables(reader, writer), c.chooseMode(writer),
		assign(reader, c.Reader), assign(writer, c.Writer), assign(setting, c.Setting))
	if err != nil {
		return nil, err
	}
	// Two copies may share a state directory, and only their names keep them apart.
	identity := fmt.Sprintf("%q", []string{redact.Passwords(c.Source, ""), redact.Passwords(c.Target, ""), c.Table, c.Query})
	job := object{"job": object{
		"name":    fmt.Sprintf("copy-%.6x", sha256.Sum256([]byte(identity))),
		"setting": respell(setting, "STATE", "", spell),
		"content": []object{{
			"reader": object{"name": from + "reader", "parameter": respell(reader, "SOURCE", "", spell)},
			"writer": object{"name": to + "writer", "parameter": respell(writer, "TARGET", "", spell)},
		}},
	}}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(job)
	return out.Bytes(), err
}

// endpoint returns how the plugins for a place begin their names, and their first parameter.
func endpoint(place string) (system string, params object) {
	switch redact.Scheme(place) {
	case "postgres", "postgresql":
		return "postgresql", object{"url": place}
	case "mysql", "mariadb":
		return "mysql", object{"url": place}
	case "sqlite":
		return "sqlite", object{"url": place}
	case "":
		switch strings.ToLower(filepath.Ext(place)) {
		case ".db", ".sqlite", ".sqlite3":
			return "sqlite", object{"url": "sqlite:" + place}
		}
	}
	if strings.HasPrefix(strings.ToLower(place), "jdbc:") {
		return "rdbms", object{"url": place}
	}
	return "file", object{"path": place}
}

// checkPlace refuses what another tool would connect to, and what would here name a file,
// password and all.
func checkPlace(side, place string) error {
	connectionString := regexp.MustCompile(`(?i)@(tcp|unix)\(|^[^/\\:@]+:[^/\\]*@|(^|[ ;])(password|pwd|dbname)=|^(host|server)=[^/]*[ ;]\w+=|^(postgres|postgresql|mysql|mariadb):`)
	if redact.Scheme(place) != "" || strings.HasPrefix(strings.ToLower(place), "jdbc:") || !connectionString.MatchString(place) {
		return nil
	}
	return fmt.Errorf("the %s looks like a connection string; write it as a URL, such as postgres://user@host:5432/name or mysql://user@host/name", side)
}

func isDatabase(params object) bool { return params["url"] != nil }

func (c Copy) chooseTables(reader, writer object) error {
	switch {
	case c.Query != "" && !isDatabase(reader):
		return errors.New("a query needs a database as the source")
	case c.Query != "":
		reader["query"] = c.Query
	case isDatabase(reader) && c.Table == "":
		return errors.New("name the table to read, '*' for all of them, or give a query")
	case isDatabase(reader):
		reader["table"] = c.Table
		return nil
	case strings.ContainsAny(c.Table, "*?,"):
		reader["tables"] = splitList(c.Table)
		return nil
	}
	switch {
	case c.Table != "" && !isDatabase(writer):
		return errors.New("the table is of no use here, since the target is a file")
	case c.Table != "":
		writer["table"] = c.Table
	case c.Query != "" && isDatabase(writer) && !slices.ContainsFunc(c.Writer, func(s string) bool { return strings.HasPrefix(s, "table=") }):
		return errors.New("name the table that takes the query's rows")
	}
	return nil
}

func (c Copy) chooseMode(writer object) error {
	switch mode := cmp.Or(c.Mode, "insert"); {
	case mode != "insert" && mode != "upsert" && mode != "refresh":
		return fmt.Errorf("the mode is insert, upsert or refresh, not %q", mode)
	case isDatabase(writer):
		writer["writeMode"], writer["createTable"] = mode, true
	case mode == "upsert":
		return errors.New("upsert needs a database as the target; refresh replaces a file")
	case mode == "refresh":
		writer["writeMode"] = "truncate"
	}
	return nil
}

// listsColumns reports whether a key takes names of columns, and so may have commas between them.
func listsColumns(path string) bool {
	return slices.Contains([]string{"names", "partitionBy", "key", "excludeColumn"}, path) || strings.HasSuffix(path, ".columns")
}

func splitList(text string) (items []any) {
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

func assign(params object, assignments []string) error {
	for _, assignment := range assignments {
		path, text, found := strings.Cut(assignment, "=")
		if !found || path == "" {
			return errors.New("write each further key as key=value")
		}
		var value any = text
		if strings.IndexAny(text, "[{") == 0 && json.Valid([]byte(text)) {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			if err := decoder.Decode(&value); err != nil {
				return err
			}
		}
		if listsColumns(path) && value == text {
			value = splitList(text)
		}
		at, keys := params, strings.Split(path, ".")
		for _, key := range keys[:len(keys)-1] {
			if _, isObject := at[key].(object); !isObject {
				at[key] = object{}
			}
			at = at[key].(object)
		}
		at[keys[len(keys)-1]] = value
	}
	return nil
}

func respell(value any, side, key string, spell func(side, key, text string) string) any {
	switch v := value.(type) {
	case string:
		return spell(side, key, v)
	case []any:
		for i, item := range v {
			v[i] = respell(item, side, key, spell)
		}
	case object:
		spelt := make(object, len(v))
		for name, member := range v {
			spelt[tree.Escape(name)] = respell(member, side, name, spell)
		}
		return spelt
	}
	return value
}
