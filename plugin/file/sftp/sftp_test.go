package sftp

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
	"github.com/sluice-etl/sluice/plugin/file/internal/storetest"
)

func start(t *testing.T) (storetest.SSHServer, Store) {
	t.Setenv("HOME", t.TempDir())
	s := storetest.StartSSHServer(t)
	return s, Store{Host: s.Addr, Username: s.User, KeyPath: s.KeyFile, HostKey: fingerprint(s.HostKeys[0])}
}

func try(t *testing.T, store Store) error {
	v, err := store.Connect(t.Context())
	if err != nil {
		if errors.Is(err, plugin.ErrTransient) || strings.Contains(err.Error(), "canary") {
			t.Errorf("transient, or with a secret: %v", err)
		}
		return err
	}
	return v.Close()
}

func newSigner(t *testing.T) ssh.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	assert.NoError(t, err)
	return signer
}

func TestOpenSSH(t *testing.T) {
	_, store := start(t)
	storetest.Test(t, store, (*testing.T).TempDir)
}

func TestHostKeysAreChecked(t *testing.T) {
	server, store := start(t)
	stranger := newSigner(t).PublicKey()
	known := func(marker string, key ssh.PublicKey) string {
		return Save(t, "known_hosts", marker+knownhosts.Line([]string{server.Addr}, key)+"\n")
	}
	for name, c := range map[string]struct{ hostKey, knownHosts, want string }{
		"known":                  {knownHosts: known("", server.HostKeys[0])},
		"known by another type":  {knownHosts: known("", server.HostKeys[1])},
		"pinned":                 {hostKey: string(ssh.MarshalAuthorizedKey(server.HostKeys[0]))},
		"pinned by another type": {hostKey: fingerprint(server.HostKeys[1])},
		"any":                    {hostKey: AnyHostKey},
		"unknown":                {want: fmt.Sprintf(`is unknown; if it is the right one, add it to known_hosts or set "hostKey": %q`, store.HostKey)},
		"changed":                {knownHosts: known("", stranger), want: "known_hosts line 1: the key has changed"},
		"revoked":                {knownHosts: known("@revoked ", server.HostKeys[0]), want: "revoked"},
		"not the pinned one":     {hostKey: fingerprint(stranger), want: `is not the one in "hostKey"`},
		"no key":                 {hostKey: "yes", want: "it must be a public key"},
	} {
		t.Run(name, func(t *testing.T) {
			store := store
			store.HostKey, store.KnownHosts = c.hostKey, c.knownHosts
			if err := try(t, store); c.want == "" {
				assert.NoError(t, err)
			} else {
				assert.Mentions(t, err, c.want)
			}
		})
	}
}

func TestPrivateKeys(t *testing.T) {
	server, store := start(t)
	store.KeyPath = server.LockedKeyFile
	assert.Mentions(t, try(t, store), `"keyPass"`)
	store.KeyPass = storetest.KeyPassphrase
	assert.NoError(t, try(t, store))

	store.KeyPath, store.KeyPass = "", ""
	assert.Mentions(t, try(t, store), `needs a "password" or a "keyPath"`)
	assert.NoError(t, os.Mkdir(expandHome("~/.ssh"), 0o700))
	assert.NoError(t, os.WriteFile(expandHome("~/.ssh/id_ed25519"), []byte(Load(t, server.KeyFile)), 0o600))
	assert.NoError(t, try(t, store))
}

// OpenSSH checks passwords only against the machine's accounts, so this test has Go's server.
func TestPasswordInAURL(t *testing.T) {
	const password = "canary-9@x/"
	signer := newSigner(t)
	config := &ssh.ServerConfig{PasswordCallback: func(c ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if c.User() != "ada" || string(given) != password {
			return nil, errors.New("wrong")
		}
		return new(ssh.Permissions), nil
	}}
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { serve(conn, config) })
		}
	})
	read := func(login string) Result {
		params := fmt.Sprintf(`{"path": "sftp://%s@%s%s", "sftp": {"hostKey": %q}}`, login, listener.Addr(), Save(t, "a.csv", "id\n7\n"), fingerprint(signer.PublicKey()))
		return ReadWith(t, file.Factories(Extension()), "filereader", params)
	}
	assert.Equal(t, read("ada:canary-9%40x%2F").Rows(), []string{"id=7"})
	refusal := fmt.Sprint(read("ada:canary-wrong").Err)
	assert.Mentions(t, refusal, "unable to authenticate")
	assert.Equal(t, strings.Contains(refusal, "canary"), false)
}

func serve(conn net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if channel, requests, err := offer.Accept(); err == nil && (<-requests).Reply(true, nil) == nil {
			if server, err := sftp.NewServer(channel, sftp.ReadOnly()); err == nil {
				_ = server.Serve() // until the client leaves
			}
		}
	}
}

