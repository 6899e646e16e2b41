package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

func newCopier(out *outlet) *copier {
	d, load := spelling(), out.load
	l := &copier{outlet: out, statement: "COPY " + d.QuoteName(load.Table.Name) + " (" + d.QuoteAll(load.Names()) + ") FROM STDIN"}
	// The binary form of an array or a record holds OIDs, which differ between servers.
	if l.binary = !slices.ContainsFunc(load.Columns, func(c sqlcore.Column) bool { return c.Kind == plugin.KindNative }); l.binary {
		l.statement += " (FORMAT binary)"
	}
	return l
}

const (
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // signature, flags, extension
	binaryTrailer = "\xff\xff"

	// chunkSize is just below what pgconn sends in one message, so that most chunks are one.
	chunkSize = 60 << 10

	// The server gathers heldRows before it stores any. Only in the text format does it also
	// stop at a size, so a binary COPY is ended once they may have reached mostHeld bytes.
	heldRows = 1000
	mostHeld = 4 << 20
)

// A copier loads with COPY: one for the whole task if it streams, or else one for each batch.
type copier struct {
	*outlet
	statement string
	binary    bool

	chunk, text []byte
	// rows counts those of the running COPY, and held the bytes that the server is gathering.
	rows, held int
	// running is the COPY that is under way, if any.
	running *runningCopy
}

type runningCopy struct {
	data   *io.PipeWriter
	cancel context.CancelFunc
	result chan error
	stored int64 // once there is a result
}

func (l *copier) Write(ctx context.Context, batch *sqlcore.Batch) error {
	for i, row := range batch.Rows() {
		if l.binary && l.running == nil && len(l.chunk) == 0 {
			l.chunk = append(l.chunk, binaryHeader...)
		}
		extended, column, err := l.appendRow(l.chunk, row)
		if err != nil {
			batch.Reject(i, batch.Misfit(column, err))
			continue
		}
		if l.rows%heldRows == 0 {
			l.held = 0
		}
		l.rows, l.held, l.chunk = l.rows+1, l.held+len(extended)-len(l.chunk), extended
		if l.held >= mostHeld && l.binary && !l.load.Table.SelfReferring() {
			err = l.finish(ctx)
		} else if len(l.chunk) >= chunkSize {
			err = l.send(ctx)
		}
		if err != nil {
			return err
		}
	}
	if l.stream {
		return nil
	}
	return l.finish(ctx)
}

// appendRow returns dst with a row more, or else the column whose value cannot be sent.
func (l *copier) appendRow(dst []byte, row []plugin.Value) (_ []byte, column int, err error) {
	columns := l.load.Columns
	if l.binary {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
		for i, v := range row {
			if dst, err = appendField(dst, &columns[i], v); err != nil {
				return nil, i, err
			}
		}
		return dst, 0, nil
	}
	for i, v := range row {
		if v.IsNull() {
			dst = append(dst, `\N`+"\t"...)
			continue
		}
		l.text = appendColumnText(l.text[:0], &columns[i], v)
		if err := checkText(&columns[i], l.text); err != nil {
			return nil, i, err
		}
		dst = append(appendEscaped(dst, l.text), '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, 0, nil
}

// send hands the chunk to the running COPY, which it starts if there is none.
func (l *copier) send(ctx context.Context) error {
	if l.running == nil {
		life, cancel := context.WithCancel(context.WithoutCancel(ctx))
		source, data := io.Pipe()
		running := &runningCopy{data: data, cancel: cancel, result: make(chan error, 1)}
		go func() {
			tag, err := l.conn.pg.CopyFrom(life, source, l.statement)
			_ = source.Close()
			running.stored = tag.RowsAffected()
			running.result <- err
		}()
		l.running = running
	}
	defer context.AfterFunc(ctx, l.running.cancel)()
	l.tape.record(l.chunk)
	_, err := l.running.data.Write(l.chunk)
	if l.chunk = l.chunk[:0]; err != nil {
		return l.end(ctx)
	}
	return nil
}

// end closes the running COPY, and returns the server's answer.
func (l *copier) end(ctx context.Context) error {
	running, rows := l.running, l.rows
	l.running, l.rows = nil, 0
	defer running.cancel()
	defer context.AfterFunc(ctx, running.cancel)()
	_ = running.data.Close()
	err := <-running.result
	if err == nil {
		l.account(rows, running.stored)
		l.tape.record(nil)
	}
	return classifyWrite(ctx, err)
}

// resend takes a chunk, or nothing for the end of a COPY.
func (l *copier) resend(ctx context.Context, piece []byte) error {
	if len(piece) == 0 {
		return l.end(ctx)
	}
	l.chunk = append(l.chunk, piece...)
	return l.send(ctx)
}

func (l *copier) Flush(ctx context.Context) error {
	defer l.report(ctx)
	return l.finish(ctx)
}

// finish has the server store the rows so far.
func (l *copier) finish(ctx context.Context) error {
	if l.running == nil && len(l.chunk) == 0 {
		return nil
	}
	if l.binary {
		l.chunk = append(l.chunk, binaryTrailer...)
	}
	if len(l.chunk) > 0 {
		if err := l.send(ctx); err != nil || l.running == nil {
			return err
		}
	}
	return l.end(ctx)
}

func (l *copier) Close() {
	if l.running != nil {
		l.running.cancel()
		_ = l.running.data.CloseWithError(context.Canceled)
		<-l.running.result
	}
}
