package postgres

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// appendText appends the text that the server reads as v.
func appendText(dst []byte, v plugin.Value) []byte {
	switch v.Kind() {
	case plugin.KindInstant: // in UTC, since the server takes no offset beyond 16 hours
		v = plugin.UnixInstant(v.Unix())
	case plugin.KindDate, plugin.KindTimestamp:
	default:
		return v.AppendTo(dst)
	}
	const startOfYearOne = -62135596800
	if seconds, _ := v.Unix(); seconds >= startOfYearOne {
		return v.AppendTo(dst)
	}
	// There is no year 0: it is 1 BC.
	_, afterYear, _ := strings.Cut(v.String()[1:], "-")
	return fmt.Appendf(dst, "%04d-%s BC", 1-v.Time().Year(), afterYear)
}

// appendColumnText is appendText for a value that may be a number in a bit string.
func appendColumnText(dst []byte, c *sqlcore.Column, v plugin.Value) []byte {
	switch v.Kind() {
	case plugin.KindText, plugin.KindNative:
		return append(dst, v.Bytes()...)
	case plugin.KindUint:
		var width int
		_, _ = fmt.Sscanf(c.Type, "bit(%d)", &width)
		return fmt.Appendf(dst, "%0*b", width, v.Uint())
	default:
		return appendText(dst, v)
	}
}

// appendEscaped appends text as a field of COPY's text format.
func appendEscaped(dst, text []byte) []byte {
	const special, escapes = "\\\t\n\r", `\tnr`
	for {
		i := bytes.IndexAny(text, special)
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(append(dst, text[:i]...), '\\', escapes[strings.IndexByte(special, text[i])])
		text = text[i+1:]
	}
}
