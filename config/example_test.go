package config_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func Example() {
	registry, err := plugin.NewRegistry(stream.Factories()...) // only the plugins that the host wants
	if err != nil {
		log.Fatal(err)
	}
	loader := config.Loader{Registry: registry, Vars: map[string]string{"count": "100"}}
	file, err := loader.Read("job.yaml", strings.NewReader(`
job:
  setting: {speed: {channel: 2}}
  content:
    reader:
      name: streamreader
      parameter:
        sliceRecordCount: ${count}
        column: [{type: string, value: hello}]
    writer: {name: streamwriter, parameter: {print: false}}
`))
	if err != nil {
		log.Fatal(err)
	}
	report, err := file.Jobs[0].Run(context.Background())
	fmt.Println(report.Written, err)
	// Output: 200 <nil>
}

func ExampleFaults() {
	registry, _ := plugin.NewRegistry(stream.Factories()...)
	_, err := config.Loader{Registry: registry}.Read("job.json", strings.NewReader(`{"job": {
  "setting": {"speed": {"chanel": 2}},
  "content": [{
    "reader": {"name": "streamreader", "parameter": {"sliceRecordCount": 1.5, "column": [{"value": "a"}]}},
    "writer": {"name": "streamWriter"}}]}}`))
	fmt.Println(err)
	// Output:
	// job.json:2:25: job.setting.speed.chanel: unknown key; did you mean "channel"?
	// job.json:4:54: job.content[0].reader.parameter.sliceRecordCount: want a whole number, not "1.5"
	// job.json:5:16: job.content[0].writer.name: there is no writer "streamWriter"; did you mean "streamwriter"?
}
