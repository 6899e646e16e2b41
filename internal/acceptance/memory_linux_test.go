package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

// peakMegabytes loads rows through the command, and returns its peak resident memory.
// GNU time measures that, since a child of this process would report ours if it is larger.
func peakMegabytes(t *testing.T, rows int, writer string) int {
	t.Helper()
	dir := t.TempDir()
	job, peak, report := filepath.Join(dir, "job.json"), filepath.Join(dir, "peak"), filepath.Join(dir, "report.json")
	assert.NoError(t, os.WriteFile(job, fmt.Appendf(nil, `{"job": {"setting": {"speed": {"channel": 2}}, "content": {"writer": %s,
		"reader": {"name": "streamreader", "parameter": {"sliceRecordCount": %d,
			"column": [{"type": "long", "incr": "1"}, {"type": "string", "random": "4,12"}]}}}}}`, writer, rows/2), 0o600))

	command := sluice(t, "run", job, "--report", report)
	output(t, exec.Command(testserver.NeedProgram(t, "time"), append([]string{"-f", "%M", "-o", peak}, command.Args...)...))

	text, err := os.ReadFile(report)
	assert.NoError(t, err)
	if !strings.Contains(strings.ReplaceAll(string(text), " ", ""), fmt.Sprintf(`"written":%d,`, rows)) {
		t.Fatalf("not %d rows: %s", rows, text)
	}
	text, err = os.ReadFile(peak)
	assert.NoError(t, err)
	kilobytes, err := strconv.Atoi(strings.TrimSpace(string(text)))
	assert.NoError(t, err)
	return kilobytes >> 10
}

func TestTenMillionRowsTakeTheMemoryOfOneMillion(t *testing.T) {
	names := map[string]string{pg: "postgresqlwriter", mariaDB: "mysqlwriter", lite: "sqlitewriter"}
	for _, target := range []string{pg, mariaDB, lite, "csv", "jsonl", "parquet"} {
		t.Run(target, func(t *testing.T) {
			writer := func() string {
				if name, ok := names[target]; ok {
					return fmt.Sprintf(`{"name": %q, "parameter": {"url": %q, "table": "t", "createTable": true}}`, name, newDatabase(t, target).URL)
				}
				return fmt.Sprintf(`{"name": "filewriter", "parameter": {"path": %q}}`, filepath.Join(t.TempDir(), "t."+target))
			}
			small, large := peakMegabytes(t, 1_000_000, writer()), peakMegabytes(t, 10_000_000, writer())
			t.Logf("%d MB, then %d MB", small, large)
			// The margin is for the collector's timing. Three bytes kept for each row would pass it.
			if large > small+24 {
				t.Errorf("a million rows took %d MB, and ten million %d MB", small, large)
			}
		})
	}
}
