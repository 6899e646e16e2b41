package sqlite

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/internal/sqlcore"
)

// An address is what a URL says.
type address struct {
	path    string
	pragmas []string
	// patience is how long another connection's lock is waited for.
	patience time.Duration
	// readOnly and mustExist restrict a writer.
	readOnly, mustExist bool
}

func parseURL(text string) (address, error) {
	slashes := "//"
	if sqlcore.IsJDBC(text) { // whose driver reads "//tmp/x" as an absolute path
		text, slashes = text[len("jdbc:"):], ""
	}
	scheme, rest, _ := strings.Cut(text, ":")
	if !strings.EqualFold(scheme, "sqlite") && !strings.EqualFold(scheme, "sqlite3") {
		return address{}, errors.New(`a SQLite URL is "sqlite:PATH" or "jdbc:sqlite:PATH"`)
	}
	rest, isURI := strings.CutPrefix(rest, "file:")
	a, query := address{path: strings.TrimPrefix(rest, slashes), patience: time.Minute}, ""
	if i := strings.LastIndexByte(a.path, '?'); i >= 0 && strings.Contains(a.path[i:], "=") {
		a.path, query = a.path[:i], a.path[i+1:]
	}
	if plain, err := url.PathUnescape(a.path); isURI && err == nil {
		a.path = plain
	}
	params, err := url.ParseQuery(query)
	if err != nil {
		return address{}, fmt.Errorf("the parameters of the URL of %s are not of the form name=value", a.path)
	}
	if a.path == "" || a.path == ":memory:" || params.Get("mode") == "memory" {
		return address{}, errors.New("the SQLite URL names no file; for a database in memory, give the program's own Pool")
	}
	for name := range params {
		if err := a.set(name, params.Get(name)); err != nil {
			return address{}, fmt.Errorf("the parameter %q in the URL of %s: %w", name, a.path, err)
		}
	}
	return a, nil
}

func (a *address) set(name, value string) error {
	switch name {
	case "journal_mode", "synchronous", "foreign_keys", "cache_size", "temp_store":
		a.pragmas = append(a.pragmas, "PRAGMA "+name+" = "+quoteText(value))
	case "busy_timeout":
		milliseconds, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New("it must be milliseconds")
		}
		a.patience = time.Duration(milliseconds) * time.Millisecond
	case "mode":
		a.readOnly, a.mustExist = a.readOnly || value == "ro", value == "rw"
	case "open_mode": // the JDBC driver's, with the flags of sqlite3_open_v2
		flags, _ := strconv.Atoi(value)
		a.readOnly = a.readOnly || flags&1 != 0
	case "cache", "transaction_mode":
	default:
		return errors.New("it is unknown; put a PRAGMA in session")
	}
	return nil
}
