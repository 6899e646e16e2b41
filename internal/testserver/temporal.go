package testserver

import (
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// Temporal starts a Temporal server, with the namespace "default", that lasts as long as the test.
func Temporal(t testing.TB) *Process {
	t.Helper()
	program := NeedProgram(t, "temporal")
	return Run(t, Program{
		Command: func(dir string, port int) (*exec.Cmd, error) {
			cmd := exec.Command(program, "server", "start-dev", "--headless", "--ip", host, "--port", strconv.Itoa(port),
				"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
			cmd.Env = append(os.Environ(), "HOME="+dir, "TEMPORAL_VERSION_CHECK_DISABLED=1")
			return cmd, nil
		},
		Ready: func(addr string) error {
			if err := accepts(addr); err != nil {
				return err
			}
			return exec.Command(program, "operator", "namespace", "describe", "--namespace", "default", "--address", addr).Run()
		},
	})
}
