package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-etl/sluice/internal/sqlcore"
)

func open(_ context.Context, at sqlcore.Endpoint[*sql.DB]) (*sqlcore.Database, error) {
	db := &sqlcore.Database{Dialect: dialect()}
	connection := func(l link, err error) (sqlcore.Conn, error) {
		if err != nil {
			return nil, err
		}
		return conn{l, at.Logger, at.Writing}, nil
	}
	if at.Pool != nil {
		db.Label, db.Borrowed = "the SQLite pool", at.Pool
		db.Connect = func(ctx context.Context) (sqlcore.Conn, error) { return connection(borrow(ctx, at.Pool)) }
		return db, nil
	}

	file, err := parseURL(at.URL)
	if err != nil {
		return nil, err
	}
	if file.readOnly && at.Writing {
		return nil, fmt.Errorf("the URL of %s allows only reading", file.path)
	}
	missing, err := checkPath(file.path, at.Writing && !file.mustExist)
	if err != nil {
		return nil, err
	}
	db.Label = file.path
	db.Connect = func(ctx context.Context) (sqlcore.Conn, error) {
		if missing {
			return connection(openFile(ctx, address{path: ":memory:", pragmas: file.pragmas}, true))
		}
		return connection(openFile(ctx, file, at.Writing))
	}
	if missing {
		db.Create = func() error {
			missing = false
			l, err := openFile(context.Background(), file, true)
			if err != nil {
				return fmt.Errorf("create %s: %w", file.path, err)
			}
			return l.Close()
		}
	}
	return db, nil
}

// checkPath reports whether a target's file has yet to be created.
func checkPath(path string, mayCreate bool) (missing bool, err error) {
	info, err := os.Stat(path)
	if mayCreate && errors.Is(err, fs.ErrNotExist) {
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
