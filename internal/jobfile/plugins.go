package jobfile

import (
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/jobfile/tree"
	"github.com/sluice-etl/sluice/plugin"
)

// A Role is what a plugin is to a job. Its text is the plugin's key in job.content.
type Role string

// The roles.
const (
	Reader      Role = "reader"
	Transformer Role = "transformer"
	Writer      Role = "writer"
)

func roleOf(f plugin.Factory) Role {
	switch {
	case f.NewReader != nil:
		return Reader
	case f.NewWriter != nil:
		return Writer
	default:
		return Transformer
	}
}

// Plugins returns the factories in registry that have the role, by name.
func Plugins(registry plugin.Registry, role Role) []plugin.Factory {
	var factories []plugin.Factory
	for _, name := range registry.Names() {
		if f, _ := registry.Lookup(name); roleOf(f) == role {
			factories = append(factories, f)
		}
	}
	return factories
}

// Lookup returns the factory called name, or says what to do instead.
func Lookup(registry plugin.Registry, role Role, name string) (plugin.Factory, error) {
	f, found := registry.Lookup(name)
	if found && roleOf(f) == role {
		return f, nil
	}
	var names []string
	for _, f := range Plugins(registry, role) {
		names = append(names, f.Name)
	}
	advice, known := missingPlugin(name)
	switch likely := closest(name, names); {
	case found:
		return f, fmt.Errorf("%s is a %s, not a %s", name, roleOf(f), role)
	case known:
		return f, fmt.Errorf("%s is not supported; %s", name, advice)
	case likely != "":
		return f, fmt.Errorf("there is no %s %q; did you mean %q?", role, name, likely)
	case names == nil:
		return f, fmt.Errorf("there is no %s %q, nor any other in this program", role, name)
	default:
		return f, fmt.Errorf("there is no %s %q; this program has %s", role, name, strings.Join(names, ", "))
	}
}

// factory returns that of the entry at path. One that is not found has no constructor.
func (l *load) factory(role Role, path string, entry PluginEntry) plugin.Factory {
	if entry.Name == "" {
		return plugin.Factory{} // reported as required
	}
	f, err := Lookup(l.Registry, role, entry.Name)
	if err != nil {
		l.faultAt(path+".name", "%v", err)
		return plugin.Factory{}
	}
	return f
}

// build makes the plugin of the entry at path. Parameters with a fault reach the
// constructor as zeros, so that it reports the others' faults too.
func build[Plugin any](l *load, path string, entry PluginEntry, constructor func(plugin.Decoder) (Plugin, error)) (built Plugin) {
	if constructor == nil {
		return built
	}
	params := entry.Parameter.node
	if params == nil {
		owner := l.root.Find(path)
		params = &tree.Node{Kind: tree.Object, Name: "parameter", Parent: owner, Position: owner.Position}
	}
	defer func() {
		if cause := recover(); cause != nil {
			l.pluginFault(params, fmt.Errorf("the plugin panicked: %v", cause))
		}
	}()
	built, err := constructor(func(target any) error { return l.decode(params, target) })
	if err != nil {
		l.pluginFault(params, err)
	}
	return built
}

// missingPlugin returns advice for a plugin of DataX or Addax that we do not have.
func missingPlugin(name string) (advice string, known bool) {
	switch name {
	case "dx_groovy":
		return `write it with the expr transformer, whose "filter" keeps records and whose "set" computes columns`, true
	case "dx_null_to_default":
		return `it changes nothing in Addax, so remove it; to fill in NULLs, use the expr transformer`, true
	}
	system, isReader := strings.CutSuffix(strings.ToLower(name), "reader")
	side := Reader
	if !isReader {
		if system, known = strings.CutSuffix(system, "writer"); !known {
			return "", false
		}
		side = Writer
	}
	among := func(systems string) bool { return isOneOf(systems, system) }
	switch {
	case among("drds adbmysql ads oceanbasev10 tidb"), among("starrocks doris selectdb") && isReader:
		return fmt.Sprintf("the server speaks MySQL's protocol, so try mysql%s (it is not tested against this server)", side), true
	case among("adbpg gaussdb kingbasees hologresjdbc greenplum"):
		return fmt.Sprintf("the server speaks PostgreSQL's protocol, so try postgresql%s (it is not tested against this server)", side), true
	case among("oracle sqlserver clickhouse sybase oscar databend tdengine db2 hana hive access"):
		return fmt.Sprintf("use rdbms%s, in a program built with a Go driver for this database", side), true
	case among("hdfs iceberg paimon"), among("starrocks doris selectdb"):
		return fmt.Sprintf("use file%s with Parquet or CSV, on a disk or an S3 store that the system reaches too", side), true
	case among("cassandra datahub dbf elasticsearch gdb hbase094x hbase11x hbase11xsql hbase20x hbase20xsql http influxdb influxdb2 " +
		"kafka kudu loghub milvus mongodb neo4j obhbase ocs odps opentsdb ots otsstream redis tsdb"):
		return "keep this job on DataX or Addax, go through a file, or write the plugin in Go", true
	}
	return "", false
}
