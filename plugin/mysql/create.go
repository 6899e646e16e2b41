package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
)

// The server's limits on a table.
const (
	maxPrecision = 65
	maxScale     = 30
	maxNameChars = 64
	maxKeyBytes  = 3072
	maxRowBytes  = 65535
	// maxPageBytes is how much of a row InnoDB keeps in its page. A string that can be
	// longer than maxInlineBytes may be stored outside.
	maxPageBytes   = 8000
	maxInlineBytes = 255
	bytesPerChar   = 4
	// scalarBytes is more than any column takes that is not a string in the row.
	scalarBytes = 32
)

// columnType is [sqlcore.Dialect.ColumnType].
func (f *facts) columnType(c plugin.Column, key bool) string {
	if typ := f.likeType(c, key); typ != "" {
		return typ
	}
	switch c.Kind {
	case plugin.KindBool:
		return "tinyint(1)"
	case plugin.KindInt:
		return integerType(c.Bits)
	case plugin.KindUint:
		return integerType(c.Bits) + " unsigned"
	case plugin.KindFloat32:
		return "float"
	case plugin.KindFloat64:
		return "double"
	case plugin.KindDecimal:
		if c.Precision == 0 && c.Override != "" && c.Scale <= maxScale {
			return fmt.Sprintf("decimal(%d,%d)", maxPrecision, max(c.Scale, 0)) // that of the rows from which it was inferred
		} else if c.Precision == 0 {
			return fmt.Sprintf("decimal(%d,%d)", maxPrecision, maxScale)
		}
		scale := max(c.Scale, 0)
		if precision := max(c.Precision-c.Scale, 0) + scale; precision <= maxPrecision && scale <= maxScale {
			return fmt.Sprintf("decimal(%d,%d)", precision, scale)
		}
	case plugin.KindDate:
		return "date"
	case plugin.KindTime:
		return "time" + fraction(c)
	case plugin.KindTimestamp, plugin.KindInstant: // TIMESTAMP would end in 2038
		return "datetime" + fraction(c)
	case plugin.KindUUID:
		return "char(36)"
	case plugin.KindJSON:
		if !key {
			return "json"
		}
	case plugin.KindBytes:
		if c.Length > 0 {
			return fmt.Sprintf("varbinary(%d)", c.Length)
		}
		return "longblob"
	}
	typ := "longtext"
	if c.Length > 0 {
		typ = fmt.Sprintf("varchar(%d)", c.Length)
	}
	if key {
		typ += " COLLATE " + f.exactCollation()
	}
	return typ
}

