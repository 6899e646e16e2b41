package testserver

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
)

// A Direction is one half of a connection.
type Direction int

// The directions in which bytes pass a [Proxy].
const (
	ToServer Direction = iota
	ToClient
)

// An Action is what a [Fault] does to a connection.
type Action int

const (
	// Cut closes both ends. The bytes that set it off are not delivered: the
	// server never sees the COMMIT.
	Cut Action = iota
	// CutAfter closes the end that sent the bytes, then delivers them: the
	// server runs the COMMIT, and its answer is lost. The other end is closed
	// once it has answered.
	CutAfter
	// Freeze stops forwarding in the fault's direction and closes nothing,
	// until [Proxy.Thaw].
	Freeze
	// Delay holds the bytes back for [Fault.Wait].
	Delay
)

// A Fault strikes once, on the first connection that meets its conditions.
// Patterns are not seen through TLS.
type Fault struct {
	Action    Action
	Direction Direction
	// Bytes is how many bytes one connection carries in that direction, after
	// the fault is injected, before it can strike.
	Bytes int64
	// Pattern, if set, must then pass in that direction. Case is ignored.
	Pattern string
	// Skip is how many times Pattern passes unharmed first, on any connection.
	Skip int
	// Following, if set, restricts the fault to a connection on which this
	// text has already passed in that direction: the COMMIT following a COPY.
	Following string
	// Wait is how long the bytes are held back by Delay, and by CutAfter, where
	// it makes a commit arrive after the client has given up on it.
	Wait time.Duration
}

// A Proxy forwards TCP connections to a server, and injects faults.
type Proxy struct {
	Addr string // where clients connect

	target   string
	listener net.Listener
	closed   chan struct{}
	running  sync.WaitGroup

	mu       sync.Mutex
	faults   []*pendingFault
	links    map[*link]struct{}
	accepted int
	thaw     chan struct{}
}

type pendingFault struct {
	Fault
	struck  chan struct{}
	carried map[*link]int64
	primed  map[*link]bool
}

// A link is one proxied connection.
type link struct{ client, server net.Conn }

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// NewProxy starts a proxy to target that lasts as long as the test.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	assert.NoError(t, err)
	p := &Proxy{
		Addr: listener.Addr().String(), target: target, listener: listener,
		closed: make(chan struct{}), links: map[*link]struct{}{}, thaw: make(chan struct{}),
	}
	p.running.Go(p.accept)
	t.Cleanup(func() {
		close(p.closed)
		_ = listener.Close()
		p.CutAll()
		p.running.Wait()
	})
	return p
}

// Inject arms a fault. The channel is closed when it strikes, which a test
// should check: a fault that never struck proves nothing.
func (p *Proxy) Inject(f Fault) (struck <-chan struct{}) {
	pending := &pendingFault{f, make(chan struct{}), map[*link]int64{}, map[*link]bool{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, pending)
	return pending.struck
}

// MustStrike arms a fault, and fails the test if it has not struck by the end.
func (p *Proxy) MustStrike(t testing.TB, f Fault) {
	t.Helper()
	struck := p.Inject(f)
	t.Cleanup(func() {
		select {
		case <-struck:
		default:
			t.Errorf("the fault %+v never struck", f)
		}
	})
}

// Disarm forgets the faults that have not struck.
func (p *Proxy) Disarm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = nil
}

// Thaw lets frozen connections go on.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.thaw)
	p.thaw = make(chan struct{})
}

// CutAll closes every open connection. New ones are still accepted.
func (p *Proxy) CutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Connections returns how many connections are open, and how many there have been.
func (p *Proxy) Connections() (open, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links), p.accepted
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client, server}
	p.mu.Lock()
	p.links[l] = struct{}{}
	p.accepted++
	p.mu.Unlock()
	select {
	case <-p.closed: // too late for CutAll
		l.close()
	default:
	}

	var halves sync.WaitGroup
	halves.Go(func() { p.forward(l, ToServer, client, server) })
	p.forward(l, ToClient, server, client)
	halves.Wait()
	l.close()

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

// overlap is how many bytes are remembered to find a pattern that spans reads.
const overlap = 256

func (p *Proxy) forward(l *link, dir Direction, from, to net.Conn) {
	buf := make([]byte, overlap+32<<10)
	for {
		n, err := from.Read(buf[overlap:])
		if err != nil {
			l.close()
			return
		}
		chunk := buf[overlap : overlap+n]
		fault, spared, thaw := p.match(l, dir, buf[:overlap+n])
		if fault != nil {
			_, _ = to.Write(chunk[:spared]) // a failure shows again below
			chunk = chunk[spared:]
			if !p.strike(fault, l, from, thaw) {
				return
			}
		}
		if _, err := to.Write(chunk); err != nil {
			l.close()
			return
		}
		if fault != nil && fault.Action == CutAfter {
			return // the other half ends the link when it cannot pass the answer on
		}
		copy(buf, buf[n:overlap+n])
	}
}

// strike carries out a fault, and reports whether to deliver what set it off.
func (p *Proxy) strike(f *pendingFault, l *link, from net.Conn, thaw <-chan struct{}) bool {
	close(f.struck)
	switch f.Action {
	case Cut:
		l.close()
		return false
	case Freeze:
		select {
		case <-thaw:
		case <-p.closed:
		}
		return true
	case CutAfter:
		_ = from.Close()
	}
	select {
	case <-time.After(f.Wait):
	case <-p.closed:
	}
	return true
}

// match disarms and returns the fault that the bytes after window's overlap
// set off, if any, and how many of them pass before it strikes.
func (p *Proxy) match(l *link, dir Direction, window []byte) (f *pendingFault, spared int, thaw <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, f := range p.faults {
		if f.Direction != dir {
			continue
		}
		if spared, ok := f.observe(l, window); ok {
			p.faults = slices.Delete(p.faults, i, i+1)
			return f, spared, p.thaw
		}
	}
	return nil, 0, nil
}

func (f *pendingFault) observe(l *link, window []byte) (spared int, strikes bool) {
	before := f.carried[l]
	f.carried[l] += int64(len(window) - overlap)
	if f.Following != "" && !f.primed[l] {
		f.primed[l] = holds(window, f.Following)
		return 0, false
	}
	switch {
	case f.carried[l] <= f.Bytes:
		return 0, false
	case f.Pattern == "":
		return int(max(f.Bytes-before, 0)), true
	case !holds(window, f.Pattern):
		return 0, false
	}
	f.Skip--
	return 0, f.Skip < 0
}

// holds reports whether text ends in the part of window after the overlap.
func holds(window []byte, text string) bool {
	recent := window[max(overlap-len(text)+1, 0):]
	return bytes.Contains(bytes.ToUpper(recent), bytes.ToUpper([]byte(text)))
}
