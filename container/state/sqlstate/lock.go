package sqlstate

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/guard"
)

// A fileLock holds a SQLite job by a lock of the operating system.
type fileLock struct {
	db   *sql.DB
	lock state.Journal
}

func lockFile(ctx context.Context, s store, key string) (holder, error) {
	conn, err := connect(ctx, s.db)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var path string
	if err := conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path); err != nil {
		return nil, err
	}
	if path == "" {
		return nil, errors.New("a SQLite database in memory cannot keep state")
	}
	if err := ensureTable(ctx, conn, s.create); err != nil {
		return nil, err
	}
	lock, err := state.Dir(path+"-locks").Lock(ctx, key)
	return fileLock{s.db, lock}, err
}

func (l fileLock) use(_ context.Context, f func(querier) error) error { return f(l.db) }
func (l fileLock) release(ctx context.Context) error                  { return l.lock.Unlock(ctx) }

const (
	// heartbeat is how often the server hears that the lock's holder is alive.
	heartbeat = 15 * time.Second
	// grace is how long a server gets to notice that a process has died.
	grace = time.Second
	// patience is how long a server may be away before a run gives up its state.
	patience = 2 * time.Minute
)

// connect bounds the wait for a pool, whose connections the locks of other runs may be holding.
func connect(ctx context.Context, db *sql.DB) (*sql.Conn, error) {
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	conn, err := db.Conn(waiting)
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the pool gave no connection within %v; if it is full, let it have one more for each job that runs at once", patience)
	}
	return conn, err
}

// A sessionLock holds a job by a lock of the server. Every statement goes through the
// connection that has the lock, so a run that has lost it can change nothing.
type sessionLock struct {
	db      *sql.DB
	journal *journal
	token   []byte

	stopBeating context.CancelFunc
	beating     sync.WaitGroup

	mu   sync.Mutex
	conn *sql.Conn // nil while it is lost
}

var errTakenOver = fmt.Errorf("the connection was lost for a while or is shared by a pooler, and %w", state.ErrLocked)

func lockSession(ctx context.Context, db *sql.DB, j *journal, token []byte) (holder, error) {
	l := &sessionLock{db: db, journal: j, token: token}
	err := l.acquire(ctx)
	if err == nil {
		err = ensureTable(ctx, l.conn, j.create)
	}
	if err == nil {
		err = j.put(ctx, l.conn, ownerName, token)
	}
	if err != nil {
		l.drop()
		return nil, err
	}
	ctx, l.stopBeating = context.WithCancel(context.WithoutCancel(ctx))
	l.beating.Go(func() {
		for guard.Sleep(ctx, heartbeat) == nil {
			_ = l.use(ctx, ping(ctx)) // a lasting failure meets the next call too
		}
	})
	return l, nil
}

func ping(ctx context.Context) func(querier) error {
	return func(q querier) error { return q.QueryRowContext(ctx, "SELECT 1").Scan(new(int)) }
}

// acquire connects and takes the lock.
func (l *sessionLock) acquire(ctx context.Context) (err error) {
	if l.conn, err = connect(ctx, l.db); err != nil {
		return err
	}
	if _, err := l.conn.ExecContext(ctx, l.journal.session); err != nil {
		return err
	}
	const tries = 20
	for range tries {
		var taken bool
		if err := l.conn.QueryRowContext(ctx, l.journal.lock, l.journal.job).Scan(&taken); err != nil || taken {
			return err
		}
		if err := guard.Sleep(ctx, grace/tries); err != nil {
			return err
		}
	}
	return state.ErrLocked
}

// reacquire takes the lock again, if no other run has had it since it was lost.
func (l *sessionLock) reacquire(ctx context.Context) error {
	lockErr := l.acquire(ctx)
	if lockErr != nil && !errors.Is(lockErr, state.ErrLocked) {
		return lockErr
	}
	if err := l.checkOwner(ctx); err != nil {
		return err
	}
	return lockErr // the server has yet to notice that the old connection is gone
}

func (l *sessionLock) checkOwner(ctx context.Context) error {
	owner, err := l.journal.get(ctx, l.conn, ownerName)
	if err == nil && !bytes.Equal(owner, l.token) {
		return errTakenOver
	}
	return err
}

func (l *sessionLock) use(ctx context.Context, f func(querier) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for deadline, wait := time.Now().Add(patience), time.Duration(0); ; wait = min(2*wait+50*time.Millisecond, 5*time.Second) {
		if l.conn == nil {
			err = l.reacquire(ctx)
		} else {
			err = l.checkOwner(ctx) // a pooler may have lent the session, and its lock, to another run
		}
		if err == nil {
			if err = f(l.conn); err == nil || ping(ctx)(l.conn) == nil {
				return err
			}
		}
		l.drop()
		if errors.Is(err, errTakenOver) || ctx.Err() != nil || time.Now().After(deadline) || guard.Sleep(ctx, wait) != nil {
			return err
		}
	}
}

func (l *sessionLock) release(ctx context.Context) error {
	l.stopBeating()
	l.beating.Wait()
	defer l.drop()
	if l.conn != nil {
		// If these fail the connection is gone, and the lock with it.
		_, _ = l.conn.ExecContext(ctx, "DELETE"+l.journal.prefixed(), l.journal.job, ownerName)
		_, _ = l.conn.ExecContext(ctx, l.journal.unlock, l.journal.job)
	}
	return nil
}

// drop closes the connection, which must not return to its pool with our settings.
func (l *sessionLock) drop() {
	if l.conn != nil {
		_ = l.conn.Raw(func(any) error { return driver.ErrBadConn })
		l.conn = nil
	}
}
