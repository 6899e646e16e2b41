package mysql

import (
	"bytes"
	"fmt"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// An encoder spells rows for LOAD DATA or for INSERT.
type encoder struct {
	columns []sqlcore.Column
	guards  []guard
	// offset is that of the session's time zone, in seconds.
	offset int64
}

func (f *facts) newEncoder(columns []sqlcore.Column, offset int64) encoder {
	e := encoder{columns: columns, guards: make([]guard, len(columns)), offset: offset}
	for i := range columns {
		e.guards[i] = f.newGuard(&columns[i])
	}
	return e
}

// adapt replaces a row's values with those to send, or says why the row cannot be stored.
func (e *encoder) adapt(row []plugin.Value, lose func(error) error) error {
	for i, guard := range e.guards {
		v := row[i]
		if guard == nil || v.IsNull() {
			continue
		}
		if v.Kind() == plugin.KindInstant {
			v = wallClock(v, e.offset)
		}
		v, err := guard(v, lose)
		if err != nil {
			c := &e.columns[i]
			return plugin.BadRecord(c.Name, fmt.Errorf("%.60q does not fit %.60s: %w", row[i].String(), c.Type, err))
		}
		row[i] = v
	}
	return nil
}

// appendLine appends a row in the format of LOAD DATA.
func appendLine(dst []byte, row []plugin.Value) []byte {
	for _, v := range row {
		switch kind := v.Kind(); {
		case kind == plugin.KindNull:
			dst = append(dst, `\N`...)
		case kind > plugin.KindDecimal && kind != plugin.KindUUID:
			dst = appendEscaped(dst, v.Bytes(), '\t', '\n')
		default:
			dst = appendScalar(dst, v)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

// appendLiteral appends a value as SQL.
func appendLiteral(dst []byte, v plugin.Value) []byte {
	switch v.Kind() {
	case plugin.KindNull:
		return append(dst, "NULL"...)
	case plugin.KindBool, plugin.KindInt, plugin.KindUint:
		return appendScalar(dst, v)
	case plugin.KindBytes:
		dst = appendEscaped(append(dst, "_binary'"...), v.Bytes(), '\'', '\'')
	case plugin.KindText, plugin.KindJSON, plugin.KindNative:
		dst = appendEscaped(append(dst, '\''), v.Bytes(), '\'', '\'')
	default: // quoted, so that a number is read by its column's rules and not by the parser's
		dst = v.AppendTo(append(dst, '\''))
	}
	return append(dst, '\'')
}

func appendScalar(dst []byte, v plugin.Value) []byte {
	switch {
	case v.Kind() != plugin.KindBool:
		return v.AppendTo(dst)
	case v.Bool():
		return append(dst, '1')
	default:
		return append(dst, '0')
	}
}

// appendEscaped puts a backslash before each backslash, a and b.
func appendEscaped(dst, text []byte, a, b byte) []byte {
	if bytes.IndexByte(text, '\\')&bytes.IndexByte(text, a)&bytes.IndexByte(text, b) < 0 {
		return append(dst, text...) // three vector scans beat one loop
	}
	copied := 0
	for i, c := range text {
		if c == '\\' || c == a || c == b {
			dst, copied = append(append(dst, text[copied:i]...), '\\'), i
		}
	}
	return append(dst, text[copied:]...)
}
