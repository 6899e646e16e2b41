package expr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
	"github.com/sluice-etl/sluice/plugin/transform/expr"
)

func Example() {
	schema := plugin.Schema{{Name: "price", Kind: plugin.KindDecimal}, {Name: "quantity", Kind: plugin.KindInt}}
	orders := []plugin.Record{
		plugin.NewRecord(schema, plugin.Decimal("0.10"), plugin.Int(3)),
		plugin.NewRecord(schema, plugin.Decimal("5.00"), plugin.Value{}),
	}

	sink := stream.NewCollector[plugin.Record]()
	job := container.Job[plugin.Record]{
		Reader: stream.WithSchema(stream.FromSlice(orders), schema),
		Transformers: []plugin.Transformer[plugin.Record]{
			expr.Filter("quantity > 0"),
			expr.Set("total", "price * quantity"),
		},
		Writer: sink,
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sink.Records())
	// Output: [price=0.10 quantity=3 total=0.30]
}
