package plugin_test

import (
	"testing"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// typicalFields are the fields of an ordinary table, as a file spells them.
var typicalFields = []struct {
	kind plugin.Kind
	text string
}{
	{plugin.KindBool, "false"},
	{plugin.KindInt, "738291"},
	{plugin.KindFloat64, "0.7418529630741852"},
	{plugin.KindDecimal, "8231.57"},
	{plugin.KindDate, "2023-11-29"},
	{plugin.KindTime, "17:04:05"},
	{plugin.KindTimestamp, "2024-03-05 10:17:43.678901"},
	{plugin.KindInstant, "2024-03-05T10:17:43.678901+05:30"},
	{plugin.KindText, "user738291@c4ca4238.example.com"},
	{plugin.KindJSON, `{"a":[1,2]}`},
}

func BenchmarkParse(b *testing.B) {
	for _, field := range typicalFields {
		b.Run(field.kind.String(), func(b *testing.B) {
			text := []byte(field.text)
			for b.Loop() {
				plugin.Parse(field.kind, text)
			}
		})
	}
}

func BenchmarkAppendTo(b *testing.B) {
	for _, field := range typicalFields {
		b.Run(field.kind.String(), func(b *testing.B) {
			v, _ := plugin.Parse(field.kind, []byte(field.text))
			var buf []byte
			for b.Loop() {
				buf = v.AppendTo(buf[:0])
			}
		})
	}
}

func BenchmarkRecordFillAndRead(b *testing.B) {
	schema := make(plugin.Schema, len(typicalFields))
	values := make([]plugin.Value, len(schema))
	for i, field := range typicalFields {
		values[i], _ = plugin.Parse(field.kind, []byte(field.text))
	}
	var rec plugin.Record
	for b.Loop() {
		rec.Recycle()
		rec.Reset(schema)
		for i, v := range values {
			rec.Set(i, v)
		}
		for i := range values {
			if rec.Get(i).IsNull() {
				b.Fatal("a value was lost")
			}
		}
	}
}

var typicalConversions = []struct {
	name    string
	v       plugin.Value
	to      plugin.Column
	formats plugin.Formats
}{
	{name: "kept", v: plugin.Int(7), to: plugin.Column{Kind: plugin.KindInt}},
	{name: "int to int32", v: plugin.Int(7), to: plugin.Column{Kind: plugin.KindInt, Bits: 32}},
	{name: "int to bool", v: plugin.Int(1), to: plugin.Column{Kind: plugin.KindBool}},
	{name: "int to float", v: plugin.Int(738291), to: plugin.Column{Kind: plugin.KindFloat64}},
	{name: "text to int", v: plugin.Text("738291"), to: plugin.Column{Kind: plugin.KindInt}},
	{name: "text to varchar", v: plugin.Text("name_c4ca4238"), to: plugin.Column{Kind: plugin.KindText, Length: 40}},
	{name: "text to uuid", v: plugin.Text("123e4567-e89b-12d3-a456-426614174000"), to: plugin.Column{Kind: plugin.KindUUID}},
	{name: "text to decimal", v: plugin.Text("+8.2315e3"), to: plugin.Column{Kind: plugin.KindDecimal}},
	{name: "decimal to decimal(12,2)", v: plugin.Decimal("8231.57"), to: plugin.Column{Kind: plugin.KindDecimal, Precision: 12, Scale: 2}},
	{name: "decimal to float", v: plugin.Decimal("0.7418529630741852"), to: plugin.Column{Kind: plugin.KindFloat64}},
	{name: "timestamp to timestamp(6)", v: plugin.UnixTimestamp(17e8, 5000), to: plugin.Column{Kind: plugin.KindTimestamp, Resolution: time.Microsecond}},
	{name: "timestamp to instant", v: plugin.UnixTimestamp(17e8, 5000), to: plugin.Column{Kind: plugin.KindInstant}, formats: plugin.Formats{}.DataX()},
	{name: "timestamp to pattern", v: plugin.UnixTimestamp(17e8, 0), to: plugin.Column{Kind: plugin.KindText}, formats: plugin.Formats{Timestamp: "dd/MM/yyyy HH:mm:ss"}},
	{name: "pattern to instant", v: plugin.Text("05/03/2024 10:17:43+05:30"), to: plugin.Column{Kind: plugin.KindInstant}, formats: plugin.Formats{Timestamp: "dd/MM/yyyy HH:mm:ssXXX"}},
	{name: "instant to text", v: plugin.Instant(time.Unix(17e8, 0).In(time.FixedZone("", 19800))), to: plugin.Column{Kind: plugin.KindText}},
}

func BenchmarkConvert(b *testing.B) {
	for _, tc := range typicalConversions {
		b.Run(tc.name, func(b *testing.B) {
			c, err := plugin.NewConverter(plugin.Conversion{To: tc.to, Formats: tc.formats})
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if _, err := c.Convert(tc.v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
