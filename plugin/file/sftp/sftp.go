// Package sftp keeps the files of package file on an SSH server.
//
// The server's host key is checked before anything is sent to it. All channels share one
// connection, which is made again if it breaks.
package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// AnyHostKey is the [Store.HostKey] that trusts whoever answers.
const AnyHostKey = "any"

// Store is an SSH server as a [driver.Store]. A relative name starts in the user's directory.
type Store struct {
	// Host is a name or an address, with a port unless that is 22.
	Host     string
	Username string

	// Password and the private key in KeyPath are offered if they are set. Without either,
	// those of ~/.ssh/id_ed25519, id_ecdsa and id_rsa are that need no passphrase.
	Password plugin.Secret
	KeyPath  string
	KeyPass  plugin.Secret

	// HostKey is the server's public key, as "ssh-ed25519 AAAA..." or as the fingerprint
	// "SHA256:...", or [AnyHostKey]. Empty means that KnownHosts must list the server.
	HostKey string
	// KnownHosts is a file in OpenSSH's format. Empty means ~/.ssh/known_hosts and
	// /etc/ssh/ssh_known_hosts.
	KnownHosts string

	// Timeout is how long the server may take over one request. Zero means a minute.
	Timeout time.Duration
}

// Connect implements [driver.Store].
func (s Store) Connect(ctx context.Context) (driver.Volume, error) {
	if err := s.Validate(); err != nil {
		return driver.Volume{}, err
	}
	logins, err := s.logins()
	if err != nil {
		return driver.Volume{}, err
	}
	check, err := s.hostKeyCheck()
	if err != nil {
		return driver.Volume{}, err
	}
	v := &server{
		address: remote.Address(s.Host, 22), timeout: cmp.Or(s.Timeout, remote.DefaultTimeout), turn: make(chan struct{}, 1),
		config: ssh.ClientConfig{User: s.Username, Auth: logins, HostKeyCallback: check, HostKeyAlgorithms: hostKeyAlgorithms()},
	}
	if _, err := v.connection(ctx); err != nil {
		return driver.Volume{}, err
	}
	return driver.Volume{
		Prefix: "sftp://" + s.Host + "/",
		Stat:   v.stat, List: v.list, Open: v.open, OpenAt: v.openAt,
		Create: v.create, Rename: v.rename, Remove: v.remove, RemoveAll: v.removeAll, Close: v.close,
	}, nil
}

// Validate reports what is wrong with s, without reading a file or asking the server.
func (s Store) Validate() error {
	var faults []error
	if s.Host == "" {
		faults = append(faults, plugin.BadParam("host", "the server is not named"))
	}
	if s.Username == "" {
		faults = append(faults, plugin.BadParam("username", "SFTP needs a user, here or in the URL: sftp://user@host/path"))
	}
	if _, err := fingerprintOf(s.HostKey); err != nil {
		faults = append(faults, plugin.BadParam("hostKey", "%w", err))
	}
	if s.Timeout < 0 {
		faults = append(faults, plugin.BadParam("timeout", "it cannot be negative"))
	}
	return errors.Join(faults...)
}

func (s Store) logins() (logins []ssh.AuthMethod, err error) {
	var keys []ssh.Signer
	if s.KeyPath != "" {
		key, err := readKey(s.KeyPath, s.KeyPass)
		if err != nil {
			return nil, fmt.Errorf("the private key %s: %w", s.KeyPath, err)
		}
		keys = append(keys, key)
	} else if s.Password == "" {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			if key, err := readKey("~/.ssh/"+name, s.KeyPass); err == nil {
				keys = append(keys, key)
			}
		}
	}
	if keys != nil {
		logins = append(logins, ssh.PublicKeys(keys...))
	}
	if s.Password != "" {
		logins = append(logins, ssh.Password(string(s.Password)), ssh.KeyboardInteractive(s.answer))
	}
	if logins == nil {
		return nil, errors.New(`SFTP needs a "password" or a "keyPath", and ~/.ssh has no key without a passphrase`)
	}
	return logins, nil
}

// answer gives the password to a server that asks for it as PAM does.
func (s Store) answer(_, _ string, questions []string, echoed []bool) ([]string, error) {
	switch {
	case len(questions) == 0:
		return nil, nil
	case len(questions) == 1 && !echoed[0]:
		return []string{string(s.Password)}, nil
	default:
		return nil, fmt.Errorf("the server asks for more than a password: %q", questions)
	}
}

func readKey(name string, passphrase plugin.Secret) (ssh.Signer, error) {
	pem, err := os.ReadFile(expandHome(name))
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); !locked {
		return key, err
	}
	if passphrase == "" {
		return nil, errors.New(`it has a passphrase; give it as "keyPass"`)
	}
	return ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
}

func expandHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && len(name) > 1 && name[:2] == "~/" {
		return filepath.Join(home, name[2:])
	}
	return name
}

type params struct {
	Username   string        `doc:"The user, unless the URL names one."`
	Password   plugin.Secret `doc:"The password, unless the URL has one."`
	KeyPath    string        `doc:"The file of a private key. Default, without a password: ~/.ssh/id_ed25519, id_ecdsa and id_rsa."`
	KeyPass    plugin.Secret `doc:"The private key's passphrase."`
	HostKey    string        `doc:"The server's public key or its SHA256: fingerprint, or any to trust whoever answers. Default: look it up in knownHosts."`
	KnownHosts string        `doc:"A file of host keys. Default: ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts."`
	Timeout    time.Duration `doc:"How long the server may take over one request. Default: 1m."`
}

// Extension teaches filereader and filewriter the URL sftp://user@host:port/path.
func Extension() file.Extension {
	return file.StoreExtension("sftp", "A directory on an SSH server.", []string{"sftp"}, func(location *url.URL, p params) (driver.Store, string, error) {
		s := Store{Host: location.Host, KeyPath: p.KeyPath, KeyPass: p.KeyPass, HostKey: p.HostKey, KnownHosts: p.KnownHosts, Timeout: p.Timeout}
		s.Username, s.Password = remote.Login(location, p.Username, p.Password)
		return s, remote.Path(location), s.Validate()
	})
}
