// Package docs_test keeps the manual true: its code compiles, its job files load and its
// links lead somewhere.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/cmd/cli/builtin"
	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/plugin"
)

// files returns the text of the repository's files that have the given ending, by path.
func files(t *testing.T, ending string) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ending) || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		all[path] = string(text)
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d %s files: %v", len(all), ending, err)
	}
	return all
}

// blocks calls visit with each fenced block in the given languages.
func blocks(t *testing.T, languages string, visit func(page, language, text string)) {
	fence := regexp.MustCompile("(?ms)^```(" + languages + ")\n(.*?)^```$")
	for page, text := range files(t, ".md") {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			visit(page, block[1], block[2])
		}
	}
}

func TestEveryGoSnippetStandsInAFileThatIsCompiled(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString(squeeze(text))
	}
	blocks(t, "go", func(page, _, snippet string) {
		if !strings.Contains(code.String(), squeeze(snippet)) {
			t.Errorf("%s has a snippet that is in no Go file; put it in an Example:\n%s", page, snippet)
		}
	})
}

func TestEveryJobFileLoads(t *testing.T) {
	registry, err := plugin.NewRegistry(builtin.Program().Plugins...)
	if err != nil {
		t.Fatal(err)
	}
	wholeJob, variable := regexp.MustCompile(`(?m)^job:|"job":`), regexp.MustCompile(`\$\{(\w+)\}`)
	blocks(t, "yaml|json", func(page, language, text string) {
		if !wholeJob.MatchString(text) {
			return
		}
		loader := config.Loader{Registry: registry, Vars: map[string]string{}, LookupEnv: func(string) (string, bool) { return "secret", true }}
		for _, name := range variable.FindAllStringSubmatch(text, -1) {
			loader.Vars[name[1]] = "1"
		}
		if file, err := loader.Read("job."+language, strings.NewReader(text)); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if len(file.Warnings) > 0 {
			t.Errorf("%s: %v", page, file.Warnings)
		}
	})
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link, notInAnchors := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\pL\pN_\n# -]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	pages := files(t, ".md")
	for page, text := range pages {
		for _, parts := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := page, parts[2]
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(page), parts[1])
			}
			headings := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(pages[target]), ""), " ", "-")
			if _, err := os.Stat(target); err != nil || anchor != "" && !strings.Contains(headings, "#-"+anchor+"\n") {
				t.Errorf("%s has the broken link %s", page, parts[0])
			}
		}
	}
}
