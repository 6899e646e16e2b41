// Package s3 keeps the files of package file in Amazon S3 and the stores that speak its
// protocol, such as MinIO and Alibaba Cloud OSS.
//
// A large object is read by all channels at once, and never as a mixture of two versions.
// Uploads are streamed in parts, and one that fails is aborted.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/remote"
)

// Store is a bucket as a [driver.Store]. Names are its keys.
type Store struct {
	Bucket string

	// Endpoint is the server's URL; a bare host means HTTPS. Empty means the variable
	// AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, or else Amazon S3.
	Endpoint string
	// Region is the bucket's. Empty means the one in the endpoint's name, then the variable
	// AWS_REGION or AWS_DEFAULT_REGION, and else the server is asked.
	Region     string
	Addressing Addressing

	// AccessID, AccessKey and SessionToken sign the requests. Without them the AWS_
	// variables are used, then the AWS credentials file, and else requests are anonymous.
	AccessID                string
	AccessKey, SessionToken plugin.Secret
	// InstanceRole takes the keys from the role of this EC2 instance, ECS task or EKS pod.
	// The metadata service is never asked without it.
	InstanceRole bool

	// Encrypt asks for server-side encryption with AES-256.
	Encrypt bool
	// PartSize is that of an upload's parts, of which each open file holds one in memory, or
	// two if it is alone. It doubles after every 2,000 parts. Zero means 5 MiB.
	PartSize int64

	// Timeout is how long the server may be silent. Zero means a minute.
	Timeout time.Duration
	// Transport carries the requests. Nil means a new one, which honours Timeout and HTTPS_PROXY.
	Transport http.RoundTripper

	scheme string // of messages; empty means "s3"
}

// Addressing says where a request names the bucket. The zero value puts it in the host's
// name for Amazon, Google and Alibaba, and in the path for all others.
type Addressing string

// The ways to name the bucket.
const (
	PathStyle Addressing = "path"
	// HostStyle gives way to PathStyle for an address, and for a host without a dot.
	HostStyle Addressing = "host"
)

// Connect implements [driver.Store]. It sends no request.
func (s Store) Connect(context.Context) (driver.Volume, error) {
	s.Endpoint = cmp.Or(s.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if err := s.validate(); err != nil {
		return driver.Volume{}, err
	}
	endpoint, _ := parseEndpoint(s.Endpoint)
	options := &minio.Options{
		Creds: s.credentials(), Secure: endpoint.Scheme == "https", Transport: s.Transport, MaxRetries: tries,
		Region: cmp.Or(s.Region, regionOf(endpoint), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	switch host := endpoint.Hostname(); {
	case s.Addressing == PathStyle:
		options.BucketLookup = minio.BucketLookupPath
	case s.Addressing == HostStyle && net.ParseIP(host) == nil && strings.Contains(host, ".") && !strings.Contains(s.Bucket, "."):
		options.BucketLookup = minio.BucketLookupDNS
	}
	release := func() {}
	if s.Transport == nil {
		transport, err := minio.DefaultTransport(options.Secure)
		if err != nil {
			return driver.Volume{}, err
		}
		// The library's own limit is only on the wait for an answer to start.
		transport.DialContext, transport.ResponseHeaderTimeout = remote.Dialer(cmp.Or(s.Timeout, remote.DefaultTimeout)), 0
		options.Transport, release = transport, transport.CloseIdleConnections
	}
	core, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return driver.Volume{}, err
	}
	b := &bucket{core: core, name: s.Bucket, partSize: cmp.Or(s.PartSize, defaultPartSize)}
	// A checksum of each part protects it as well, and OSS lacks the signed chunks.
	b.put.DisableContentSha256 = true
	if s.Encrypt {
		b.put.ServerSideEncryption = encrypt.NewSSE()
	}
	return driver.Volume{
		Prefix: cmp.Or(s.scheme, "s3") + "://" + s.Bucket + "/",
		Stat:   b.stat, List: b.list, Open: b.open, OpenAt: b.openAt,
		Create: b.create, Rename: b.rename, RenameNew: b.renameNew, Concat: b.concat, Remove: b.remove, RemoveAll: b.removeAll,
		Close: func() error { release(); return nil },
	}, nil
}

func (s Store) validate() error {
	var faults []error
	if err := s3utils.CheckValidBucketName(s.Bucket); err != nil {
		faults = append(faults, plugin.BadParam("bucket", "%q is no bucket's name: %w", s.Bucket, err))
	}
	if _, err := parseEndpoint(s.Endpoint); err != nil {
		faults = append(faults, plugin.BadParam("endpoint", "%w", err))
	}
	if s.Addressing != "" && s.Addressing != PathStyle && s.Addressing != HostStyle {
		faults = append(faults, plugin.BadParam("addressing", "it is %q; use path or host", s.Addressing))
	}
	if (s.AccessID == "") != (s.AccessKey == "") {
		faults = append(faults, plugin.BadParam("accessKey", "accessId and accessKey must be given together"))
	}
	if s.PartSize != 0 && (s.PartSize < minPartSize || s.PartSize > maxPartSize) {
		faults = append(faults, plugin.BadParam("partSize", "a part must have %d to %d bytes", minPartSize, maxPartSize))
	}
	if s.Timeout < 0 {
		faults = append(faults, plugin.BadParam("timeout", "it cannot be negative"))
	}
	return errors.Join(faults...)
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + cmp.Or(endpoint, "s3.amazonaws.com")
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, fmt.Errorf("it must be a host or a URL without a path or a user, such as %s", "https://s3.eu-west-1.amazonaws.com")
	}
	return u, nil
}

// regionOf returns the region in the name of an Amazon or Alibaba endpoint.
func regionOf(endpoint *url.URL) string {
	if !s3utils.IsAliyunOSSEndpoint(*endpoint) {
		return s3utils.GetRegionFromURL(*endpoint)
	}
	if match := regexp.MustCompile(`(?:^|\.)oss-([a-z0-9-]+?)(?:-internal)?\.`).FindStringSubmatch(endpoint.Host); match != nil {
		return match[1]
	}
	return ""
}

func (s Store) credentials() *credentials.Credentials {
	switch {
	case s.AccessID != "":
		return credentials.NewStaticV4(s.AccessID, string(s.AccessKey), string(s.SessionToken))
	case s.InstanceRole:
		return credentials.NewIAM("")
	default:
		return credentials.NewChainCredentials([]credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)})
	}
}

