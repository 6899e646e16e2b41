package testserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
)

const (
	host         = "127.0.0.1"
	startTimeout = 2 * time.Minute
	startTries   = 3 // another process can take a free port before the program binds it
)

// A Program describes a server that listens on a TCP port.
type Program struct {
	// Command returns the command that serves on 127.0.0.1:port and stays in
	// the foreground. It may keep files in dir. It is called for every start,
	// restarts included.
	Command func(dir string, port int) (*exec.Cmd, error)
	// Ready returns nil once the server at addr is usable. Nil means as soon
	// as it accepts a connection.
	Ready func(addr string) error

	kill syscall.Signal // ends the program at once; zero means SIGKILL
}

// A Process is a running [Program]. It has no goroutine, so it does not show
// up in a check for leaks.
type Process struct {
	Addr string // 127.0.0.1:Port
	Port int
	Dir  string // a temporary directory, removed by Stop

	program Program
	removal *guard
	cmd     *exec.Cmd
	killer  *guard
}

// Run starts a program on a free port, waits until it is ready, and stops it
// when the test ends.
func Run(t testing.TB, program Program) *Process {
	t.Helper()
	p, err := Launch(program)
	assert.NoError(t, err)
	t.Cleanup(p.Stop)
	return p
}

// Launch is [Run] for callers that are not tests. They call [Process.Stop].
func Launch(program Program) (*Process, error) {
	dir, err := os.MkdirTemp("", "sluice-server-")
	if err != nil {
		return nil, err
	}
	p := &Process{Dir: dir, program: program}
	if p.removal, err = removeOnExit(dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	for range startTries {
		if p.Port, err = FreePort(); err != nil {
			break
		}
		p.Addr = net.JoinHostPort(host, strconv.Itoa(p.Port))
		if err = p.Restart(); !errors.Is(err, errExited) {
			break
		}
	}
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// FreePort returns a loopback port on which nothing listens just now.
func FreePort() (int, error) {
	l, err := net.Listen("tcp", host+":0")
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

var errExited = errors.New("it exited")

// Restart crashes the program if it is running, and starts it again with the
// same port and directory.
func (p *Process) Restart() error {
	p.Crash()
	cmd, err := p.program.Command(p.Dir, p.Port)
	if err != nil {
		return err
	}
	log, err := os.Create(p.logPath())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if p.killer, err = startGuarded(cmd, p.program.kill); err != nil {
		return err
	}
	p.cmd = cmd
	if err := p.await(); err != nil {
		p.Crash()
		return fmt.Errorf("starting %s: %w\n%s", cmd.Path, err, p.Log())
	}
	return nil
}

func (p *Process) await() error {
	ready := p.program.Ready
	if ready == nil {
		ready = accepts
	}
	deadline := time.Now().Add(startTimeout)
	for {
		err := ready(p.Addr)
		switch {
		case exited(p.cmd.Process):
			return errExited
		case err == nil || time.Now().After(deadline):
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func accepts(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Crash ends the program without letting it shut down, and keeps its files.
func (p *Process) Crash() {
	if p.cmd == nil {
		return
	}
	p.killer.fire()
	_ = p.cmd.Wait() // it reports the signal that we sent
	p.cmd = nil
}

// Stop ends the program and removes its files.
func (p *Process) Stop() {
	p.Crash()
	_ = os.RemoveAll(p.Dir) // the guard tries again
	p.removal.fire()
}

// Log returns what the program has printed since it last started.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log)
}

func (p *Process) logPath() string { return filepath.Join(p.Dir, "output.log") }
