package jobfile

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice-etl/sluice/internal/jobfile/param"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

// unknownKey reports a member that its object has no field for. One that was probably
// meant to take effect is a fault, since the job would otherwise do something else than
// its author thinks. unset lists the keys that the object could still take.
func (d decoder) unknownKey(member *tree.Node, unset []string) {
	d.ignored[member] = true
	object := member.Parent
	if plain, starred := strings.CutPrefix(member.Name, "*"); starred && slices.Contains(param.Keys(d.params[object]), plain) {
		d.fault(member, `encrypted values are not supported; write "%s": "${env:NAME}" and set that environment variable`, plain)
		d.excuse(tree.JoinPath(object.Path(), plain))
		return
	}
	keys := param.Keys(slices.DeleteFunc(slices.Clone(d.params[object]), param.Field.Idle))
	likely := cmp.Or(closest(member.Name, keys), akin(member.Name, keys))
	switch home := d.homeOf(member); {
	case home != "" && member.Empty():
	case home != "":
		d.fault(member, "has no effect here; it belongs %s", home)
	case slices.Contains(unset, likely):
		d.fault(member, "unknown key; did you mean %q?", likely)
		d.excuse(tree.JoinPath(object.Path(), likely))
	default:
		d.warn(member, "unknown key, ignored")
	}
}

// idleKey tells of a key of DataX's that a plugin accepts, and describes as ignored.
func (d decoder) idleKey(member *tree.Node, p param.Field) {
	d.ignored[member] = true
	why := "i" + strings.TrimSuffix(p.Doc[1:], ".")
	switch {
	case member.Empty() || !strings.Contains(member.Path(), ".parameter."):
	case strings.Contains(why, ":") && !strings.Contains(why, "DataX"):
		d.differs(member, "%s", why)
	case d.homeOf(member) != "":
		d.warn(member, "%s", why)
	}
}

// homeOf says where a key belongs that stands one level too high or too low.
func (d decoder) homeOf(member *tree.Node) string {
	if isLabel(member.Name) {
		return ""
	}
	takesIt := func(p param.Field) bool { return p.Key == member.Name && !p.Idle() }
	for _, p := range d.params[member.Parent] {
		if slices.ContainsFunc(p.Nested(), takesIt) {
			return "inside " + p.Key
		}
	}
	outer := member.Parent.Parent
	if outer != nil && outer.Kind == tree.Array {
		outer = outer.Parent
	}
	if slices.ContainsFunc(d.params[outer], takesIt) {
		return "one level up, beside " + member.Parent.Key()
	}
	return ""
}

// isLabel reports whether key is one with which people label anything.
func isLabel(key string) bool { return key == "name" || key == "type" }

func fold(key string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' || unicode.IsSpace(c) {
			return -1
		}
		return unicode.ToLower(c)
	}, key)
}

// akin returns the candidate that is name with a word more or less, as "delimiter" is to
// "fieldDelimiter": the same key as another plugin spells it.
func akin(name string, candidates []string) string {
	for _, candidate := range candidates {
		short, long := fold(name), fold(candidate)
		if len(short) > len(long) {
			short, long = long, short
		}
		if len(short) >= 4 && !isLabel(short) && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short)) {
			return candidate
		}
	}
	return ""
}

// closest returns the candidate that name is most likely a misspelling of, or "".
func closest(name string, candidates []string) string {
	name = fold(name)
	best, least := "", 3
	for _, candidate := range candidates {
		folded := fold(candidate)
		allowed := min(len(folded)/3, 1+len(folded)/8, 2)
		if len(name) > len(folded)+allowed {
			continue
		}
		if distance := editDistance(name, folded); distance <= allowed && distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that
// turn a into b.
func editDistance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-2][j-2])
			default:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-1][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
