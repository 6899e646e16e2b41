package jobfile

import "time"

// A Document is a job file. The reference and the JSON Schema are made from its tags.
type Document struct {
	Job    jobSection    `param:"job,required" doc:"The job."`
	Core   coreSection   `doc:"The engine's settings, as in DataX's core.json."`
	Common commonSection `doc:"How values become text and back."`
	Entry  raw           `doc:"Ignored: DataX's JVM settings."`
	Schema raw           `param:"$schema" doc:"Ignored: tells an editor where the JSON Schema is."`
}

type jobSection struct {
	Name        string    `doc:"Names the job in reports and in its state. The default is the file's name."`
	Content     []content `param:"content,required" doc:"What to read, and where to write it."`
	Setting     setting   `doc:"How to run it."`
	PreHandler  handler   `doc:"Refused: DataX's Java handler."`
	PostHandler handler   `doc:"Refused: DataX's Java handler."`
	Description raw       `doc:"Ignored: for people."`
	JobInfo     raw       `doc:"Ignored: DataX's tracing labels."`
}

type handler struct {
	PluginType string
	PluginName string
}

type content struct {
	Reader      PluginEntry   `param:"reader,required" doc:"The source."`
	Transformer []PluginEntry `doc:"Applied to each record, in order."`
	Writer      PluginEntry   `param:"writer,required" doc:"The target."`
}

// A PluginEntry names a plugin of a job, and holds its parameters.
type PluginEntry struct {
	Name      string `param:"name,required" doc:"The plugin's name."`
	Parameter raw    `doc:"The plugin's parameters."`
}

type setting struct {
	Speed        speed         `doc:"Parallelism, and limits for the job as a whole."`
	ErrorLimit   errorLimit    `doc:"How many records may be rejected. Without it, the first one fails the job."`
	Rejects      string        `doc:"A JSON Lines file that gets every rejected record."`
	MinRecords   int64         `doc:"Fail before publishing if the source gave fewer records."`
	Timeout      time.Duration `doc:"A deadline for the whole job, such as \"2h\"."`
	StallTimeout time.Duration `doc:"Fail a task that has not moved for so long while no server works for it."`
	State        string        `doc:"A directory or a database URL that keeps the job's state, so that it can resume and keep a cursor."`
	StateMaxAge  time.Duration `doc:"The oldest unfinished run that is resumed unasked."`
	AllContent   bool          `doc:"Run every entry of content, one after another. DataX runs only the first."`
	DryRun       bool          `doc:"Connect, check and plan, and change nothing."`
	KeyVersion   string        `doc:"Refused: DataX's encrypted values."`
}

type speed struct {
	Channel int `doc:"The most tasks that run at once. The default is 1."`
	Record  int `doc:"The most records a second."`
	Byte    int `doc:"The most bytes a second."`
	Bytes   int `doc:"A misspelling of byte in Addax's examples, accepted only if it is not positive."`
}

type errorLimit struct {
	Record     *int64   `doc:"The most records that may be rejected."`
	Percentage *float64 `doc:"The largest share of the records that may be rejected, from 0 to 1."`
}

type commonSection struct {
	Column struct {
		TimeZone       zone      `doc:"Relates wall-clock values to instants, as in Asia/Shanghai or GMT+8. The default is GMT+8 for what DataX's text plugins read or write, and UTC elsewhere."`
		DatetimeFormat pattern   `doc:"The Java pattern of timestamps in text. The default keeps every digit."`
		DateFormat     pattern   `doc:"The Java pattern of dates in text."`
		TimeFormat     pattern   `doc:"The Java pattern of times of day in text."`
		ExtraFormats   []pattern `doc:"Further patterns, for reading only."`
		Encoding       string    `doc:"Only UTF-8: the encoding in which bytes become text."`
	}
}

type coreSection struct {
	Transport struct {
		Channel struct {
			Capacity     *int `doc:"The most records that wait in a channel."`
			ByteCapacity *int `doc:"The most bytes that a channel holds."`
			Speed        struct {
				Record int `doc:"The most records a second in each channel."`
				Byte   int `doc:"The most bytes a second in each channel."`
			}
			FlowControlInterval raw `doc:"Ignored."`
			Class               raw `doc:"Ignored."`
		}
		Exchanger struct {
			BufferSize *int `doc:"The most records in a batch."`
			Class      raw  `doc:"Ignored."`
		}
		Record raw `doc:"Ignored."`
		Type   raw `doc:"Ignored."`
	}
	Container struct {
		Job struct {
			ReportInterval int32 `doc:"Milliseconds between progress lines."`
			SleepInterval  raw   `doc:"Ignored."`
			ID             raw   `param:"id" doc:"Ignored."`
			Mode           raw   `doc:"Ignored."`
		}
		TaskGroup struct {
			Channel        *int `doc:"Channels in each task group."`
			ReportInterval raw  `doc:"Ignored."`
			SleepInterval  raw  `doc:"Ignored."`
		}
		Task struct {
			FailOver struct {
				MaxRetryTimes       *int   `doc:"Attempts at a task in all; 1 means no retry. A task is retried only after a transient error, and only where that cannot double rows."`
				RetryIntervalInMsec *int32 `doc:"Milliseconds before the first retry."`
				MaxWaitInMsec       raw    `doc:"Ignored."`
			}
		}
		Trace raw `doc:"Ignored."`
		Model raw `doc:"Ignored."`
	}
	Statistics  raw `doc:"Ignored; see job.setting.rejects."`
	DataXServer raw `doc:"Ignored."`
}
