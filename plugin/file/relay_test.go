package file

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// However tasks overlap, fail and overflow, the file holds what each committed, in order.
func TestRelayKeepsTheOrderOfTasks(t *testing.T) {
	check(t, func(draw *rapid.T) {
		staging := filepath.ToSlash(t.TempDir())
		r := newRelay(localVolume(), staging, 0)
		r.unmade = rapid.IntRange(0, 3).Draw(draw, "chunks")
		written := make([][]byte, rapid.IntRange(1, 5).Draw(draw, "tasks"))
		var running []*leg
		for task := range written {
			running = append(running, &leg{relay: r, ctx: t.Context(), task: int64(task)})
		}
		for step := 0; len(running) > 0; step++ {
			i := rapid.IntRange(0, len(running)-1).Draw(draw, "task")
			l := running[i]
			switch size := rapid.SampledFrom([]int{0, -1, 1, 70, chunkSize, chunkSize + 1}).Draw(draw, "bytes"); size {
			case 0:
				if _, err := r.whole(len(written)); err == nil {
					draw.Fatal("the file is taken for whole too early")
				}
				must(t, l.Commit())
				running = slices.Delete(running, i, i+1)
			case -1:
				must(t, l.Abort(t.Context()))
				running[i], written[l.task] = &leg{relay: r, ctx: t.Context(), task: l.task}, nil
			default:
				data := bytes.Repeat([]byte{byte(step)}, size)
				_, err := l.Write(data)
				must(t, err)
				written[l.task] = append(written[l.task], data...)
			}
		}
		whole, err := r.whole(len(written))
		must(t, err)
		files := contents(t, staging)
		if len(files) != 1 || int64(len(files[r.name])) != whole.Size || files[r.name] != string(slices.Concat(written...)) {
			draw.Fatalf("there are %d files, and the relay's has %d bytes of %d", len(files), len(files[r.name]), len(slices.Concat(written...)))
		}
		must(t, os.RemoveAll(staging))
	})
}
