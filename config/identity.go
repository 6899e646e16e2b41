package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/config/internal/redact"
	"github.com/sluice-etl/sluice/config/internal/tree"
)

const masked = "******"

// publicText returns a scalar's text without its secrets. An address keeps all but its
// password, even where a plugin takes the whole for a secret.
func (f *findings) publicText(n *tree.Node) string {
	if key := n.Key(); n.Text != "" && (redact.Key(key) || f.secret[n] && !redact.Address(key)) {
		return masked
	}
	return withoutPassword(n.Key(), n.Text, masked)
}

// withoutPassword puts mask in the place of the password in an address.
func withoutPassword(key, text, mask string) string {
	if redact.Address(key) || scheme(text) != "" {
		return redact.Passwords(text, mask)
	}
	return text
}

// stateKey is the job's name and a digest of the variables that its entry uses. It survives
// an edit of the file, so that the edit is noticed, and a change of password.
func (l *load) stateKey(name string, entry *tree.Node) string {
	var variables []string
	entry.Walk(func(n *tree.Node) {
		public := l.publicText(n)
		for _, use := range n.Uses {
			value := use.Value
			if public != n.Text {
				if value = redact.Passwords(value, masked); !strings.Contains(public, value) {
					continue
				}
			}
			variables = append(variables, fmt.Sprintf("%q=%q", use.Name, value))
		}
	})
	if variables == nil {
		return name
	}
	return name + "-" + digest(variables)[:16]
}

// fingerprint digests what decides an entry's data: not its secrets, its tuning or its
// spelling, nor the job's limits, so that any of these can be mended before a resume.
func (l *load) fingerprint(entry *tree.Node) string {
	var leaves []string
	var add func(path string, n *tree.Node)
	add = func(path string, n *tree.Node) {
		switch {
		case n == nil, l.ignored[n], slices.Contains([]string{"batchSize", "batchByteSize", "fetchSize", "timeout"}, n.Name):
		case n.Scalar():
			if text := l.publicText(n); text != masked {
				leaves = append(leaves, fmt.Sprintf("%s=%q", path, text))
			}
		case n.Kind == tree.Array && len(n.Children) == 1:
			add(path, n.Children[0])
		default:
			for i, child := range n.Children {
				if n.Kind == tree.Array || l.ordered[n] {
					add(fmt.Sprintf("%s[%d]%q", path, i, child.Name), child)
				} else {
					add(fmt.Sprintf("%s.%q", path, child.Name), child)
				}
			}
		}
	}
	add("content", entry)
	add("common", l.root.Member("common"))
	return digest(leaves)
}

// digest ignores the order of lines, and repeated ones.
func digest(lines []string) string {
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n"))))
}
