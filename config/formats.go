package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// formats returns what common.column sets, and nothing of DataX's defaults: the plugins
// that need those add them with [plugin.Formats.DataX].
func (l *load) formats() plugin.Formats {
	column := l.doc.Common.Column
	if name := strings.ToLower(column.Encoding); name != "" && name != "utf-8" && name != "utf8" {
		l.faultAt("common.column.encoding", "bytes become text only as UTF-8; for a file in another encoding, set the plugin's own encoding")
	}
	formats := plugin.Formats{
		Zone:      column.TimeZone.location,
		Timestamp: string(column.DatetimeFormat),
		Date:      string(column.DateFormat),
		Time:      string(column.TimeFormat),
	}
	for _, extra := range column.ExtraFormats {
		formats.Extra = append(formats.Extra, string(extra))
	}
	return formats
}

// zoneFor returns the zone of a job with the given reader. DataX's text writers show an
// instant in GMT+8 with no offset, so the rest of a job that reads such text must take its
// wall-clock values in the same zone, or a round trip would move them by eight hours.
func zoneFor(reader string, formats plugin.Formats) *time.Location {
	if isOneOf(textReaders+" jsonfilereader", reader) {
		return formats.DataX().Zone
	}
	return formats.Zone
}

// A pattern is a Java date pattern.
type pattern string

func (p *pattern) UnmarshalText(text []byte) error {
	*p = pattern(text)
	return plugin.Formats{Timestamp: string(text)}.Validate()
}

// A zone is a time zone under its Java name. An unknown one is an error, where Java takes it for GMT.
type zone struct{ location *time.Location }

func (z *zone) UnmarshalText(text []byte) (err error) {
	name := string(text)
	if parts := regexp.MustCompile(`^(?:GMT|UTC)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?$`).FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + parts[3]) // 0 if there are none
		z.location = time.FixedZone(name, (hours*60+minutes)*60)
		return nil
	}
	// "Local" would make the result depend on the machine.
	if z.location, err = time.LoadLocation(name); err != nil || name == "Local" {
		return fmt.Errorf("unknown time zone %q; write a name such as Asia/Shanghai or an offset such as GMT+8", name)
	}
	return nil
}
