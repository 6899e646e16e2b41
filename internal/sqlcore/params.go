package sqlcore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// LoginParams are the parameters that readers and writers share.
type LoginParams struct {
	URL      plugin.Secret `param:"url" example:"\"\"" doc:"The database's URL, or its JDBC URL. The short form of connection."`
	Username string        `doc:"Replaces the user in the URL."`
	Password plugin.Secret `doc:"Replaces the password in the URL."`
	Session  []string      `doc:"Statements to run on each new connection."`
	Driver   string        `doc:"Ignored: no JDBC driver is loaded."`
}

// ReaderParams are the parameters of a SQL reader in a job file.
type ReaderParams struct {
	LoginParams
	Table      []string           `example:"\"orders\"" doc:"Tables to read: names, ranges such as t_[00-31], or globs. * is the whole database."`
	Query      string             `doc:"A query to read, in place of table."`
	Connection []ReaderConnection `doc:"Databases with their tables or queries, in place of url."`

	Column        []string `doc:"Names or SQL expressions to read. All columns if absent or *."`
	ExcludeColumn []string `doc:"Columns to leave out, when column is absent or *."`
	Where         string   `doc:"A SQL condition on the rows of each table."`

	SplitPk     string             `doc:"The column, or columns with commas between, by which a large table is split into tasks. auto finds the key."`
	AutoPk      bool               `doc:"The same as splitPk: auto."`
	Incremental *IncrementalParams `doc:"Reads only the rows beyond the cursor in the job's state."`

	PreSQL  []string `param:"preSql" doc:"Queries that must each give 0 for a database to be read; otherwise the next jdbcUrl is tried."`
	PostSQL []string `param:"postSql" doc:"Ignored on a reader, as in DataX."`

	QuerySQL          []string `param:"querySql" doc:"Ignored here, as in DataX; it belongs inside connection."`
	SplitFactor       int      `doc:"Ignored: tasks are sized by the table."`
	EachTableSplit    int      `param:"eachTableSplitSize" doc:"Ignored: tasks are sized by the table."`
	FetchSize         int      `doc:"Ignored: rows are streamed."`
	MandatoryEncoding string   `doc:"Only UTF-8 is accepted: the server converts text from its column's own encoding."`
}

// A ReaderConnection is one entry of a reader's connection list.
type ReaderConnection struct {
	JdbcURL  []plugin.Secret `param:"jdbcUrl,required" doc:"URLs of one database. The first that answers is used."`
	Table    []string        `doc:"Tables to read."`
	QuerySQL []string        `param:"querySql" doc:"Queries to read, each as one task."`
	Driver   string          `doc:"Ignored: no JDBC driver is loaded."`
}

// IncrementalParams are the parameters of an incremental read.
type IncrementalParams struct {
	Column   string   `param:"column,required" doc:"A column that grows with every new or changed row."`
	Lookback Lookback `doc:"How far before the cursor each run starts, to catch late commits: a duration such as 5m or 2d, or a number for a column of integers. The writer must upsert."`
}

// A Lookback is a duration or a number.
type Lookback struct {
	duration time.Duration
	count    int64
}

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Lookback) UnmarshalJSON(data []byte) (err error) {
	text := string(data)
	_ = json.Unmarshal(data, &text) // a number stays as it is
	if l.count, err = strconv.ParseInt(text, 10, 64); err != nil {
		l.count = 0
		if days, ok := strings.CutSuffix(text, "d"); ok {
			l.duration, err = time.ParseDuration(days + "h")
			l.duration *= 24
		} else {
			l.duration, err = time.ParseDuration(text)
		}
	}
	if err != nil || l.count < 0 || l.duration < 0 {
		return fmt.Errorf("%s is neither a duration, such as 5m or 2d, nor a count", data)
	}
	return nil
}

