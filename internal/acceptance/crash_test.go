package acceptance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

// The stretches of a run, by the line of the log with which each begins.
const (
	inInit    = "init"
	inPrepare = "prepare"
	inSplit   = "split"
	inTasks   = "tasks"
	inPost    = "post"
	inClose   = "close"
	// atCommit is when the server has been sent a COMMIT, or a task has just committed.
	atCommit = "commit"
)

var logLine = regexp.MustCompile(`\| phase: (init|prepare|split|post|close)\b|[A-Z] (job planned|attempt ended) \||INFO (resuming) \|`)

// stretchOf returns the stretch that a line of the log begins, if any.
func stretchOf(line string) string {
	switch match := logLine.FindStringSubmatch(line); {
	case match == nil:
		return ""
	case match[2] == "attempt ended":
		return atCommit
	case match[1] == "":
		return inTasks
	default:
		return match[1]
	}
}

// A killer runs one job again and again, and kills it.
type killer struct {
	*victim
	t      *testing.T
	random *rand.Rand
	// lasts is how long each stretch took in the last run that went through it.
	lasts map[string]time.Duration
	tally *tally
	// log holds those of this round's runs.
	log strings.Builder
}

type tally struct {
	kills         map[string]int // by stretch
	jobs          int
	lost, doubled int
}

func (t *tally) total() (n int) {
	for _, kills := range t.kills {
		n += kills
	}
	return n
}

// run runs the command, and kills it at a random moment of the stretch aim, if it gets there.
// It returns the stretch in which it died, or nothing if it succeeded.
func (k *killer) run(aim string) (died string) {
	cmd := sluice(k.t, "run", k.path("job.json"), "--state", k.state, "--report", k.path("report.json"), "--loglevel", "debug")
	stderr, err := cmd.StderrPipe()
	assert.NoError(k.t, err)
	assert.NoError(k.t, cmd.Start())
	kill := func() { _ = cmd.Process.Kill() } // SIGKILL; it may be too late
	commits := k.random.IntN(5)               // how many to let pass

	log := &k.log
	fmt.Fprintf(log, "--- a run that aims at %q\n", aim)
	start := log.Len()
	var atServer func() bool
	stretch, began := inInit, time.Now()
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Fprintln(log, lines.Text())
		next := stretchOf(lines.Text())
		switch {
		case next == atCommit:
			if commits--; aim == atCommit && k.proxy == nil && commits < 0 {
				kill()
				died = atCommit
			}
			continue
		case next == inTasks && aim == atCommit && k.proxy != nil && atServer == nil:
			atServer = k.killAtCommit(commits, kill)
		case next == "":
			continue
		case next == aim:
			defer time.AfterFunc(time.Duration(k.random.Float64()*float64(k.lasts[aim])), kill).Stop()
		}
		k.lasts[stretch], stretch, began = time.Since(began), next, time.Now()
	}
	err = cmd.Wait()
	if atServer != nil && atServer() {
		died = atCommit
	}
	switch {
	case err == nil:
		k.lasts[stretch] = time.Since(began)
		return ""
	case strings.Contains(log.String()[start:], "job failed") || cmd.ProcessState.ExitCode() > 1 || cmd.ProcessState.ExitCode() == 1 && runtime.GOOS != "windows":
		k.t.Fatalf("the command failed: %v\n%s", err, log)
	case died == "" || stretch == inClose:
		return stretch
	}
	return died
}

// killAtCommit kills the command as it sends a COMMIT, which is then dropped, or reaches the
// server up to a tenth of a second later. The func stops that, and says whether it happened.
func (k *killer) killAtCommit(skip int, kill func()) func() bool {
	fault := testserver.Fault{Action: testserver.Cut, Pattern: "COMMIT", Following: k.begin, Skip: skip}
	if k.random.IntN(4) > 0 {
		fault.Action, fault.Wait = testserver.Delay, time.Duration(k.random.Int64N(int64(100*time.Millisecond)))
	}
	struck, stop, killed := k.proxy.Inject(fault), make(chan struct{}), make(chan bool)
	go func() {
		select {
		case <-struck:
			kill()
			killed <- true
		case <-stop:
			killed <- false
		}
	}()
	return func() bool {
		k.proxy.Disarm()
		close(stop)
		return <-killed
	}
}

