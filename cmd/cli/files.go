package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice-etl/sluice/internal/jobfile"
)

// fileFlags are the flags of every command that reads a job file.
type fileFlags struct {
	params, jvm, defines []string
	core, state          string
}

func (f *fileFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.params, "params", "p", nil, "variables, as `ITEMS` such as \"-Dday=20240102 -Dcity='New York'\"")
	flags.StringArrayVarP(&f.defines, "define", "D", nil, "one variable, as `name=value`, with no quoting of its own")
	flags.StringArrayVarP(&f.jvm, "jvm", "j", nil, "datax.py's JVM `FLAGS`, of which only -Dname=value counts")
	flags.StringVar(&f.core, "core", "", "a site-wide core.json `FILE` (default $SLUICE_CORE)")
	f.addState(flags)
}

func (f *fileFlags) addState(flags *pflag.FlagSet) {
	flags.StringVar(&f.state, "state", "", "the `DIR` or database URL that lets the job resume and keep a cursor")
}

func (a *app) loader(f *fileFlags) (jobfile.Loader, error) {
	vars, err := f.variables()
	if err != nil {
		return jobfile.Loader{}, usageError{err}
	}
	return jobfile.Loader{
		Registry: a.registry, Vars: vars, LookupEnv: os.LookupEnv,
		Core: cmp.Or(f.core, os.Getenv("SLUICE_CORE")), State: f.state, StateStore: a.StateStore,
	}, nil
}

// load reads the job file that an argument names, and prints its warnings.
func (a *app) load(ctx context.Context, f *fileFlags, place string) (*jobfile.File, error) {
	loader, err := a.loader(f)
	if err != nil {
		return nil, err
	}
	file, err := a.read(ctx, loader, place)
	if err != nil {
		return nil, err
	}
	for _, note := range file.Warnings {
		a.warn(note.String())
	}
	return file, nil
}

// read takes a path, "-" for standard input or, as datax.py does, an HTTP URL.
func (a *app) read(ctx context.Context, loader jobfile.Loader, place string) (*jobfile.File, error) {
	switch {
	case place == "-":
		return loader.Read("stdin", interruptible(ctx, a.stdin))
	case !strings.Contains(place, "://"):
		return loader.Load(place)
	case !strings.HasPrefix(place, "http://") && !strings.HasPrefix(place, "https://"):
		return nil, fmt.Errorf(`a job is a file or an HTTP URL; "%s copy" takes databases`, a.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if err != nil {
		return nil, errors.New("the job's URL is malformed") // the error would quote its password
	}
	name := shownName(place)
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("fetch %s: %w", name, failure.Err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("fetch %s: %s", name, response.Status)
	}
	return loader.Read(name, response.Body)
}

// interruptible lets a signal end the wait for a terminal, whose Read nothing can cancel.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

// shownName leaves out the parts of a URL that may hold a password or a token.
func shownName(place string) string {
	if !strings.Contains(place, "://") {
		return place
	}
	place, _, _ = strings.Cut(place[strings.LastIndex(place, "@")+1:], "?")
	return place
}
