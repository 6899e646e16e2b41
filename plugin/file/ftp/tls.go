package ftp

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"

	"github.com/sluice-etl/sluice/plugin"
)

// implicitPort is where a server speaks TLS from its first byte.
const implicitPort = "990"

type tlsParams struct {
	CAFile         string `param:"caFile" doc:"For ftps: a PEM file of the certificates to trust. Default: the system's."`
	AnyCertificate bool   `doc:"For ftps: trust whoever answers."`
}

// config returns nil unless the connection is to be secure.
func (p tlsParams) config(secure bool) (*tls.Config, error) {
	switch {
	case !secure && p != tlsParams{}:
		return nil, plugin.BadParam("caFile", "it and anyCertificate are for ftps, and ftp sends everything in the clear")
	case !secure:
		return nil, nil
	case p.CAFile == "":
		return &tls.Config{InsecureSkipVerify: p.AnyCertificate}, nil
	}
	pem, err := os.ReadFile(p.CAFile)
	if err != nil {
		return nil, plugin.BadParam("caFile", "%w", err)
	}
	trusted := x509.NewCertPool()
	if !trusted.AppendCertsFromPEM(pem) {
		return nil, plugin.BadParam("caFile", "%s holds no certificate in PEM form", p.CAFile)
	}
	return &tls.Config{RootCAs: trusted, InsecureSkipVerify: p.AnyCertificate}, nil
}

// A secureTransfer is a data connection under TLS.
type secureTransfer struct{ *tls.Conn }

// Close waits for the server's end. A socket that is closed over unread bytes, such as the
// tickets of TLS 1.3, is reset, and the end of an upload is lost. Whether all went well is
// for the server's reply to say.
func (t secureTransfer) Close() error {
	if t.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, t.Conn)
	}
	_ = t.Conn.Close()
	return nil
}
