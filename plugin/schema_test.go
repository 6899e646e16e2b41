package plugin_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
)

func TestSchemaFindsANameOnlyWhereItIsUnambiguous(t *testing.T) {
	schema := schemaNamed("id", "Name", "NAME", "Größe")
	for name, want := range map[string]int{"id": 0, "ID": 0, "Name": 1, "NAME": 2, "name": -1, "GRÖßE": 3, "": -1, "other": -1} {
		if got := schema.Index(name); got != want {
			t.Errorf("Index(%q) = %d, want %d", name, got, want)
		}
	}
	if got := plugin.Schema(nil).Index("id"); got != -1 {
		t.Errorf("an empty schema has id at %d", got)
	}
}

func TestTableSurvivesJSON(t *testing.T) {
	want := plugin.Table{Name: "t", Key: []string{"int"}, Incremental: true, Overlaps: true}
	for kind := plugin.KindNull; kind <= plugin.KindNative; kind++ {
		want.Schema = append(want.Schema, plugin.Column{
			Name: kind.String(), Kind: kind, NotNull: true, Bits: 1, Length: 2, Precision: 3, Scale: -4,
			Resolution: time.Microsecond, System: "s", Type: "t", Override: "o",
		})
	}
	encoded, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got plugin.Table
	if err := json.Unmarshal(encoded, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTypeNames(t *testing.T) {
	for text, want := range map[string]plugin.Type{
		" Long ":           {Kind: plugin.KindInt},
		"timestamptz":      {Kind: plugin.KindInstant},
		"NUMERIC (12, 2)":  {Kind: plugin.KindDecimal, Precision: 12, Scale: 2},
		"decimal(20)":      {Kind: plugin.KindDecimal, Precision: 20},
		"varchar(40)":      {Kind: plugin.KindText, Length: 40},
		"date(dd/MM/yyyy)": {Kind: plugin.KindDate, Pattern: "dd/MM/yyyy"},
	} {
		var got plugin.Type
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q = %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "money", "int(5)", "decimal(2,3)", "decimal(0)", "decimal(5,2", "decimal(5,2)x", "text()", "date(dd/mm/yyyy)", "date(yyyy"} {
		if err := new(plugin.Type).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
