package describe

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/param"
	"github.com/sluice-etl/sluice/plugin"
)

// Template returns a job file to fill in, from the plugin called reader to the one called
// writer. It has their required keys, and those that have an example tag.
func Template(registry plugin.Registry, reader, writer string) (string, error) {
	from, readerErr := jobfile.Lookup(registry, jobfile.Reader, reader)
	to, writerErr := jobfile.Lookup(registry, jobfile.Writer, writer)
	if err := errors.Join(readerErr, writerErr); err != nil {
		return "", err
	}
	return fmt.Sprintf(`{
  "job": {
    "setting": {"speed": {"channel": 1}},
    "content": [{
      "reader": {
        "name": %q,
        "parameter": %s
      },
      "writer": {
        "name": %q,
        "parameter": %s
      }
    }]
  }
}
`, reader, starter(param.Of(from.Params), "        "), writer, starter(param.Of(to.Params), "        ")), nil
}

// starter returns an object to fill in.
func starter(params []param.Field, indent string) string {
	var members []string
	for _, p := range params {
		value := p.Example
		switch nested := p.Nested(); {
		case value != "":
		case !p.Required:
			continue
		case nested != nil:
			value = starter(nested, indent+"  ")
		default:
			value = `""`
		}
		if p.Example == "" && param.ShapeOf(p.Type) == param.List {
			value = "[" + value + "]"
		}
		members = append(members, fmt.Sprintf("\n%s  %q: %s", indent, p.Key, value))
	}
	if members == nil {
		return "{}"
	}
	return "{" + strings.Join(members, ",") + "\n" + indent + "}"
}
