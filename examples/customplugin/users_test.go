package customplugin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// serve starts an API of n users, which is busy when it is first asked for the page busyAt.
func serve(t *testing.T, n, busyAt int) (url string, users []User) {
	const pageSize = 100
	for i := range n {
		users = append(users, User{int64(i), fmt.Sprint("user ", i)})
	}
	var wasBusy atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		if page == busyAt && !wasBusy.Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		_ = json.NewEncoder(w).Encode(users[min(n, (page-1)*pageSize):min(n, page*pageSize)])
	}))
	t.Cleanup(server.Close)
	return server.URL, users
}

func TestUsersConforms(t *testing.T) {
	plugintest.TestReader(t, plugintest.ReaderHarness[User]{
		New: func(t *testing.T, n int) (plugin.Reader[User], []User) {
			url, want := serve(t, n, 0)
			return NewReader(API{URL: url}), want
		},
	})
}

func TestUsersInAJobFileArriveOnceAfterARetry(t *testing.T) {
	url, _ := serve(t, 250, 3)
	registry, err := plugin.NewRegistry(append(stream.Factories(), Factory())...)
	if err != nil {
		t.Fatal(err)
	}
	loader := config.Loader{Registry: registry, Vars: map[string]string{"api": url}}
	file, err := loader.Read("users.yaml", strings.NewReader(`
job:
  content:
    - reader: {name: usersreader, parameter: {url: "${api}"}}
      writer: {name: streamwriter}`))
	if err != nil {
		t.Fatal(err)
	}
	job, sink := file.Jobs[0], stream.NewCollector[plugin.Record]()
	job.Writer, job.Retry.Delay = sink, time.Millisecond
	report, err := job.Run(t.Context())
	if got := sink.Records(); err != nil || report.Retries != 1 || len(got) != 250 || got[249].String() != "id=249 name=user 249" {
		t.Errorf("%v after %d retries: %v", report, report.Retries, err)
	}
}
