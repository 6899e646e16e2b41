package ftp

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
	"github.com/sluice-etl/sluice/plugin/file/sftp"
)

type serverParams struct {
	Protocol       string        `param:"protocol,required" doc:"ftp, ftps or sftp."`
	Host           string        `param:"host,required" doc:"The server's name or address."`
	Port           uint16        `doc:"Default: 21 for ftp and ftps, and 22 for sftp."`
	Username       string        `param:"username,required" doc:"The user."`
	Password       plugin.Secret `example:"\"\"" doc:"The password."`
	Timeout        int           `doc:"How long the server may be silent, in milliseconds. Default: 60000."`
	ConnectPattern string        `doc:"Ignored: transfers are always passive."`
	tlsParams

	UseKey     bool          `doc:"For sftp: log in with a private key, and not with the password."`
	KeyPath    string        `doc:"For sftp: the file of the private key. Default: ~/.ssh/id_ed25519, id_ecdsa and id_rsa."`
	KeyPass    plugin.Secret `doc:"For sftp: the private key's passphrase."`
	HostKey    string        `doc:"For sftp: the server's public key or its SHA256: fingerprint, or any to trust whoever answers, as DataX does. Default: look it up in knownHosts."`
	KnownHosts string        `doc:"For sftp: a file of host keys. Default: ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts."`
}

func (p serverParams) store() (driver.Store, error) {
	timeout := time.Duration(p.Timeout) * time.Millisecond
	switch protocol := strings.ToLower(p.Protocol); protocol {
	case "ftp", "ftps":
		s := Store{Host: remote.Address(p.Host, cmp.Or(int(p.Port), 21)), Username: p.Username, Password: p.Password, Timeout: timeout}
		var err error
		s.TLS, err = p.config(protocol == "ftps")
		return s, errors.Join(err, s.validate())
	case "sftp":
		s := sftp.Store{
			Host: remote.Address(p.Host, cmp.Or(int(p.Port), 22)), Username: p.Username, Password: p.Password,
			HostKey: p.HostKey, KnownHosts: p.KnownHosts, Timeout: timeout,
		}
		// Addax's jobs name a key even where they do not use it.
		if p.UseKey || p.Password == "" {
			s.Password, s.KeyPath, s.KeyPass = "", p.KeyPath, p.KeyPass
		}
		return s, s.Validate()
	default:
		return nil, plugin.BadParam("protocol", "unknown protocol %q; use ftp, ftps or sftp", p.Protocol)
	}
}

// Factories returns DataX's ftpreader and ftpwriter. They know the compressions of extensions.
func Factories(extensions ...file.Extension) []plugin.Factory {
	type readerParams struct {
		serverParams
		Path              []string `param:"path,required" doc:"Files, directories or globs."`
		MaxTraversalLevel uint16   `doc:"How many directories deep a file may lie. Default: 100."`
		file.DataXReaderParams
	}
	type writerParams struct {
		serverParams
		Path     string `param:"path,required" doc:"The directory."`
		FileName string `param:"fileName,required" doc:"Starts the names of the files, which go on with __ and a UUID."`
		Suffix   string `doc:"Ends the names of the files."`
		file.DataXWriterParams
	}
	return []plugin.Factory{
		plugin.ReaderFactory("ftpreader", "Reads text files from an FTP or SFTP server, with DataX's defaults.", func(p readerParams) (plugin.Reader[plugin.Record], error) {
			config, err := p.Config(extensions...)
			store, storeErr := p.store()
			config.Store, config.Paths, config.MaxDepth = store, p.Path, int(p.MaxTraversalLevel)
			return file.NewReader(config), errors.Join(err, storeErr)
		}),
		plugin.WriterFactory("ftpwriter", "Writes text files to an FTP or SFTP server, with DataX's defaults.", func(p writerParams) (plugin.Writer[plugin.Record], error) {
			config, err := p.Config(extensions...)
			store, storeErr := p.store()
			config.Store, config.Path, config.Naming.Prefix, config.Naming.Suffix = store, p.Path, p.FileName, p.Suffix
			return file.NewWriter(config), errors.Join(err, storeErr)
		}),
	}
}
