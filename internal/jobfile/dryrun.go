package jobfile

import (
	"context"
	"errors"

	"github.com/sluice-etl/sluice/plugin"
)

var errDryRun = errors.New("the job file sets dryRun, so its target is not written; call DryRun, or remove that key")

// A dryWriter opens as its writer does and changes nothing, whatever the host calls.
type dryWriter struct{ plugin.Writer[plugin.Record] }

func (w dryWriter) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (plugin.Sink[plugin.Record], error) {
	sink, err := w.Writer.Open(ctx, env, tables)
	sink.Prepare = func(context.Context) error { return errDryRun }
	sink.Begin = func(context.Context, plugin.Task) (plugin.Tx[plugin.Record], error) { return nil, errDryRun }
	sink.Post = func(context.Context, []plugin.Receipt) error { return errDryRun }
	return sink, err
}
