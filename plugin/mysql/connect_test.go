package mysql_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

var conformance = plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "name", Kind: plugin.KindText}}

func numbered(i int) plugin.Record {
	return plugin.NewRecord(conformance, plugin.Int(int64(i)), plugin.Text(fmt.Sprint("n", i)))
}

func stored(t *testing.T, d *db) (recs []plugin.Record) {
	for _, row := range d.Rows(t, "select id, name from t") {
		id, _ := plugin.Parse(plugin.KindInt, []byte(row[0]))
		recs = append(recs, plugin.NewRecord(conformance, id, plugin.Text(row[1])))
	}
	return recs
}

func TestReaderConforms(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{Unordered: true, New: func(t *testing.T, n int) (reader, []plugin.Record) {
			d.Exec(t, "drop table if exists t", "create table t (id int primary key, name text)")
			series(t, d, "t", "i, concat('n', i)", n)
			return mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "t", SplitKey: "id"}), stored(t, d)
		}})
	})
}

func TestWriterConforms(t *testing.T) {
	conforms := func(t *testing.T, d *db, mode database.Mode, engine string) {
		plugintest.TestWriter(t, plugintest.WriterHarness[plugin.Record]{
			Record: numbered, Key: []string{"id"}, Bad: func(i int) plugin.Record { return numbered(-1 - i) },
			New: func(t *testing.T) (writer, func() []plugin.Record) {
				d.Exec(t, "drop table if exists t", "create table t (id int primary key check (id >= 0), name text) engine = "+engine)
				return writing(d.URL, "t", mode), func() []plugin.Record { return stored(t, d) }
			},
		})
	}
	onPaths(t, func(t *testing.T, d *db) { conforms(t, d, database.Insert, "InnoDB") })
	d := newDatabase(t, testserver.MariaDB, true)
	t.Run("upsert", func(t *testing.T) { conforms(t, d, database.Upsert, "InnoDB") })
	t.Run("refresh", func(t *testing.T) { conforms(t, d, database.Refresh, "InnoDB") })
	t.Run("no transactions", func(t *testing.T) { conforms(t, d, database.Insert, "Aria") })
}

func TestAHostsPoolWorksWhateverItsOptionsAndIsLeftAsItWas(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		want := everyType(t, d)
		pool, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?parseTime=true&loc=America%%2FChicago&tinyInt1IsBool=true"+
			"&charset=latin1&interpolateParams=true&clientFoundRows=true&autocommit=0", testserver.User, testserver.Password, d.Server.Addr, d.Name))
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		pool.SetMaxOpenConns(2)
		const settings = "select @@sql_mode, @@time_zone, @@character_set_client, @@net_write_timeout, @@autocommit"
		before := testserver.Rows(t, pool, settings)

		run(t, job{
			Reader: mysql.NewReader(mysql.ReaderConfig{Pool: pool, Table: "src"}),
			Writer: mysql.NewWriter(mysql.WriterConfig{Pool: pool, Table: "dst", CreateTable: true}),
		})
		assert.Equal(t, read(t, from(d, "dst")), want)
		const all = "select * from src order by id"
		assert.Equal(t, read(t, mysql.NewReader(mysql.ReaderConfig{Pool: pool, Query: all})), read(t, query(d, all)))
		assert.Equal(t, testserver.Rows(t, pool, settings), before)
		assert.Equal(t, pool.Stats().InUse, 0)
	})
}

func TestURLParametersReachTheSession(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		t.Setenv("MYSQL_PWD", testserver.Password)
		url := d.JDBC() + "?user=" + testserver.User + "&useCompression=true&sessionVariables=lock_wait_timeout=7,time_zone='%2B08:00'"
		d.Exec(t, "create table t (ts timestamp null)", "set time_zone = '+08:00'; insert into t values ('2024-03-05 10:00:00')")
		assert.Equal(t, read(t, mysql.NewReader(mysql.ReaderConfig{URL: url, Query: "select concat(@@lock_wait_timeout), ts from t"})),
			[]string{"text 7|instant 2024-03-05T02:00:00Z"})

		assert.Equal(t, read(t, mysql.NewReader(mysql.ReaderConfig{URL: url, Query: "show status like 'Compression'"})), []string{"text Compression|text ON"})
	})
}

func TestAPortThatNeverAnswersTimesOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	source := mysql.NewReader(mysql.ReaderConfig{URL: "mysql://u@" + silent.Addr().String() + "/db?connectTimeout=50", Table: "t"})
	sqltest.Fail(t, job{Reader: source, Writer: stream.Discard[plugin.Record](), Retry: container.Retry{Attempts: 1}}, "within 50ms")
}

// certificate writes a self-signed certificate for a host, with its key, and returns the file.
func certificate(t *testing.T, host string) string {
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	path := filepath.Join(t.TempDir(), host+".pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	if err := errors.Join(keyErr, certErr, privateErr, os.WriteFile(path, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTLSModes(t *testing.T) {
	server, client := certificate(t, "localhost"), certificate(t, "client")
	d := testserver.Dedicated(t, testserver.MariaDB, "--ssl-cert="+server, "--ssl-key="+server, "--ssl-ca="+client).NewDatabase(t)
	demanding := newUser(t, d, "select on "+d.Name+".*")
	d.Exec(t, "alter user u"+d.Name+" require x509")
	named := d.URLAt(fmt.Sprint("localhost:", d.Server.Port))
	plain := newDatabase(t, testserver.MariaDB, true).URL
	for url, want := range map[string]string{
		d.URL:                                                "TLS",
		d.URL + "?ssl-mode=DISABLED":                         "plain",
		d.URL + "?ssl-mode=REQUIRED":                         "TLS",
		d.URL + "?ssl-ca=" + server:                          "TLS",
		d.URL + "?ssl-ca=" + client:                          "unknown authority",
		d.URL + "?ssl-mode=VERIFY_CA":                        "certificate",
		d.URL + "?ssl-mode=VERIFY_IDENTITY&ssl-ca=" + server: "127.0.0.1",
		named + "?ssl-mode=VERIFY_IDENTITY&ssl-ca=" + server: "TLS",
		d.URL + "?ssl-ca=" + server + ".missing":             "ssl-ca",
		demanding:                                            "Access denied",
		demanding + "?ssl-cert=" + client:                    "TLS",
		plain:                                                "plain",
		plain + "?ssl-mode=REQUIRED":                         "does not support",
		plain + "?allowCleartextPasswords=true":              "does not support",
	} {
		sink := stream.NewCollector[plugin.Record]()
		_, err := job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: url, Query: "show status like 'Ssl_version'"}), Writer: sink}.Run(t.Context())
		got := "plain"
		if err == nil && strings.HasPrefix(sink.Records()[0].Get(1).String(), "TLS") {
			got = "TLS"
		}
		if succeeds := want == "TLS" || want == "plain"; succeeds && (err != nil || got != want) || !succeeds && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %s, %v; want %s", url, got, err, want)
		}
	}
}
