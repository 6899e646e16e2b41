package plugin_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func ExampleReadAs() {
	type User struct {
		UserID int64
		Email  *string // nil is NULL
	}
	schema := plugin.Schema{{Name: "user_id", Kind: plugin.KindInt}, {Name: "email", Kind: plugin.KindText}}
	rows := stream.FromSlice([]plugin.Record{plugin.NewRecord(schema, plugin.Int(7))})
	users := stream.NewCollector[User]()
	_, err := container.Job[User]{Reader: plugin.ReadAs[User](rows), Writer: users}.Run(context.Background())
	fmt.Printf("%+v %v\n", users.Records(), err)
	// Output: [{UserID:7 Email:<nil>}] <nil>
}

func ExampleConverter() {
	price := plugin.Column{Name: "price", Kind: plugin.KindDecimal, Precision: 5, Scale: 2}
	converter, err := plugin.NewConverter(plugin.Conversion{From: plugin.Column{Kind: plugin.KindText}, To: price})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(converter.Convert(plugin.Text("19.99")))
	fmt.Println(converter.Convert(plugin.Text("19.999")))
	// Output:
	// 19.99 <nil>
	// NULL column "price": "19.999" does not fit decimal(5,2): digits would be lost
}
