package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sluice-etl/sluice/internal/testserver"
)

const bucketName = "bench"

// A Bucket is on a MinIO server.
type Bucket struct {
	lab    *Lab
	addr   string
	client *minio.Client
}

// Bucket returns the lab's bucket.
func (l *Lab) Bucket() *Bucket {
	l.Once("minio", func() {
		l.bucket = &Bucket{lab: l}
		l.Do(l.bucket.start)
	})
	return l.bucket
}

func (b *Bucket) start() error {
	server, err := testserver.Launch(testserver.Program{
		Command: func(dir string, port int) (*exec.Cmd, error) {
			cmd := exec.Command("minio", "server", "--address", "127.0.0.1:"+strconv.Itoa(port),
				"--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
			cmd.Env = append(os.Environ(), "MINIO_UPDATE=off", "MINIO_BROWSER=off",
				"MINIO_ROOT_USER="+testserver.User, "MINIO_ROOT_PASSWORD="+testserver.Password)
			return cmd, nil
		},
		Ready: func(addr string) (err error) {
			b.addr = addr
			b.client, err = minio.New(addr, &minio.Options{Creds: credentials.NewStaticV4(testserver.User, testserver.Password, "")})
			if err != nil {
				return err
			}
			return b.client.MakeBucket(context.Background(), bucketName, minio.MakeBucketOptions{})
		},
	})
	if err == nil {
		b.lab.cleanups = append(b.lab.cleanups, server.Stop)
	}
	return err
}

// Env returns the variables that lead a program to the bucket.
func (b *Bucket) Env() []string {
	return []string{"AWS_ENDPOINT_URL=http://" + b.addr, "AWS_REGION=us-east-1", "AWS_SESSION_TOKEN=",
		"AWS_ACCESS_KEY_ID=" + testserver.User, "AWS_SECRET_ACCESS_KEY=" + testserver.Password}
}

// Put uploads a file, and returns its URL.
func (b *Bucket) Put(path string) string {
	key := filepath.Base(path)
	b.lab.Do(func() error {
		_, err := b.client.FPutObject(context.Background(), bucketName, key, path, minio.PutObjectOptions{})
		return err
	})
	return "s3://" + bucketName + "/" + key
}

// ToObject returns an output that is a CSV file in the bucket.
func (b *Bucket) ToObject(d Data) Output {
	const key = "out.csv"
	l, ctx, local := b.lab, context.Background(), b.lab.ToFile(d, ".csv")
	return Output{
		Path: "s3://" + bucketName + "/" + key,
		Reset: func() {
			local.Reset()
			l.Do(func() error { return b.client.RemoveObject(ctx, bucketName, key, minio.RemoveObjectOptions{}) })
		},
		Rows: func() string {
			l.Do(func() error { return b.client.FGetObject(ctx, bucketName, key, local.Path, minio.GetObjectOptions{}) })
			return local.Rows()
		},
	}
}
