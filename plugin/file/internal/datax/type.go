// Package datax reads the types of the "column" lists of DataX's file plugins.
package datax

import (
	"strings"

	"github.com/sluice-etl/sluice/internal/datepattern"
	"github.com/sluice-etl/sluice/plugin"
)

// Type returns the type that the entry at key declares by its name and Java pattern.
func Type(key, name, pattern string) (t plugin.Type, err error) {
	switch strings.ToLower(name) {
	case "double": // DataX keeps its digits.
		t.Kind = plugin.KindDecimal
	case "date":
		if t = (plugin.Type{Kind: plugin.KindTimestamp, Pattern: pattern}); pattern == "" {
			break
		}
		compiled, err := datepattern.Compile(pattern)
		if err != nil {
			return t, &plugin.ParamError{Key: key + ".format", Err: err}
		}
		if compiled.HasOffset() {
			t.Kind = plugin.KindInstant
		}
	default:
		if t.UnmarshalText([]byte(name)) != nil {
			return t, plugin.BadParam(key+".type", "unknown type %q; use string, long, double, boolean or date", name)
		}
	}
	return t, nil
}
