package pgurl

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	t.Setenv("PGUSER", "env")
	t.Setenv("PGPASSWORD", "from env")
	t.Setenv("PGSSLMODE", "disable")
	t.Setenv("PGPORT", "")
	t.Setenv("PGHOST", "localhost")
	for text, want := range map[string]string{
		"postgres://u:p@db.test:1/shop":                                "u:p@db.test:1/shop map[] plain",
		"postgresql://u:a@b/c?d#e%@db.test/shop":                       "u:a@b/c?d#e%@db.test:5432/shop map[] plain",
		"postgres://u:a%40+b@[::1]:2/my%20shop?pool_max_conns=3":       "u:a@+b@::1:2/my shop map[] plain",
		"postgres://db.test/shop?user=a@b&application_name=x%20y":      "a@b:from env@db.test:5432/shop map[application_name:x y] plain",
		"postgres:///shop?host=/run/pg":                                "env:from env@/run/pg:5432/shop map[] plain",
		"host=db.test dbname=shop password='a b'":                      "env:a b@db.test:5432/shop map[] plain",
		"postgres://db.test/?dbname=s&keepalives=1&gssencmode=disable": "env:from env@db.test:5432/s map[] plain",
		"jdbc:postgresql:shop":                                         "env:from env@localhost:5432/shop map[] plain",
		"jdbc:postgresql://db.test/s?currentSchema=a&stringtype=x":     "env:from env@db.test:5432/s map[search_path:a] plain",
		"jdbc:postgresql://db.test/s?ssl=true":                         "env:from env@db.test:5432/s map[] verified",
		"jdbc:postgresql://db.test/s?ssl=true&sslmode=require":         "env:from env@db.test:5432/s map[] encrypted",
	} {
		c, err := Parse(text, "", "")
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		security := "plain"
		if c.TLSConfig != nil {
			security = map[bool]string{true: "encrypted", false: "verified"}[c.TLSConfig.InsecureSkipVerify]
		}
		if got := fmt.Sprintf("%s:%s@%s:%d/%s %v %s", c.User, c.Password, c.Host, c.Port, c.Database, c.RuntimeParams, security); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestDemandsForSafetyAreMetOrRefused(t *testing.T) {
	c, err := Parse("jdbc:postgresql://db.test/s?channelBinding=require&requireAuth=scram-sha-256", "", "")
	if err != nil || c.ChannelBinding != "require" || c.RequireAuth != "scram-sha-256" {
		t.Errorf("%+v, %v", c, err)
	}
	for _, text := range []string{"jdbc:postgresql://db.test/s?gssEncMode=require", "postgres://db.test/s?sslcrl=x", "host=db.test scram_client_key=x"} {
		if _, err := Parse(text, "", ""); err == nil || !strings.Contains(err.Error(), "not supported") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzPasswordStaysOutOfErrors(f *testing.F) {
	f.Add("@x/", "db.test:x/shop")
	f.Add("?a=b", "db.test/shop?sslmode=x")
	f.Fuzz(func(t *testing.T, tail, place string) {
		if strings.Contains(tail+place, "canary") {
			return
		}
		if _, err := Parse("postgres://u:canary"+tail+"@"+place, "", ""); err != nil && strings.Contains(err.Error(), "canary") {
			t.Error(err)
		}
	})
}
