package sqldb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A Driver serves the URLs of one kind of database in job files. It has Open or Connector.
type Driver struct {
	// Schemes are what its URLs begin with, after any "jdbc:": "dm" for jdbc:dm://host.
	Schemes []string

	// Open returns the pool for a URL, which the job closes. Its errors, and the pool's,
	// must not quote the URL or the password.
	Open func(ctx context.Context, url, username string, password plugin.Secret) (*DB, error)

	// Connector holds the Factories of package postgres, mysql or sqlite, to do the work.
	Connector []plugin.Factory
}

// Factories returns rdbmsreader and rdbmswriter, for job files whose URLs the drivers serve.
func Factories(available ...Driver) []plugin.Factory {
	all := drivers(available)
	return []plugin.Factory{
		plugin.ReaderFactory("rdbmsreader", "Reads tables or queries from any database that the program has a driver for.", all.newReader),
		plugin.WriterFactory("rdbmswriter", "Writes to tables of any database that the program has a driver for.", all.newWriter),
	}
}

type drivers []Driver

func (all drivers) newReader(p sqlcore.ReaderParams) (plugin.Reader[plugin.Record], error) {
	key, at := "url", p.URL
	if len(p.Connection) > 0 && len(p.Connection[0].JdbcURL) > 0 {
		key, at = "connection[0].jdbcUrl", p.Connection[0].JdbcURL[0]
	}
	d, err := all.find(string(at))
	if i := slices.IndexFunc(d.Connector, func(f plugin.Factory) bool { return f.NewReader != nil }); i >= 0 {
		return d.Connector[i].NewReader(decoded(p))
	}
	r, paramErr := sqlcore.ReaderFromParams(all.open, p)
	if err != nil && at != "" {
		return nil, errors.Join(&plugin.ParamError{Key: key, Err: err}, paramErr)
	}
	return r, paramErr
}

func (all drivers) newWriter(p sqlcore.WriterParams) (plugin.Writer[plugin.Record], error) {
	key, at := "url", p.URL
	if len(p.Connection) > 0 && len(p.Connection[0].JdbcURL) > 0 {
		key, at = "connection[0].jdbcUrl", p.Connection[0].JdbcURL[0]
	}
	d, err := all.find(string(at))
	if i := slices.IndexFunc(d.Connector, func(f plugin.Factory) bool { return f.NewWriter != nil }); i >= 0 {
		return d.Connector[i].NewWriter(decoded(p))
	}
	w, paramErr := sqlcore.WriterFromParams(all.open, p)
	if err != nil && at != "" {
		return nil, errors.Join(&plugin.ParamError{Key: key, Err: err}, paramErr)
	}
	return w, paramErr
}

// decoded hands parameters that have been decoded to another factory.
func decoded[P any](params P) plugin.Decoder {
	return func(into any) error {
		p, ok := into.(*P)
		if !ok {
			return errors.New("a Driver's Connector must be that of package postgres, mysql or sqlite")
		}
		*p = params
		return nil
	}
}

func (all drivers) find(url string) (Driver, error) {
	scheme := regexp.MustCompile(`^\s*(?:jdbc:)?([a-z][a-z0-9+-]*):`).FindStringSubmatch(strings.ToLower(url))
	if scheme == nil {
		return Driver{}, errors.New("the URL does not begin with the name of a database, as jdbc:mysql://host does")
	}
	var known []string
	for _, d := range all {
		if slices.Contains(d.Schemes, scheme[1]) {
			return d, nil
		}
		known = append(known, d.Schemes...)
	}
	return Driver{}, fmt.Errorf("this program has no driver for %s, only for %q; build one that passes its own to sqldb.Factories", scheme[1], known)
}

// open is the [sqlcore.Driver].
func (all drivers) open(ctx context.Context, at sqlcore.Endpoint[*DB]) (*sqlcore.Database, error) {
	if at.Pool != nil {
		if at.Pool.DB == nil {
			return nil, errors.New("the Pool has no DB")
		}
		db := at.Pool.database()
		db.Borrowed = at.Pool.DB
		return db, nil
	}
	if len(all) == 0 {
		return nil, errors.New("package sqldb has no driver for a URL; give it a Pool")
	}
	d, err := all.find(at.URL)
	if err != nil {
		return nil, err
	}
	if d.Open == nil {
		return nil, errors.New("the job's URLs are of different kinds of database")
	}
	pool, err := d.Open(ctx, at.URL, at.Username, at.Password)
	if err != nil {
		return nil, err
	}
	db := pool.database()
	db.Close = pool.Close
	// Every driver has its own places for a password, so only a plain host and path are shown.
	if u, err := url.Parse(strings.TrimPrefix(at.URL, "jdbc:")); err == nil && u.Host != "" && !strings.ContainsAny(u.Host+u.Path+u.RawQuery+u.Fragment, "@;") && !strings.Contains(u.Path, "=") {
		db.Label = u.Host + u.Path
	}
	return db, nil
}
