package describe

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/param"
	"github.com/sluice-etl/sluice/plugin"
)

// Schema returns the JSON Schema of job files that use the plugins in registry, for
// editors. It is as lenient as the loader about unknown keys, and about numbers in quotes.
func Schema(registry plugin.Registry) ([]byte, error) {
	root := schemaOf(reflect.TypeFor[jobfile.Document]())
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "Sluice job"
	root.Definitions = map[string]*jsonschema.Schema{}

	entry := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, Required: []string{"reader", "writer"}}
	for _, role := range []jobfile.Role{jobfile.Reader, jobfile.Transformer, jobfile.Writer} {
		choice := schemaOf(reflect.TypeFor[jobfile.PluginEntry]())
		for _, f := range jobfile.Plugins(registry, role) {
			params := schemaOf(f.Params)
			params.Description = f.Summary
			root.Definitions[f.Name] = params
			choice.Properties["name"].Enum = append(choice.Properties["name"].Enum, f.Name)
			choice.AllOf = append(choice.AllOf, &jsonschema.Schema{
				If:   &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"name": {Enum: []any{f.Name}}}, Required: []string{"name"}},
				Then: &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"parameter": definition(f.Name)}},
			})
		}
		root.Definitions["job."+string(role)] = choice
		entry.Properties[string(role)] = definition("job." + string(role))
	}
	entry.Properties["transformer"] = oneOrList(entry.Properties["transformer"])
	root.Definitions["job.content"] = entry
	root.Properties["job"].Properties["content"].AnyOf = oneOrList(definition("job.content")).AnyOf
	return json.MarshalIndent(root, "", " ")
}

func definition(name string) *jsonschema.Schema {
	return &jsonschema.Schema{Ref: "#/definitions/" + name}
}

func oneOrList(item *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: item}, item.CloneSchemas()}}
}

func schemaOf(t reflect.Type) *jsonschema.Schema {
	switch t = param.Pointee(t); param.ShapeOf(t) {
	case param.Text, param.Secret, param.Syntax:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	case param.Duration:
		return &jsonschema.Schema{Type: "string"}
	case param.Bool:
		return &jsonschema.Schema{Types: []string{"boolean", "string"}}
	case param.Integer:
		return &jsonschema.Schema{Types: []string{"integer", "string"}}
	case param.Number:
		return &jsonschema.Schema{Types: []string{"number", "string"}}
	case param.List:
		return oneOrList(schemaOf(t.Elem()))
	case param.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case param.Object, param.ObjectOrText:
		object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
		if param.ShapeOf(t) == param.ObjectOrText {
			object.Type, object.Types = "", []string{"object", "string"}
		}
		for _, p := range param.Of(t) {
			object.Properties[p.Key] = schemaOf(p.Type)
			object.Properties[p.Key].Description = p.Doc
			object.PropertyOrder = append(object.PropertyOrder, p.Key)
			if p.Required {
				object.Required = append(object.Required, p.Key)
			}
		}
		return object
	default:
		return &jsonschema.Schema{}
	}
}