type params struct {
	Endpoint     string        `doc:"The server's URL. Default for s3://: AWS_ENDPOINT_URL, or else Amazon S3. Default for oss://: OSS_ENDPOINT."`
	Region       string        `doc:"The bucket's region. Default: the endpoint's, then AWS_REGION, and else the server is asked."`
	AccessID     string        `param:"accessId" doc:"The access key's id. Default: the AWS_ variables, then the AWS credentials file; for oss://, OSS_ACCESS_KEY_ID."`
	AccessKey    plugin.Secret `doc:"The secret key."`
	SessionToken plugin.Secret `doc:"The token of temporary keys."`
	InstanceRole bool          `doc:"Take the keys from the role of this EC2 instance, ECS task or EKS pod."`
	Addressing   string        `doc:"Where requests name the bucket: path or host. Default: host for Amazon, Google and Alibaba, and path for others."`
	Encrypt      bool          `doc:"Writing: ask for server-side encryption with AES-256."`
	PartSize     int64         `doc:"Writing: the bytes in each part of an upload. Default: 5 MiB."`
	Timeout      time.Duration `doc:"How long the server may be silent. Default: 1m."`
}

// Extension teaches filereader and filewriter the URLs s3://bucket/key and oss://bucket/key.
func Extension() file.Extension {
	return file.StoreExtension("s3", "Amazon S3, Alibaba Cloud OSS and compatible stores.", []string{"s3", "s3a", "oss"}, storeAt)
}

func storeAt(location *url.URL, p params) (driver.Store, string, error) {
	s := Store{
		Bucket: location.Host, Endpoint: p.Endpoint, Region: p.Region, Addressing: Addressing(p.Addressing),
		AccessID: p.AccessID, AccessKey: p.AccessKey, SessionToken: p.SessionToken, InstanceRole: p.InstanceRole,
		Encrypt: p.Encrypt, PartSize: p.PartSize, Timeout: p.Timeout, scheme: location.Scheme,
	}
	if location.User != nil {
		return nil, "", plugin.BadParam("accessId", "keys go here and in accessKey, or in the environment, but not in the URL")
	}
	if location.Scheme == "oss" {
		if s.Endpoint = cmp.Or(s.Endpoint, os.Getenv("OSS_ENDPOINT")); s.Endpoint == "" {
			return nil, "", plugin.BadParam("endpoint", "an oss:// URL needs it or the variable OSS_ENDPOINT, such as oss-cn-hangzhou.aliyuncs.com")
		}
		if s.AccessID == "" && s.AccessKey == "" {
			s.AccessID, s.AccessKey = os.Getenv("OSS_ACCESS_KEY_ID"), plugin.Secret(os.Getenv("OSS_ACCESS_KEY_SECRET"))
			s.SessionToken = plugin.Secret(os.Getenv("OSS_SESSION_TOKEN"))
		}
	}
	return s, cmp.Or(strings.TrimLeft(location.Path, "/"), "."), s.validate()
}
