package postgres

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	inboxSize = 128 << 10
	// A message starts with its type, and a length that counts itself.
	messageHeader = 5
	dataRow       = 'D'
)

// An inbox holds what the server has sent. It hands pgconn one message at a time, except the
// rows of a scan: pgconn would copy each, and go through its fields before we do.
type inbox struct {
	socket *bufio.Reader
	// unread is how much of the current message pgconn has yet to take.
	unread int
	// onRow, while it is set, is lent the body of each row.
	onRow func(body []byte) error
	// large holds a row that the socket's buffer cannot.
	large []byte
}

// frontend is a [pgconn.BuildFrontendFunc].
func (in *inbox) frontend(r io.Reader, w io.Writer) *pgproto3.Frontend {
	*in = inbox{socket: bufio.NewReaderSize(r, inboxSize)}
	return pgproto3.NewFrontend(in, w)
}

func (in *inbox) Read(p []byte) (int, error) {
	for in.unread == 0 {
		header, err := in.socket.Peek(messageHeader)
		if err != nil {
			return 0, err
		}
		size := 1 + int(binary.BigEndian.Uint32(header[1:]))
		if header[0] != dataRow || in.onRow == nil || size < messageHeader {
			in.unread = max(size, messageHeader) // pgconn refuses a length that cannot be
		} else if err := in.takeRow(size); err != nil {
			return 0, err
		}
	}
	n, err := in.socket.Read(p[:min(len(p), in.unread)])
	in.unread -= n
	return n, err
}

func (in *inbox) takeRow(size int) (err error) {
	var message []byte
	if size > inboxSize {
		in.large = slices.Grow(in.large[:0], size)[:size]
		message = in.large
		_, err = io.ReadFull(in.socket, message)
	} else if message, err = in.socket.Peek(size); err == nil {
		_, err = in.socket.Discard(size) // which leaves the bytes in place until the next read
	}
	if err != nil {
		return err
	}
	return in.onRow(message[messageHeader:])
}
