package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/tracing"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	recorder := tracetest.NewSpanRecorder()
	provider := trace.NewTracerProvider(trace.WithSpanProcessor(recorder))
	lost := stream.Fault{At: stream.Write, Nth: 1, Err: plugin.Transient(errors.New("connection lost"))}
	job := container.Job[int]{
		Reader: stream.FromSlice([]int{1, 2, 3}),
		Writer: stream.FaultyWriter(stream.NewCollector[int](), lost),
		Retry:  container.Retry{Delay: time.Millisecond},
	}

	job.Hooks = append(job.Hooks, tracing.Hooks(provider))

	ctx, request := provider.Tracer("host").Start(context.Background(), "request")
	if _, err := job.Run(ctx); err != nil {
		fmt.Println(err)
	}
	request.End()

	var show func(parent trace.ReadOnlySpan, indent string)
	show = func(parent trace.ReadOnlySpan, indent string) {
		fmt.Println(indent+parent.Name(), parent.Status().Code)
		for _, span := range recorder.Ended() {
			if span.Parent().SpanID() == parent.SpanContext().SpanID() {
				show(span, indent+"  ")
			}
		}
	}
	show(request.(trace.ReadOnlySpan), "")
	// Output:
	// request Unset
	//   sluice.job Unset
	//     sluice.preHandle Unset
	//     sluice.init Unset
	//     sluice.prepare Unset
	//     sluice.split Unset
	//     sluice.schedule Unset
	//       sluice.task Error
	//       sluice.task Unset
	//     sluice.post Unset
	//     sluice.postHandle Unset
	//     sluice.hooks Unset
	//     sluice.close Unset
}

func TestSpansHoldOnlyUTF8(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	_, _ = container.Job[int]{
		Name: "\xb6\xa9", Reader: stream.FromSlice([]int{1}),
		Writer: stream.FaultyWriter(stream.Discard[int](), stream.Fault{At: stream.Write, Err: errors.New("\xb5\xa5")}),
		Hooks:  []container.Hooks{tracing.Hooks(trace.NewTracerProvider(trace.WithSpanProcessor(recorder)))},
	}.Run(t.Context())
	spans := recorder.Ended()
	job := spans[len(spans)-1]
	for _, text := range []string{job.Status().Description, job.Attributes()[0].Value.AsString()} {
		if !strings.HasSuffix(text, "\uFFFD") {
			t.Errorf("got %q", text)
		}
	}
}
