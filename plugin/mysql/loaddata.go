package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// chunkBytes is how much is encoded before it is sent.
const chunkBytes = 64 << 10

// An infile is a LOAD DATA statement whose file is still being written.
type infile struct {
	pipe   *io.PipeWriter
	cancel context.CancelFunc
	sent   int64 // rows

	// stored and err are the statement's result, once done is closed.
	done   chan struct{}
	stored int64
	err    error
}

// statement returns the LOAD DATA that reads the driver's reader of that name.
//
// The file is binary, so that it can hold any bytes, and UTF-8 columns check theirs.
// Any other column of text is told what it is getting.
func (l *loader) statement(reader string) string {
	fields := make([]string, len(l.load.Columns))
	var assignments []string
	for i, c := range l.load.Columns {
		fields[i] = quote(c.Name)
		conversion := ""
		switch {
		case c.Base == "bit":
			conversion = "CAST(%s AS UNSIGNED)"
		case c.Kind >= plugin.KindText && c.Kind != plugin.KindBytes && !isUTF8(c.Charset):
			conversion = "CONVERT(%s USING utf8mb4)"
		default:
			continue
		}
		fields[i] = fmt.Sprintf("@sluice_%d", i)
		assignments = append(assignments, quote(c.Name)+" = "+fmt.Sprintf(conversion, fields[i]))
	}
	s := "LOAD DATA LOCAL INFILE 'Reader::" + reader + "' "
	if l.load.Mode == database.Replace {
		s += "REPLACE "
	}
	s += "INTO TABLE " + spelling.QuoteName(l.load.Table.Name) + " CHARACTER SET binary (" + strings.Join(fields, ", ") + ")"
	if len(assignments) > 0 {
		s += " SET " + strings.Join(assignments, ", ")
	}
	return s
}

// startLoadData sets l.file once the server asks for rows, unless it forbids LOAD DATA.
func (l *loader) startLoadData(ctx context.Context) error {
	// The statement outlives this call, and is cancelled by whichever call is waiting for it.
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r, w := io.Pipe()
	f := &infile{pipe: w, cancel: cancel, done: make(chan struct{})}
	defer context.AfterFunc(ctx, f.abort)()

	name, asked := "sluice-"+rand.Text(), make(chan struct{}) // the driver's names are process-wide
	mysql.RegisterReaderHandler(name, func() io.Reader {
		mysql.DeregisterReaderHandler(name)
		close(asked)
		return r
	})
	defer mysql.DeregisterReaderHandler(name)
	go func() {
		defer close(f.done)
		f.stored, f.err = l.conn.std.ExecArgs(running, l.statement(name))
		_ = r.Close()
	}()
	select {
	case <-asked:
		l.file = f
		return nil
	case <-f.done:
	}
	cancel()
	switch number(f.err) {
	case erNotAllowedCommand, erClientLocalDisabled, erLoadInfileDisabled:
		l.conn.server.noLoadData.Store(true)
		return nil
	default:
		return f.failure(ctx)
	}
}

// abort ends the statement along with its connection.
func (f *infile) abort() {
	f.cancel()
	_ = f.pipe.CloseWithError(context.Canceled)
	<-f.done
}

// failure returns why the statement has ended early.
func (f *infile) failure(ctx context.Context) error {
	<-f.done
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case f.err == nil:
		return errors.New("the server ended LOAD DATA before it had all rows")
	default:
		return explain(f.err)
	}
}

func (l *loader) send(ctx context.Context, batch *sqlcore.Batch) error {
	f, lose := l.file, batch.Lose
	defer context.AfterFunc(ctx, f.abort)()
	flush := func() error {
		_, err := f.pipe.Write(l.buf)
		l.recycle()
		if err != nil {
			l.file = nil
			defer f.cancel()
			return f.failure(ctx)
		}
		return nil
	}
	l.recycle()
	for i, row := range batch.Rows() {
		if err := l.adapt(row, lose); err != nil {
			batch.Reject(i, err)
			continue
		}
		f.sent++
		if l.buf = appendLine(l.buf, row); len(l.buf) >= chunkBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// recycle empties the buffer, and lets go of one that a huge row has stretched.
func (l *loader) recycle() {
	if l.buf = l.buf[:0]; cap(l.buf) > 4*statementBytes {
		l.buf = nil
	}
}

// finishLoadData ends the file, and makes sure that every row is stored as it was sent:
// for a bad value or a repeated key the server only warns, whatever its sql_mode.
func (l *loader) finishLoadData(ctx context.Context) error {
	f := l.file
	l.file = nil
	defer f.cancel()
	defer context.AfterFunc(ctx, f.abort)()
	_ = f.pipe.Close()
	if <-f.done; f.err != nil {
		return f.failure(ctx)
	}
	if err := l.conn.checkWarnings(ctx, erBinlogUnsafe); err != nil {
		return err
	}
	if f.stored < f.sent { // a row that replaces another counts twice
		return plugin.BadRecord("", fmt.Errorf("the server stored %d of %d rows", f.stored, f.sent))
	}
	return nil
}

// countWarnings counts those of the last statement, listed or not.
func (c *conn) countWarnings(ctx context.Context) (n int64, err error) {
	err = c.ask(ctx, "SHOW COUNT(*) WARNINGS", nil, func(row []plugin.Value) error {
		n = integer(row[0])
		return nil
	})
	return n, err
}

// checkWarnings returns a bad record if the last statement gave any warning but those.
func (c *conn) checkWarnings(ctx context.Context, harmless ...uint16) error {
	unexplained, err := c.countWarnings(ctx)
	if err != nil || unexplained == 0 {
		return err
	}
	var first error
	err = c.ask(ctx, "SHOW WARNINGS", nil, func(row []plugin.Value) error {
		warning := &mysql.MySQLError{Number: uint16(integer(row[1])), Message: row[2].String()}
		if slices.Contains(harmless, warning.Number) {
			unexplained--
		} else if first == nil {
			first = refusal(warning)
		}
		return nil
	})
	if err == nil && first == nil && unexplained > 0 { // it lists max_error_count of them
		return plugin.BadRecord("", errors.New("the server gave a warning, and does not say which"))
	}
	return cmp.Or(err, first)
}
