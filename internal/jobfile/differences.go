package jobfile

import (
	"slices"
	"strings"
)

// The families of DataX's and Addax's plugins.
const (
	textReaders = "txtfilereader ftpreader ossreader s3reader"
	textWriters = "txtfilewriter ftpwriter osswriter s3writer"
	sqlReaders  = "mysqlreader postgresqlreader sqlitereader rdbmsreader"
	sqlWriters  = "mysqlwriter postgresqlwriter sqlitewriter rdbmswriter"
)

func isOneOf(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// findDifferences notes where DataX would do something else with this very file.
func (l *load) findDifferences() {
	setting, _ := l.root.Follow("job.setting")
	limit, total, each := l.doc.Job.Setting.ErrorLimit, l.doc.Job.Setting.Speed, l.doc.Core.Transport.Channel.Speed
	switch {
	case limit.Record == nil && limit.Percentage == nil:
		l.differs(setting, "with no errorLimit, the first bad record fails the job; DataX drops any number of them")
	case limit.Record != nil && *limit.Record > 0 && limit.Percentage != nil:
		l.differs(setting.Find("errorLimit.percentage"), "applies as well as record; DataX ignores it")
	}
	for key, alone := range map[string]bool{"speed.byte": total.Byte > 0 && each.Byte <= 0, "speed.record": total.Record > 0 && each.Record <= 0} {
		if alone {
			l.differs(setting.Find(key), "limits the job as a whole; DataX refuses it without a limit for each channel")
		}
	}
	for _, entry := range l.doc.Job.Content {
		if params := entry.Writer.Parameter.node; params != nil && isOneOf(sqlWriters, entry.Writer.Name) && l.zone(entry) == nil {
			l.differs(params, "between a timestamp with no zone and a column that has one, the target server's zone applies (UTC without a jdbc: URL) unless common.column.timeZone is set; DataX uses the machine's zone")
		}
		for _, used := range append([]PluginEntry{entry.Reader, entry.Writer}, entry.Transformer...) {
			for _, d := range pluginDifferences() {
				if at := used.Parameter.node; at != nil && isOneOf(d.plugins, used.Name) {
					if at = at.Find(d.key); at != nil && !at.Empty() {
						l.differs(at, "%s", d.text)
					}
				}
			}
		}
	}
}

// A difference holds for any of some plugins, if a job sets key or there is no key.
type difference struct{ plugins, key, text string }

func pluginDifferences() []difference {
	return []difference{
		{textReaders, "", "bad quoting, undecodable bytes, impossible dates and 1.9 as a long are reported; DataX bends them"},
		{textWriters, "", "files appear only after success, values are not trimmed or cut to seconds, and unquoted text that holds the delimiter is a reject"},
		{"ftpreader ftpwriter", "protocol", "over SFTP the server's host key must be known; DataX accepts any"},
		{sqlReaders, "", "fractions of a second are kept, and values without a zone are never shifted; DataX cuts and shifts them"},
		{sqlReaders, "splitPk", "the number of tasks, and so of output files, follows the table's size, not 5 for each channel"},
		{"postgresqlreader", "", "a large table is split into tasks even without splitPk, all under one snapshot"},
		{sqlWriters, "", "a task that inserts is one transaction, so a failed one leaves no rows; DataX commits every batch"},
		{"dx_substr dx_pad dx_replace", "", "positions count characters, so an emoji is one; DataX counts it as two"},
		{"dx_filter", "", "decimals are compared exactly; DataX compares them as floats"},
		{"dx_digest", "", "both paras are read in any letter case; DataX takes MD5 for sha1"},
	}
}
