// Package ftp keeps the files of package file on an FTP server, and has DataX's ftpreader
// and ftpwriter, which also speak SFTP.
//
// Transfers are passive and binary, and one counts only once the server has confirmed it.
// Passwords and data travel in the clear unless [Store.TLS] is set.
package ftp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// Store is an FTP server as a [driver.Store]. A relative name starts in the user's directory.
// Each open file takes a connection of its own.
type Store struct {
	// Host is a name or an address, with a port unless that is 21.
	Host string
	// Username is the login's. Empty means "anonymous".
	Username string
	Password plugin.Secret
	// TLS, if set, encrypts the login and every transfer, and refuses a server that cannot.
	// The zero config trusts the system's authorities. TLS starts at once on port 990, and
	// on any other by AUTH TLS.
	TLS *tls.Config
	// Timeout is how long the server may be silent. Zero means a minute.
	Timeout time.Duration
}

// Connect implements [driver.Store].
func (s Store) Connect(ctx context.Context) (driver.Volume, error) {
	if err := s.validate(); err != nil {
		return driver.Volume{}, err
	}
	if s.Username == "" {
		s.Username, s.Password = "anonymous", cmp.Or(s.Password, "anonymous")
	}
	scheme := "ftp"
	s.Timeout = cmp.Or(s.Timeout, remote.DefaultTimeout)
	if s.TLS != nil {
		s.TLS, scheme = s.TLS.Clone(), "ftps"
		host, _, _ := net.SplitHostPort(remote.Address(s.Host, 21))
		s.TLS.ServerName = cmp.Or(s.TLS.ServerName, host)
	}
	p := &pool{store: s}
	if err := p.do(ctx, func(*session) error { return nil }); err != nil {
		return driver.Volume{}, err
	}
	return driver.Volume{
		Prefix: scheme + "://" + s.Host + "/",
		Stat:   p.stat, List: p.list, Open: p.open,
		Create: p.create, Rename: p.rename, Remove: p.remove, RemoveAll: p.removeAll, Close: p.close,
	}, nil
}

func (s Store) validate() error {
	var faults []error
	if s.Host == "" {
		faults = append(faults, plugin.BadParam("host", "the server is not named"))
	}
	if s.Timeout < 0 {
		faults = append(faults, plugin.BadParam("timeout", "it cannot be negative"))
	}
	return errors.Join(faults...)
}

type params struct {
	Username string        `doc:"The user, unless the URL names one. Default: anonymous."`
	Password plugin.Secret `doc:"The password, unless the URL has one."`
	tlsParams
	Timeout time.Duration `doc:"How long the server may be silent. Default: 1m."`
}

// Extension teaches filereader and filewriter the URLs ftp://user@host:port/path and,
// for FTP over TLS, ftps://user@host:port/path.
func Extension() file.Extension {
	return file.StoreExtension("ftp", "A directory on an FTP or FTPS server.", []string{"ftp", "ftps"}, func(location *url.URL, p params) (driver.Store, string, error) {
		s := Store{Host: location.Host, Timeout: p.Timeout}
		s.Username, s.Password = remote.Login(location, p.Username, p.Password)
		var err error
		s.TLS, err = p.config(location.Scheme == "ftps")
		return s, remote.Path(location), errors.Join(err, s.validate())
	})
}