// WriterParams are the parameters of a SQL writer in a job file.
type WriterParams struct {
	LoginParams
	Table      []string           `example:"\"orders\"" doc:"The table that takes every record, or one for each table of the source. If absent, each goes to a table of its own name."`
	Connection []WriterConnection `doc:"Databases with their tables, in place of url."`

	Column      []string `doc:"The columns that take a record's values, by position. If absent, they match by name."`
	WriteMode   string   `doc:"insert (the default), upsert, refresh, insert ignore or replace. update, and update (k1,k2), mean upsert."`
	Key         []string `doc:"The unique columns that upsert goes by, and the primary key of a table that is created."`
	CreateTable bool     `example:"true" doc:"Creates a missing table from the source's columns and key."`

	PreSQL  []string `param:"preSql" doc:"Statements to run before the first record. @table stands for each table."`
	PostSQL []string `param:"postSql" doc:"Statements to run after the last record. @table stands for each table."`

	Round       bool  `doc:"Rounds numbers and times to what their columns hold, and counts them, where they would be rejected. A JDBC URL implies it."`
	EmptyAsNull *bool `doc:"Stores empty text as NULL in columns of numbers. By default only with a JDBC URL or connection, as in DataX."`

	BatchSize     int `doc:"Ignored: rows are streamed, and a task is one transaction."`
	BatchByteSize int `doc:"Ignored, like batchSize."`
}

// A WriterConnection is one entry of a writer's connection list.
type WriterConnection struct {
	JdbcURL []plugin.Secret `param:"jdbcUrl,required" doc:"The database's URL."`
	Table   []string        `doc:"Tables to write."`
	Driver  string          `doc:"Ignored: no JDBC driver is loaded."`
}

