package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/refusal"
	"github.com/pleat/pleat/internal/reply"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/policy"
)

// An exchange is one client request on its way through.
type exchange struct {
	*Proxy
	config *policy.Config
	next   http.RoundTripper
	// routed reports that the route, not the request, says where to go.
	routed bool

	out          *http.Request // the client's request, turned to face the upstream
	mode         string        // X-Pleat-Compact
	instructions string
	endpoint     history.Endpoint
	route        *policy.Route
	caller       caller
	body         *body
	request      *history.Request

	record telemetry.Request
	usage  atomic.Pointer[reply.Usage] // set by whoever reads the reply, while another may close it
	span   trace.Span
}

func (p *Proxy) newExchange(next http.RoundTripper) *exchange {
	return &exchange{Proxy: p, config: p.config.Load(), next: next, record: telemetry.Request{Start: time.Now()}}
}

// RoundTrip takes r, which it may change, to the upstream. Pleat's own refusals
// are replies too; an error means that the upstream gave none.
func (x *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	x.begin(r)
	defer x.dropBody()
	resp, err := x.handle(x.out.Context())
	if own, ok := errors.AsType[*failure](err); ok {
		x.record.Error = own.message
		resp, err = own.response(x.out, x.endpoint.Dialect), nil
	}
	if err == nil {
		x.record.Status = resp.StatusCode
		x.setReplyHeaders(resp.Header)
	}
	return resp, err
}

// dropBody lets go of the request's bytes, which a long stream should not keep alive.
func (x *exchange) dropBody() {
	if x.body != nil {
		x.body.release()
		x.body, x.request = nil, nil
	}
}

// handle is the whole path of a request.
func (x *exchange) handle(ctx context.Context) (*http.Response, error) {
	if err := x.check(); err != nil {
		return nil, x.refuseUnread(err)
	}
	if isManual(x.out) {
		return x.compact(ctx)
	}
	if x.endpoint.Dialect == "" {
		if err := x.aim(""); err != nil {
			return nil, x.refuseUnread(err)
		}
		return x.send(x.out)
	}
	bypass, err := x.read()
	if err != nil {
		return nil, err
	}
	if err := x.aim(x.record.Model); err != nil {
		return nil, err
	}
	if bypass != "" {
		return x.bypass(bypass)
	}
	if x.request.AsksProviderToCompact() {
		// The provider gets the whole history to compact, if it can take it.
		resp, err := x.bypass("provider_compaction")
		if err != nil || reply.Screen(resp).Kind != refusal.Length {
			return resp, err
		}
		x.record.Bypass = ""
		x.discard(resp)
	}
	turn, err := x.fit(ctx)
	switch {
	case err != nil:
		return nil, err
	case turn == nil:
		x.request = nil // counting it may be what failed
		return x.bypass("internal_error")
	}
	return x.forward(ctx, turn)
}

// fit finds the request's view. If the engine panics it returns nothing, since
// a bug that one message sets off would otherwise end that conversation for good.
func (x *exchange) fit(ctx context.Context) (*compaction.Turn, error) {
	defer func() {
		if fault := recover(); fault != nil {
			x.log.Error().Type("panic", fault).Bytes("stack", debug.Stack()).Msg("the engine failed")
		}
	}()
	turn := x.beginTurn(ctx)
	if x.mode == "now" {
		turn.FoldFirst(ctx)
	}
	if err := turn.Fit(ctx); err != nil {
		x.note(turn.Report())
		return nil, x.foldFailure(err)
	}
	return turn, nil
}

// read parses the body, and returns the reason if the request must pass untouched.
func (x *exchange) read() (bypass string, err error) {
	if x.body, err = x.readBody(); err != nil {
		return "", err
	}
	if x.body.plain == nil {
		return "encoding", nil
	}
	request, err := x.memo.Parse(x.caller.memoOwner(), x.endpoint.Dialect, x.body.plain)
	x.record.Model = cmp.Or(request.Model, deployment(x.out.URL.Path))
	if refused, ok := errors.AsType[*history.RefusedError](err); ok {
		return "", badRequest(refused.Reason)
	}
	switch {
	case errors.Is(err, history.ErrNoHistory):
		return cmp.Or(request.Hidden, "no_history"), nil
	case err != nil:
		return "invalid_json", nil
	}
	switch x.request = request; {
	case x.mode == "off":
		return "off", nil
	case strings.HasPrefix(x.out.Header.Get("Authorization"), "AWS4-"): // the signature covers the body
		return "signed_body", nil
	}
	return request.Hidden, nil
}

// bypass sends the client's own bytes, and says why.
func (x *exchange) bypass(reason string) (*http.Response, error) {
	x.record.Bypass = reason
	if r := x.request; r != nil {
		total := x.counter().Request(r)
		x.note(compaction.Report{TokensBefore: total, TokensAfter: total, MessagesBefore: len(r.Items), MessagesAfter: len(r.Items)})
	}
	resp, err := x.send(x.withBody(nil))
	if err == nil {
		x.watch(resp, nil)
	}
	return resp, err
}

// forward sends the turn's view, again after each refusal that a fold can cure.
func (x *exchange) forward(ctx context.Context, turn *compaction.Turn) (*http.Response, error) {
	for {
		var view [][]byte
		if !turn.Policy.Shadow {
			view = turn.Body()
		}
		var counting sync.WaitGroup
		if !turn.Counted() {
			counting.Go(func() {
				defer func() { _ = recover() }() // Report counts again, where a panic ends only this request
				turn.Count()
			})
		}
		resp, err := x.send(x.withBody(view))
		counting.Wait()
		if x.note(turn.Report()); err != nil {
			return nil, err
		}
		refused := reply.Screen(resp)
		if refused.Kind == refusal.None && resp.StatusCode < http.StatusMultipleChoices {
			x.watch(resp, turn.Accepted())
			return resp, nil
		}
		if refused.Kind == refusal.None || !turn.Recover(ctx, refused) {
			return resp, nil
		}
		x.discard(resp)
	}
}

func (x *exchange) discard(refused *http.Response) {
	x.record.Retries++
	_ = refused.Body.Close()
}

// watch reads the reply's usage as it passes, and gives observe the prompt's size.
func (x *exchange) watch(resp *http.Response, observe func(int)) {
	if x.endpoint.Counting {
		return
	}
	if resp.StatusCode == http.StatusOK {
		x.markAccepted()
	}
	reply.Watch(resp, func(u reply.Usage) {
		if x.usage.Store(&u); observe != nil {
			observe(u.Input)
		}
	})
}
