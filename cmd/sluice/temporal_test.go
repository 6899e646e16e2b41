package main

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/sluice-etl/sluice/container/temporal"
	"github.com/sluice-etl/sluice/internal/testserver"
)

func TestWorkersKeepTheirPasswords(t *testing.T) {
	server, db, dir := testserver.Temporal(t), testserver.NewDatabase(t, testserver.Postgres), t.TempDir()
	db.Exec(t, "CREATE TABLE source AS SELECT generate_series(1, 10) AS id")
	address, certificate := behindTLS(t, server.Addr)
	const writer = `writer: {name: filewriter, parameter: {path: "${out}"}}`
	for name, text := range map[string]string{
		"ca.pem":       certificate,
		"literal.yaml": `job: {content: [{reader: {name: postgresqlreader, parameter: {url: "` + db.URL + `", table: source}}, ` + writer + `}]}`,
		"env.yaml":     `job: {content: [{reader: {name: postgresqlreader, parameter: {url: "${env:SHOP}", table: source}}, ` + writer + `}]}`,
		"stdin.yaml":   `job: {content: [{reader: {name: filereader, parameter: {path: "-", format: csv}}, ` + writer + `}]}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reach := []string{"--temporal", address, "--tls-ca", filepath.Join(dir, "ca.pem"), "--task-queue", "etl"}
	testserver.Run(t, testserver.Program{Command: func(_ string, port int) (*exec.Cmd, error) {
		cmd := exec.Command("sluice", append([]string{"worker", "--jobs", dir, "--metrics", strconv.Itoa(port)}, reach...)...)
		cmd.Env = append(os.Environ(), "SHOP="+db.URL)
		return cmd, nil
	}})
	connection, err := client.Dial(client.Options{HostPort: server.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()

	for name, want := range map[string]string{"literal": "written 10", "env": "written 10", "stdin": "standard input"} {
		job, out := filepath.Join(dir, name+".yaml"), filepath.Join(dir, name+".csv")
		output, _ := exec.Command("sluice", append([]string{"run", job, "-Dout=" + out, "-Dunused=" + testserver.Password}, reach...)...).CombinedOutput()
		if _, err := os.Stat(out); !strings.Contains(string(output), want) || (err == nil) == (name == "stdin") {
			t.Errorf("%s: want %q; its file: %v\n%s", name, want, err, output)
		}
		stored := storedText(t, connection, temporal.WorkflowID(temporal.Request{Job: job, Vars: map[string]string{"out": out}}))
		if strings.Contains(stored, testserver.Password) || name != "stdin" && !strings.Contains(stored, `"exactlyOnce":true`) {
			t.Errorf("%s: the history holds the password, or not the plan:\n%s", name, stored)
		}
	}
}

// storedText returns a workflow's history, and all that is compressed within it.
func storedText(t *testing.T, connection client.Client, id string) string {
	var text strings.Builder
	for events := connection.GetWorkflowHistory(t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			t.Fatal(err)
		}
		text.WriteString(event.String())
	}
	for _, word := range regexp.MustCompile(`[\w+/]{24,}=*`).FindAllString(text.String(), -1) {
		if blob, err := base64.StdEncoding.DecodeString(word); err == nil {
			if zip, err := gzip.NewReader(bytes.NewReader(blob[1:])); err == nil {
				_, _ = io.Copy(&text, zip)
			}
		}
	}
	return text.String()
}

// behindTLS returns an address that reaches target over TLS, and its certificate.
func behindTLS(t *testing.T, target string) (address, certificate string) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: lender.TLS.Certificates, NextProtos: []string{"h2"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := net.Dial("tcp", target); err == nil {
				go forward(inner, outer)
				go forward(outer, inner)
			}
		}
	}()
	return listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
}
