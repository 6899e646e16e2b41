package testserver

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A guard is a job object, whose processes Windows ends when its handle
// closes, as it does however this process ends.
type guard struct{ job windows.Handle }

func (g *guard) fire() {
	if g.job != 0 {
		_ = windows.CloseHandle(g.job)
		g.job = 0
	}
}

// removeOnExit cannot be had on Windows: only Stop removes the directory.
func removeOnExit(string) (*guard, error) { return new(guard), nil }

func startGuarded(cmd *exec.Cmd, _ syscall.Signal) (*guard, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &guard{job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.fire()
		return nil, err
	}
	handleErr := cmd.Process.WithHandle(func(process uintptr) {
		err = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err = errors.Join(handleErr, err); err != nil {
		g.fire()
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return g, nil
}

func exited(p *os.Process) bool {
	var done bool
	err := p.WithHandle(func(process uintptr) {
		event, _ := windows.WaitForSingleObject(windows.Handle(process), 0)
		done = event == windows.WAIT_OBJECT_0
	})
	return done || err != nil
}

func dropRoot(cmd *exec.Cmd, dir string) error {
	cmd.Dir = dir
	return nil
}
