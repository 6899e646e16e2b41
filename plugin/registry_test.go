package plugin_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/plugin"
)

func TestRegistryListsAndRefusesARepeatedName(t *testing.T) {
	r, err := plugin.NewRegistry(plugin.Factory{Name: "b", Summary: "second"}, plugin.Factory{Name: "a"})
	if err != nil {
		t.Fatal(err)
	}
	b, found := r.Lookup("b")
	_, foundInEmpty := plugin.Registry{}.Lookup("b")
	if diff := cmp.Diff([]any{[]string{"a", "b"}, "second", true, false}, []any{r.Names(), b.Summary, found, foundInEmpty}); diff != "" {
		t.Error(diff)
	}
	if _, err := plugin.NewRegistry(b, b); err == nil || !strings.Contains(err.Error(), `"b"`) {
		t.Errorf("a repeated name gave %v", err)
	}
}

func TestFactoryBuildsFromWhatWasDecoded(t *testing.T) {
	type params struct{ Path string }
	f := plugin.ReaderFactory("r", "", func(p params) (plugin.Reader[plugin.Record], error) {
		return nil, plugin.BadParam("path", "%s: %w", p.Path, fs.ErrNotExist)
	})
	if f.Params != reflect.TypeFor[params]() || f.NewWriter != nil || f.NewTransformer != nil {
		t.Errorf("the factory is %+v", f)
	}
	_, err := f.NewReader(func(p any) error { return json.Unmarshal([]byte(`{"path":"x"}`), p) })
	if bad, ok := errors.AsType[*plugin.ParamError](err); !ok || bad.Error() != "path: x: file does not exist" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := f.NewReader(func(any) error { return fs.ErrInvalid }); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("a fault in decoding gave %v", err)
	}
}

func TestSecretIsMaskedHoweverItIsShown(t *testing.T) {
	login := struct{ Password plugin.Secret }{"canary-9@x/"}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb, login)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "password", login.Password, "login", login)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "password", login.Password, "login", login)
	if got := out.String(); strings.Contains(got, "canary") || strings.Count(got, "******") != 10 {
		t.Error(got)
	}
}
