package redact

import "testing"

func TestPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:canary-9@x/@db:5432/shop":          "postgres://app:X@db:5432/shop",
		"postgres://app:p%40ss@db/shop?sslmode=require":    "postgres://app:X@db/shop?sslmode=require",
		"postgres://app:pw@db/shop?application_name=a@b":   "postgres://app:X@db/shop?application_name=a@b",
		"postgres://app:a?b=c@db/shop":                     "postgres://app:X@db/shop",
		"postgres://app:12/34@db/shop":                     "postgres://app:X@db/shop",
		"postgres://me@corp:pw@db/shop":                    "postgres://me@corp:X@db/shop",
		"postgres://db:5432/shop?user=me@corp":             "postgres://db:5432/shop?user=me@corp",
		"postgres://me@db:5432/shop":                       "postgres://me@db:5432/shop",
		"jdbc:mysql://db:3306/shop?user=a&password=p@s&x=": "jdbc:mysql://db:3306/shop?user=a&password=X&x=",
		"jdbc:sqlserver://db;user=sa;Password=s3cret;a=b":  "jdbc:sqlserver://db;user=sa;Password=X;a=b",
		"host=db password='a b' dbname=shop":               "host=db password=X dbname=shop",
		"app:secret@tcp(db:3306)/shop":                     "app:X@tcp(db:3306)/shop",
		"s3://bucket/day=1/a@b.csv":                        "s3://bucket/day=1/a@b.csv",
		"sqlite:/srv/me@corp/shop.db":                      "sqlite:/srv/me@corp/shop.db",
		`C:\data\me@corp.csv`:                              `C:\data\me@corp.csv`,
	} {
		if got := Passwords(text, "X"); got != want {
			t.Errorf("Passwords(%q) = %q, want %q", text, got, want)
		}
	}
}
