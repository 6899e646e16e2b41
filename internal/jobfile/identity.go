package jobfile

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/internal/jobfile/redact"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

const masked = "******"

// publicText returns a scalar's text without its secrets. An address keeps all but its
// password, even where a plugin takes the whole for a secret.
func (f *findings) publicText(n *tree.Node) string {
	if key := n.Key(); n.Text != "" && (redact.Key(key) || f.secret[n] && !redact.Address(key)) {
		return masked
	}
	return redact.Value(n.Key(), n.Text, masked)
}

// identify returns the State.Key and State.Fingerprint of an entry of job.content. Neither
// depends on a secret, on tuning or on the job's limits, so that any of these can be mended
// before a resume.
//
// The key is the job's name and a digest of the variables that the entry uses. It survives
// an edit of the file, so that the fingerprint can tell of the edit.
func (l *load) identify(name string, entry *tree.Node, zone *time.Location) (key, fingerprint string) {
	var variables []string
	values := []string{"zone " + zone.String()}
	visit := func(path string, n *tree.Node) {
		public := l.publicText(n)
		if n.Scalar() && public != masked {
			values = append(values, fmt.Sprintf("%s=%q", path, public))
		}
		for _, use := range n.Uses {
			if public != n.Text {
				if use.Value = redact.Passwords(use.Value, masked); !strings.Contains(public, use.Value) {
					continue // it is the password, or a part of it
				}
			}
			variables = append(variables, fmt.Sprintf("%q=%q", use.Name, use.Value))
		}
	}
	l.walkMeaning("content", entry, visit)
	l.walkMeaning("common", l.root.Member("common"), visit)
	if variables != nil {
		name += "-" + digest(variables)[:16]
	}
	return name, digest(values)
}

// walkMeaning visits the values that decide a job's data, with paths that depend neither on
// the order of keys nor on whether a list of one has its brackets.
func (l *load) walkMeaning(path string, n *tree.Node, visit func(path string, n *tree.Node)) {
	if n == nil || l.ignored[n] || n.Name == "timeout" && n.Parent.Name == "parameter" {
		return
	}
	visit(path, n)
	for i, child := range n.Children {
		switch {
		case n.Kind == tree.Array && len(n.Children) == 1:
			l.walkMeaning(path, child, visit)
		case n.Kind == tree.Array || l.ordered[n]:
			l.walkMeaning(fmt.Sprintf("%s[%d]%q", path, i, child.Name), child, visit)
		default:
			l.walkMeaning(fmt.Sprintf("%s.%q", path, child.Name), child, visit)
		}
	}
}

// digest ignores the order of lines, and repeated ones.
func digest(lines []string) string {
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n"))))
}
