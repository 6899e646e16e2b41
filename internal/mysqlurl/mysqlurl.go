// Package mysqlurl reads the ways in which people name a MySQL or MariaDB database.
package mysqlurl

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// An Address is what a URL says.
type Address struct {
	Config *mysql.Config
	// Session holds the statements that each session starts with.
	Session []string
	// ZeroAsNull reads the date 0000-00-00 as NULL.
	ZeroAsNull bool

	tls tlsOptions
}

const (
	defaultPort    = "3306"
	connectTimeout = 15 * time.Second
	// largestPacket is the protocol's limit. The server's own is checked row by row.
	largestPacket = 1 << 30
)

var errURL = errors.New("a MySQL URL looks like mysql://user:password@host:3306/database or jdbc:mysql://host:3306/database")

// Parse reads a URL, or a JDBC one. user and password, unless empty, replace those in it, and
// the variable MYSQL_PWD stands in for a missing password. No error quotes a part of the URL
// that could belong to one.
func Parse(raw, user, password string) (*Address, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(raw), "://")
	scheme, jdbc := strings.CutPrefix(strings.ToLower(scheme), "jdbc:")
	if scheme != "mysql" && scheme != "mariadb" {
		return nil, errURL
	}
	a := &Address{Config: mysql.NewConfig(), ZeroAsNull: jdbc}
	c := a.Config
	c.Net, c.Timeout, c.MaxAllowedPacket, c.MultiStatements, c.Logger = "tcp", connectTimeout, largestPacket, true, new(mysql.NopLogger)

	account, rest := cutAccount(rest)
	name, secret, _ := strings.Cut(account, ":")
	rest, query, _ := strings.Cut(rest, "?")
	server, database, _ := strings.Cut(rest, "/")
	c.User, c.Passwd, c.DBName = unescape(name), unescape(secret), unescape(database)

	var err error
	if c.Addr, err = hostAndPort(server); err != nil {
		return nil, err
	}
	afterPassword := false // an unescaped "&" makes its tail look like parameters
	for param := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(param, "=")
		err := a.set(strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(name)), unescape(value))
		switch {
		case err == nil, param == "":
		case errors.Is(err, errUnknownParam) && jdbc && !securityParam(name):
			// Connector/J has some two hundred, which tune Connector/J.
		case afterPassword || strings.Contains(param, "@"):
			return nil, errors.New(`a parameter of the URL is wrong; in a password, write "&" as %26 and "?" as %3F`)
		default:
			return nil, fmt.Errorf("the URL's parameter %q: %w", name, err)
		}
		afterPassword = afterPassword || strings.EqualFold(name, "password")
	}
	a.tls.verifiesByDefault = jdbc && scheme == "mariadb"
	c.User, c.Passwd = cmp.Or(user, c.User), cmp.Or(password, c.Passwd, os.Getenv("MYSQL_PWD"))
	return a, nil
}

// OpenDB returns a pool for the address. It reads the files for TLS, and does not connect.
func (a *Address) OpenDB() (*sql.DB, error) {
	if err := a.tls.apply(a.Config); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(a.Config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// cutAccount splits "user:password@" off the rest of a URL. People paste passwords without
// escaping them, so it ends at the last "@" that is not in a parameter's value.
func cutAccount(s string) (account, rest string) {
	end := len(s)
	params := regexp.MustCompile(`(^|@)(\[[^]@]*\]|[^@/:?]*)(:\d+)?(/[^@/?]*)?\?[\w-]+=`).FindStringIndex(s)
	if params != nil {
		end = params[1]
	}
	at := strings.LastIndexByte(s[:end], '@')
	return s[:max(at, 0)], s[at+1:]
}

// unescape undoes percent-encoding, and takes text that cannot be such as it is.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

func hostAndPort(server string) (string, error) {
	if strings.Contains(server, ",") {
		return "", errors.New("the URL names several hosts; name one, or for a reader list several URLs to be tried in order")
	}
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		host, port, err = net.SplitHostPort(server + ":")
	}
	port = cmp.Or(port, defaultPort)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.ContainsAny(host, "() ") {
		return "", fmt.Errorf("the URL's host or port is wrong: %w", errURL)
	}
	return net.JoinHostPort(cmp.Or(host, "localhost"), port), nil
}

var errUnknownParam = errors.New("it is unknown; there are ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, connectTimeout, " +
	"socketTimeout, useCompression, sessionVariables, zeroDateTimeBehavior and allowCleartextPasswords")

// securityParam reports whether ignoring a parameter could weaken a connection.
func securityParam(name string) bool {
	return regexp.MustCompile(`(?i)ssl|tls|cert|keystore|truststore|proxy|publickey`).MatchString(name)
}

// set applies a parameter, whose name is in lower case and has no hyphens.
func (a *Address) set(name, value string) (err error) {
	c := a.Config
	switch name {
	case "user":
		c.User = value
	case "password":
		c.Passwd = value
	case "socket", "localsocket":
		c.Net, c.Addr = "unix", value
	case "connecttimeout", "timeout":
		c.Timeout, err = parseTimeout(value)
	case "sockettimeout":
		c.ReadTimeout, err = parseTimeout(value)
		c.WriteTimeout = c.ReadTimeout
	case "usecompression", "compress":
		var on bool
		if on, err = parseBool(value); err == nil {
			err = c.Apply(mysql.EnableCompression(on))
		}
	case "allowcleartextpasswords":
		c.AllowCleartextPasswords, err = parseBool(value)
	case "sessionvariables":
		if value != "" {
			a.Session = append(a.Session, "SET "+value)
		}
	case "initsql":
		a.Session = append(a.Session, value)
	case "zerodatetimebehavior":
		behavior := strings.ToLower(strings.ReplaceAll(value, "_", ""))
		if a.ZeroAsNull = behavior == "converttonull"; !a.ZeroAsNull && behavior != "exception" {
			return errors.New("it must be convertToNull or exception")
		}
	case "charset", "characterencoding", "useunicode", "parsetime", "loc", "servertimezone", "allowpublickeyretrieval":
		// These tell other clients how to hand over values, which here are always exact.
	default:
		return a.tls.set(name, value)
	}
	return err
}

// parseTimeout reads milliseconds, as JDBC has them, or a duration such as "5s".
func parseTimeout(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil {
		d, err = time.ParseDuration(value + "ms")
	}
	if err != nil || d < 0 {
		return 0, errors.New(`it must be milliseconds, or a duration such as "5s"`)
	}
	return d, nil
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	default:
		return false, errors.New("it must be true or false")
	}
}

// Label names the database for people.
func (a *Address) Label() string { return a.Config.Addr + "/" + a.Config.DBName }
