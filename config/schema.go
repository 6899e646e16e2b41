package config

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sluice-etl/sluice/plugin"
)

// Schema returns the JSON Schema of job files that use the plugins in registry, for
// editors. It is as lenient as [Loader] about unknown keys, and about numbers in quotes.
func Schema(registry plugin.Registry) ([]byte, error) {
	root := schemaOf(reflect.TypeFor[document]())
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "Sluice job"
	root.Definitions = map[string]*jsonschema.Schema{}

	entry := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, Required: []string{"reader", "writer"}}
	for _, role := range []Role{Reader, Transformer, Writer} {
		choice := schemaOf(reflect.TypeFor[pluginEntry]())
		for _, f := range Plugins(registry, role) {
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
	switch t = pointee(t); shapeOf(t) {
	case shapeText, shapeSecret, shapeSyntax:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	case shapeDuration:
		return &jsonschema.Schema{Type: "string"}
	case shapeBool:
		return &jsonschema.Schema{Types: []string{"boolean", "string"}}
	case shapeInteger:
		return &jsonschema.Schema{Types: []string{"integer", "string"}}
	case shapeNumber:
		return &jsonschema.Schema{Types: []string{"number", "string"}}
	case shapeList:
		return oneOrList(schemaOf(t.Elem()))
	case shapeMap:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case shapeObject, shapeObjectOrText:
		object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
		if shapeOf(t) == shapeObjectOrText {
			object.Type, object.Types = "", []string{"object", "string"}
		}
		for _, p := range paramsOf(t) {
			object.Properties[p.key] = schemaOf(p.typ)
			object.Properties[p.key].Description = p.doc
			object.PropertyOrder = append(object.PropertyOrder, p.key)
			if p.required {
				object.Required = append(object.Required, p.key)
			}
		}
		return object
	default:
		return &jsonschema.Schema{}
	}
}
