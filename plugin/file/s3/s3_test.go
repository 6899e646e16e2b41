package s3

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"

	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
	"github.com/sluice-etl/sluice/plugin/file/internal/storetest"
	"github.com/sluice-etl/sluice/plugin/file/parquet"
)

const (
	accessID  = testserver.MinIOAccessID
	accessKey = testserver.MinIOAccessKey
)

// A server is MinIO with one bucket.
type server struct {
	Store
	addr   string
	client *minio.Client
}

func startServer(t *testing.T) server {
	process := testserver.MinIO(t, "data")
	client, err := minio.New(process.Addr, &minio.Options{Creds: credentials.NewStaticV4(accessID, accessKey, ""), Transport: &http.Transport{DisableKeepAlives: true}})
	assert.NoError(t, err)
	return server{Store{Bucket: "data", Endpoint: "http://" + process.Addr, AccessID: accessID, AccessKey: accessKey}, process.Addr, client}
}

func newDir(*testing.T) string { return rand.Text() }

func TestMinIO(t *testing.T) {
	s := startServer(t)
	storetest.Test(t, s.Store, newDir)
	for name, test := range map[string]func(*testing.T, server){
		"a failed upload is aborted":                     failedUploadIsAborted,
		"an error in a 200 answer is transient":          errorAfterOK,
		"a completion whose answer is lost is transient": lostCompletion,
		"a listing has all its pages":                    pagedListing,
		"an object that appears at the last is kept":     lateRival,
		"a server without conditions is written too":     noConditions,
		"the server joins large parts":                   serverJoinsParts,
		"a broken or silent download is taken up":        brokenDownload,
		"versions are never mixed":                       replacedObject,
		"refusals name the cause":                        refusals,
		"URLs take keys from the environment":            urls,
		"ossreader's patterns span directories":          patterns,
		"osswriter and s3writer name objects":            dataXWriters,
		"osswriter and ossreader take Parquet":           dataXParquet,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
	t.Run("no upload is left unfinished", func(t *testing.T) {
		for upload := range s.client.ListIncompleteUploads(t.Context(), s.Bucket, "", true) {
			t.Errorf("%s: %v", upload.Key, upload.Err)
		}
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// watched returns the store with watch in front of every request.
func (s server) watched(watch func(*http.Request) error) Store {
	return s.answering(func(r *http.Request, send transportFunc) (*http.Response, error) {
		if err := watch(r); err != nil {
			return nil, err
		}
		return send(r)
	})
}

func failedUploadIsAborted(t *testing.T, s server) {
	dir := newDir(t)
	unfinished := func(key string) (n int) {
		for range s.client.ListIncompleteUploads(t.Context(), s.Bucket, key, true) {
			n++
		}
		return n
	}
	var key string
	store := s.watched(func(r *http.Request) error {
		if r.URL.Query().Get("partNumber") != "2" {
			return nil
		}
		key = strings.TrimPrefix(r.URL.Path, "/data/")
		assert.Equal(t, unfinished(key), 1)
		return errors.New("the second part is lost")
	})
	assert.Mentions(t, Copy(t, storetest.FailingSource(40_000), file.NewWriter(file.WriterConfig{Path: dir + "/out.csv", Store: store}), 1).Err, "the second part is lost")
	assert.Equal(t, unfinished(key), 0)
	assert.Equal(t, storetest.Names(t, storetest.Connect(t, s), dir), nil)
}

// answering returns the store with a server that may have its own answer to a request.
// answer passes the request on by send.
func (s server) answering(answer func(r *http.Request, send transportFunc) (*http.Response, error)) Store {
	transport := &http.Transport{DisableKeepAlives: true}
	s.Transport = transportFunc(func(r *http.Request) (*http.Response, error) { return answer(r, transport.RoundTrip) })
	return s.Store
}

func failure(r *http.Request, status int, code string) (*http.Response, error) {
	body := "<Error><Code>" + code + "</Code><Message>It failed.</Message></Error>"
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
}

func completes(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

// uploadInParts returns the error of its commit.
func uploadInParts(t *testing.T, v driver.Volume, name string) error {
	upload, err := v.Create(t.Context(), name)
	assert.NoError(t, err)
	_, err = upload.Write(storetest.Noise(minPartSize + 1))
	assert.NoError(t, err)
	if err = upload.Commit(); err != nil {
		assert.NoError(t, upload.Abort(t.Context()))
	}
	return err
}

func errorAfterOK(t *testing.T, s server) {
	dir, v := newDir(t), storetest.Connect(t, s.answering(func(r *http.Request, send transportFunc) (*http.Response, error) {
		if completes(r) || r.Header.Get("X-Amz-Copy-Source") != "" {
			return failure(r, http.StatusOK, "ServiceUnavailable")
		}
		return send(r)
	}))
	storetest.Put(t, storetest.Connect(t, s), dir+"/staged", storetest.Noise(minPartSize+1))
	for i, err := range []error{
		uploadInParts(t, v, dir+"/uploaded"),
		v.Rename(t.Context(), dir+"/staged", dir+"/copied"),
		v.Concat(t.Context(), dir+"/joined", []driver.Section{{Name: dir + "/staged", End: minPartSize + 1}}),
	} {
		if !errors.Is(err, plugin.ErrTransient) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	assert.Equal(t, storetest.Names(t, v, dir), []string{"staged"})
}

func lostCompletion(t *testing.T, s server) {
	var completed bool
	dir, store := newDir(t), s.answering(func(r *http.Request, send transportFunc) (*http.Response, error) {
		if !completes(r) || completed {
			return send(r)
		}
		answer, err := send(r)
		completed = true
		return nil, errors.Join(err, answer.Body.Close(), io.ErrUnexpectedEOF)
	})
	if err := uploadInParts(t, storetest.Connect(t, store), dir+"/a"); !errors.Is(err, plugin.ErrTransient) {
		t.Error(err)
	}
}

func lateRival(t *testing.T, s server) {
	for _, rows := range []int64{10, 150_000} { // in one request, and in parts
		name := newDir(t) + "/out.csv"
		store := s.watched(func(r *http.Request) (err error) {
			if r.URL.Path == "/data/"+name && r.Method == http.MethodPut {
				_, err = s.client.PutObject(t.Context(), s.Bucket, name, strings.NewReader("theirs"), 6, minio.PutObjectOptions{})
			}
			return err
		})
		err := Copy(t, Orders(rows), file.NewWriter(file.WriterConfig{Path: name, Store: store}), 1).Err
		got, getErr := storetest.Get(t.Context(), storetest.Connect(t, s), name)
		if !errors.Is(err, fs.ErrExist) || string(got) != "theirs" {
			t.Errorf("%d rows left %d bytes: %v, %v", rows, len(got), err, getErr)
		}
	}
}

func noConditions(t *testing.T, s server) {
	dir, store := newDir(t), s.answering(func(r *http.Request, send transportFunc) (*http.Response, error) {
		if r.Header.Get("If-None-Match") != "" {
			return failure(r, http.StatusNotImplemented, minio.NotImplemented)
		}
		return send(r)
	})
	for _, rows := range []int64{10, 150_000} {
		name := fmt.Sprint(dir, "/", rows, ".csv")
		assert.NoError(t, Copy(t, Orders(rows), file.NewWriter(file.WriterConfig{Path: name, Store: store}), 1).Err)
		assert.Equal(t, len(Read(t, file.NewReader(file.ReaderConfig{Path: name, Store: store}), 1).Records), int(rows))
	}
}

func pagedListing(t *testing.T, s server) {
	var pages int
	dir, v := newDir(t), storetest.Connect(t, s.answering(func(r *http.Request, send transportFunc) (*http.Response, error) {
		if query := r.URL.Query(); query.Has("list-type") {
			pages++
			query.Set("max-keys", "2")
			r.URL.RawQuery = s3utils.QueryEncode(query)
			r.Header.Del("Authorization")
			r = signer.SignV4(*r, accessID, accessKey, "", "us-east-1")
		}
		return send(r)
	}))
	for _, name := range []string{"a", "b/1", "b/2", "c", "d", "e/1"} {
		storetest.Put(t, v, dir+"/"+name, nil)
	}
	assert.Equal(t, storetest.Names(t, v, dir), []string{"a", "b/", "c", "d", "e/"})
	assert.Equal(t, pages > 2, true)
	assert.NoError(t, v.RemoveAll(t.Context(), dir))
	assert.Equal(t, storetest.Names(t, v, dir), nil)
}

func serverJoinsParts(t *testing.T, s server) {
	s.Encrypt = true
	likeAmazon := s.watched(func(r *http.Request) error {
		if strings.HasSuffix(r.Header.Get("X-Amz-Copy-Source"), "/small") && r.Header.Get("X-Amz-Copy-Source-Range") != "" {
			return errors.New("a range of a small object cannot be copied")
		}
		return nil
	})
	dir, v, noise := newDir(t), storetest.Connect(t, likeAmazon), storetest.Noise(6<<20)
	storetest.Put(t, v, dir+"/large", noise)
	storetest.Put(t, v, dir+"/small", []byte("header,row"))
	large, small := driver.Section{Name: dir + "/large", Start: 3, End: 6 << 20}, driver.Section{Name: dir + "/small", Start: 7, End: 10}
	if err := v.Concat(t.Context(), dir+"/joined", []driver.Section{small, large}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a small first part: %v", err)
	}
	assert.NoError(t, v.Concat(t.Context(), dir+"/joined", []driver.Section{large, {Name: dir + "/small", Start: 10, End: 10}, small}))
	assert.NoError(t, v.Rename(t.Context(), dir+"/joined", dir+"/final"))
	got, err := storetest.Get(t.Context(), v, dir+"/final")
	assert.NoError(t, err)
	assert.Equal(t, bytes.Equal(got, append(noise[3:], "row"...)), true)
	info, err := s.client.StatObject(t.Context(), s.Bucket, dir+"/final", minio.StatObjectOptions{})
	assert.NoError(t, err)
	assert.Equal(t, info.Metadata.Get("X-Amz-Server-Side-Encryption"), "AES256")
}

func brokenDownload(t *testing.T, s server) {
	name, noise, proxy := newDir(t), storetest.Noise(3<<20), testserver.NewProxy(t, s.addr)
	s.Endpoint = "http://" + proxy.Addr
	v := storetest.Connect(t, s)
	storetest.Put(t, v, name, noise)
	s.Timeout = time.Second
	for action, v := range map[testserver.Action]driver.Volume{testserver.Cut: v, testserver.Freeze: storetest.Connect(t, s)} {
		proxy.MustStrike(t, testserver.Fault{Action: action, Direction: testserver.ToClient, Bytes: 1 << 20})
		got, err := storetest.Get(t.Context(), v, name)
		assert.NoError(t, err)
		assert.Equal(t, bytes.Equal(got, noise), true)
	}
}

func replacedObject(t *testing.T, s server) {
	name, reading, writing := newDir(t), storetest.Connect(t, s), storetest.Connect(t, s)
	storetest.Put(t, writing, name, []byte("version 1"))
	r, err := reading.OpenAt(t.Context(), name)
	assert.NoError(t, err)
	buf := make([]byte, 4)
	if n, err := r.ReadAt(buf, 7); n != 2 || !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %d, %v", n, err)
	}
	if n, err := r.ReadAt(buf, 9); n != 0 || !errors.Is(err, io.EOF) {
		t.Errorf("past the end: %d, %v", n, err)
	}
	storetest.Put(t, writing, name, []byte("version 2"))
	_, err = r.ReadAt(buf, 5)
	assert.Mentions(t, err, "replaced while")
	storetest.Put(t, writing, name, []byte("3"))
	_, err = reading.Open(t.Context(), name, 5)
	assert.Mentions(t, err, "replaced while")
}

func refusals(t *testing.T, s server) {
	wrongKey, wrongBucket := s.Store, s.Store
	wrongKey.AccessKey += "-wrong"
	wrongBucket.Bucket = "other"
	for want, store := range map[string]Store{"check accessId": wrongKey, `has no bucket "other"`: wrongBucket} {
		err := Read(t, file.NewReader(file.ReaderConfig{Path: "a.csv", Store: store}), 1).Err
		if assert.Mentions(t, err, want); errors.Is(err, plugin.ErrTransient) || strings.Contains(fmt.Sprintf("%v %+v", err, store), "canary") {
			t.Errorf("transient, or with the key: %v", err)
		}
	}
}

func (s server) params(more string, args ...any) string {
	return fmt.Sprintf(`{"endpoint": %q, "accessId": %q, "accessKey": %q, "bucket": "data", %s}`, s.Endpoint, accessID, accessKey, fmt.Sprintf(more, args...))
}

func people() plugin.Reader[plugin.Record] {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "name", Kind: plugin.KindText}}
	return Source(schema, plugin.NewRecord(schema, plugin.Int(1), plugin.Text(" Ada")), plugin.NewRecord(schema, plugin.Int(2)))
}

func urls(t *testing.T, s server) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": s.Endpoint, "AWS_ACCESS_KEY_ID": accessID, "AWS_SECRET_ACCESS_KEY": accessKey, "AWS_SESSION_TOKEN": "",
		"OSS_ENDPOINT": s.Endpoint, "OSS_ACCESS_KEY_ID": accessID, "OSS_ACCESS_KEY_SECRET": accessKey, "OSS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	dir, factories := newDir(t), file.Factories(Extension(), parquet.Extension())
	assert.NoError(t, WriteWith(t, factories, "filewriter", fmt.Sprintf(`{"path": "s3://data/%s/people.parquet"}`, dir), people(), 2))
	assert.Equal(t, ReadWith(t, factories, "filereader", fmt.Sprintf(`{"path": "oss://data/%s/p?ople.*"}`, dir)).Rows(), []string{"id=1 name= Ada", "id=2 name=NULL"})
}

func patterns(t *testing.T, s server) {
	dir, v := newDir(t), storetest.Connect(t, s)
	for _, key := range []string{"up_1.csv", "up_x/2.csv", "up_3xcsv", "other/up_4.csv", "exact[5]", "b6.txt", "b77.txt"} {
		storetest.Put(t, v, dir+"/"+key, []byte(" "+key+"\n"))
	}
	params := s.params(`"object": ["%[1]s/up_*.csv", "%[1]s/exact[5]", "/%[1]s/b?.txt"], "column": ["*"]`, dir)
	assert.Equal(t, ReadWith(t, Factories(), "ossreader", params).Rows(), []string{"column1=up_1.csv", "column1=up_x/2.csv", "column1=exact[5]", "column1=b6.txt"})
	assert.Equal(t, ReadWith(t, Factories(), "s3reader", s.params(`"object": "%s/b6.txt"`, dir)).Rows(), []string{"column1= b6.txt"})
	assert.Mentions(t, ReadWith(t, Factories(), "s3reader", s.params(`"object": "%s/missing.txt"`, dir)).Err, "missing.txt")
	assert.Equal(t, ReadWith(t, Factories(), "ossreader", s.params(`"object": "%s/no/ne*", "successOnNoObject": true`, dir)).Rows(), nil)
}

func dataXWriters(t *testing.T, s server) {
	v := storetest.Connect(t, s)
	for _, c := range []struct{ writer, params, key, content string }{
		{"osswriter", `"object": "%s/out", "suffix": "txt"`, `^out__[0-9a-f]{32}\.txt$`, "1, Ada\n2,null\n"},
		{"osswriter", `"object": "%s/out", "writeSingleObject": true, "header": ["a", "b"]`, `^out$`, "a,b\n1, Ada\n2,null\n"},
		{"s3writer", `"object": "%s/out.v1.csv", "encoding": ""`, `^out\.v1_[0-9a-f]{32}\.csv$`, "1, Ada\n2,\\N\n"},
	} {
		dir := newDir(t)
		storetest.Put(t, v, dir+"/outsider.csv", nil)
		for range 2 {
			assert.NoError(t, WriteWith(t, Factories(), c.writer, s.params(c.params+`, "writeMode": "truncate"`, dir), people(), 1))
		}
		names := storetest.Names(t, v, dir)
		if len(names) != 2 || !regexp.MustCompile(c.key).MatchString(names[0]) || names[1] != "outsider.csv" {
			t.Fatalf("%s left %q", c.params, names)
		}
		content, err := storetest.Get(t.Context(), v, path.Join(dir, names[0]))
		assert.NoError(t, err)
		assert.Equal(t, string(content), c.content)
		assert.Mentions(t, WriteWith(t, Factories(), c.writer, s.params(c.params+`, "writeMode": "nonConflict"`, dir), people(), 1), "exists")
	}
}

func dataXParquet(t *testing.T, s server) {
	dir := newDir(t)
	assert.NoError(t, WriteWith(t, Factories(), "osswriter", s.params(`"fileFormat": "parquet", "path": "/%s", "fileName": "p", "compress": "GZIP",
		"column": [{"name": "n", "type": "DECIMAL"}, {"name": "who", "type": "STRING"}]`, dir), people(), 1))
	all := s.params(`"fileFormat": "parquet", "object": "%s/p__*.parquet"`, dir)
	assert.Equal(t, ReadWith(t, Factories(), "ossreader", all).Rows(), []string{"n=1.00 who= Ada", "n=2.00 who=NULL"})
	picked := s.params(`"fileFormat": "parquet", "object": "%s/*", "column": [{"value": "k", "type": "string"}, {"index": 0, "type": "long"}]`, dir)
	assert.Equal(t, ReadWith(t, Factories(), "ossreader", picked).Rows(), []string{"column1=k column2=1", "column1=k column2=2"})
}

func TestWhatIsNotBuiltIsRefusedByName(t *testing.T) {
	s := server{Store: Store{Endpoint: "http://127.0.0.1:1"}}
	for key, params := range map[string]string{
		"ORC":           `"fileFormat": "orc"`,
		"parquetSchema": `"fileFormat": "parquet", "parquetSchema": "message m {}"`,
		"partition":     `"partition": ["day"]`,
		"syncMode":      `"syncMode": "copy"`,
		"appended":      `"writeSingleObject": true, "writeMode": "append"`,
	} {
		_, err := LoadJob(t, Factories(), "streamreader", `{"column": [{"value": "x"}], "sliceRecordCount": 1}`, "osswriter", s.params(`"object": "o", %s`, params))
		assert.Mentions(t, err, key)
	}
}

func TestRegionComesFromTheEndpointsName(t *testing.T) {
	for host, want := range map[string]string{
		"oss-cn-hangzhou.aliyuncs.com": "cn-hangzhou", "s3.oss-ap-southeast-1-internal.aliyuncs.com": "ap-southeast-1",
		"s3.eu-west-1.amazonaws.com": "eu-west-1", "minio.example.com": "",
	} {
		assert.Equal(t, regionOf(&url.URL{Host: host}), want)
	}
}

func TestLargeSectionsAreCopiedInEqualPieces(t *testing.T) {
	const half = copyPartSize/2 + 1
	assert.Equal(t, cutForCopying([]driver.Section{{Name: "a", Start: 5, End: 5 + 2*half}}), []driver.Section{{Name: "a", Start: 5, End: 5 + half}, {Name: "a", Start: 5 + half, End: 5 + 2*half}})
}
