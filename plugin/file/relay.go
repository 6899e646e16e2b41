package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"
	"sync/atomic"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A relay joins the tasks of one local file while they run, so that Post has nothing to
// copy. The task whose turn it is writes to the file itself. Those ahead of their turn wait
// for nobody: they keep their bytes in memory, or beyond that on disk, until it comes.
//
// It serves a run that cannot resume, whose tasks therefore all commit in this process.
type relay struct {
	volume        volume
	staging, name string

	turn atomic.Int64 // the id of the first task that is not in the file

	// These belong to whoever has the turn, and in the end to Post.
	size   int64 // of the tasks in the file
	broken error // why the turn cannot pass on
	gaps   int   // the tasks that Post has committed empty

	mu        sync.Mutex
	committed map[int64]*leg
	spare     [][]byte
	unmade    int // the chunks that may yet be allocated
}

const (
	// legsPerChannel makes tasks short, so that little is ahead of its turn.
	legsPerChannel = 1024

	chunkSize        = 256 << 10
	chunksPerChannel = 12
	// mostChunks bounds what a job holds beyond its budget, which may leave most channels idle.
	mostChunks = 8 * chunksPerChannel
)

func newRelay(volume volume, staging string, channels int) *relay {
	return &relay{volume: volume, staging: staging, name: newPieceName(), committed: map[int64]*leg{}, unmade: min(channels*chunksPerChannel, mostChunks)}
}

func (s *sink) canRelay() bool {
	t := s.targets[0]
	return s.volume.extend != nil && !s.env.Durable && len(s.targets) == 1 && t.file != "" && t.concatenates()
}

// beginLeg starts a task's part of the relay's file.
func (s *sink) beginLeg(ctx context.Context, task int) (*pieceWriter, error) {
	if s.relay.hasCommitted(task) {
		return nil, fmt.Errorf("task %d has committed already", task)
	}
	t := s.targets[0]
	w := newPieceWriter(s.relay.name, &leg{relay: s.relay, ctx: ctx, task: int64(task)}, t.compression)
	header := t.encoder.Header
	if task > 0 {
		header = nil
	}
	return w, w.start(ctx, header, false, t.encoder.Begin)
}

// finishRelay returns the file of receipts, of which there is at least one.
func (s *sink) finishRelay(ctx context.Context, receipts []plugin.Receipt) (piece, error) {
	r, tasks := s.relay, receipts[len(receipts)-1].Task+1
	if n := len(r.committed) - r.gaps; n != len(receipts) {
		return piece{}, fmt.Errorf("%d tasks have committed, but there are %d receipts", n, len(receipts))
	}
	// A wrapper of the sink may have sent some tasks elsewhere.
	for task := range tasks {
		if r.hasCommitted(task) {
			continue
		}
		w, err := s.beginLeg(ctx, task)
		if err == nil {
			_, err = w.commit(ctx)
		}
		if err != nil {
			return piece{}, err
		}
		r.gaps++
	}
	return r.whole(ctx, tasks)
}

// whole joins what is left, and returns the file, which must hold so many tasks. None is running.
func (r *relay) whole(ctx context.Context, tasks int) (piece, error) {
	if r.broken != nil {
		return piece{}, r.broken
	}
	if err := cmp.Or(r.join(ctx, r.committed[r.turn.Load()]), context.Cause(ctx)); err != nil {
		return piece{}, err
	}
	if turn := r.turn.Load(); turn != int64(tasks) {
		return piece{}, fmt.Errorf("%d tasks have committed, but the file holds the first %d", tasks, turn)
	}
	return piece{Name: r.name, Size: r.size}, nil
}

// join puts l, which has the turn unless it is nil, in the file, and then the committed tasks
// that follow. They may be most of the file, so it leaves them to Post if ctx ends.
func (r *relay) join(ctx context.Context, l *leg) error {
	for goOn := true; l != nil && goOn; goOn = ctx.Err() == nil {
		if err := errors.Join(l.catchUp(ctx), commitOnce(&l.file)); err != nil {
			r.broken = err
			return err
		}
		l = r.advance(l)
	}
	return nil
}

func (r *relay) hasCommitted(task int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.committed[int64(task)] != nil
}

