package mysql

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// The server sends "?" for a character that it cannot map to Unicode, such as GBK's
// user-defined ones. asMappedText gives such a text in hex instead, after notUTF8.
const (
	notUTF8      = "\xff"
	asMappedText = "IF(CHAR_LENGTH(REPLACE(CONVERT(%[1]s USING utf8mb4), '?', '')) < CHAR_LENGTH(REPLACE(%[1]s, '?', '')), " +
		"CONCAT(X'FF', CAST(HEX(%[1]s) AS BINARY)), CAST(CONVERT(%[1]s USING utf8mb4) AS BINARY))"
)

// mayLackMapping reports whether a column's character set has characters that Unicode lacks.
func mayLackMapping(c plugin.Column) bool {
	t := parseType(c.Type)
	charset, _, _ := strings.Cut(t.collation, "_")
	return c.Kind == plugin.KindText && t.base != "enum" && t.base != "set" &&
		!strings.HasPrefix(charset, "utf") && !slices.Contains([]string{"", "binary", "latin1", "ucs2"}, charset)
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
