package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// The server sends "?" for a character that it cannot map to Unicode, such as GBK's
// user-defined ones. asMappedText gives the start of such a text in hex instead, after notUTF8.
// It has no CAST of the whole text, which MariaDB would make NULL beyond max_allowed_packet.
const (
	notUTF8      = "\xff"
	asMappedText = "IF(CHAR_LENGTH(REPLACE(CONVERT(%[1]s USING utf8mb4), '?', '')) < CHAR_LENGTH(REPLACE(%[1]s, '?', '')), " +
		"CONCAT(X'FF', CAST(HEX(LEFT(%[1]s, 1000)) AS BINARY)), CONVERT(CONVERT(%[1]s USING utf8mb4) USING binary))"
)

// mayLackMapping reports whether a column's character set has characters that Unicode lacks.
func mayLackMapping(c plugin.Column) bool {
	t := parseType(c.Type)
	charset, _, _ := strings.Cut(t.collation, "_")
	return c.Kind == plugin.KindText && t.base != "enum" && t.base != "set" &&
		!strings.HasPrefix(charset, "utf") && !slices.Contains([]string{"", "binary", "latin1", "ucs2"}, charset)
}

// findCharsets adds its collation to each column of a query for which that makes
// mayLackMapping true. The driver does not tell, and a result is in UTF-8 anyway.
func (c *conn) findCharsets(ctx context.Context, query string, args []any, schema plugin.Schema) error {
	if !slices.ContainsFunc(schema, func(c plugin.Column) bool { return c.Kind == plugin.KindText }) {
		return nil
	}
	with, names := enclose(query, len(schema))
	for i, name := range names {
		if names[i] = "NULL"; schema[i].Kind == plugin.KindText {
			names[i] = "COLLATION(MAX(" + name + "))"
		}
	}
	err := c.ask(ctx, with+") SELECT "+strings.Join(names, ", ")+" FROM sluice_rows WHERE FALSE", args, func(row []plugin.Value) error {
		for i, column := range schema {
			if column.Type += " COLLATE " + row[i].String(); mayLackMapping(column) {
				schema[i] = column
				c.server.lacksMappings.Store(true)
			}
		}
		return nil
	})
	if number(err) != 0 && !errors.Is(err, plugin.ErrTransient) {
		return nil // a SHOW, say, can be neither enclosed nor cast
	}
	return err
}

// refusingUnmapped keeps from each the texts that could not be mapped. As the bound of a split
// or as a cursor, such a text would stand elsewhere in the order than the row that it is from.
func refusingUnmapped(schema plugin.Schema, each func(row []plugin.Value) error) func([]plugin.Value) error {
	return func(row []plugin.Value) error {
		for i, v := range row {
			if v.Kind() == plugin.KindBytes && mayLackMapping(schema[i]) {
				return fmt.Errorf("column %q cannot divide or identify rows: the server cannot map its value %s, in hex, to Unicode",
					schema[i].Name, bytes.TrimPrefix(v.Bytes(), []byte(notUTF8)))
			}
		}
		return each(row)
	}
}

// A mappedSender rejects the records that have text which could not be mapped.
type mappedSender struct {
	plugin.Sender[plugin.Record]
	rec   *plugin.Record
	cause error
}

// decoder reads what asMappedText gives.
func (s *mappedSender) decoder(c plugin.Column) stdsql.Decoder {
	decode := stdsql.Decode(plugin.KindText)
	return func(src any) plugin.Value {
		text, _ := src.([]byte)
		hex, unmapped := bytes.CutPrefix(text, []byte(notUTF8))
		if !unmapped {
			return decode(src)
		}
		s.cause = plugin.BadRecord(c.Name, fmt.Errorf("the server cannot map one of its characters to Unicode, so it is shown in hex; "+
			"to copy its bytes, read CAST(%s AS BINARY)", quote(c.Name)))
		return plugin.Text(hex)
	}
}

func (s *mappedSender) Next() *plugin.Record {
	s.rec, s.cause = s.Sender.Next(), nil
	return s.rec
}

func (s *mappedSender) Emit() error {
	if s.cause == nil {
		return s.Sender.Emit()
	}
	raw, err := s.rec.MarshalJSON()
	if err != nil {
		return err
	}
	return s.Reject(raw, s.cause)
}
