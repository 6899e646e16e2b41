// Package describe presents the keys of job files and of plugins to people and to editors.
package describe

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/param"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
	"github.com/sluice-etl/sluice/plugin"
)

// A Param describes one key of a plugin's parameters.
type Param struct {
	// Key is a path such as "connection[].table".
	Key      string
	Type     string
	Required bool
	Doc      string
}

// Params describes a plugin's parameters, each object before its own keys.
func Params(f plugin.Factory) []Param { return flatten("", param.Of(f.Params)) }

func flatten(prefix string, params []param.Field) (flat []Param) {
	for _, p := range params {
		key := tree.JoinPath(prefix, p.Key)
		flat = append(flat, Param{key, describeType(p.Type), p.Required, p.Doc})
		if param.ShapeOf(p.Type) == param.List {
			key += "[]"
		}
		flat = append(flat, flatten(key, p.Nested())...)
	}
	return flat
}

func describeType(t reflect.Type) string {
	switch s := param.ShapeOf(t); s {
	case param.List:
		return "list of " + describeType(param.Pointee(t).Elem())
	case param.Map:
		return "map of " + describeType(param.Pointee(t).Elem())
	default:
		return map[param.Shape]string{
			param.Any: "any", param.JSON: "any", param.Syntax: "text", param.Text: "text", param.Secret: "secret",
			param.Bool: "boolean", param.Integer: "integer", param.Number: "number", param.Duration: "duration", param.Object: "object",
			param.ObjectOrText: "object or text",
		}[s]
	}
}

// Reference returns a Markdown page that lists every key of a job file and of the plugins
// in registry.
func Reference(registry plugin.Registry) string {
	var page strings.Builder
	page.WriteString("# Parameters\n\n" +
		"Every key of a [job file](job-files.md). `sluice plugins --markdown` makes this page from the plugins' own structs.\n\n" +
		"A single value is accepted where a list is wanted. A duration has a unit, as in `\"90s\"`. A secret is text that is never printed.\n\n" +
		"## The job\n\n")
	writeTable(&page, flatten("", param.Of(reflect.TypeFor[jobfile.Document]())))
	for _, section := range []struct {
		title string
		role  jobfile.Role
	}{{"Readers", jobfile.Reader}, {"Transformers", jobfile.Transformer}, {"Writers", jobfile.Writer}} {
		fmt.Fprintf(&page, "\n## %s\n", section.title)
		for _, f := range jobfile.Plugins(registry, section.role) {
			fmt.Fprintf(&page, "\n### %s\n\n%s\n\n", f.Name, f.Summary)
			writeTable(&page, Params(f))
		}
	}
	return page.String()
}

func writeTable(page *strings.Builder, params []Param) {
	page.WriteString("| Key | Type | Meaning |\n|---|---|---|\n")
	cell := strings.NewReplacer(`|`, `\|`, `\`, `\\`, `*`, `\*`, `<`, `\<`, `_`, `\_`, "\n", " ")
	for _, p := range params {
		if p.Doc == "" && p.Type == "object" {
			continue // only a step on the way to its keys
		}
		if p.Required {
			p.Type += ", required"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", p.Key, p.Type, cell.Replace(p.Doc))
	}
}
