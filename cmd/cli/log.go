package cli

import (
	"context"
	"log/slog"
	"strings"
)

// A logLevel takes the names of Java's levels as well as slog's.
type logLevel slog.Level

func (l *logLevel) String() string { return strings.ToLower(slog.Level(*l).String()) }
func (*logLevel) Type() string     { return "LEVEL" }

// Set implements [pflag.Value].
func (l *logLevel) Set(name string) error {
	name = strings.NewReplacer("all", "debug", "trace", "debug", "warning", "warn", "off", "error").Replace(strings.ToLower(name))
	return (*slog.Level)(l).UnmarshalText([]byte(name))
}

func (a *app) logger(level logLevel) *slog.Logger {
	return slog.New(withoutFailure{slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.Level(level)})})
}

// withoutFailure drops the engine's record of a failed job, whose error the command prints itself.
type withoutFailure struct{ slog.Handler }

func (h withoutFailure) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "job failed" {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutFailure) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutFailure{h.Handler.WithAttrs(attrs)}
}
