package mysqlurl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A tlsMode is a value of the mysql client's --ssl-mode.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisabled
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// tlsOptions holds what a URL says of TLS, in the words of the mysql client, of the two
// JDBC drivers or of the Go driver.
type tlsOptions struct {
	mode          tlsMode
	ca, cert, key string
	minVersion    uint16

	// The older JDBC switches, which a mode overrides.
	on, off, verify, trust bool
	// verifiesByDefault says that "on" means verification, as in MariaDB's JDBC driver.
	verifiesByDefault bool
}

func (o *tlsOptions) set(name, value string) (err error) {
	switch name {
	case "sslmode", "tls":
		o.mode, err = parseTLSMode(value)
	case "sslca", "serversslcert":
		o.ca = value
	case "sslcert":
		o.cert = value
	case "sslkey":
		o.key = value
	case "usessl", "ssl":
		var on bool
		on, err = parseBool(value)
		o.on, o.off = o.on || on, !on
	case "requiressl":
		var on bool
		on, err = parseBool(value)
		o.on = o.on || on
	case "verifyservercertificate":
		o.verify, err = parseBool(value)
	case "trustservercertificate":
		o.trust, err = parseBool(value)
	case "enabledtlsprotocols", "tlsversions", "tlsversion", "enabledsslprotocolsuites":
		if value == "TLSv1.3" { // anything older than 1.2 is refused anyway
			o.minVersion = tls.VersionTLS13
		}
	case "trustcertificatekeystoreurl", "clientcertificatekeystoreurl", "truststore", "keystore":
		return errors.New("a Java key store cannot be read; export it to PEM files, and name them with ssl-ca, ssl-cert and ssl-key")
	default:
		return errUnknownParam
	}
	return err
}

func parseTLSMode(value string) (tlsMode, error) {
	switch strings.ToLower(strings.ReplaceAll(value, "-", "_")) {
	case "disabled", "disable", "false":
		return tlsDisabled, nil
	case "preferred":
		return tlsPreferred, nil
	case "required", "require", "trust", "skip_verify":
		return tlsRequired, nil
	case "verify_ca":
		return tlsVerifyCA, nil
	case "verify_identity", "verify_full", "true":
		return tlsVerifyIdentity, nil
	default:
		return tlsUnset, errors.New("it must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
}

// resolve returns the mode that the options amount to.
func (o *tlsOptions) resolve(network string) tlsMode {
	switch {
	case o.mode != tlsUnset:
		return o.mode
	case o.off:
		return tlsDisabled
	case o.on && o.verifiesByDefault && !o.trust:
		return tlsVerifyIdentity
	case o.verify || o.ca != "":
		return tlsVerifyCA
	case o.on:
		return tlsRequired
	case network == "unix":
		return tlsDisabled
	default:
		return tlsPreferred
	}
}

// apply reads the files that the options name, and sets up c.
func (o *tlsOptions) apply(c *mysql.Config) error {
	mode := o.resolve(c.Net)
	if c.AllowCleartextPasswords && mode == tlsPreferred {
		mode = tlsRequired // never fall back to sending the password in the open
	}
	if mode == tlsDisabled {
		return nil
	}
	config := &tls.Config{InsecureSkipVerify: mode != tlsVerifyIdentity, MinVersion: o.minVersion}
	c.TLS, c.AllowFallbackToPlaintext = config, mode == tlsPreferred
	if o.ca != "" {
		pem, err := os.ReadFile(o.ca)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s holds no PEM certificate", o.ca)
		}
	}
	if o.cert != "" || o.key != "" {
		pair, err := tls.LoadX509KeyPair(cmp.Or(o.cert, o.key), cmp.Or(o.key, o.cert))
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if mode == tlsVerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return nil
}

// verifyChain checks who signed a server's certificate, but not whose it is.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err
}
