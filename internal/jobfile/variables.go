package jobfile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

const envPrefix = "env:"

// In these keys a $name that stayed as written would select no rows, or delete none, and the
// job would succeed.
const sqlKeys = "where query querySql preSql postSql"

type undefinedVariable struct {
	node   *tree.Node
	name   string
	braced bool
}

// expandVariables returns the variables that have no value. They are reported last, when
// it is known which of them stand inside a secret.
func (l *load) expandVariables() (undefined []undefinedVariable) {
	tree.Variables{
		Lookup: func(name string) (string, bool) {
			if variable, isEnv := strings.CutPrefix(name, envPrefix); isEnv && l.LookupEnv != nil {
				return l.LookupEnv(variable)
			}
			value, ok := l.Vars[name]
			return value, ok
		},
		Undefined: func(n *tree.Node, name string, braced bool) {
			undefined = append(undefined, undefinedVariable{n, name, braced})
		},
	}.Expand(l.root)
	for _, v := range undefined {
		if v.braced {
			l.excuse(v.node.Path())
		}
	}
	return undefined
}

// reportVariables returns those that are no fault, since the loader cannot know them.
func (l *load) reportVariables(undefined []undefinedVariable) (needs []string) {
	for _, v := range undefined {
		variable, isEnv := strings.CutPrefix(v.name, envPrefix)
		// What looks like a variable in the middle of a password is part of the password.
		whole := v.node.Text == "${"+v.name+"}"
		hidden := !whole && !strings.Contains(v.node.Name+l.publicText(v.node), v.name)
		var message string
		switch {
		case !v.braced && (hidden || !isOneOf(sqlKeys, v.node.Key())):
			if !hidden && v.name != "schema" && v.name != "env" { // which JSON Schema and expr spell so
				l.warn(v.node, "$%s is not a defined variable, and stays as written", v.name)
			}
			continue
		case strings.HasPrefix(v.name, "enc:"):
			message = `Addax's encrypted passwords are not supported; write "${env:NAME}" and set that environment variable`
		case isEnv && l.LookupEnv == nil:
			message = "this program lets job files read no environment variables"
		case isEnv:
			message = "the environment variable " + variable + " is not set"
		case hidden:
			message = "holds a variable that is not defined; write ${$} for a dollar sign"
		case l.VarsUnknown && settable(v.name):
			needs = append(needs, v.name)
			continue
		case !v.braced:
			message = "the variable " + v.name + " is not defined; pass -D" + v.name + "=VALUE, or write ${$} for a dollar sign"
		default:
			message = "the variable " + v.name + " is not defined; pass -D" + v.name + "=VALUE, or write ${env:" + v.name + "} to read the environment"
		}
		l.faults = append(l.faults, l.note(v.node, "", "%s", message))
	}
	return slices.Compact(slices.Sorted(slices.Values(needs)))
}

// settable leaves out another tool's syntax, such as ${day:-today} and ${yyyy-MM-dd}.
func settable(name string) bool {
	return !strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && c != '.' })
}
