// Package customplugin is a whole connector: a reader of a paged HTTP API.
package customplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// A User is a record, whose fields are the columns.
type User struct {
	ID   int64 `sluice:"id,key"`
	Name string
}

// An API answers URL?page=N with a JSON array of users, empty after the last page.
type API struct {
	URL string `param:"url,required" doc:"The address of the list of users."`
}

// NewReader returns a reader of all the users.
func NewReader(api API) plugin.Reader[User] { return stream.FromPages(api.fetch) }

// Factory gives the reader a name in job files.
func Factory() plugin.Factory {
	return plugin.ReaderFactory("usersreader", "Reads users from a paged HTTP API.",
		func(api API) (plugin.Reader[plugin.Record], error) { return plugin.AsRecords(NewReader(api)), nil })
}

func (api API) fetch(ctx context.Context, page int) (users []User, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(api.URL, "?page=", page), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, plugin.Transient(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch code := response.StatusCode; {
	case err != nil:
		return nil, plugin.Transient(err)
	case code == http.StatusTooManyRequests || code >= 500:
		return nil, plugin.Transient(errors.New(response.Status))
	case code != http.StatusOK:
		return nil, errors.New(response.Status)
	}
	err = json.Unmarshal(body, &users)
	return users, err
}
