package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
)

func open(_ context.Context, at sqlcore.Endpoint[*sql.DB]) (*sqlcore.Database, error) {
	db := &sqlcore.Database{Dialect: dialect()}
	if at.Pool != nil {
		db.Label, db.Borrowed = "the SQLite pool", true
		db.Connect = func(ctx context.Context) (sqlcore.Conn, error) { return borrow(ctx, at.Pool, at.Logger) }
		return db, nil
	}

	path, pragmas, err := parseURL(at.URL)
	if err != nil {
		return nil, err
	}
	missing, err := checkPath(path, at.Writing)
	if err != nil {
		return nil, err
	}
	db.Label = path
	db.Connect = func(ctx context.Context) (sqlcore.Conn, error) {
		if missing {
			return openFile(ctx, ":memory:", true, nil, at.Logger)
		}
		return openFile(ctx, path, at.Writing, pragmas, at.Logger)
	}
	if missing {
		db.Create = func() error {
			missing = false
			c, err := openFile(context.Background(), path, true, pragmas, at.Logger)
			if err != nil {
				return fmt.Errorf("create %s: %w", path, err)
			}
			return c.Close()
		}
	}
	return db, nil
}

// parseURL returns the file that a URL names, and the pragmas among its parameters.
func parseURL(text string) (path string, pragmas []string, err error) {
	slashes := "//"
	if sqlcore.IsJDBC(text) { // whose driver reads "//tmp/x" as an absolute path
		text, slashes = text[len("jdbc:"):], ""
	}
	scheme, rest, _ := strings.Cut(text, ":")
	if !strings.EqualFold(scheme, "sqlite") && !strings.EqualFold(scheme, "sqlite3") {
		return "", nil, errors.New(`a SQLite URL is "sqlite:PATH" or "jdbc:sqlite:PATH"`)
	}
	path, query := strings.TrimPrefix(strings.TrimPrefix(rest, "file:"), slashes), ""
	if i := strings.LastIndexByte(path, '?'); i >= 0 && strings.Contains(path[i:], "=") {
		path, query = path[:i], path[i+1:]
	}
	params, err := url.ParseQuery(query)
	if err != nil {
		return "", nil, fmt.Errorf("the parameters of the URL of %s are not of the form name=value", path)
	}
	for name, values := range params {
		switch value := values[0]; name {
		case "journal_mode", "synchronous", "foreign_keys", "cache_size", "temp_store":
			pragmas = append(pragmas, "PRAGMA "+name+" = "+quoteText(value))
		case "busy_timeout", "cache", "mode", "open_mode", "transaction_mode":
		default:
			return "", nil, fmt.Errorf("the URL of %s has the unknown parameter %q; put a PRAGMA in session", path, name)
		}
	}
	if path == "" || path == ":memory:" || params.Get("mode") == "memory" {
		return "", nil, errors.New("the SQLite URL names no file; for a database in memory, give the program's own Pool")
	}
	return path, pragmas, nil
}

// checkPath reports whether a target's file has yet to be created.
func checkPath(path string, writing bool) (missing bool, err error) {
	info, err := os.Stat(path)
	if writing && errors.Is(err, fs.ErrNotExist) {
		if _, err = os.Stat(filepath.Dir(path)); err == nil {
			return true, nil
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return false, fmt.Errorf("SQLite database: %s: %w", pathErr.Path, pathErr.Err)
	}
	if info.IsDir() {
		return false, fmt.Errorf("SQLite database: %s is a directory", path)
	}
	return false, nil
}
