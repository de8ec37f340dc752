// Package completion asks a model for one plain-text answer, in any dialect.
// Its errors quote nothing of the prompt, the reply or the URL.
package completion

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/refusal"
)

// A Call is one question, and where to send it.
type Call struct {
	Dialect   history.Dialect
	URL       *url.URL
	Header    http.Header
	Transport http.RoundTripper

	Model, System, User string
	MaxTokens           int
	// CompletionTokens names the cap max_completion_tokens in Chat Completions.
	CompletionTokens bool
}

// An Answer holds what was spent even when the call fails.
type Answer struct {
	Text                      string
	InputTokens, OutputTokens int
}

// The ways in which a reply can be no answer.
var (
	ErrTooLong  = errors.New("the prompt was refused as too long")
	errCutOff   = errors.New("the reply was cut off")
	errToolCall = errors.New("the reply is a tool call")
	errShape    = errors.New("the reply is not in the API's shape")
)

var dialects = map[history.Dialect]func(context.Context, Call) (Answer, error){
	history.Chat:      askChat,
	history.Messages:  askMessages,
	history.Responses: askResponses,
}

// Ask makes the call. It follows no redirect and does not retry.
func Ask(ctx context.Context, c Call) (Answer, error) { return dialects[c.Dialect](ctx, c) }

const maxReplyBytes = 8 << 20

// post sends body and returns that of a successful reply.
func (c Call) post(ctx context.Context, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL, req.Host, req.Header = c.URL, c.URL.Host, c.Header.Clone()
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	resp, err := c.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	switch {
	case err != nil:
		return nil, err
	case refusal.Classify(resp.StatusCode, reply).Kind == refusal.Length:
		return nil, ErrTooLong
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the upstream answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return reply, nil
}

func (c Call) exchange(ctx context.Context, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if body, err = c.post(ctx, body); err != nil {
		return err
	}
	if json.Unmarshal(body, reply) != nil {
		return errShape
	}
	return nil
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}
