package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/pleat/pleat/history"
)

// nowhere is the upstream of an offline replay. No connection is made to it.
var nowhere = &url.URL{Scheme: "http", Host: "replay.invalid"}

var versioned = regexp.MustCompile(`/v\d`)

// newRequest returns the request that a client of the dialect would make.
func newRequest(ctx context.Context, d history.Dialect, o Options, body io.Reader) (*http.Request, error) {
	base, path := cmp.Or(o.Upstream, nowhere), d.Path()
	if versioned.MatchString(base.Path) {
		path = strings.TrimPrefix(path, "/v1")
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath(path).String(), body)
	if err != nil {
		return nil, err
	}
	maps.Copy(r.Header, o.Header)
	return r, nil
}

// replies holds each dialect's shortest whole reply, to be given its text and
// its input and output tokens.
var replies = map[history.Dialect]string{
	history.Chat: `{"object":"chat.completion","choices":[{"message":{"role":"assistant","content":"%s"},"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`,
	history.Messages: `{"type":"message","role":"assistant","content":[{"type":"text","text":"%s"}],"stop_reason":"end_turn",` +
		`"usage":{"input_tokens":%d,"output_tokens":%d}}`,
	history.Responses: `{"object":"response","status":"completed","output":[{"type":"message","role":"assistant",` +
		`"content":[{"type":"output_text","text":"%s"}]}],"usage":{"input_tokens":%d,"output_tokens":%d}}`,
}

// answer returns a reply to r. The text must need no escaping in JSON.
func answer(r *http.Request, d history.Dialect, text string, input, output int) *http.Response {
	return respond(r, http.StatusOK, fmt.Sprintf(replies[d], text, input, output))
}

func respond(r *http.Request, status int, body string) *http.Response {
	return &http.Response{
		StatusCode:    status,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(strings.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       r,
	}
}
