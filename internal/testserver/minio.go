package testserver

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The keys of a server from [MinIO].
const (
	MinIOAccessID  = "sluice-test"
	MinIOAccessKey = "canary-9@x/key"
)

// MinIO starts an S3 server that speaks plain HTTP and has these buckets, and stops it when
// the test ends.
func MinIO(t testing.TB, buckets ...string) *Process {
	t.Helper()
	program := NeedProgram(t, "minio")
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return Run(t, Program{
		Command: func(dir string, port int) (*exec.Cmd, error) {
			for _, bucket := range buckets { // on a single drive, a bucket is a directory
				if err := os.MkdirAll(filepath.Join(dir, "data", bucket), 0o700); err != nil {
					return nil, err
				}
			}
			cmd := exec.Command(program, "server", filepath.Join(dir, "data"), "--quiet", "--certs-dir", filepath.Join(dir, "certs"), "--address", fmt.Sprint(host, ":", port))
			cmd.Env = []string{
				"HOME=" + dir, "MINIO_ROOT_USER=" + MinIOAccessID, "MINIO_ROOT_PASSWORD=" + MinIOAccessKey,
				"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
				"MINIO_KMS_SECRET_KEY=test:" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
			}
			return cmd, nil
		},
		Ready: func(addr string) error {
			answer, err := client.Get("http://" + addr + "/minio/health/cluster")
			if err != nil {
				return err
			}
			if err := answer.Body.Close(); answer.StatusCode == http.StatusOK {
				return err
			}
			return fmt.Errorf("MinIO answers %s", answer.Status)
		},
	})
}
