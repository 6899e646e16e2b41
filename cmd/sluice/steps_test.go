package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

func TestGroupsThatRunTwiceAndAtOnceLandEachRowOnce(t *testing.T) {
	db := testserver.NewDatabase(t, testserver.Postgres)
	db.Exec(t, "create table keyless (n bigint); insert into keyless values (0)")
	t.Chdir(t.TempDir())
	t.Setenv("DB", db.URL)
	writeFile(t, "job.yaml", `
core: {container: {taskGroup: {channel: 2}}}
job:
  setting: {speed: {channel: 4}}
  content:
    reader: {name: streamreader, parameter: {sliceRecordCount: 5000, column: {type: long, value: 1}}}
    writer: {name: postgresqlwriter, parameter: {url: "${env:DB}", table: keyless, column: n, preSql: delete from keyless}}`)
	groups := strings.Fields(mustSluice(t, "", "plan", "job.yaml", "run"))
	assert.Equal(t, groups, []string{"0", "1"})

	var pods []*exec.Cmd
	for _, group := range append(groups, groups...) {
		pod := exec.CommandContext(t.Context(), "sluice", "group", "job.yaml", "run", group)
		pod.Stderr = t.Output()
		if err := pod.Start(); err != nil {
			t.Fatal(err)
		}
		pods = append(pods, pod)
	}
	for _, pod := range pods {
		assert.Equal(t, exitStatus(pod.Wait()), 0)
	}
	// As if a pod had died between its commit and writing its result.
	results, _ := filepath.Glob("run/*-group-1.json")
	if err := os.Remove(results[0]); err != nil {
		t.Fatal(err)
	}
	mustSluice(t, "", "group", "job.yaml", "run", "1")

	if report := mustSluice(t, "", "finish", "job.yaml", "run", "--report", "-"); !strings.Contains(report, `"written": 20000,`) {
		t.Error(report)
	}
	assert.Equal(t, db.Value(t, "select count(*) from keyless"), "20000")
}
