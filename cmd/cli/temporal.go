package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/sluice-etl/sluice/container/temporal"
	"github.com/sluice-etl/sluice/internal/jobfile"
)

// temporalFlags say how to reach a task queue.
type temporalFlags struct {
	address, namespace, queue string

	tls                       bool
	ca, cert, key, serverName string
}

func (f *temporalFlags) add(flags *pflag.FlagSet, usage string) {
	flags.StringVar(&f.address, "temporal", "", usage)
	flags.StringVar(&f.namespace, "namespace", "default", "Temporal's namespace, by `NAME`")
	flags.StringVar(&f.queue, "task-queue", "sluice", "Temporal's task queue, by `NAME`")
	flags.BoolVar(&f.tls, "tls", false, "reach Temporal over TLS, as the other --tls flags and $TEMPORAL_API_KEY imply")
	flags.StringVar(&f.ca, "tls-ca", "", "trust the certificates in `FILE` for Temporal, in place of the system's")
	flags.StringVar(&f.cert, "tls-cert", "", "the client certificate for Temporal, a PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "that certificate's key, a PEM `FILE`")
	flags.StringVar(&f.serverName, "tls-server-name", "", "the `NAME` in Temporal's certificate, if it is not its host's")
}

func (f *temporalFlags) dial(ctx context.Context, logger *slog.Logger) (_ client.Client, err error) {
	options := client.Options{HostPort: f.address, Namespace: f.namespace, Logger: log.NewStructuredLogger(logger)}
	apiKey := os.Getenv("TEMPORAL_API_KEY")
	if apiKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(apiKey)
	}
	if f.tls || apiKey+f.ca+f.cert+f.key+f.serverName != "" {
		if options.ConnectionOptions.TLS, err = f.tlsConfig(); err != nil {
			return nil, err
		}
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal at %s: %w", f.address, err)
	}
	return c, nil
}

func (f *temporalFlags) tlsConfig() (*tls.Config, error) {
	settings := &tls.Config{ServerName: f.serverName}
	if f.ca != "" {
		pem, err := os.ReadFile(f.ca)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", f.ca)
		}
	}
	if f.cert != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

// runOnTemporal has the workers run the job file at path. They load it themselves, since its
// text may hold a password anywhere.
func (a *app) runOnTemporal(ctx context.Context, t *temporalFlags, files *fileFlags, f *runFlags, path string) error {
	switch {
	case path == "-" || strings.Contains(path, "://"):
		return usageError{errors.New("with --temporal the job must be a file, which the workers read themselves")}
	case files.state != "" || files.core != "" || f.metrics != "":
		return usageError{fmt.Errorf(`with --temporal, give --state, --core and --metrics to "%s worker"`, a.Name)}
	case f.dataX:
		return usageError{errors.New("--datax does not go with --temporal")}
	}
	return a.reporting(f.report, func(outcome *outcome) error {
		request, err := a.request(files, path)
		if err != nil {
			return err
		}
		if request.Policy, err = f.policy(); err != nil {
			return err
		}
		connection, err := t.dial(ctx, a.logger(f.level))
		if err != nil {
			return err
		}
		defer connection.Close()
		if queue, err := connection.DescribeTaskQueue(ctx, t.queue, enums.TASK_QUEUE_TYPE_ACTIVITY); err == nil && len(queue.GetPollers()) == 0 {
			a.warn(fmt.Sprintf(`no worker polls the task queue %q; the job waits for a "%s worker"`, t.queue, a.Name))
		}

		c := temporal.Client{Temporal: connection, TaskQueue: t.queue}
		if !f.quiet {
			var shown job
			a.showProgress(&shown, jobfile.StdoutUnused)
			c.Progress, c.ProgressInterval = shown.Hooks[0].Progress, max(shown.ProgressInterval, time.Second)
		}
		report, err := c.Run(ctx, request)
		a.stderr.dropBar()
		outcome.include(report)
		if err != nil {
			return fmt.Errorf("%w%s", err, aftermath(report, err, false))
		}
		if !f.quiet {
			fmt.Fprint(a.stderr, summary(report))
		}
		return nil
	})
}

func (a *app) request(files *fileFlags, path string) (temporal.Request, error) {
	loader, err := a.loader(files)
	if err != nil {
		return temporal.Request{}, err
	}
	outline, err := loader.Outline(path)
	if err != nil {
		return temporal.Request{}, err
	}
	path, err = filepath.Abs(path)
	return temporal.Request{Job: path, Vars: outline.Vars, Version: outline.Digest}, err
}
