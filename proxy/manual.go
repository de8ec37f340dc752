package proxy

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
)

const manualPath = "/pleat/compact"

func isManual(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, manualPath) }

type manualCall struct {
	Path         string         `json:"path"`
	Request      jsontext.Value `json:"request"`
	Instructions string         `json:"instructions"`
	Model        string         `json:"model"`
}

type manualReply struct {
	compaction.Event
	Request jsontext.Value `json:"request"`
}

var asSent = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

// compact serves a manual fold. The request in the call is routed as if it had been sent to its path.
func (x *exchange) compact(ctx context.Context) (*http.Response, error) {
	call, err := x.readManualCall()
	if err != nil {
		return nil, err
	}
	x.instructions = cmp.Or(call.Instructions, x.instructions)
	if x.request, err = x.memo.Parse(x.caller.memoOwner(), x.endpoint.Dialect, call.Request); err != nil {
		return nil, badRequest(`"request" cannot be read: ` + err.Error())
	}
	if x.request.Hidden != "" {
		return nil, badRequest("the provider holds this history (" + x.request.Hidden + "), so Pleat cannot fold it")
	}
	x.record.Model = cmp.Or(x.request.Model, deployment(x.out.URL.Path))
	if err := x.aim(x.record.Model); err != nil {
		return nil, err
	}
	turn := x.beginTurn(ctx)
	event, err := turn.Compact(ctx, compaction.Manual{Model: call.Model})
	if err != nil {
		return nil, x.foldFailure(err)
	}
	x.note(turn.Report())
	x.record.Counting = true // nothing is sent to the model, so it is no turn
	reply := manualReply{event, call.Request}
	if view := turn.Body(); view != nil {
		reply.Request = bytes.Join(view, nil)
	}
	body, err := json.Marshal(reply, asSent)
	if err != nil {
		return nil, err
	}
	return jsonResponse(x.out, http.StatusOK, body), nil
}

func (x *exchange) readManualCall() (call manualCall, err error) {
	if x.body, err = x.readBody(); err != nil {
		return call, err
	}
	if json.Unmarshal(x.body.plain, &call, asSent, json.RejectUnknownMembers(true)) != nil || call.Request == nil {
		return call, badRequest(`the body must be a JSON object with "path" and "request", and at most "instructions" and "model" besides`)
	}
	target, err := url.ParseRequestURI(call.Path)
	if err == nil && target.Host == "" {
		x.endpoint, _ = history.EndpointAt(target.Path)
	}
	if x.record.Dialect = x.endpoint.Dialect; x.endpoint.Dialect == "" {
		return call, badRequest(`"path" must be the path that the request is usually sent to, such as /v1/chat/completions, /v1/messages or /v1/responses`)
	}
	u := *x.out.URL
	u.Path, u.RawPath, u.RawQuery = target.Path, target.RawPath, cmp.Or(target.RawQuery, u.RawQuery)
	x.out.URL = &u
	x.caller = identify(x.out)
	return call, nil
}
