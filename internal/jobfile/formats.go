package jobfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// jvmZone is the variable that names the zone of a job that names none.
const jvmZone = "user.timezone"

// formats returns the patterns that common.column sets, and nothing of DataX's defaults: the plugins
// that need those add them with [plugin.Formats.DataX].
func (l *load) formats() plugin.Formats {
	column := l.doc.Common.Column
	if name := strings.ToLower(column.Encoding); name != "" && name != "utf-8" && name != "utf8" {
		l.faultAt("common.column.encoding", "bytes become text only as UTF-8; for a file in another encoding, set the plugin's own encoding")
	}
	formats := plugin.Formats{
		Timestamp: string(column.DatetimeFormat),
		Date:      string(column.DateFormat),
		Time:      string(column.TimeFormat),
	}
	for _, extra := range column.ExtraFormats {
		formats.Extra = append(formats.Extra, string(extra))
	}
	return formats
}

// zone returns that of an entry's job, or nil for none.
func (l *load) zone(entry content) *time.Location {
	jvm := l.Vars[jvmZone]
	switch set := l.doc.Common.Column.TimeZone.location; {
	case set != nil:
		return set
	case isOneOf(textReaders+" jsonfilereader", entry.Reader.Name):
		// DataX's text writers show an instant in GMT+8 with no offset. Unless the whole job
		// takes such text in that zone, a round trip moves it by eight hours.
		return plugin.Formats{}.DataX().Zone
	case jvm == "" || isOneOf(textWriters+" streamwriter", entry.Writer.Name):
		return nil
	}
	var z zone
	if err := z.UnmarshalText([]byte(jvm)); err != nil {
		l.faultAt("common.column.timeZone", "-Duser.timezone stands in for it: %v", err)
	}
	return z.location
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
