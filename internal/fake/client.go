package fake

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

// A Client sends conversations to a provider, or to a proxy in front of one.
type Client struct {
	URL     string       // the server's root, without /v1
	Dialect Dialect      // required
	Key     string       // "test-key" if empty
	Header  http.Header  // added to every request
	HTTP    *http.Client // [http.DefaultClient] if nil
}

// Send posts conv and returns the model's output, ready to be appended, and the
// reply's headers. The headers are returned with a [*StatusError] too.
func (c Client) Send(ctx context.Context, conv *Conversation) (Message, http.Header, error) {
	resp, err := c.Post(ctx, c.Dialect.Path(), conv.Body(c.Dialect))
	if err != nil {
		return Message{}, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	m, err := ReadReply(c.Dialect, resp)
	return m, resp.Header, err
}

// Post sends body to path as it is, with the headers that the dialect needs.
func (c Client) Post(ctx context.Context, path string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	key := cmp.Or(c.Key, "test-key")
	req.Header.Set("Content-Type", "application/json")
	if c.Dialect == Messages {
		req.Header.Set("X-Api-Key", key)
		req.Header.Set("Anthropic-Version", "2023-06-01")
	} else {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	maps.Copy(req.Header, c.Header)
	return cmp.Or(c.HTTP, http.DefaultClient).Do(req)
}

// A StatusError is a reply whose status is not 200.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

// ReadReply reads resp, streamed or not, to its end and returns the model's
// output. A stream that lacks its closing event is an error, and a status other
// than 200 is a [*StatusError]. The caller closes the body.
func ReadReply(d Dialect, resp *http.Response) (Message, error) {
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return Message{}, fmt.Errorf("read reply: %w", err)
	}
	if resp.StatusCode != http.StatusOK {
		return Message{}, &StatusError{resp.StatusCode, string(body)}
	}
	var m Message
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		m, err = readStream(codecs[d], body)
	} else {
		m, err = codecs[d].readReply(body)
	}
	if err != nil {
		return m, fmt.Errorf("reply ending in %q: %w", body[max(0, len(body)-300):], err)
	}
	return m, nil
}

func readStream(codec codec, body []byte) (Message, error) {
	m := Assistant("")
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			if done, err := codec.readEvent(bytes.TrimSpace(data), &m); done || err != nil {
				return m, err
			}
		}
	}
	return m, io.ErrUnexpectedEOF
}
