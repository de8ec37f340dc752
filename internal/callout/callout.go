// Package callout reaches hooks and compactors that run as HTTP services.
//
// A call carries only its endpoint's own headers and the trace context, never
// the caller's credential. Errors name the endpoint by its host alone, since
// the rest of a URL may be a secret, and quote nothing from a reply.
package callout

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/pleat/pleat/compaction"
)

// DefaultTimeout is how long a webhook may take unless its step says otherwise.
const DefaultTimeout = 30 * time.Second

// A reply may be replyFloor bytes plus replyGrowth times its request: escapes
// and indentation can make a shorter history the longer text.
const (
	replyFloor  = 1 << 20
	replyGrowth = 4
)

// maxCheckpoint and maxInstructions bound what a hook can add to a stored
// boundary and to a summary's prompt, in bytes.
const (
	maxCheckpoint   = 4 << 10
	maxInstructions = 64 << 10
)

// The client has a transport of its own because a program that embeds Pleat
// may have put Pleat, or its credentials, into the default one.
var client = &http.Client{
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
	},
	// A redirect would take the history and the headers to a place that nobody configured.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An Endpoint is a service that takes JSON by POST.
type Endpoint struct {
	URL    *url.URL
	Header http.Header
}

// Identity returns the URL without its user and query, where secrets rotate.
func (e Endpoint) Identity() string {
	return (&url.URL{Scheme: e.URL.Scheme, Host: e.URL.Host, Path: e.URL.Path}).String()
}

// PreCompact sends a proposal and returns the advice. An empty reply is no advice.
func (e Endpoint) PreCompact(ctx context.Context, p compaction.Proposal) (compaction.Advice, error) {
	var advice compaction.Advice
	reply, err := e.post(ctx, p)
	switch {
	case err != nil || len(bytes.TrimSpace(reply)) == 0:
	case json.Unmarshal(reply, &advice) != nil:
		err = errors.New(`the reply is not {"instructions": "...", "checkpoint": "..."}`)
	case len(advice.Checkpoint) > maxCheckpoint:
		err = fmt.Errorf("the checkpoint is over %d bytes", maxCheckpoint)
	case len(advice.Instructions) > maxInstructions:
		err = fmt.Errorf("the instructions are over %d bytes", maxInstructions)
	}
	if err != nil {
		return compaction.Advice{}, e.wrap(err)
	}
	return advice, nil
}

// PostCompact sends an event.
func (e Endpoint) PostCompact(ctx context.Context, event compaction.Event) error {
	if _, err := e.post(ctx, event); err != nil {
		return e.wrap(err)
	}
	return nil
}

// A Webhook is a [compaction.Compactor] behind an endpoint.
type Webhook struct {
	Endpoint
	Timeout time.Duration
}

// Compact sends the history and returns the messages of the reply.
func (w Webhook) Compact(ctx context.Context, in compaction.Input) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	reply, err := w.post(ctx, in)
	if err != nil {
		return nil, w.wrap(err)
	}
	var out struct {
		Messages []json.RawMessage `json:"messages"`
	}
	if json.Unmarshal(reply, &out) != nil || out.Messages == nil {
		return nil, w.wrap(errors.New(`the reply is not {"messages": [...]}`))
	}
	return out.Messages, nil
}

func (e Endpoint) wrap(err error) error {
	return fmt.Errorf("call %s: %w", e.URL.Host, err)
}

// post returns the body of a 2xx reply.
func (e Endpoint) post(ctx context.Context, payload any) ([]byte, error) {
	var body bytes.Buffer
	enc := json.NewEncoder(&body)
	enc.SetEscapeHTML(false)
	if enc.Encode(payload) != nil {
		return nil, errors.New("a message is not valid JSON")
	}
	limit := int64(replyFloor + replyGrowth*body.Len())

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL.String(), &body)
	if err != nil {
		return nil, cause(ctx, err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "pleat")
	for name, values := range e.Header {
		req.Header[name] = values
	}
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(req.Header))

	resp, err := client.Do(req)
	if err != nil {
		return nil, cause(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	switch resp.StatusCode / 100 {
	case 2:
	case 3:
		return nil, fmt.Errorf("status %d: redirects are not followed", resp.StatusCode)
	default:
		return nil, fmt.Errorf("status %d", resp.StatusCode)
	}
	reply, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, cause(ctx, err)
	}
	if int64(len(reply)) > limit {
		return nil, fmt.Errorf("the reply is over %d bytes", limit)
	}
	return reply, nil
}

// cause returns the part of a transport error that is safe to log. The whole
// of it quotes the URL, and may quote what the server sent.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op
	}
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cert
	}
	return errors.New("no complete HTTP reply")
}
