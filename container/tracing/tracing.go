// Package tracing reports jobs to OpenTelemetry.
//
// A run is a span under whatever span the caller's context holds. Its children are its
// phases, and those of the schedule phase are the attempts at its tasks. Plugins and
// transformers get their attempt's span in their context. Span names come from a fixed set;
// what varies is in attributes. There is no span for a batch or a record.
package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/plugin"
)

const scope = "github.com/sluice-etl/sluice/container/tracing"

// Hooks returns hooks that make their spans with provider. They may serve many jobs at once.
func Hooks(provider trace.TracerProvider) container.Hooks {
	tracer := provider.Tracer(scope)
	job, phase, task := &level{tracer}, &level{tracer}, &level{tracer}
	return container.Hooks{
		Start: func(ctx context.Context, name string) context.Context {
			return job.start(ctx, "sluice.job", attribute.String("sluice.job.name", valid(name)))
		},
		Done: func(ctx context.Context, report container.Report, err error) {
			job.end(ctx, err, withCounts(report.Counts,
				attribute.String("sluice.run.id", report.RunID),
				attribute.Int("sluice.tasks", report.Tasks),
				attribute.Int("sluice.retries", report.Retries),
				attribute.String("sluice.bottleneck", string(report.Bottleneck())))...)
		},
		PhaseStart: func(ctx context.Context, name container.Phase) context.Context {
			return phase.start(ctx, "sluice."+string(name))
		},
		PhaseEnd: func(ctx context.Context, _ container.Phase, err error) { phase.end(ctx, err) },
		TaskStart: func(ctx context.Context, t plugin.Task) context.Context {
			return task.start(ctx, "sluice.task", attribute.Int("sluice.task.id", t.ID), attribute.Int("sluice.task.attempt", t.Attempt))
		},
		TaskEnd: func(ctx context.Context, t container.TaskStatus, err error) {
			task.end(ctx, err, withCounts(t.Counts,
				attribute.String("sluice.table", valid(t.Table)),
				attribute.String("sluice.task.state", string(t.State)))...)
		},
	}
}

// A level is the spans of jobs, of phases or of tasks. It is also the key of its span in a
// context, since the current span may be one that a later hook has started.
type level struct{ tracer trace.Tracer }

func (l *level) start(ctx context.Context, name string, attributes ...attribute.KeyValue) context.Context {
	ctx, span := l.tracer.Start(ctx, name, trace.WithAttributes(attributes...))
	return context.WithValue(ctx, l, span)
}

func (l *level) end(ctx context.Context, err error, attributes ...attribute.KeyValue) {
	span, started := ctx.Value(l).(trace.Span)
	if !started {
		return
	}
	span.SetAttributes(attributes...)
	if err != nil {
		span.SetStatus(codes.Error, valid(err.Error()))
	}
	span.End()
}

func withCounts(counts exchanger.Counts, others ...attribute.KeyValue) []attribute.KeyValue {
	return append(others,
		attribute.Int64("sluice.records.read", counts.Read),
		attribute.Int64("sluice.records.written", counts.Written),
		attribute.Int64("sluice.records.filtered", counts.Filtered),
		attribute.Int64("sluice.records.rejected", counts.Rejected),
		attribute.Int64("sluice.bytes", counts.Bytes))
}

// valid returns text as UTF-8, without which an OTLP exporter drops a whole batch of spans.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