// round takes the job from a fresh target to its end through so many attempts to kill it.
func (k *killer) round(attempts int) {
	// A run that resumes skips what is done, so the kills come in the order of their aims.
	weighted := []string{inInit, inPrepare, inPrepare, inSplit, inTasks, atCommit, inTasks, atCommit, inTasks, atCommit, inPost, inPost, inClose}
	aims := slices.Sorted(slices.Values(k.random.Perm(len(weighted))[:attempts]))
	k.reset()
	k.log.Reset()
	var history []string
	reported := false
	for {
		aim := ""
		if len(history) < attempts {
			aim = weighted[aims[len(history)]]
		}
		died := k.run(aim)
		if reported = died == ""; reported {
			break
		}
		history = append(history, died)
		k.tally.kills[died]++
		if died == inClose && !k.unfinished(k.t) {
			break // all that it missed was to exit; another run would be the next job
		}
		k.whileDead()
	}

	times := map[int]int{}
	for _, id := range k.ids() {
		times[id]++
	}
	lost, doubled := 0, 0
	for _, id := range k.want {
		lost, doubled = lost+max(1-times[id], 0), doubled+max(times[id]-1, 0)
		delete(times, id)
	}
	k.tally.jobs, k.tally.lost, k.tally.doubled = k.tally.jobs+1, k.tally.lost+lost, k.tally.doubled+doubled
	if lost+doubled+len(times) > 0 {
		k.t.Errorf("%d rows are lost, %d doubled and %d should not be there", lost, doubled, len(times))
	}
	k.afterwards()
	if reported {
		k.checkAccounts()
	}
	if k.t.Failed() {
		k.t.Fatalf("it was killed in %q:\n%s", history, &k.log)
	}
}

// checkAccounts checks that the last run speaks for the whole job.
func (k *killer) checkAccounts() {
	var report struct{ Read, Written, Rejected int }
	data, err := os.ReadFile(k.path("report.json"))
	assert.NoError(k.t, err)
	assert.NoError(k.t, json.Unmarshal(data, &report))
	assert.Equal(k.t, []int{report.Read, report.Written, report.Rejected}, []int{sourceRows, len(k.want), sourceRows - len(k.want)}, "read, written and rejected")
	rejects, _ := os.ReadFile(k.path("rejects.jsonl"))
	assert.Equal(k.t, strings.Count(string(rejects), "\n"), sourceRows-len(k.want), "lines of rejects")
}

func TestAKilledJobResumesWithEachRowOnce(t *testing.T) {
	scenarios := scenarios()
	each := (setting(t, "SLUICE_KILLS", 4*len(scenarios)) + len(scenarios) - 1) / len(scenarios)
	all := tally{kills: map[string]int{}}
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			v := &victim{dir: t.TempDir()}
			v.state = filepath.Join(v.dir, "state")
			scenarios[name](t, v)
			k := &killer{victim: v, t: t, random: newRandom(t), lasts: map[string]time.Duration{}, tally: &all}
			k.round(0) // to time its stretches
			if k.lasts[inPrepare] == 0 || k.lasts[inTasks] == 0 {
				t.Fatalf("the stretches cannot be found in the log, so no kill would ever strike:\n%s", &k.log)
			}
			for goal := all.total() + each; all.total() < goal; {
				k.round(min(2+k.random.IntN(5), goal-all.total()))
			}
		})
	}
	t.Logf("%d kills in %d jobs, %v: %d rows lost, %d doubled", all.total(), all.jobs, all.kills, all.lost, all.doubled)
}
