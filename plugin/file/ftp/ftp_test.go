package ftp

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
	"github.com/sluice-etl/sluice/plugin/file/internal/storetest"
)

const password = "canary-9@x/"

// The server is pyftpdlib. As an "old" one it has no MLSD or EPSV, never renames over a
// file, and ends a transfer with 250. As a "secure" one it insists on TLS. It cannot read a
// file called "unreadable" past its start.
const serverScript = `
import logging, os, sys
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import FTPServer
port, root, password, kind, certificate = sys.argv[1:]
if kind == "secure":
    from pyftpdlib.handlers import TLS_FTPHandler as FTPHandler
    FTPHandler.certfile, FTPHandler.tls_control_required, FTPHandler.tls_data_required = certificate, True, True

class Unreadable:
    def __init__(self, f): self.f = f
    def __getattr__(self, name): return getattr(self.f, name)
    def read(self, n):
        if self.f.tell() > 0: raise OSError(5, "Input/output error")
        return self.f.read(4)

class Files(AbstractedFS):
    def open(self, name, mode):
        f = super().open(name, mode)
        return Unreadable(f) if name.endswith("unreadable") else f
    def rename(self, old, new):
        if kind == "old" and os.path.exists(new): raise FileExistsError(17, "File exists")
        super().rename(old, new)

FTPHandler.authorizer = DummyAuthorizer()
FTPHandler.authorizer.add_user("ada", password, root, perm="elradfmw")
FTPHandler.abstracted_fs, FTPHandler.use_sendfile, FTPHandler.auth_failed_timeout = Files, False, 0.01
if kind == "old":
    FTPHandler.proto_cmds = {k: v for k, v in FTPHandler.proto_cmds.items() if k not in ("MLSD", "MLST", "EPSV")}
    respond = FTPHandler.respond
    FTPHandler.respond = lambda self, text, *more, **named: respond(self, "250" + text[3:] if text[:3] == "226" else text, *more, **named)
logging.basicConfig(level=logging.ERROR)
FTPServer(("127.0.0.1", int(port)), FTPHandler).serve_forever()
`

// start returns a store, and the local directory that it serves.
func start(t *testing.T, kind string) (Store, string) {
	root, store, certificate := t.TempDir(), Store{Username: "ada", Password: password}, ""
	if kind == "secure" {
		certificate = newCertificate(t)
		var err error
		store.TLS, err = tlsParams{CAFile: certificate}.config(true)
		assert.NoError(t, err)
	}
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import pyftpdlib, OpenSSL").Run() == nil {
			server := testserver.Run(t, testserver.Program{Command: func(_ string, port int) (*exec.Cmd, error) {
				return exec.Command(python, "-c", serverScript, fmt.Sprint(port), root, password, kind, certificate), nil
			}})
			store.Host = server.Addr
			return store, root
		}
	}
	testserver.Missing(t, "python3 with pyftpdlib and pyOpenSSL")
	return Store{}, ""
}

