package copyjob_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/internal/jobfile/copyjob"
)

func TestCopyChoosesPluginsAndTables(t *testing.T) {
	const pg = "postgres://app:canary-9@x/@db/shop"
	for _, c := range []struct {
		copy copyjob.Copy
		want string
	}{
		{
			copyjob.Copy{Source: "$5.csv", Target: "shop.db", Table: "orders", Reader: []string{"types.zip=text", `names=["a",1.50]`}},
			`{"name":"filereader","parameter":{"names":["a",1.50],"path":"${$}5.csv","types":{"zip":"text"}}}` +
				`{"name":"sqlitewriter","parameter":{"createTable":true,"table":"orders","url":"sqlite:shop.db","writeMode":"insert"}}`,
		},
		{
			copyjob.Copy{Source: pg, Target: "jdbc:mysql://db/shop", Table: "*", Mode: "upsert", Writer: []string{"password=canary"}},
			`{"name":"postgresqlreader","parameter":{"table":"*","url":"postgres://app:${env:SOURCE_PASSWORD}@db/shop"}}` +
				`{"name":"mysqlwriter","parameter":{"createTable":true,"password":"${env:TARGET_PASSWORD}","url":"jdbc:mysql://db/shop","writeMode":"upsert"}}`,
		},
		{
			copyjob.Copy{Source: "sqlite:a", Target: "sftp://me:canary@host/out.csv", Query: "select 1", Mode: "refresh"},
			`{"name":"sqlitereader","parameter":{"query":"select 1","url":"sqlite:a"}}` +
				`{"name":"filewriter","parameter":{"path":"sftp://me:${env:TARGET_PASSWORD}@host/out.csv","writeMode":"truncate"}}`,
		},
		{
			copyjob.Copy{Source: "host=a/b@2x.csv", Target: `C:\me@work`, Reader: []string{"names=a, b"}, Writer: []string{"partitionBy=a,b"}},
			`{"name":"filereader","parameter":{"names":["a","b"],"path":"host=a/b@2x.csv"}}` +
				`{"name":"filewriter","parameter":{"partitionBy":["a","b"],"path":"C:\\me@work"}}`,
		},
		{copyjob.Copy{Source: "a.csv", Target: "app:canary@tcp(db:3306)/shop"}, "the target looks like a connection string"},
		{copyjob.Copy{Source: "a.csv", Target: "app:canary@db/shop"}, "the target looks like a connection string"},
		{copyjob.Copy{Source: "a.csv", Target: "postgres:/db/shop"}, "the target looks like a connection string"},
		{copyjob.Copy{Source: "host=db password=canary", Target: "a.csv"}, "the source looks like a connection string"},
		{copyjob.Copy{Source: pg, Target: "a.csv"}, "name the table to read"},
		{copyjob.Copy{Source: pg, Target: pg, Query: "select 1"}, "name the table that takes"},
		{copyjob.Copy{Source: "a.csv", Target: pg, Query: "select 1"}, "a query needs a database"},
		{copyjob.Copy{Source: "a.csv", Target: "b.csv", Table: "t"}, "the table is of no use"},
		{copyjob.Copy{Source: "a.csv", Target: "b.csv", Mode: "upsert"}, "upsert needs a database"},
		{copyjob.Copy{Source: "a.csv", Target: "b.csv", Mode: "merge"}, "the mode is"},
		{copyjob.Copy{Source: "a.csv", Target: "b.csv", Reader: []string{"header"}}, "write each further key"},
	} {
		text, err := c.copy.PublicJobFile()
		if err != nil {
			if !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("%+v: got %v, want %s", c.copy, err, c.want)
			}
			continue
		}
		var file struct {
			Job struct {
				Content []struct{ Reader, Writer json.RawMessage }
			}
		}
		if err := json.Unmarshal(text, &file); err != nil {
			t.Fatal(err)
		}
		reader, _ := json.Marshal(file.Job.Content[0].Reader)
		writer, _ := json.Marshal(file.Job.Content[0].Writer)
		if diff := cmp.Diff(c.want, string(reader)+string(writer)); diff != "" {
			t.Error(diff)
		}
	}
}
