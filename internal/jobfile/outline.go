package jobfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/jobfile/redact"
	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

// An Outline is what may be told of a job file to the machines that will load it themselves.
// It holds no password.
type Outline struct {
	// Vars holds those of the loader's that the job depends on.
	Vars map[string]string
	// Digest is the same wherever the file and Vars are, passwords aside.
	Digest string
}

// Outline reads the job file at path without the environment, and reports no fault but those
// of syntax: the file may need what only other machines have. It refuses a variable that
// holds a password.
func (ld Loader) Outline(path string) (Outline, error) {
	root, err := parseFile(path)
	if err != nil {
		return Outline{}, err
	}
	l := load{Loader: Loader{Registry: ld.Registry, Vars: ld.Vars}, findings: newFindings(), root: root}
	l.expandVariables()
	if err := l.decode(root, &l.doc); err != nil {
		return Outline{}, err
	}
	l.jobs("") // the plugins say which of their keys are secret

	vars, secret := map[string]string{}, ""
	if zone, ok := ld.Vars[jvmZone]; ok {
		vars[jvmZone] = zone
	}
	var values []string
	root.Walk(func(n *tree.Node) {
		public := l.publicText(n)
		values = append(values, fmt.Sprintf("%s=%q", n.Path(), public))
		for _, use := range n.Uses {
			vars[use.Name] = use.Value
			hidden := public != n.Text && (public == masked || !strings.Contains(public, use.Value))
			if hidden || redact.Key(use.Name) || redact.Passwords(use.Value, masked) != use.Value {
				secret = cmp.Or(secret, use.Name)
			}
		}
		// A variable without quotes may have brought a whole object, with a password inside.
		for outer := n.Parent; public != n.Text && outer != nil; outer = outer.Parent {
			if len(outer.Uses) > 0 {
				secret = cmp.Or(secret, outer.Uses[0].Name)
			}
		}
	})
	if secret != "" {
		return Outline{}, fmt.Errorf("the variable %s holds a password, which must not be sent; give it to the workers, with -D or as ${env:NAME}", secret)
	}
	return Outline{Vars: vars, Digest: digest(values)}, nil
}
