package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/sluice-etl/sluice/config/internal/tree"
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
func Params(f plugin.Factory) []Param { return flatten("", paramsOf(f.Params)) }

func flatten(prefix string, params []param) (flat []Param) {
	for _, p := range params {
		key := tree.JoinPath(prefix, p.key)
		flat = append(flat, Param{key, describeType(p.typ), p.required, p.doc})
		if shapeOf(p.typ) == shapeList {
			key += "[]"
		}
		flat = append(flat, flatten(key, p.nested())...)
	}
	return flat
}

func describeType(t reflect.Type) string {
	switch s := shapeOf(t); s {
	case shapeList:
		return "list of " + describeType(pointee(t).Elem())
	case shapeMap:
		return "map of " + describeType(pointee(t).Elem())
	default:
		return map[shape]string{
			shapeAny: "any", shapeJSON: "any", shapeSyntax: "text", shapeText: "text", shapeSecret: "secret",
			shapeBool: "boolean", shapeInteger: "integer", shapeNumber: "number", shapeDuration: "duration", shapeObject: "object",
			shapeObjectOrText: "object or text",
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
	writeTable(&page, flatten("", paramsOf(reflect.TypeFor[document]())))
	for _, section := range []struct {
		title string
		role  Role
	}{{"Readers", Reader}, {"Transformers", Transformer}, {"Writers", Writer}} {
		fmt.Fprintf(&page, "\n## %s\n", section.title)
		for _, f := range Plugins(registry, section.role) {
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
