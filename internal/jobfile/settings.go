package jobfile

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/channel"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/jobfile/redact"
	"github.com/sluice-etl/sluice/plugin"
)

// Limits far above any use, which keep a slip of the finger from taking all memory.
const (
	maxEntries    = 1000
	maxChannels   = 4096
	maxBufferSize = 1 << 20
	maxCapacity   = 1 << 26
)

// settings returns a job with all that the file's entries share.
func (l *load) settings() container.Job[plugin.Record] {
	s, transport, scheduling := l.doc.Job.Setting, l.doc.Core.Transport, l.doc.Core.Container
	job := container.Job[plugin.Record]{
		Channels:      l.channels(),
		GroupChannels: l.size("core.container.taskGroup.channel", scheduling.TaskGroup.Channel, maxChannels),
		Limits:        channel.Limits{RecordsPerSecond: max(s.Speed.Record, 0), BytesPerSecond: max(s.Speed.Byte, 0)},
		ChannelLimits: channel.Limits{RecordsPerSecond: max(transport.Channel.Speed.Record, 0), BytesPerSecond: max(transport.Channel.Speed.Byte, 0)},
		Buffer: exchanger.Buffer{
			Size:         l.size("core.transport.exchanger.bufferSize", transport.Exchanger.BufferSize, maxBufferSize),
			Capacity:     l.size("core.transport.channel.capacity", transport.Channel.Capacity, maxCapacity),
			ByteCapacity: l.size("core.transport.channel.byteCapacity", transport.Channel.ByteCapacity, math.MaxInt),
		},
		ErrorLimit:       l.errorLimit(),
		MinRecords:       s.MinRecords,
		Timeout:          s.Timeout,
		StallTimeout:     s.StallTimeout,
		ProgressInterval: time.Duration(max(scheduling.Job.ReportInterval, 0)) * time.Millisecond,
		State:            container.State{Store: l.stateStore(), MaxAge: s.StateMaxAge},
		Formats:          l.formats(),
	}
	// To the engine zero means its default, which is not what a file's 0 says.
	if attempts := scheduling.Task.FailOver.MaxRetryTimes; attempts != nil {
		job.Retry.Attempts = max(*attempts, 1)
	}
	if delay := scheduling.Task.FailOver.RetryIntervalInMsec; delay != nil {
		job.Retry.Delay = time.Duration(max(*delay, 1)) * time.Millisecond
	}
	if s.MinRecords < 0 {
		l.faultAt("job.setting.minRecords", "must not be negative")
	}
	if s.Speed.Bytes > 0 {
		l.faultAt("job.setting.speed.bytes", `unknown key; did you mean "byte"?`)
	}
	return job
}

// size returns a positive setting, or zero for the engine's default.
func (l *load) size(path string, value *int, most int) int {
	switch {
	case value == nil:
		return 0
	case *value < 1:
		l.faultAt(path, "must be positive")
	case *value > most:
		l.faultAt(path, "must be at most %d", most)
	}
	return *value
}

// channels follows DataX: a rate that is set both for the job and for each channel decides
// the count, and overrules speed.channel.
func (l *load) channels() int {
	total, each := l.doc.Job.Setting.Speed, l.doc.Core.Transport.Channel.Speed
	var counts []int
	for _, rate := range [][2]int{{total.Byte, each.Byte}, {total.Record, each.Record}} {
		if rate[0] > 0 && rate[1] > 0 {
			counts = append(counts, max(rate[0]/rate[1], 1))
		}
	}
	if counts != nil {
		count := min(slices.Min(counts), maxChannels)
		if total.Channel > 0 && total.Channel != count {
			l.warn(l.root.Find("job.setting.speed.channel"), "ignored, as in DataX: the job's rate over each channel's gives %d", count)
		}
		return count
	}
	if total.Channel > maxChannels {
		l.faultAt("job.setting.speed.channel", "must be at most %d", maxChannels)
	}
	return max(total.Channel, 1)
}

// errorLimit honours both limits, so a zero in either allows no reject.
func (l *load) errorLimit() container.ErrorLimit {
	set := l.doc.Job.Setting.ErrorLimit
	var limit container.ErrorLimit
	if set.Record != nil {
		if limit.Records = *set.Record; limit.Records < 0 {
			l.faultAt("job.setting.errorLimit.record", "must not be negative; to allow any number of rejects, set percentage to 1 instead")
		}
	}
	if set.Percentage != nil {
		if limit.Share = *set.Percentage; limit.Share < 0 || limit.Share > 1 {
			l.faultAt("job.setting.errorLimit.percentage", "is a share from 0 to 1: write 0.02 for 2%%")
		}
	}
	if set.Record != nil && limit.Records == 0 || set.Percentage != nil && limit.Share == 0 {
		return container.ErrorLimit{}
	}
	return limit
}

func (l *load) stateStore() state.Store {
	const key = "job.setting.state"
	place := cmp.Or(l.State, l.doc.Job.Setting.State)
	switch {
	case place == "":
		return nil
	case redact.Scheme(place) == "":
		return state.Dir(place)
	case l.StateStore == nil:
		l.faultAt(key, "this program keeps state only in a directory")
		return nil
	}
	store, err := l.StateStore(place)
	if err != nil {
		l.faultAt(key, "%v", err)
	}
	return store
}
