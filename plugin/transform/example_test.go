package transform_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
	"github.com/sluice-etl/sluice/plugin/transform"
)

func Example() {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "phone", Kind: plugin.KindText}, {Name: "password", Kind: plugin.KindText}}
	users := []plugin.Record{plugin.NewRecord(schema, plugin.Int(7), plugin.Text("13812345678"), plugin.Text("secret"))}

	sink := stream.NewCollector[plugin.Record]()
	job := container.Job[plugin.Record]{
		Reader: stream.WithSchema(stream.FromSlice(users), schema),
		Transformers: []plugin.Transformer[plugin.Record]{
			transform.Drop("password"),
			transform.PadLeft("id", 5, "0"),
			transform.Mask("phone", transform.MaskConfig{KeepFirst: 3, KeepLast: 4}),
		},
		Writer: sink,
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sink.Records())
	// Output: [id=00007 phone=138****5678]
}
