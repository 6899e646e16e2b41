// Package customplugin is a whole connector: a reader of a paged HTTP API.
package customplugin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/sluice-etl/sluice/plugin"
)

// Users reads an API that answers URL?page=N with a JSON array, empty after the last page.
type Users struct {
	URL string `param:"url,required" doc:"The address of the list of users."`
}

// Factory gives the reader a name in job files.
func Factory() plugin.Factory {
	return plugin.ReaderFactory("usersreader", "Reads users from a paged HTTP API.",
		func(u Users) (plugin.Reader[plugin.Record], error) { return u, nil })
}

// Open implements plugin.Reader.
func (u Users) Open(context.Context, plugin.Env) (plugin.Source[plugin.Record], error) {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "name", Kind: plugin.KindText}}
	return plugin.Source[plugin.Record]{
		Tables:     []plugin.Table{{Name: "users", Schema: schema, Key: []string{"id"}}},
		Repeatable: true,
		Read: func(ctx context.Context, _ plugin.Task, out plugin.Sender[plugin.Record]) error {
			for page := 1; ; page++ {
				users, err := u.fetch(ctx, page)
				if err != nil || len(users) == 0 {
					return err
				}
				for _, user := range users {
					if err := out.Send(plugin.NewRecord(schema, plugin.Int(user.ID), plugin.Text(user.Name))); err != nil {
						return err
					}
				}
			}
		},
	}, nil
}

type user struct {
	ID   int64
	Name string
}

func (u Users) fetch(ctx context.Context, page int) (users []user, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s?page=%d", u.URL, page), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, plugin.Transient(err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests || code >= 500:
		return nil, plugin.Transient(fmt.Errorf("page %d: %s", page, response.Status))
	case code != http.StatusOK:
		return nil, fmt.Errorf("page %d: %s", page, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&users)
	return users, err
}
