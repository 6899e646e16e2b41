package customplugin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// serve starts an API of n users, and returns its URL and what a reader should make of it.
func serve(t *testing.T, n int) (url string, want []plugin.Record) {
	const pageSize = 100
	var users []user
	for i := range n {
		users = append(users, user{int64(i), fmt.Sprint("user ", i)})
		want = append(want, plugin.NewRecord(make(plugin.Schema, 2), plugin.Int(users[i].ID), plugin.Text(users[i].Name)))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		_ = json.NewEncoder(w).Encode(users[min(n, (page-1)*pageSize):min(n, page*pageSize)])
	}))
	t.Cleanup(server.Close)
	return server.URL, want
}

func TestUsersConforms(t *testing.T) {
	plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{
		New: func(t *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
			url, want := serve(t, n)
			return Users{URL: url}, want
		},
	})
}

func TestUsersInAJobFile(t *testing.T) {
	url, _ := serve(t, 250)
	registry, err := plugin.NewRegistry(append(stream.Factories(), Factory())...)
	if err != nil {
		t.Fatal(err)
	}
	loader := config.Loader{Registry: registry, Vars: map[string]string{"api": url}}
	file, err := loader.Read("users.yaml", strings.NewReader(`
job:
  content:
    - reader: {name: usersreader, parameter: {url: "${api}"}}
      writer: {name: streamwriter, parameter: {print: false}}`))
	if err != nil {
		t.Fatal(err)
	}
	if report, err := file.Jobs[0].Run(t.Context()); err != nil || report.Written != 250 {
		t.Errorf("wrote %d users: %v", report.Written, err)
	}
}
