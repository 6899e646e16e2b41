package jobfile

import (
	"strings"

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
	site, err := parseFile(path)
	if err != nil {
		return nil, err
	}
	shipped, err := parse("core.json", strings.NewReader(shippedCore))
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
