package storetest

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin/file/internal/formattest"
)

// KeyPassphrase locks the key that logs in to an [SSHServer].
const KeyPassphrase = "canary-9@x/"

// An SSHServer is OpenSSH, serving this machine's files to the user of this process.
type SSHServer struct {
	Addr, User string
	// KeyFile logs in, and so does LockedKeyFile with [KeyPassphrase].
	KeyFile, LockedKeyFile string
	// HostKeys are an Ed25519 and an ECDSA key.
	HostKeys []ssh.PublicKey
}

// StartSSHServer starts one, which ends with the test.
func StartSSHServer(t *testing.T) SSHServer {
	program, dir := testserver.NeedProgram(t, "sshd"), t.TempDir()
	me, err := user.Current()
	assert.NoError(t, err)
	if me.Uid == "0" { // sshd then insists on the directory that its service would have made
		assert.NoError(t, os.MkdirAll("/run/sshd", 0o755))
	}
	save := func(name string, key any, passphrase string) (string, ssh.PublicKey) {
		block, err := ssh.MarshalPrivateKey(key, "")
		if passphrase != "" {
			block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
		}
		assert.NoError(t, err)
		signer, err := ssh.NewSignerFromKey(key)
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
		return filepath.Join(dir, name), signer.PublicKey()
	}
	_, login, _ := ed25519.GenerateKey(nil)
	_, first, _ := ed25519.GenerateKey(nil)
	second, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	assert.NoError(t, err)

	s := SSHServer{User: me.Username, HostKeys: make([]ssh.PublicKey, 2)}
	var authorized ssh.PublicKey
	s.KeyFile, authorized = save("login", login, "")
	s.LockedKeyFile, _ = save("locked", login, KeyPassphrase)
	_, s.HostKeys[0] = save("host1", first, "")
	_, s.HostKeys[1] = save("host2", second, "")
	settings := formattest.Save(t, "sshd_config", fmt.Sprintf(`HostKey %[1]s/host1
HostKey %[1]s/host2
AuthorizedKeysFile %s
AuthenticationMethods publickey
PidFile none
StrictModes no
DisableForwarding yes
MaxStartups 100
Subsystem sftp internal-sftp
ForceCommand internal-sftp
`, dir, formattest.Save(t, "authorized_keys", string(ssh.MarshalAuthorizedKey(authorized)))))
	s.Addr = testserver.Run(t, testserver.Program{Command: func(_ string, port int) (*exec.Cmd, error) {
		return exec.Command(program, "-D", "-e", "-f", settings, "-o", fmt.Sprint("ListenAddress=127.0.0.1:", port)), nil
	}}).Addr
	return s
}