// exactCollation tells all texts apart, so that keys which differ at the source in case,
// accents or trailing spaces still do.
func (f *facts) exactCollation() string {
	if f.mariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

// likeType returns the type of a column that comes from MySQL or MariaDB, as this server
// spells it, or nothing if the type must be derived from the kind.
func (f *facts) likeType(c plugin.Column, key bool) string {
	if c.System != system || column("", c.Type).Kind != c.Kind {
		return ""
	}
	t := parseType(c.Type)
	switch t.base {
	case "char", "varchar", "binary", "varbinary", "bit", "decimal", "enum", "set":
		// A result does not tell sizes, and the catalog shows "?" for a member's emoji.
		if t.args == "" || strings.Contains(t.args, "?") {
			return ""
		}
	case "tinytext", "text", "mediumtext", "longtext":
		if t.collation == "" {
			return ""
		}
	case "uuid", "inet4", "inet6":
		if !f.mariaDB {
			return ""
		}
	case "vector":
		if !f.hasVectors || t.args == "" {
			return ""
		}
	case "geomcollection":
		return "geometrycollection"
	case "timestamp":
		if !c.NotNull && !key {
			return c.Type + " NULL" // older servers assume NOT NULL
		}
	}
	if f.lacksCollation(t.collation) {
		typ := strings.TrimSuffix(c.Type, " COLLATE "+t.collation)
		if key || !strings.HasSuffix(t.collation, "_ci") {
			return typ + " COLLATE " + f.exactCollation()
		}
		return typ
	}
	return c.Type
}

func (f *facts) lacksCollation(name string) bool {
	if f.mariaDB {
		return strings.Contains(name, "_0900_") || strings.HasPrefix(name, "gb18030")
	}
	return strings.Contains(name, "_uca1400_") || strings.Contains(name, "_nopad_") || strings.HasSuffix(name, "_w2")
}

func integerType(bits int) string {
	for width, base := range integerTypes {
		if base != "" && bits > 0 && bits <= 8*width {
			return base
		}
	}
	return "bigint"
}

func fraction(c plugin.Column) string {
	for digits := range finestDigits {
		if c.Resolution >= resolution(digits) {
			return fmt.Sprintf("(%d)", digits)
		}
	}
	return fmt.Sprintf("(%d)", finestDigits)
}

// A stringType is the type of a new column that holds strings, while it is being fitted.
type stringType struct {
	columnType
	spelt *string
	unit  int // bytes a character
	bytes int // zero for a TEXT or a BLOB
}

func newStringType(spelt *string) (s *stringType, ok bool) {
	s = &stringType{columnType: parseType(*spelt), spelt: spelt, unit: 1}
	if s.base == "char" || s.base == "varchar" || strings.HasSuffix(s.base, "text") {
		s.unit = charBytes(s.collation)
	} else if s.base != "varbinary" && !strings.HasSuffix(s.base, "blob") {
		return nil, false
	}
	length, _ := s.size()
	s.bytes = length * s.unit
	return s, true
}

func charBytes(collation string) int {
	switch charset, _, _ := strings.Cut(collation, "_"); charset {
	case "latin1", "latin2", "ascii", "cp1250", "cp1251":
		return 1
	case "gbk", "gb2312", "big5", "sjis", "cp932", "euckr":
		return 2
	case "utf8", "utf8mb3":
		return 3
	default:
		return bytesPerChar
	}
}

// resize gives the type room for so many bytes, or for any number if that is zero.
func (s *stringType) resize(bytes int) {
	bounded, unbounded := "varchar(%d)", "longtext"
	if s.base == "varbinary" || strings.HasSuffix(s.base, "blob") {
		bounded, unbounded = "varbinary(%d)", "longblob"
	}
	if s.bytes, *s.spelt = bytes, unbounded; bytes > 0 {
		*s.spelt = fmt.Sprintf(bounded, bytes/s.unit)
	}
	if s.collation != "" {
		*s.spelt += " COLLATE " + s.collation
	}
}

// fit is [sqlcore.Dialect.Fit]. The strings of the key share what an index can hold, and
// the longest of the others leave the row until it is short enough.
func fit(types []string, key []bool) {
	var keys, others []*stringType
	keyRoom, rowBytes, pageBytes := maxKeyBytes, 0, 0
	for i := range types {
		s, ok := newStringType(&types[i])
		switch {
		case ok && key[i]:
			keys = append(keys, s)
		case ok && s.bytes > 0:
			others = append(others, s)
		case key[i]:
			keyRoom -= scalarBytes
		}
		rowBytes, pageBytes = rowBytes+scalarBytes, pageBytes+scalarBytes/4
	}
	wanted := func(s *stringType) int {
		if s.bytes == 0 {
			return maxKeyBytes
		}
		return s.bytes
	}
	slices.SortStableFunc(keys, func(a, b *stringType) int { return wanted(a) - wanted(b) })
	for i, s := range keys {
		if share := keyRoom / (len(keys) - i); s.bytes == 0 || s.bytes > share {
			s.resize(share)
		}
		keyRoom, rowBytes = keyRoom-s.bytes, rowBytes+s.bytes
	}

	const pointerBytes = 24 // what is left in the page of a string outside it
	inPage := func(s *stringType) int {
		if s.bytes > maxInlineBytes {
			return pointerBytes
		}
		return s.bytes
	}
	for _, s := range others {
		rowBytes, pageBytes = rowBytes+s.bytes, pageBytes+inPage(s)
	}
	slices.SortStableFunc(others, func(a, b *stringType) int { return b.bytes - a.bytes })
	for _, s := range others {
		if rowBytes > maxRowBytes || pageBytes > maxPageBytes && inPage(s) > pointerBytes {
			rowBytes, pageBytes = rowBytes-s.bytes, pageBytes-inPage(s)+pointerBytes
			s.resize(0)
		}
	}
}

const tableOptions = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"

// isWideTable reports whether a statement creates a table of ours with very many columns.
func isWideTable(statement string) bool {
	const many = 150
	return strings.HasPrefix(statement, "CREATE TABLE") && strings.HasSuffix(statement, tableOptions) && strings.Count(statement, "\n") > many
}

// allowWideRows has InnoDB refuse a row that is too long for a page, where it would refuse
// a table that could have one. MySQL lets only privileged users ask for that.
func (c *conn) allowWideRows(ctx context.Context) {
	if _, err := c.run(ctx, "SET innodb_strict_mode = 0"); err == nil {
		c.undo = append(c.undo, "SET innodb_strict_mode = DEFAULT")
	}
}

// checkName is [sqlcore.Dialect.CheckName].
func checkName(name string) error {
	switch {
	case utf8.RuneCountInString(name) > maxNameChars:
		return fmt.Errorf("MySQL's names have at most %d characters", maxNameChars)
	case name == "" || strings.HasSuffix(name, " "):
		return errors.New("MySQL's names are not empty and do not end in a space")
	case strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xffff }):
		return errors.New("MySQL's names hold neither NUL nor characters beyond U+FFFF")
	default:
		return nil
	}
}
