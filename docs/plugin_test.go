package docs_test

import (
	"context"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
)

// Words reads the words of a text.
type Words struct{ Text string }

func (w Words) Open(context.Context, plugin.Env) (plugin.Source[plugin.Record], error) {
	schema := plugin.Schema{{Name: "word", Kind: plugin.KindText}}
	return plugin.Source[plugin.Record]{
		Tables:     []plugin.Table{{Name: "words", Schema: schema}},
		Repeatable: true,
		Read: func(_ context.Context, _ plugin.Task, out plugin.Sender[plugin.Record]) error {
			for word := range strings.FieldsSeq(w.Text) {
				if err := out.Send(plugin.NewRecord(schema, plugin.Text(word))); err != nil {
					return err
				}
			}
			return nil
		},
	}, nil
}

func TestTheManualsReaderConforms(t *testing.T) {
	plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{
		New: func(_ *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
			var text strings.Builder
			var want []plugin.Record
			for i := range n {
				word := plugin.Int(int64(i)).String()
				text.WriteString(word + " ")
				want = append(want, plugin.NewRecord(make(plugin.Schema, 1), plugin.Text(word)))
			}
			return Words{text.String()}, want
		},
	})
}
