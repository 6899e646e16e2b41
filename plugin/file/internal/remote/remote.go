// Package remote holds what the stores on other machines have in common.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// DefaultTimeout is how long a server may be silent.
const DefaultTimeout = time.Minute

// Classify marks a broken or refused connection as transient. Once ctx has ended it
// returns the cause, since that is what closed the connection.
func Classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// It must not pass for the end of a file.
		return plugin.Transient(fmt.Errorf("the server closed the connection: %v", err)) //nolint:errorlint // see above
	}
	_, broken := errors.AsType[*net.OpError](err)
	if timeout, ok := errors.AsType[net.Error](err); broken || ok && timeout.Timeout() {
		return plugin.Transient(err)
	}
	return err
}

// Address joins host and port, unless host has a port of its own.
func Address(host string, port int) string {
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
}

// Login returns the user and password of location, or else the given ones.
func Login(location *url.URL, user string, password plugin.Secret) (string, plugin.Secret) {
	typed, _ := location.User.Password()
	return cmp.Or(location.User.Username(), user), cmp.Or(plugin.Secret(typed), password)
}

// Path returns the name that location has on its server: an absolute one, or after "/~/"
// one in the user's own directory.
func Path(location *url.URL) string {
	if name, ok := strings.CutPrefix(location.Path, "/~/"); ok {
		return cmp.Or(name, ".")
	}
	return cmp.Or(location.Path, ".")
}

// Replace moves from over the file to, on a server whose rename refuses to. The old file
// waits beside the new one, so that it outlives a failure at any step.
func Replace(from, to string, rename func(from, to string) error, remove func(name string) error) error {
	aside := path.Join(path.Dir(to), "."+path.Base(to)+".sluice-old")
	_ = remove(aside) // left by a run that failed at the last step, if it is there at all
	if err := rename(to, aside); err != nil {
		return err
	}
	if err := rename(from, to); err != nil {
		if undo := rename(aside, to); undo != nil {
			return fmt.Errorf("%w; the earlier file is now %s", err, aside)
		}
		return err
	}
	return remove(aside)
}
