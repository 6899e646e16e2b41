package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// Template returns a job file to fill in, from the plugin called reader to the one called
// writer. It has their required keys, and those that have an example tag.
func Template(registry plugin.Registry, reader, writer string) (string, error) {
	from, readerErr := lookup(registry, Reader, reader)
	to, writerErr := lookup(registry, Writer, writer)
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
`, reader, starter(paramsOf(from.Params), "        "), writer, starter(paramsOf(to.Params), "        ")), nil
}

// starter returns an object to fill in.
func starter(params []param, indent string) string {
	var members []string
	for _, p := range params {
		value := p.example
		switch nested := p.nested(); {
		case value != "":
		case !p.required:
			continue
		case nested != nil:
			value = starter(nested, indent+"  ")
		default:
			value = `""`
		}
		if p.example == "" && shapeOf(p.typ) == shapeList {
			value = "[" + value + "]"
		}
		members = append(members, fmt.Sprintf("\n%s  %q: %s", indent, p.key, value))
	}
	if members == nil {
		return "{}"
	}
	return "{" + strings.Join(members, ",") + "\n" + indent + "}"
}
