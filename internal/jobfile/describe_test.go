package jobfile_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/describe"
)

func TestSchemaJudgesAsTheLoaderDoes(t *testing.T) {
	text, err := describe.Schema(registry(t))
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	const top = `"entry": {}`
	for text, valid := range map[string]bool{
		jobText(`"path": "a", "limit": "5", "connection": {"jdbcUrl": ["u"]}, "note": 1`, `"speed": {"channel": 2}`, top): true,
		jobText(`"connection": [{}]`, "", top):                               false,
		jobText(`"limit": 1.5`, "", top):                                     false,
		jobText("", `"speed": 5`, top):                                       false,
		strings.Replace(jobText("", "", top), "testwriter", "testreader", 1): false,
	} {
		var instance any
		if err := json.Unmarshal([]byte(text), &instance); err != nil {
			t.Fatal(err)
		}
		_, loadErr := read(t, jobfile.Loader{}, text)
		if schemaErr := resolved.Validate(instance); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%s\nthe schema says %v, and the loader %v", text, schemaErr, loadErr)
		}
	}
}

func TestTemplateLoads(t *testing.T) {
	text, err := describe.Template(registry(t), "testreader", "testwriter")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"in.csv"}, mustRead(t, jobfile.Loader{}, text).Reader.(made).params.Path); diff != "" {
		t.Error(diff)
	}
}
