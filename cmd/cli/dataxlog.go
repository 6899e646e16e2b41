package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
)

// A dataXLog prints the lines of DataX's log that scripts look for, to the letter.
type dataXLog struct {
	out          io.Writer
	jobID        int64
	transformers bool

	mu          sync.Mutex
	rejected    map[exchanger.Op]int64
	rejectBytes int
	last        container.Report // of the progress line before
}

func newDataXLog(out io.Writer, jobID int64, transformers bool) *dataXLog {
	return &dataXLog{out: out, jobID: max(jobID, 0), transformers: transformers, rejected: map[exchanger.Op]int64{}}
}

func (l *dataXLog) watch(j *job) {
	j.ProgressInterval = cmp.Or(j.ProgressInterval, lineInterval)
	j.Hooks = append(j.Hooks, container.Hooks{
		Reject: func(_ context.Context, reject exchanger.Reject) error {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.rejected[reject.Op]++
			l.rejectBytes += len(reject.Record) + len(reject.Raw)
			return nil
		},
		Progress: func(_ context.Context, s container.Snapshot) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.progress(s.Report, l.last)
			l.last = s.Report
		},
		Done: l.done,
	})
}

func (l *dataXLog) line(level, logger, message string) {
	fmt.Fprintf(l.out, "%s [job-%d] %-5s %s - %s\n", time.Now().Format("2006-01-02 15:04:05.000"), l.jobID, level, logger, message)
}

// total is DataX's count of records read, which leaves out those filtered.
func total(r container.Report) int64 { return r.Read - r.Filtered }

// transformed counts the records that the transformers passed or filtered.
func (l *dataXLog) transformed(r container.Report) int64 {
	return r.Read - l.rejected[exchanger.OpRead] - l.rejected[exchanger.OpTransform]
}

// rates are over whole seconds, and at least one.
func rates(r, since container.Report) (bytes string, records int64) {
	seconds := max(int64((r.Elapsed - since.Elapsed).Round(time.Second).Seconds()), 1)
	return byteSize(float64(max(r.Bytes-since.Bytes, 0)/seconds)) + "/s", max(total(r)-total(since), 0) / seconds
}

func (l *dataXLog) progress(r, since container.Report) {
	bytes, records := rates(r, since)
	text := fmt.Sprintf("Total %d records, %d bytes | Speed %s, %d records/s | Error %d records, %d bytes |  All Task WaitWriterTime %s |  All Task WaitReaderTime %s | ",
		total(r), r.Bytes, bytes, records, r.Rejected, l.rejectBytes, javaSeconds(r.ReaderWait), javaSeconds(r.WriterWait))
	if l.transformers && r.Read > 0 {
		text += fmt.Sprintf("Transfermor Success %d records | Transformer Error %d records | Transformer Filter %d records | ", // misspelt as in DataX
			l.transformed(r), l.rejected[exchanger.OpTransform], r.Filtered)
	}
	l.line("INFO", "StandAloneJobContainerCommunicator", fmt.Sprintf("%sPercentage %.2f%%", text, 100*float64(r.TasksCommitted)/float64(max(r.Tasks, 1))))
}

func (l *dataXLog) done(_ context.Context, r container.Report, err error) {
	if err != nil {
		l.progress(r, container.Report{})
		if errors.Is(err, container.ErrErrorLimit) {
			l.failure("Framework-14", err)
		} else {
			l.failure("Framework-13", err)
		}
		return
	}
	l.line("INFO", "JobContainer", fmt.Sprintf("DataX jobId [%d] completed successfully.", l.jobID))
	l.line("INFO", "Sluice", strings.TrimSpace(summary(r)))
	if r.Tasks == 0 {
		r.TasksCommitted = 1 // all of nothing is 100%
	}
	l.progress(r, container.Report{})
	bytes, records := rates(r, container.Report{})
	row := func(label string, value any) string { return fmt.Sprintf("\n%-26s: %19v", label, value) }
	l.line("INFO", "JobContainer", row("任务启动时刻", r.Started.Format(time.DateTime))+
		row("任务结束时刻", r.Started.Add(r.Elapsed).Format(time.DateTime))+
		row("任务总计耗时", fmt.Sprintf("%ds", r.Elapsed/time.Second))+
		row("任务平均流量", bytes)+
		row("记录写入速度", fmt.Sprintf("%drec/s", records))+
		row("读出记录总数", total(r))+
		row("读写失败总数", r.Rejected)+"\n")
	if l.transformers && r.Read > 0 {
		l.line("INFO", "JobContainer", row("Transformer成功记录总数", l.transformed(r))+
			row("Transformer失败记录总数", l.rejected[exchanger.OpTransform])+
			row("Transformer过滤记录总数", r.Filtered)+"\n")
	}
}

func (l *dataXLog) failure(code string, err error) {
	l.line("ERROR", "Engine", fmt.Sprintf("\n\n经DataX智能分析,该任务最可能的错误原因是:\nCode:[%s], Description:[%v]", code, err))
}

// javaSeconds has three decimals, and commas between the thousands.
func javaSeconds(d time.Duration) string {
	text := fmt.Sprintf("%.3f", d.Seconds())
	for i := len(text) - len("000.000"); i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text + "s"
}
