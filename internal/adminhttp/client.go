package adminhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/problem"
)

// Client calls the admin API. The API's own refusals are [*onceward.Error].
type Client struct {
	URL, Token string
}

// List returns one page.
func (c Client) List(ctx context.Context, q Query) (page Page, err error) {
	err = c.call(ctx, http.MethodGet, "?"+q.encode(), nil, &page)
	return page, err
}

// Record returns one record with its response.
func (c Client) Record(ctx context.Context, id string) (r Record, err error) {
	err = c.call(ctx, http.MethodGet, "/"+url.PathEscape(id), nil, &r)
	return r, err
}

// Apply changes one record.
func (c Client) Apply(ctx context.Context, action Action, id string, change Change) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, "/"+url.PathEscape(id)+"/"+string(action), body, nil)
}

// A redirect would turn a change into a GET, which might then look like a success.
var httpClient = http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (c Client) call(ctx context.Context, method, path string, body []byte, out any) error {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+recordsPath+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("Content-Type", "application/json")
	res, err := httpClient.Do(req)
	if err != nil {
		return fmt.Errorf("no answer from the admin listener: %w", err)
	}
	defer res.Body.Close()

	var p problem.Problem
	switch kind := res.Header.Get("Content-Type"); {
	case out == nil && res.StatusCode == http.StatusNoContent:
		return nil
	case out != nil && res.StatusCode == http.StatusOK && kind == "application/json":
		return json.NewDecoder(res.Body).Decode(out)
	case kind == "application/problem+json" && json.NewDecoder(io.LimitReader(res.Body, 1<<20)).Decode(&p) == nil:
		return &onceward.Error{Status: p.Status, Code: p.Code, Detail: p.Detail, Retryable: p.Retryable}
	}
	return fmt.Errorf("%s answered %d, and not as the admin API does; give the address of the proxy's --admin-listen", c.URL, res.StatusCode)
}