// takeChunk returns an empty chunk, or nil if all are in use.
func (r *relay) takeChunk() (chunk []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.spare) - 1; last >= 0 {
		chunk, r.spare = r.spare[last][:0], r.spare[:last]
	} else if r.unmade > 0 {
		chunk, r.unmade = make([]byte, 0, chunkSize), r.unmade-1
	}
	return chunk
}

// queue notes that l has committed, and returns it if it has the turn.
func (r *relay) queue(l *leg) *leg {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.committed[l.task] = l; r.turn.Load() != l.task {
		return nil
	}
	return l
}

// advance passes the turn on from l, and returns the next task if that has committed.
func (r *relay) advance(l *leg) *leg {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.size += l.size
	return r.committed[r.turn.Add(1)]
}

// A leg is the [driver.Upload] of one attempt in a relay.
type leg struct {
	relay *relay
	ctx   context.Context
	task  int64
	size  int64

	chunks       [][]byte
	overflow     driver.Upload // follows the chunks; nil once it is closed
	overflowName string
	file         driver.Upload // the relay's, once the turn has come
}

func (l *leg) Write(p []byte) (int, error) {
	l.size += int64(len(p))
	if l.relay.turn.Load() != l.task {
		return len(p), l.keep(p)
	}
	if err := l.catchUp(l.ctx); err != nil {
		return 0, err
	}
	return l.file.Write(p)
}

func (l *leg) keep(p []byte) error {
	for len(p) > 0 && l.overflow == nil {
		if last := len(l.chunks) - 1; last >= 0 && len(l.chunks[last]) < chunkSize {
			n := min(len(p), chunkSize-len(l.chunks[last]))
			l.chunks[last], p = append(l.chunks[last], p[:n]...), p[n:]
		} else if chunk := l.relay.takeChunk(); chunk != nil {
			l.chunks = append(l.chunks, chunk)
		} else {
			name := path.Join(l.relay.staging, newPieceName())
			overflow, err := l.relay.volume.Create(l.ctx, name)
			if err != nil {
				return err
			}
			l.overflow, l.overflowName = overflow, name
		}
	}
	if len(p) == 0 {
		return nil
	}
	_, err := l.overflow.Write(p)
	return err
}

// catchUp opens the relay's file, and moves there what l has kept. It is l's turn.
func (l *leg) catchUp(ctx context.Context) (err error) {
	r := l.relay
	if l.file != nil {
		return nil
	}
	if l.file, err = r.volume.extend(path.Join(r.staging, r.name), r.size); err != nil {
		return err
	}
	defer l.dropKept(ctx)
	for _, chunk := range l.chunks {
		if _, err := l.file.Write(chunk); err != nil {
			return err
		}
	}
	if err := commitOnce(&l.overflow); err != nil || l.overflowName == "" {
		return err
	}
	overflow, err := r.volume.Open(ctx, l.overflowName, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(l.file, overflow)
	return errors.Join(err, overflow.Close())
}

// Commit leaves l for its turn or, if it has that, passes it on to the first task that has
// not committed.
func (l *leg) Commit() error {
	if err := commitOnce(&l.overflow); err != nil {
		return err
	}
	return l.relay.join(l.ctx, l.relay.queue(l))
}

// Abort leaves what l has written to the file for the next attempt to cut off.
func (l *leg) Abort(ctx context.Context) error {
	l.dropKept(ctx)
	return commitOnce(&l.file)
}

func (l *leg) dropKept(ctx context.Context) {
	if l.overflowName != "" {
		// The run's cleanup gets what cannot be deleted now.
		_ = commitOnce(&l.overflow)
		_ = l.relay.volume.Remove(ctx, l.overflowName)
	}
	l.relay.mu.Lock()
	defer l.relay.mu.Unlock()
	l.relay.spare = append(l.relay.spare, l.chunks...)
	l.chunks, l.overflowName = nil, ""
}

// commitOnce closes a local upload, unless that is nil, and makes it nil.
func commitOnce(upload *driver.Upload) error {
	u := *upload
	if *upload = nil; u == nil {
		return nil
	}
	return u.Commit()
}
