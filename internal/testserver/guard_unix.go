//go:build unix

package testserver

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// A guard is a shell that runs a script once a pipe from this process closes,
// which the kernel sees to however this process ends.
type guard struct {
	shell *exec.Cmd
	pipe  io.Closer
}

func newGuard(script string, args ...string) (*guard, error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", "read _; " + script, "sh"}, args...)...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guard{shell, pipe}, shell.Start()
}

// fire runs the script now. It fails only if there is nothing left to do.
func (g *guard) fire() {
	_ = g.pipe.Close()
	_ = g.shell.Wait()
}

func removeOnExit(dir string) (*guard, error) {
	// A dying server may still be writing there.
	return newGuard(`test -e "$1" && sleep 1 && rm -rf "$1"`, dir)
}

// startGuarded starts cmd, with a guard that signals it and its children.
func startGuarded(cmd *exec.Cmd, kill syscall.Signal) (*guard, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	signal := strconv.Itoa(int(cmp.Or(kill, syscall.SIGKILL)))
	g, err := newGuard(`kill "-$1" "-$2"`, signal, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return g, nil
}

func exited(p *os.Process) bool {
	pid, _ := syscall.Wait4(p.Pid, nil, syscall.WNOHANG, nil)
	return pid == p.Pid
}

// dropRoot makes cmd run as nobody, and gives it dir, if we are root.
func dropRoot(cmd *exec.Cmd, dir string) error {
	cmd.Dir = dir
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return errors.Join(uidErr, gidErr, os.Chown(dir, uid, gid))
}
