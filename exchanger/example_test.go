package exchanger_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

func Example() {
	ctx := context.Background()
	source := plugin.Source[string]{Read: func(_ context.Context, _ plugin.Task, out plugin.Sender[string]) error {
		return errors.Join(out.Send("a"), out.Send("b"), out.Reject([]byte("?"), errors.New("no letter")), out.Send("c"))
	}}
	sink, _ := plugin.WriterFunc[string](func(_ context.Context, batch []string) error {
		_, err := fmt.Println(batch)
		return err
	}).Open(ctx, plugin.Env{}, nil)

	attempt := &exchanger.Attempt[string]{Source: source, Sink: sink, Reject: func(func() exchanger.Reject) error { return nil }}
	e := exchanger.Exchanger[string]{Buffer: exchanger.Buffer{Size: 2}}
	err := e.Run(ctx, attempt)
	fmt.Println(attempt.Counts().Written, "written and", attempt.Counts().Rejected, "rejected:", err)
	// Output:
	// [a b]
	// [c]
	// 3 written and 1 rejected: <nil>
}