// ReaderFromParams returns the reader that a job file describes.
func ReaderFromParams[Pool comparable](driver Driver[Pool], p ReaderParams) (plugin.Reader[plugin.Record], error) {
	config := database.ReaderConfig[Pool]{
		Username: p.Username, Password: p.Password, Session: p.Session,
		Columns: p.Column, ExcludeColumns: p.ExcludeColumn, Where: p.Where, SplitKey: strings.TrimSpace(p.SplitPk),
	}
	if p.AutoPk {
		config.SplitKey = cmp.Or(config.SplitKey, database.AutoKey)
	}
	if in := p.Incremental; in != nil {
		config.Incremental = database.Incremental{Column: in.Column, Lookback: in.Lookback.duration, LookbackCount: in.Lookback.count}
	}

	var connected []string
	for _, c := range p.Connection {
		connected = append(connected, c.Table...)
	}
	errs := []error{p.checkForm(len(p.Connection), len(p.Table) > 0 && !subset(p.Table, connected) || p.Query != "")}
	add := func(key string, urls []plugin.Secret, tables, queries []string) {
		shard, err := newShard[Pool](key, urls, tables)
		queries = slices.DeleteFunc(slices.Clone(queries), func(query string) bool { return trimStatement(query) == "" })
		switch errs = append(errs, err); {
		case (shard.Table == "") == (len(queries) == 0):
			errs = append(errs, plugin.BadParam(key+"table", "give either tables or a query"))
		case shard.Table != "":
			config.Shards = append(config.Shards, shard)
		}
		for _, shard.Query = range queries {
			config.Shards = append(config.Shards, shard)
		}
	}
	if p.URL != "" {
		add("", []plugin.Secret{p.URL}, p.Table, []string{p.Query})
		if p.Query != "" && (p.Where != "" || !everyColumn(p.Column)) {
			errs = append(errs, plugin.BadParam("query", "column and where do not apply to a query; put them in it"))
		}
	}
	for i, c := range p.Connection {
		add(fmt.Sprintf("connection[%d].", i), c.JdbcURL, c.Table, c.QuerySQL)
	}
	if len(p.Connection) > 0 && len(connected) == 0 { // beside querySql, DataX ignores these
		config.Columns, config.Where = nil, ""
	}
	if e := strings.ToLower(p.MandatoryEncoding); e != "" && e != "utf8" && e != "utf-8" {
		errs = append(errs, plugin.BadParam("mandatoryEncoding", "text is converted by the server; to read bytes that it holds under the wrong encoding, convert them in column"))
	}
	if len(p.PreSQL) > 0 {
		driver = probed(driver, p.PreSQL)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return NewReader(driver, config), nil
}

// WriterFromParams returns the writer that a job file describes.
func WriterFromParams[Pool comparable](driver Driver[Pool], p WriterParams) (plugin.Writer[plugin.Record], error) {
	config := database.WriterConfig[Pool]{
		Username: p.Username, Password: p.Password, Session: p.Session,
		Columns: p.Column, CreateTable: p.CreateTable, PreSQL: p.PreSQL, PostSQL: p.PostSQL,
		Round: p.Round, EmptyAsNull: p.URL == "" || IsJDBC(string(p.URL)),
	}
	if p.EmptyAsNull != nil {
		config.EmptyAsNull = *p.EmptyAsNull
	}
	var err error
	config.Mode, config.Key, err = parseWriteMode(p.WriteMode)
	if len(p.Key) > 0 {
		config.Key = SplitList(strings.Join(p.Key, ","))
	}
	var connected []string
	for _, c := range p.Connection {
		connected = append(connected, c.Table...)
	}
	errs := []error{err, p.checkForm(len(p.Connection), len(p.Table) > 0 && !subset(p.Table, connected))}
	add := func(key string, urls []plugin.Secret, tables []string) {
		shard, err := newShard[Pool](key, urls, tables)
		config.Shards, errs = append(config.Shards, shard), append(errs, err)
	}
	if p.URL != "" {
		add("", []plugin.Secret{p.URL}, p.Table)
	}
	for i, c := range p.Connection {
		add(fmt.Sprintf("connection[%d].", i), c.JdbcURL, c.Table)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return NewWriter(driver, config), nil
}

// checkForm checks that a job uses either the short form or connection. DataX's own
// examples repeat the connection's table beside it, which is no other table.
func (p *LoginParams) checkForm(connections int, hasOtherTable bool) error {
	switch {
	case p.URL == "" && connections == 0:
		return plugin.BadParam("url", "give the database's url, or a connection")
	case connections > 0 && (p.URL != "" || hasOtherTable):
		return plugin.BadParam("connection", "it takes the place of url, table and query; give one form or the other")
	default:
		return nil
	}
}

func newShard[Pool comparable](key string, urls []plugin.Secret, tables []string) (shard database.Shard[Pool], err error) {
	shard.Table = strings.Join(SplitList(strings.Join(tables, ",")), ",")
	for _, url := range urls {
		if url := strings.TrimSpace(string(url)); shard.URL == "" {
			shard.URL = url
		} else if url != "" {
			shard.Fallbacks = append(shard.Fallbacks, url)
		}
	}
	if shard.URL == "" {
		return shard, plugin.BadParam(key+"jdbcUrl", "it is empty")
	}
	if _, err := expandTables(shard.Table); err != nil {
		return shard, &plugin.ParamError{Key: key + "table", Err: err}
	}
	return shard, nil
}

// parseWriteMode reads our own spellings, DataX's and Addax's.
func parseWriteMode(text string) (mode database.Mode, key []string, err error) {
	words, columns, hasKey := strings.Cut(text, "(")
	if hasKey {
		key = SplitList(strings.TrimSuffix(strings.TrimSpace(columns), ")"))
	}
	switch strings.ToLower(strings.Join(strings.Fields(words), " ")) {
	case "", "insert":
		return database.Insert, key, nil
	case "upsert", "update":
		return database.Upsert, key, nil
	case "refresh":
		return database.Refresh, key, nil
	case "replace", "insert or replace":
		return database.Replace, key, nil
	case "insert ignore", "insert or ignore":
		return database.InsertIgnore, key, nil
	default:
		return "", nil, plugin.BadParam("writeMode", "unknown mode %q; use insert, upsert, refresh, insert ignore or replace", text)
	}
}

// Factories returns the reader and the writer of a connector that has no parameters of its
// own. Their names start with prefix.
func Factories[Pool comparable](prefix, product string, driver Driver[Pool]) []plugin.Factory {
	return []plugin.Factory{
		plugin.ReaderFactory(prefix+"reader", "Reads "+product+" tables or queries.",
			func(p ReaderParams) (plugin.Reader[plugin.Record], error) { return ReaderFromParams(driver, p) }),
		plugin.WriterFactory(prefix+"writer", "Writes to "+product+" tables.",
			func(p WriterParams) (plugin.Writer[plugin.Record], error) { return WriterFromParams(driver, p) }),
	}
}
