package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// grace is how long a request may outlast its context before the connection, which other
// tasks share, is cut to end it.
const grace = 500 * time.Millisecond

// A server is a connected [Store].
type server struct {
	address string
	timeout time.Duration
	config  ssh.ClientConfig

	turn    chan struct{} // held while current is used; unlike a mutex, waiting can be cancelled
	current *connection

	// versions has, by name, the version that was first read, which later ones must match.
	versions sync.Map
}

// A connection is one SSH connection with its SFTP session.
type connection struct {
	*sftp.Client
	socket  net.Conn
	timeout time.Duration
	broken  atomic.Bool
}

// connection returns the current one, or a new one if that has broken.
func (s *server) connection(ctx context.Context) (*connection, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.current != nil && !s.current.broken.Load() {
		return s.current, nil
	}
	_ = s.close()
	var err error
	if s.current, err = s.dialTrusted(ctx); err != nil {
		return nil, fmt.Errorf("SFTP server %s: %w", s.address, err)
	}
	return s.current, nil
}

// dialTrusted tries the server's host keys in turn, since it shows only one at a time.
func (s *server) dialTrusted(ctx context.Context) (*connection, error) {
	var first error
	for config := s.config; ; {
		c, err := s.dial(ctx, &config)
		if err == nil {
			s.config = config
			return c, nil
		}
		if _, exhausted := errors.AsType[*ssh.AlgorithmNegotiationError](err); exhausted && first != nil {
			return nil, first
		}
		untrusted, ok := errors.AsType[*untrustedKey](err)
		if !ok {
			return nil, err
		}
		if first == nil {
			first = untrusted
		}
		rest := without(config.HostKeyAlgorithms, untrusted.key.Type())
		if !untrusted.others || len(rest) == 0 || len(rest) == len(config.HostKeyAlgorithms) {
			return nil, first
		}
		config.HostKeyAlgorithms = rest
	}
}

func (s *server) dial(ctx context.Context, config *ssh.ClientConfig) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: s.timeout}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, remote.Classify(ctx, err)
	}
	c := &connection{socket: socket, timeout: s.timeout}
	err = c.do(ctx, func() error {
		conn, channels, requests, err := ssh.NewClientConn(socket, s.address, config)
		if err != nil {
			return err
		}
		c.Client, err = sftp.NewClient(ssh.NewClient(conn, channels, requests), sftp.UseConcurrentWrites(true))
		return err
	})
	if err != nil {
		c.cut()
		return nil, err
	}
	return c, nil
}

func (s *server) close() error {
	if c := s.current; c != nil {
		c.cut()
		_ = c.Close() // waits for its goroutines, and reports the cut
		s.current = nil
	}
	return nil
}

func (c *connection) cut() {
	c.broken.Store(true)
	_ = c.socket.Close()
}

// do runs a request, which the library cannot interrupt, and cuts the connection under it
// if it takes too long.
func (c *connection) do(ctx context.Context, request func() error) error {
	return c.doWithin(ctx, c.timeout, request)
}

func (c *connection) doWithin(ctx context.Context, timeout time.Duration, request func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var done atomic.Bool
	watchdog := time.AfterFunc(timeout, func() {
		if !done.Load() {
			c.cut()
		}
	})
	stop := context.AfterFunc(ctx, func() { watchdog.Reset(grace) })
	err := request()
	done.Store(true)
	stop()
	inTime := watchdog.Stop()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !inTime:
		return plugin.Transient(fmt.Errorf("the server did not answer within %s", timeout))
	case errors.Is(err, sftp.ErrSSHFxConnectionLost):
		err = plugin.Transient(err)
	default:
		err = remote.Classify(ctx, err)
	}
	if errors.Is(err, plugin.ErrTransient) {
		c.cut()
	}
	return err
}

// do runs a request on the current connection. If that was lost while it stood idle, as
// firewalls and servers have it, the request is repeated on a new one.
func (s *server) do(ctx context.Context, request func(*connection) error) error {
	for again := true; ; again = false {
		c, err := s.connection(ctx)
		if err != nil {
			return err
		}
		if err = c.do(ctx, func() error { return request(c) }); !again || !errors.Is(err, plugin.ErrTransient) {
			return err
		}
	}
}
