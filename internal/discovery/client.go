package discovery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxReply leaves room for the longest list of models, which is OpenRouter's.
const maxReply = 8 << 20

// A call fails in one of these ways, or else for a reason that may pass.
var (
	errAbsent     = errors.New("no such endpoint")
	errBadRequest = fmt.Errorf("bad request: %w", errAbsent)
	errNotFound   = fmt.Errorf("not found: %w", errAbsent)
	errDenied     = errors.New("credential refused or limited")
)

var versionSegment = regexp.MustCompile(`/v\d[^/]*(/|$)`)

// A client calls one upstream with one caller's credential.
type client struct {
	transport http.RoundTripper
	header    http.Header
	api       *url.URL // the versioned API, such as /v1
	root      *url.URL // what the version is under, where servers keep their own APIs
}

func newClient(q Query) *client {
	api, root := *q.Base, *q.Base
	path := strings.TrimSuffix(q.Base.Path, "/")
	api.Path, root.Path = path+"/v1", path+"/"
	if at := versionSegment.FindStringIndex(path); at != nil {
		api.Path, root.Path = path, path[:at[0]+1]
	}

	header := q.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	for _, ofTheRequest := range []string{"Accept-Encoding", "Content-Length", "Content-Encoding", "Content-Md5", "Content-Digest", "Idempotency-Key"} {
		header.Del(ofTheRequest)
	}
	header.Set("Accept", "application/json")
	header.Set("X-Pleat-Purpose", "discovery")
	header.Set("Anthropic-Version", cmp.Or(header.Get("Anthropic-Version"), "2023-06-01")) // Anthropic requires it.

	c := &client{transport: q.Transport, header: header, api: &api, root: &root}
	if c.transport == nil {
		c.transport = http.DefaultTransport
	}
	return c
}

func (c *client) get(ctx context.Context, u *url.URL, reply any) error {
	return c.call(ctx, http.MethodGet, u, nil, reply)
}

func (c *client) post(ctx context.Context, u *url.URL, request, reply any) error {
	body, err := json.Marshal(request, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, u, body, reply)
}

// call uses the transport directly, which follows no redirects.
func (c *client) call(ctx context.Context, method string, u *url.URL, body []byte, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = c.header.Clone()
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if err := statusError(resp.StatusCode); err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return err
	}
	if json.Unmarshal(data, reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return errAbsent // Something else lives at this path.
	}
	return nil
}

func statusError(status int) error {
	switch status {
	case http.StatusOK:
		return nil
	case http.StatusBadRequest:
		return errBadRequest
	case http.StatusNotFound:
		return errNotFound
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusTooManyRequests:
		return errDenied
	}
	if status >= http.StatusInternalServerError && status != http.StatusNotImplemented {
		return fmt.Errorf("status %d", status)
	}
	return errAbsent
}
