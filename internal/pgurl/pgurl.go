// Package pgurl reads the ways in which people name a PostgreSQL database.
package pgurl

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ConnectTimeout bounds connecting, unless the URL does.
const ConnectTimeout = 15 * time.Second

var errForm = errors.New("the PostgreSQL URL is not of the form postgres://user:password@host:5432/database?name=value")

// Parse reads a URL, a JDBC URL or libpq's "host=... dbname=...". user and password, unless
// empty, replace those in it. What is still missing comes from where libpq finds it: the
// PG variables, the service file and the password file. No error holds any of the text.
func Parse(text, user, password string) (*pgx.ConnConfig, error) {
	text = strings.TrimSpace(text)
	if keyword, _, ok := strings.Cut(text, "="); ok && !strings.Contains(keyword, ":") {
		if user != "" {
			text += " user='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(user) + "'"
		}
		return parse(text, password)
	}

	text, jdbc := cutPrefixAnyCase(text, "jdbc:")
	scheme, rest, _ := strings.Cut(text, ":")
	if !strings.EqualFold(scheme, "postgres") && !strings.EqualFold(scheme, "postgresql") {
		return nil, errForm
	}
	rest, hasHost := strings.CutPrefix(rest, "//")
	if !hasHost {
		rest = "/" + strings.TrimPrefix(rest, "/")
	}

	// A password may hold "@", "/" or "#" as people type it, so the login ends at the last
	// "@" before the parameters.
	var query, login string
	if at := regexp.MustCompile(`\?(\w+=|$)`).FindStringIndex(rest); at != nil {
		rest, query = rest[:at[0]], rest[at[0]+1:]
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		login, rest = rest[:at], rest[at+1:]
	}
	params := map[string]string{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if jdbc {
			value = strings.ReplaceAll(value, "+", " ")
		}
		params[name] = unescape(value)
	}
	if jdbc {
		params = fromJDBC(params)
	}
	loginUser, loginPassword, _ := strings.Cut(login, ":")
	params["user"] = cmp.Or(user, params["user"], unescape(loginUser))
	password = cmp.Or(password, params["password"], unescape(loginPassword))
	delete(params, "password")

	values := url.Values{}
	for name, value := range params {
		if value != "" {
			values.Set(name, value)
		}
	}
	hosts, _, _ := strings.Cut(rest, "/")
	if !regexp.MustCompile(`^((\[[^\]]*\]|[^:,]*)(:\d*)?(,|$))*$`).MatchString(hosts) {
		return nil, errForm
	}
	return parse("postgres://"+rest+"?"+strings.ReplaceAll(values.Encode(), "+", "%20"), password)
}

func parse(text, password string) (*pgx.ConnConfig, error) {
	pool, err := pgxpool.ParseConfig(text) // which also takes the pool_ parameters out
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok && !strings.Contains(text, "password") {
		bad.ConnString = "the PostgreSQL URL"
		return nil, errors.New(bad.Error())
	} else if err != nil {
		return nil, errForm
	}
	config := pool.ConnConfig
	if err := dropLibpqs(config.RuntimeParams); err != nil {
		return nil, err
	}
	config.Password = cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, ConnectTimeout)
	return config, nil
}

// dropLibpqs removes the parameters of libpq that pgx would send to the server as settings.
// It fails for one that says which server is reached, or how safely.
func dropLibpqs(params map[string]string) error {
	if params["gssencmode"] != "require" {
		delete(params, "gssencmode")
	}
	for name := range strings.FieldsSeq(`fallback_application_name keepalives keepalives_idle keepalives_interval keepalives_count
		sslcompression gsslib gssdelegation load_balance_hosts sslkeylogfile`) {
		delete(params, name)
	}
	for name := range strings.FieldsSeq(`gssencmode hostaddr requirepeer sslcrl sslcrldir ssl_min_protocol_version ssl_max_protocol_version
		scram_client_key scram_server_key oauth_issuer oauth_client_id oauth_client_secret oauth_scope`) {
		if _, given := params[name]; given {
			return errors.New("the PostgreSQL URL's parameter " + name + " is not supported; connect without it")
		}
	}
	return nil
}

// fromJDBC returns libpq's parameters for those of the JDBC driver that have a meaning here.
func fromJDBC(jdbc map[string]string) map[string]string {
	params := map[string]string{
		"channel_binding":  jdbc["channelBinding"],
		"require_auth":     jdbc["requireAuth"],
		"gssencmode":       strings.ToLower(jdbc["gssEncMode"]),
		"sslnegotiation":   jdbc["sslNegotiation"],
		"search_path":      jdbc["currentSchema"],
		"application_name": jdbc["ApplicationName"],
		"connect_timeout":  cmp.Or(jdbc["connectTimeout"], jdbc["loginTimeout"]),
		"target_session_attrs": map[string]string{
			"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
			"preferSecondary": "prefer-standby", "preferSlave": "prefer-standby",
		}[jdbc["targetServerType"]],
	}
	for _, name := range []string{"user", "password", "options", "sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword"} {
		params[name] = jdbc[name]
	}
	if ssl, given := jdbc["ssl"]; given && (ssl == "" || strings.EqualFold(ssl, "true")) {
		params["sslmode"] = cmp.Or(params["sslmode"], "verify-full")
	}
	if strings.HasPrefix(params["sslmode"], "verify") && strings.HasSuffix(jdbc["sslfactory"], ".NonValidatingFactory") {
		params["sslmode"] = "require"
	}
	return params
}

// unescape decodes percent signs, unless they are not an encoding.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func cutPrefixAnyCase(text, prefix string) (string, bool) {
	if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
		return text[len(prefix):], true
	}
	return text, false
}
