package cli

import (
	"context"
	"log"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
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
	return slog.New(lineHandler{out: log.New(a.stderr, "", 0), level: slog.Level(level)})
}

// A lineHandler writes for people. Unlike slog's own handlers it leaves quotes as they are,
// so that the keys which a message advises can be pasted into a job.
type lineHandler struct {
	out   *log.Logger
	level slog.Level
	attrs []slog.Attr
}

func (h lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }
func (h lineHandler) WithGroup(string) slog.Handler                    { return h }

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h lineHandler) Handle(_ context.Context, record slog.Record) error {
	if record.Message == "job failed" {
		return nil // The command prints the error itself.
	}
	parts := []string{record.Time.Format(time.DateTime) + " " + record.Level.String() + " " + oneLine(record.Message)}
	record = record.Clone()
	record.AddAttrs(h.attrs...)
	for attr := range record.Attrs {
		if value := attr.Value.Resolve().String(); value != "" {
			parts = append(parts, attr.Key+": "+oneLine(value))
		}
	}
	return h.out.Output(0, strings.Join(parts, " | "))
}

// oneLine keeps a record's text from forging a line or steering the terminal.
func oneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