func TestALostConnectionIsNoEndOfFile(t *testing.T) {
	server, store := start(t)
	proxy, name := testserver.NewProxy(t, server.Addr), Save(t, "large", string(storetest.Noise(5<<20)))
	store.Host = proxy.Addr
	v := storetest.Connect(t, store)
	proxy.MustStrike(t, testserver.Fault{Action: testserver.Cut, Direction: testserver.ToClient, Bytes: 2 << 20})
	if got, err := storetest.Get(t.Context(), v, name); !errors.Is(err, plugin.ErrTransient) || errors.Is(err, io.EOF) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	for range 2 { // after a failure, and after a loss that nothing has noticed
		got, err := storetest.Get(t.Context(), v, name)
		assert.NoError(t, err)
		assert.Equal(t, len(got), 5<<20)
		proxy.CutAll()
	}
}

func TestAnUploadThatBreaksIsNeverCommitted(t *testing.T) {
	server, store := start(t)
	proxy, dir := testserver.NewProxy(t, server.Addr), t.TempDir()
	store.Host = proxy.Addr
	v := storetest.Connect(t, store)
	for _, size := range []int{window / 2, 3 * window} { // in the buffer until the end, and not
		upload, err := v.Create(t.Context(), dir+"/a")
		assert.NoError(t, err)
		proxy.MustStrike(t, testserver.Fault{Action: testserver.Cut, Direction: testserver.ToServer, Bytes: window / 4})
		_, _ = upload.Write(storetest.Noise(size))
		if err := upload.Commit(); !errors.Is(err, plugin.ErrTransient) {
			t.Errorf("%d bytes: %v", size, err)
		}
		assert.NoError(t, upload.Abort(t.Context()))
		assert.Equal(t, storetest.Names(t, v, dir), nil)
	}
}

func TestAFullDiskShowsWhenTheBufferIsSent(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	_, store := start(t)
	name := t.TempDir() + "/a"
	assert.NoError(t, os.Symlink("/dev/full", name))
	upload, err := storetest.Connect(t, store).Create(t.Context(), name)
	assert.NoError(t, err)
	_, err = upload.Write(storetest.Noise(window / 2))
	assert.NoError(t, err)
	assert.Mentions(t, upload.Commit(), "disk may be full")
	assert.NoError(t, upload.Abort(t.Context()))
}

func TestVersionsAreNeverMixed(t *testing.T) {
	_, store := start(t)
	v, name := storetest.Connect(t, store), Save(t, "a", "version 1")
	r, err := v.Open(t.Context(), name, 0)
	assert.NoError(t, err)
	defer r.Close()
	assert.NoError(t, os.WriteFile(name, []byte("version 1, which was still being uploaded"), 0o600))
	_, err = io.ReadAll(r)
	assert.Mentions(t, err, "changed while")

	name = Save(t, "b", "version 1")
	_, err = storetest.Get(t.Context(), v, name)
	assert.NoError(t, err)
	assert.NoError(t, errors.Join(os.Rename(Save(t, "b", "version 2"), name), os.Chtimes(name, time.Time{}, time.Unix(1, 0))))
	_, err = v.Open(t.Context(), name, 5)
	assert.Mentions(t, err, "changed while")
}

func TestWhatReplacesAPrivateFileStaysPrivate(t *testing.T) {
	_, store := start(t)
	v, name := storetest.Connect(t, store), Save(t, "a", "old")
	staging := filepath.Dir(name) + "/staging"
	modeOf := func(name string) os.FileMode {
		info, err := os.Stat(name)
		assert.NoError(t, err)
		return info.Mode().Perm()
	}
	assert.NoError(t, os.Chmod(name, 0o640))
	storetest.Put(t, v, staging+"/piece", []byte("new"))
	assert.NoError(t, v.Rename(t.Context(), staging+"/piece", name))
	assert.Equal(t, []os.FileMode{modeOf(staging), modeOf(name)}, []os.FileMode{0o700, 0o640})
}

func TestASilentServerCanBeLeft(t *testing.T) {
	server, store := start(t)
	proxy := testserver.NewProxy(t, server.Addr)
	store.Host = proxy.Addr
	v := storetest.Connect(t, store)
	proxy.MustStrike(t, testserver.Fault{Action: testserver.Freeze, Direction: testserver.ToClient})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := v.Stat(ctx, "/"); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestLinksAreFollowed(t *testing.T) {
	_, store := start(t)
	dir := t.TempDir()
	assert.NoError(t, errors.Join(os.Symlink(t.TempDir(), dir+"/dir"), os.Symlink(Save(t, "a", "id\n7\n"), dir+"/a.csv")))
	assert.Equal(t, storetest.Names(t, storetest.Connect(t, store), dir), []string{"a.csv", "dir/"})
	assert.Equal(t, Read(t, file.NewReader(file.ReaderConfig{Path: dir, Store: store}), 1).Rows(), []string{"id=7"})
}
