package mysqlurl

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestURLs(t *testing.T) {
	t.Setenv("MYSQL_PWD", "")
	for raw, want := range map[string]string{
		"mysql://u:p@h/db":                         "u p tcp h:3306 db 15s",
		" MariaDB://u@[::1]:7/d%20b ":              "u  tcp [::1]:7 d b 15s",
		"mysql://[::1]":                            "  tcp [::1]:3306  15s",
		"mysql://u:a@b/c?d#e:f@h:1/db":             "u a@b/c?d#e:f tcp h:1 db 15s",
		"mysql://u:a%40b@h/db":                     "u a@b tcp h:3306 db 15s",
		"mysql://u:100%@h/db?timeout=2s":           "u 100% tcp h:3306 db 2s",
		"mysql://me@corp:p@h/db":                   "me@corp p tcp h:3306 db 15s",
		"mysql://u@/db?socket=/run/my.sock":        "u  unix /run/my.sock db 15s",
		"jdbc:mysql://h/db?user=u&password=a@b+c":  "u a@b+c tcp h:3306 db 15s",
		"jdbc:mysql://h:1/db?connectTimeout=1500&": "  tcp h:1 db 1.5s",
		"jdbc:mysql://h?sessionVariables=@a=1&b=2": "  tcp h:3306  15s",
		"jdbc:mysql://h/db?useUnicode=true&characterEncoding=gbk&autoReconnect=true&serverTimezone=GMT%2B8": "  tcp h:3306 db 15s",
	} {
		a, err := Parse(raw, "", "")
		if err != nil {
			t.Errorf("%s: %v", raw, err)
			continue
		}
		c := a.Config
		if got := fmt.Sprintln(c.User, c.Passwd, c.Net, c.Addr, c.DBName, c.Timeout); got != want+"\n" {
			t.Errorf("%s: got %q, want %q", raw, got, want)
		}
	}
}

func TestWrongURLsAreExplainedWithoutThePassword(t *testing.T) {
	for raw, want := range map[string]string{
		"u:canary@tcp(h)/db":                                   "looks like",
		"mysql://u:canary@tcp(h:1)/db":                         "host or port",
		"mysql://u:canary/db":                                  "host or port",
		"jdbc:mysql:loadbalance://a,b/db":                      "looks like",
		"jdbc:mysql://a,b/db":                                  "several hosts",
		"mysql://u:canary@h/db?sslmod=required":                `"sslmod": it is unknown`,
		"jdbc:mysql://h/db?sslMod=REQUIRED":                    `"sslMod": it is unknown`,
		"jdbc:mysql://h/db?trustCertificateKeyStoreUrl=file:x": "PEM",
		"jdbc:mysql://h/db?serverRSAPublicKeyFile=key.pem":     "it is unknown",
		"mysql://h/db?password=a&canary":                       "%26",
		"mysql://u:1/canary?canary=1@h/db":                     "%3F",
		"mysql://h/db?zeroDateTimeBehavior=round":              "convertToNull",
	} {
		if _, err := Parse(raw, "", ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v, want an error with %q", raw, err, want)
		}
	}
}

func TestEachClientsWordsForTLS(t *testing.T) {
	for raw, want := range map[string]tlsMode{
		"mysql://h":                       tlsPreferred,
		"mysql://h?ssl-ca=x":              tlsVerifyCA,
		"mysql://h?tls=true":              tlsVerifyIdentity,
		"mysql://?socket=x":               tlsDisabled,
		"jdbc:mysql://h?useSSL=false":     tlsDisabled,
		"jdbc:mysql://h?useSSL=true":      tlsRequired,
		"jdbc:mysql://h?requireSSL=false": tlsPreferred,
		"jdbc:mysql://h?useSSL=true&verifyServerCertificate=true":  tlsVerifyCA,
		"jdbc:mysql://h?useSSL=false&sslMode=VERIFY_IDENTITY":      tlsVerifyIdentity,
		"jdbc:mariadb://h?useSsl=true":                             tlsVerifyIdentity,
		"jdbc:mariadb://h?useSsl=true&trustServerCertificate=true": tlsRequired,
	} {
		if a, err := Parse(raw, "", ""); err != nil || a.tls.resolve(a.Config.Net) != want {
			t.Errorf("%s: got %+v, %v; want mode %d", raw, a, err, want)
		}
	}
}

func FuzzAnEscapedPasswordSurvivesTheURL(f *testing.F) {
	f.Setenv("MYSQL_PWD", "")
	f.Add("canary-9@x/?a=%")
	f.Fuzz(func(t *testing.T, password string) {
		_, _ = Parse("mysql://"+password, "", "")
		u := url.URL{Scheme: "mysql", User: url.UserPassword("u", password), Host: "h", Path: "/db", RawQuery: "timeout=1s"}
		if a, err := Parse(u.String(), "", ""); err != nil || a.Config.Passwd != password || a.Label() != "h:3306/db" {
			t.Errorf("%s: got %+v, %v", &u, a, err)
		}
	})
}

func TestBothJDBCDriversWaysToStartASession(t *testing.T) {
	a, err := Parse("jdbc:mariadb://h?sessionVariables=a=1,b='x'&initSql=SET ROLE etl", "", "")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"SET a=1,b='x'", "SET ROLE etl"}, a.Session); diff != "" {
		t.Error(diff)
	}
}
