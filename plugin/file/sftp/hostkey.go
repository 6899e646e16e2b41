package sftp

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// An untrustedKey is a host key that is not the expected one.
type untrustedKey struct {
	key ssh.PublicKey
	// others says that the server may yet have a trusted key of another type.
	others bool
	reason string
}

func (e *untrustedKey) Error() string {
	return fmt.Sprintf("the server's host key, %s %s, %s", e.key.Type(), fingerprint(e.key), e.reason)
}

// fingerprint is that of the key itself, also where a certificate carries it.
func fingerprint(key ssh.PublicKey) string {
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	return ssh.FingerprintSHA256(key)
}

// fingerprintOf returns the fingerprint that hostKey is or has.
func fingerprintOf(hostKey string) (string, error) {
	if hostKey = strings.TrimSpace(hostKey); hostKey == "" || hostKey == AnyHostKey || strings.HasPrefix(hostKey, "SHA256:") {
		return strings.TrimRight(hostKey, "="), nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(hostKey))
	if err != nil {
		return "", errors.New(`it must be a public key, such as "ssh-ed25519 AAAA...", or a fingerprint, such as "SHA256:..."`)
	}
	return fingerprint(key), nil
}

func (s Store) hostKeyCheck() (ssh.HostKeyCallback, error) {
	if want, _ := fingerprintOf(s.HostKey); want != "" {
		return func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if want == AnyHostKey || fingerprint(key) == want {
				return nil
			}
			return &untrustedKey{key, true, `is not the one in "hostKey": the key has changed, or another machine has answered`}
		}, nil
	}
	files := []string{expandHome(s.KnownHosts)}
	if s.KnownHosts == "" {
		files = slices.DeleteFunc([]string{expandHome("~/.ssh/known_hosts"), "/etc/ssh/ssh_known_hosts"}, func(name string) bool {
			_, err := os.Stat(name)
			return err != nil
		})
	}
	known, err := knownhosts.New(files...)
	if err != nil {
		return nil, fmt.Errorf("reading the known hosts: %w", err)
	}
	return func(host string, address net.Addr, key ssh.PublicKey) error {
		err := known(host, address, key)
		mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
		switch _, isCertificate := key.(*ssh.Certificate); {
		case err == nil:
			return nil
		case !ok:
			return &untrustedKey{key, isCertificate, fmt.Sprintf("is not trusted: %v", err)}
		case len(mismatch.Want) == 0:
			return &untrustedKey{key, false, fmt.Sprintf(`is unknown; if it is the right one, add it to known_hosts or set "hostKey": %q`, fingerprint(key))}
		default:
			want := mismatch.Want[0]
			return &untrustedKey{key, true, fmt.Sprintf("is not the one at %s line %d: the key has changed, or another machine has answered", want.Filename, want.Line)}
		}
	}, nil
}

// hostKeyAlgorithms lists first the type that OpenSSH prefers, and so has most likely recorded.
func hostKeyAlgorithms() []string {
	rest := slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(name string) bool { return name == ssh.KeyAlgoED25519 })
	return slices.Concat([]string{ssh.KeyAlgoED25519}, rest, []string{ssh.KeyAlgoRSA})
}

// without returns the algorithms that do not use keys of keyType.
func without(algorithms []string, keyType string) []string {
	rsa := strings.NewReplacer(ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSA)
	return slices.DeleteFunc(slices.Clone(algorithms), func(name string) bool { return rsa.Replace(name) == keyType })
}
