package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// The expressions through which some columns must be read to arrive unchanged.
const (
	asUnixTime = "IF(%[1]s IS NULL, NULL, IFNULL(UNIX_TIMESTAMP(%[1]s), 0))" // MariaDB makes NULL of a zero date
	asText     = "CAST(%s AS CHAR)"
	asUnsigned = "CAST(%s AS UNSIGNED)"
	asSigned   = "CAST(%s AS SIGNED)"
)

// cast returns the expression through which a column is read, or nothing.
func (q *query) cast(c plugin.Column) string {
	switch {
	case c.Kind == plugin.KindInstant && (!q.zone.fixed || q.parsesTime):
		return asUnixTime
	case isMoment(c.Kind) && q.parsesTime:
		return asText
	case c.Type == "bit" && q.printsBits:
		return asUnsigned
	case c.Type == "tinyint(1)" && q.server.address == nil: // a host's pool may make true of 5
		return asSigned
	case mayLackMapping(c):
		return asMappedText
	default:
		return ""
	}
}

func (q *query) needsCasts() bool {
	return slices.ContainsFunc(q.schema, func(c plugin.Column) bool { return q.cast(c) != "" })
}

// withCasts returns a select list in which the columns that need it are cast.
func (q *query) withCasts(entries []string) string {
	list := slices.Clone(entries)
	for i, c := range q.schema {
		if cast := q.cast(c); cast != "" {
			list[i] = fmt.Sprintf(cast, entries[i])
		}
	}
	return strings.Join(list, ", ")
}

func (q *query) open(ctx context.Context) (*stdsql.Result, error) {
	if !q.needsCasts() {
		return q.std.Open(ctx, q.text, q.args...)
	}
	if text, ok := q.castInPlace(); ok {
		return q.std.Open(ctx, text, q.args...)
	}
	return q.openEnclosed(ctx)
}

// castInPlace rewrites a plain query of a base table, as the shared code spells it.
func (q *query) castInPlace() (string, bool) {
	const name = "(?:`[^`]*`)+"
	match := regexp.MustCompile(`(?s)^SELECT (.*?)( FROM (` + name + `\.` + name + `)(?:$| WHERE .*| ORDER BY .*))`).FindStringSubmatch(q.text)
	if match == nil || regexp.MustCompile(`(?i)\b(union|intersect|except)\b`).MatchString(q.text) {
		return "", false
	}
	entries, isName := sqlcore.SplitList(match[1]), regexp.MustCompile("^"+name+"$").MatchString
	if _, base := q.server.baseTables.Load(match[3]); !base || len(entries) != len(q.schema) || strings.Join(entries, ", ") != match[1] {
		return "", false
	}
	for i, c := range q.schema {
		if q.cast(c) != "" && !isName(entries[i]) {
			return "", false
		}
	}
	return "SELECT " + q.withCasts(entries) + match[2], true
}

// avoidCopy pins the zone of a query whose rows MySQL would otherwise copy, and in copying
// garble the BIT columns of a MyISAM table.
func (q *query) avoidCopy(ctx context.Context) error {
	if q.mariaDB || q.zone.fixed || !q.needsCasts() || !slices.ContainsFunc(q.schema, func(c plugin.Column) bool { return family(c) == "bit" }) {
		return nil
	}
	if _, ok := q.castInPlace(); ok {
		return nil
	}
	return q.pin(ctx, &q.zone)
}

// enclose begins a WITH clause for the rows of any SELECT, and returns its columns' names.
// The caller closes its parenthesis.
func enclose(query string, columns int) (with string, names []string) {
	for i := range columns {
		names = append(names, fmt.Sprintf("c%d", i))
	}
	return "WITH sluice_rows (" + strings.Join(names, ", ") + ") AS (" + query + "\n", names
}

// openEnclosed casts the columns of any SELECT, from outside.
func (q *query) openEnclosed(ctx context.Context) (*stdsql.Result, error) {
	before, names := enclose(q.text, len(q.schema))
	hint := ""
	if !q.mariaDB && !q.zone.fixed && hasInstant(q.schema) {
		if q.mergesHours {
			return nil, fmt.Errorf("before 8.0.26, MySQL gives the TIMESTAMP of a query or a view wrongly in an hour that comes twice; "+
				"put SET time_zone = '%s' in session", offsetName(q.zone.offset))
		}
		hint = "/*+ NO_MERGE(sluice_rows) */ " // or MySQL goes by way of the wall clock after all
	}
	after := ") SELECT " + hint + q.withCasts(names) + " FROM sluice_rows"
	// MariaDB drops an inner ORDER BY that has no LIMIT. If it has one, this is an error.
	if q.mariaDB && regexp.MustCompile(`(?i)\border\s+by\b`).MatchString(q.text) {
		if result, err := q.std.Open(ctx, before+"LIMIT 18446744073709551615"+after, q.args...); number(err) != erParse {
			return result, err
		}
	}
	result, err := q.std.Open(ctx, before+after, q.args...)
	if number(err) == erParse {
		err = fmt.Errorf("only a SELECT can be read exactly here; for a TIMESTAMP, put SET time_zone = '+00:00' in session: %w", err)
	}
	return result, err
}
