package main

import "testing"

func TestGeneratedDocs(t *testing.T) {
	expectFile(t, "../../docs/parameters.md", mustSluice(t, "", "plugins", "--markdown"))
	expectFile(t, "../../docs/job.schema.json", mustSluice(t, "", "plugins", "--schema"))
}
