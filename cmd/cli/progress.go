package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/jobfile"
)

const (
	lineInterval = 10 * time.Second
	barInterval  = 250 * time.Millisecond
	barSteps     = 1000
)

// showProgress gives the job a bar on a terminal, and otherwise a line now and then.
func (a *app) showProgress(j *job, stdout jobfile.Stdout) {
	// Records that go to standard output may end up on the same screen, also through a pipe.
	info, err := a.stdout.Stat()
	sharesScreen := stdout != jobfile.StdoutUnused && (err != nil || !info.Mode().IsRegular())
	if sharesScreen || !term.IsTerminal(int(a.stderr.file.Fd())) || os.Getenv("TERM") == "dumb" {
		j.ProgressInterval = cmp.Or(j.ProgressInterval, lineInterval)
		j.Hooks = append(j.Hooks, container.Hooks{Progress: func(_ context.Context, s container.Snapshot) {
			fmt.Fprintf(a.stderr, "%.0f%% %s\n", s.Progress*100, progressText(s))
		}})
		return
	}
	j.ProgressInterval = barInterval
	j.Hooks = append(j.Hooks, container.Hooks{
		Progress: func(_ context.Context, s container.Snapshot) { a.stderr.drawBar(s) },
		PhaseEnd: func(context.Context, container.Phase, error) { a.stderr.dropBar() },
	})
}

func progressText(s container.Snapshot) string {
	text := fmt.Sprintf("%d read, %.0f/s, %s/s", s.Read, s.RecordsPerSecond, byteSize(s.BytesPerSecond))
	if s.Rejected > 0 {
		text += fmt.Sprintf(", %d rejected", s.Rejected)
	}
	if s.TimeLeft > 0 {
		text += fmt.Sprintf(", %v left", max(s.TimeLeft.Round(time.Second), time.Second))
	}
	return text
}

// A console is standard error. While it shows a bar, what is written appears above that.
type console struct {
	file *os.File
	text atomic.Pointer[string] // beside the bar

	mu       sync.Mutex
	progress *mpb.Progress
	bar      *mpb.Bar
}

func (c *console) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress != nil {
		fmt.Fprint(c.file, "\r") // back over the ^C that the terminal echoes
		return c.progress.Write(line)
	}
	return c.file.Write(line)
}

func (c *console) drawBar(s container.Snapshot) {
	c.text.Store(new(progressText(s)))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == nil {
		c.progress = mpb.New(mpb.WithOutput(c.file))
		// One step more than it gets, so that the bar stays until it is dropped.
		c.bar = c.progress.AddBar(barSteps+1,
			mpb.PrependDecorators(decor.NewPercentage("%d", decor.WC{W: 5, C: decor.DindentRight})),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *c.text.Load() })))
	}
	c.bar.SetCurrent(int64(s.Progress * barSteps))
}

func (c *console) dropBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress != nil {
		c.bar.Abort(true)
		c.progress.Wait()
		c.progress = nil
	}
}
