package jobfile

import (
	"os"

	"github.com/sluice-etl/sluice/internal/jobfile/tree"
)

// shippedCore holds the values of DataX's own core.json that differ from our defaults.
// A site that has left them as they came has not chosen them.
const shippedCore = `{
	"common": {"column": {
		"datetimeFormat": "yyyy-MM-dd HH:mm:ss", "dateFormat": "yyyy-MM-dd", "timeFormat": "HH:mm:ss",
		"extraFormats": ["yyyyMMdd"], "timeZone": "GMT+8"
	}},
	"core": {"transport": {
		"channel": {"capacity": 512, "byteCapacity": 67108864},
		"exchanger": {"bufferSize": 32}
	}}
}`

// readCore returns what a site's core.json changes.
func readCore(path string) (*tree.Node, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	site, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	shipped, err := parse("core.json", []byte(shippedCore))
	if err != nil {
		return nil, err
	}
	shipped.Walk(func(theirs *tree.Node) {
		if theirs.Kind == tree.Object || theirs.Parent.Kind == tree.Array {
			return
		}
		if ours := site.Find(theirs.Path()); ours != nil && ours.Equal(theirs) {
			ours.Kind, ours.Text, ours.Children = tree.Null, "", nil
		}
	})
	return site, nil
}
