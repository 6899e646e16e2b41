package sqlite

import (
	"context"
	"errors"
	"math/bits"
	"strings"
	"time"
	"unsafe"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice-etl/sluice/plugin"
)

// A fileLink is this package's own SQLite, open on a file.
type fileLink struct {
	db *sqlite3.Conn
	// A lock is waited for as long as patience, until deadline.
	patience time.Duration
	deadline time.Time
	// storing says that an INSERT is running, whose transaction has the write lock.
	storing bool
}

func openFile(ctx context.Context, at address, writing bool) (link, error) {
	// A reader opens for writing too, if it may, to roll back what a crash left.
	flags, own := sqlite3.OPEN_READWRITE, "PRAGMA query_only = ON"
	if writing {
		// Only a new file takes the page size, and is then written in fewer calls.
		// By this build's default a commit to a WAL would not outlast a power cut, and a job's state would.
		flags, own = flags|sqlite3.OPEN_CREATE, "PRAGMA page_size = 16384; PRAGMA cache_size = -8000; PRAGMA synchronous = FULL"
	}
	db, err := sqlite3.OpenFlags(at.path, flags)
	if err != nil {
		return nil, err
	}
	l := &fileLink{db: db, patience: at.patience}
	if err = db.BusyHandler(l.wait); err == nil {
		_, err = l.Exec(ctx, append([]string{own}, at.pragmas...)...)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

// wait pauses for a lock that another connection holds.
func (l *fileLink) wait(ctx context.Context, count int) (again bool) {
	const longestPause = 32 * time.Millisecond
	if l.storing {
		// SQLite only wants to spill its cache, and goes on without. The reader that is in
		// its way may be this job's own.
		return false
	}
	if count == 0 {
		l.deadline = time.Now().Add(l.patience)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(time.Millisecond<<bits.Len(uint(count)), longestPause)):
		return time.Now().Before(l.deadline)
	}
}

func (l *fileLink) fault(err error) error {
	code, ok := errors.AsType[sqlite3.ErrorCode](err)
	switch {
	case !ok:
		return err
	case l.db.GetInterrupt().Err() != nil:
		return context.Cause(l.db.GetInterrupt())
	case code == sqlite3.CONSTRAINT && l.db.GetAutocommit() && l.storing:
		return err // ON CONFLICT ROLLBACK has undone the whole transaction
	default:
		return classify(int(code), err)
	}
}

func (l *fileLink) Exec(ctx context.Context, statements ...string) (int64, error) {
	l.db.SetInterrupt(ctx)
	for _, statement := range statements {
		if err := l.db.Exec(statement); err != nil {
			return 0, l.fault(err)
		}
	}
	return l.db.Changes(), nil
}

func (l *fileLink) Close() error { return l.db.Close() }

func (l *fileLink) breaksDeferredKey() bool {
	n, _, _ := l.db.Status(sqlite3.DBSTATUS_DEFERRED_FKS, false)
	return n > 0
}

func (l *fileLink) compile(ctx context.Context, text string) (*fileStatement, error) {
	l.db.SetInterrupt(ctx)
	stmt, tail, err := l.db.Prepare(text)
	if err != nil {
		return nil, l.fault(err)
	}
	if strings.TrimSpace(tail) != "" {
		if next, _, err := l.db.Prepare(tail); next != nil || err != nil {
			_, _, stmt = next.Close(), stmt.Close(), nil
		}
	}
	if stmt == nil {
		return nil, errors.New("a query must be exactly one statement")
	}
	return &fileStatement{l, stmt}, nil
}

func (l *fileLink) prepare(ctx context.Context, text string) (statement, error) {
	s, err := l.compile(ctx, text)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (l *fileLink) columns(ctx context.Context, query string) (names, types []string, err error) {
	s, err := l.compile(ctx, query)
	if err != nil {
		return nil, nil, err
	}
	defer s.close()
	for i := range s.ColumnCount() {
		names, types = append(names, s.ColumnName(i)), append(types, s.ColumnDeclType(i))
	}
	return names, types, nil
}

func (l *fileLink) rows(ctx context.Context, query string, args []plugin.Value, each func([]plugin.Value) error) error {
	s, err := l.compile(ctx, query)
	if err != nil {
		return err
	}
	defer s.close()
	for i, v := range args {
		if err := s.bind(i, v); err != nil {
			return err
		}
	}
	row := make([]plugin.Value, s.ColumnCount())
	for s.Step() {
		for i := range row {
			row[i] = s.column(i)
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return l.fault(s.Err())
}

type fileStatement struct {
	link *fileLink
	*sqlite3.Stmt
}

func (s *fileStatement) column(i int) plugin.Value {
	switch s.ColumnType(i) {
	case sqlite3.INTEGER:
		return plugin.Int(s.ColumnInt64(i))
	case sqlite3.FLOAT:
		return plugin.Float64(s.ColumnFloat(i))
	case sqlite3.TEXT:
		return plugin.Text(s.ColumnRawText(i))
	case sqlite3.BLOB:
		return plugin.Bytes(s.ColumnRawBlob(i))
	default:
		return plugin.Value{}
	}
}

func (s *fileStatement) bind(index int, v plugin.Value) (err error) {
	switch index++; v.Kind() {
	case plugin.KindNull:
		err = s.BindNull(index)
	case plugin.KindInt:
		err = s.BindInt64(index, v.Int())
	case plugin.KindFloat64:
		err = s.BindFloat(index, v.Float())
	case plugin.KindBytes:
		if err = s.BindZeroBlob(index, 0); len(v.Bytes()) > 0 {
			err = s.BindBlob(index, v.Bytes())
		}
	default:
		text := v.Bytes() // BindRawText would allocate a string, only for SQLite to copy it
		err = s.BindText(index, unsafe.String(unsafe.SliceData(text), len(text)))
	}
	if err != nil {
		return s.link.fault(err)
	}
	return nil
}

func (s *fileStatement) run(ctx context.Context) (err error) {
	s.link.db.SetInterrupt(ctx)
	s.link.storing = true
	if err = s.Exec(); err != nil {
		err = s.link.fault(err)
	}
	s.link.storing = false
	return err
}

func (s *fileStatement) close() { _ = s.Close() }
