package plugintest_test

import (
	"testing"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// A writer's test says how to make an empty target and its records, and inherits every case.
func ExampleTestWriter() {
	_ = func(t *testing.T) { // func TestConformance(t *testing.T)
		plugintest.TestWriter(t, plugintest.WriterHarness[int]{
			Record: func(i int) int { return i },
			New: func(*testing.T) (plugin.Writer[int], func() []int) {
				target := stream.NewCollector[int]()
				return target, target.Records
			},
		})
	}
}