// newCertificate returns a PEM file with a certificate for this machine, and its key.
func newCertificate(t *testing.T) string {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, Subject: pkix.Name{CommonName: "test"}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	assert.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	assert.NoError(t, err)
	return Save(t, "server.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestFTPSLogsInOnlyToATrustedServer(t *testing.T) {
	read := func(kind, scheme, params string) Result {
		store, root := start(t, kind)
		assert.NoError(t, os.WriteFile(root+"/a.csv", []byte("id\n7\n"), 0o600))
		return ReadWith(t, file.Factories(Extension()), "filereader", fmt.Sprintf(`{"path": "%s://ada@%s/a.csv", "ftp": {"password": %q%s}}`, scheme, store.Host, password, params))
	}
	assert.Equal(t, read("secure", "ftps", `, "anyCertificate": true`).Rows(), []string{"id=7"})
	assert.Mentions(t, read("secure", "ftps", "").Err, "unknown authority", "caFile")
	assert.Mentions(t, read("current", "ftps", "").Err, "AUTH")
	assert.Mentions(t, read("current", "ftp", `, "anyCertificate": true`).Err, "in the clear")
}

func TestServers(t *testing.T) {
	for kind, top := range map[string]string{"current": "/", "old": "", "secure": "/"} {
		t.Run(kind, func(t *testing.T) {
			store, _ := start(t, kind)
			storetest.Test(t, store, func(*testing.T) string { return top + rand.Text() })
		})
	}
}

func TestATransferThatTheServerGivesUpIsNoEndOfFile(t *testing.T) {
	store, root := start(t, "current")
	assert.NoError(t, os.WriteFile(root+"/unreadable", []byte("1,a\n2,b\n"), 0o600))
	if got, err := storetest.Get(t.Context(), storetest.Connect(t, store), "unreadable"); !errors.Is(err, plugin.ErrTransient) || errors.Is(err, io.EOF) {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestAConfirmationDoesNotHideABrokenTransfer(t *testing.T) {
	done := &textproto.Error{Code: 250}
	assert.NoError(t, confirmed(errors.Join(errors.Join(done))))
	assert.Equal(t, errors.Is(confirmed(errors.Join(net.ErrClosed, errors.Join(done))), net.ErrClosed), true)
}

func TestLostAndSilentSessions(t *testing.T) {
	store, _ := start(t, "current")
	proxy := testserver.NewProxy(t, store.Host)
	store.Host = proxy.Addr
	v := storetest.Connect(t, store)
	proxy.CutAll()
	storetest.Put(t, v, "a", []byte("after an idle session was dropped"))

	proxy.MustStrike(t, testserver.Fault{Action: testserver.Freeze, Direction: testserver.ToClient})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := v.Stat(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestLoginAndNamesStayText(t *testing.T) {
	store, root := start(t, "current")
	assert.NoError(t, os.WriteFile(root+"/a.csv", []byte("id\n7\n"), 0o600))
	_, err := storetest.Connect(t, store).Stat(t.Context(), "x\r\nDELE a.csv")
	assert.Mentions(t, err, "CR or LF")
	read := func(login string) Result {
		return ReadWith(t, file.Factories(Extension()), "filereader", fmt.Sprintf(`{"path": "ftp://%s@%s/~/*.csv"}`, login, store.Host))
	}
	assert.Equal(t, read("ada:canary-9%40x%2F").Rows(), []string{"id=7"})
	err = read("ada:canary-wrong").Err
	if assert.Mentions(t, err, `logging in as "ada"`, "530"); errors.Is(err, plugin.ErrTransient) || strings.Contains(fmt.Sprint(err), "canary") {
		t.Errorf("transient, or with the password: %v", err)
	}
}

func TestDataXPluginsOverBothProtocols(t *testing.T) {
	address := func(addr string) string {
		host, port, _ := net.SplitHostPort(addr)
		return fmt.Sprintf(`"host": %q, "port": %s`, host, port)
	}
	for protocol, start := range map[string]func(*testing.T) (params, remoteDir, localDir string){
		"FTP": func(t *testing.T) (string, string, string) {
			store, root := start(t, "current")
			return address(store.Host) + fmt.Sprintf(`, "username": "ada", "password": %q, "connectPattern": "PORT"`, password), "/out", root + "/out"
		},
		"sftp": func(t *testing.T) (string, string, string) {
			s, dir := storetest.StartSSHServer(t), t.TempDir()+"/out"
			return address(s.Addr) + fmt.Sprintf(`, "username": %q, "useKey": true, "keyPath": %q, "hostKey": %q`, s.User, s.KeyFile, ssh.FingerprintSHA256(s.HostKeys[0])), dir, dir
		},
	} {
		t.Run(protocol, func(t *testing.T) {
			server, remoteDir, localDir := start(t)
			params := func(more string) string {
				return fmt.Sprintf(`{"protocol": %q, %s, "timeout": "60000", "path": %q, "compress": "gzip", %s}`, protocol, server, remoteDir, more)
			}
			schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "day", Kind: plugin.KindDate}}
			source := Source(schema, plugin.NewRecord(schema, plugin.Int(7), plugin.UnixDate(19000)))
			for range 2 {
				assert.NoError(t, WriteWith(t, Factories(), "ftpwriter", params(`"fileName": "a", "suffix": ".gz", "writeMode": "truncate", "dateFormat": "yyyy.MM.dd"`), source, 1))
			}
			if names, _ := filepath.Glob(localDir + "/*"); len(names) != 1 || !regexp.MustCompile(`/a__[0-9a-f_]{36}\.gz$`).MatchString(names[0]) {
				t.Errorf("wrote %q", names)
			}
			got := ReadWith(t, Factories(), "ftpreader", params(`"column": [{"index": 1, "type": "date", "format": "yyyy.MM.dd"}, {"index": 0, "type": "long"}]`))
			assert.Equal(t, got.Rows(), []string{"column1=2022-01-08 00:00:00 column2=7"})
		})
	}
}
