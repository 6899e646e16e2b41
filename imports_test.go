package sluice_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sluice-etl/sluice/"

// links returns what each package that matches the patterns links, outside the standard
// library, with our own packages by their paths within the module.
func links(t *testing.T, patterns ...string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list", "-f", `{{.ImportPath}} {{join .Deps " "}}`}, patterns...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		all[name] = nil
		for _, path := range paths[1:] {
			if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") {
				all[name] = append(all[name], strings.TrimPrefix(path, module))
			}
		}
	}
	return all
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestPackagesLinkOnlyWhatTheyMay(t *testing.T) {
	const rate, errgroup = "golang.org/x/time/rate", "golang.org/x/sync/errgroup"
	engine := []string{"channel", "exchanger", "container", "plugin", rate, errgroup}
	for name, allowed := range map[string][]string{
		"channel":          {rate},
		"plugin":           {},
		"plugin/stream":    {"plugin"},
		"plugin/transform": {"plugin", "github.com/cockroachdb/apd/v3"},
		"plugin/file":      {"plugin", errgroup, "golang.org/x/text", "github.com/klauspost/compress"},
		"exchanger":        {"channel", "plugin", rate},
		"container":        engine,
		"config":           append(engine, "config", "github.com/mitchellh/mapstructure", "go.yaml.in/yaml/v3", "golang.org/x/text"),
	} {
		for _, path := range links(t, "./"+name)[name] {
			if !under(path, allowed...) && !under(path, "internal") {
				t.Errorf("%s links %s", name, path)
			}
		}
	}
}

func TestNoConnectorLinksTheEngine(t *testing.T) {
	for name, paths := range links(t, "./plugin/...") {
		for _, path := range paths {
			if !strings.HasSuffix(name, "test") && under(path, "channel", "exchanger", "container", "config") {
				t.Errorf("%s links %s", name, path)
			}
		}
	}
}
