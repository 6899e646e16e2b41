package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// A pool is a connected [Store]: the sessions that are not in use.
type pool struct {
	store Store
	lock  sync.Mutex
	idle  []*session
}

// A session is one login. It has one user at a time, whose context can cut it.
type session struct {
	*ftp.ServerConn
	home    string
	timeout time.Duration
	tls     *tls.Config // nil in the clear

	// alive ends when the session is cut, and with it every connection.
	alive  context.Context
	cut    context.CancelFunc
	detach func() bool
}

// acquire returns a session that ends with ctx, until it is released.
func (p *pool) acquire(ctx context.Context) (*session, error) {
	for ctx.Err() == nil {
		s := p.takeIdle()
		if s == nil {
			return p.login(ctx)
		}
		// Servers end a session that has been idle for some minutes.
		if s.detach = context.AfterFunc(ctx, s.cut); s.NoOp() == nil {
			return s, nil
		}
		s.end()
	}
	return nil, context.Cause(ctx)
}

func (p *pool) takeIdle() (s *session) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
	}
	return s
}

func (p *pool) login(ctx context.Context) (_ *session, err error) {
	s := &session{timeout: p.store.Timeout}
	s.alive, s.cut = context.WithCancel(context.Background())
	s.detach = context.AfterFunc(ctx, s.cut)
	address := remote.Address(p.store.Host, 21)
	if s.ServerConn, err = ftp.Dial(address, s.dialOptions(address, p.store.TLS)...); err == nil {
		if err = s.Login(p.store.Username, string(p.store.Password)); err != nil {
			err = fmt.Errorf("logging in as %q: %w", p.store.Username, err)
		}
	}
	if err == nil {
		s.home, err = s.CurrentDir()
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		err = fmt.Errorf(`%w; to trust the certificate, name its file in "caFile"`, err)
	}
	if err != nil {
		s.end()
		return nil, fmt.Errorf("FTP server %s: %w", address, classify(ctx, err))
	}
	return s, nil
}

// release takes s back, unless err has left it in an unknown state, and returns err classified.
func (p *pool) release(ctx context.Context, s *session, err error) error {
	if _, answered := errors.AsType[*textproto.Error](err); !s.detach() || err != nil && !answered {
		s.cut()
		return classify(ctx, err)
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.idle = append(p.idle, s)
	return classify(ctx, err)
}

func (p *pool) do(ctx context.Context, commands func(*session) error) error {
	s, err := p.acquire(ctx)
	if err != nil {
		return err
	}
	return p.release(ctx, s, commands(s))
}

func (p *pool) close() error {
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		_ = s.Quit() // all work has been confirmed
		s.cut()
	}
	return nil
}

func classify(ctx context.Context, err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code/100 == 4 && reply.Code != ftp.Status452 {
		return plugin.Transient(err)
	}
	return remote.Classify(ctx, err)
}

func (s *session) end() {
	s.detach()
	s.cut()
}

// absolute makes a name independent of the working directory, which looking around changes.
func (s *session) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(s.home, name)
}

func (s *session) dialOptions(address string, config *tls.Config) []ftp.DialOption {
	options := []ftp.DialOption{ftp.DialWithDialFunc(s.dial)}
	if config == nil {
		return options
	}
	// Most servers take a transfer only if it resumes the TLS session of its own login.
	s.tls = config.Clone()
	s.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	if strings.HasSuffix(address, ":"+implicitPort) {
		return append(options, ftp.DialWithTLS(s.tls))
	}
	return append(options, ftp.DialWithExplicitTLS(s.tls))
}

// dial makes the control connection and then each data connection. Given this func, the
// library starts TLS only after AUTH TLS.
func (s *session) dial(network, address string) (net.Conn, error) {
	socket, err := remote.Dialer(s.timeout)(s.alive, network, address)
	if err != nil {
		return nil, err
	}
	conn := sessionConn{socket, context.AfterFunc(s.alive, func() { _ = socket.Close() })}
	switch {
	case s.tls != nil && s.ServerConn != nil:
		return secureTransfer{tls.Client(conn, s.tls)}, nil
	case s.tls != nil && strings.HasSuffix(address, ":"+implicitPort):
		return tls.Client(conn, s.tls), nil
	default:
		return conn, nil
	}
}

// A sessionConn is closed when its session is cut, if not before.
type sessionConn struct {
	net.Conn
	detach func() bool
}

func (c sessionConn) Close() error {
	c.detach()
	return c.Conn.Close()
}
