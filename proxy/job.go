package proxy

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/discovery"
	"github.com/pleat/pleat/internal/estimate"
	"github.com/pleat/pleat/internal/models"
)

func (x *exchange) beginTurn(ctx context.Context) *compaction.Turn {
	model, u := x.record.Model, x.out.URL
	return x.engine.Begin(ctx, compaction.Job{
		Request: x.request, Policy: &x.route.Policy.Policy, Route: x.route.Name,
		Scope:   hashOf(x.caller.tenant, u.Host, x.endpoint.Base, model),
		Counter: x.counter(), Window: x.window(ctx), BindsThinking: models.BindsThinking(model),
		Instructions: x.instructions,
		Host:         &host{x, x.body, x.request.CompletionTokens},
	})
}

func (x *exchange) counter() *estimate.Counter {
	return estimate.For(x.record.Model, x.endpoint.Dialect)
}

// smallBody is a size in bytes that fits any model, so that the upstream need not be asked.
const smallBody = 1024

// window returns the model's window: from the config, else from the upstream,
// else from the built-in table. The engine lowers it by what refusals teach.
func (x *exchange) window(ctx context.Context) compaction.Window {
	model := x.record.Model
	known, _ := x.knownWindow(model)
	if configured, _ := x.config.Model(model); configured.Window > 0 || len(x.request.Body) < smallBody {
		return known
	}
	u := x.out.URL
	found, ok := x.windows.Window(ctx, discovery.Query{
		Base:  &url.URL{Scheme: u.Scheme, Host: u.Host, Path: x.endpoint.Base},
		Model: model, Tenant: x.caller.tenant, Header: x.out.Header, Transport: x.next,
	})
	if !ok {
		return known
	}
	return compaction.Window{Tokens: found.Tokens, MaxInput: known.MaxInput, CountsOutput: found.CountsOutput}
}

// knownWindow returns what the config and the table say of a model.
func (x *exchange) knownWindow(model string) (w compaction.Window, maxOutput int) {
	listed, isListed := models.Lookup(model)
	configured, _ := x.config.Model(model)
	w = compaction.Window{Tokens: listed.Window, MaxInput: listed.MaxInput, CountsOutput: listed.CountsOutput}
	if configured.Window > 0 {
		w = compaction.Window{Tokens: configured.Window, CountsOutput: listed.CountsOutput || !isListed}
	}
	return w, cmp.Or(configured.MaxOutput, listed.MaxOutput)
}

// sideHeaders returns the caller's headers, less those that describe its own request.
func sideHeaders(h http.Header) http.Header {
	h = h.Clone()
	for _, name := range append([]string{"Accept-Encoding", "Idempotency-Key"}, bodyHeaders...) {
		h.Del(name)
	}
	return h
}
