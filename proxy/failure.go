package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
)

// A failure is Pleat's own answer to a request. Its message holds no credential or message text.
type failure struct {
	status        int
	code, message string
}

func (f *failure) Error() string { return f.message }

func badRequest(message string) *failure {
	return &failure{http.StatusBadRequest, "invalid_request", message}
}

func overloaded(what string) *failure {
	return &failure{http.StatusServiceUnavailable, "overloaded", "Pleat is overloaded: " + what + "; try again shortly"}
}

// foldFailure turns an error of the engine into an answer.
func (x *exchange) foldFailure(err error) error {
	if long, ok := errors.AsType[*compaction.TooLongError](err); ok {
		// Clients start their own compaction on seeing their provider's wording.
		wording := "This model's maximum context length is %[1]d tokens. However, your messages resulted in %[2]d tokens."
		switch x.endpoint.Dialect {
		case history.Messages:
			wording = "prompt is too long: %[2]d tokens > %[1]d maximum."
		case history.Responses:
			wording = "Your input exceeds the context window of this model: %[2]d tokens against a limit of %[1]d."
		}
		return &failure{http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf(wording, long.Limit, long.Tokens) +
			" This is Pleat's limit; it never cuts the system prompt, the tools or a first request."}
	}
	switch {
	case errors.Is(err, compaction.ErrBusy):
		return overloaded(compaction.ErrBusy.Error())
	case errors.Is(err, compaction.ErrNothingToFold):
		return &failure{http.StatusUnprocessableEntity, "nothing_to_fold", err.Error()}
	case x.out.Context().Err() != nil:
		return err
	}
	return &failure{http.StatusBadGateway, "compaction_failed", "nothing was stored, as a step failed: " + err.Error()}
}

// statusClientLeft is the usual mark, in logs, of a request that its client gave up on.
const statusClientLeft = 499

// unreachable records that the upstream gave no reply, and returns the answer to that.
func (x *exchange) unreachable(err error) *failure {
	var f *failure
	switch {
	case x.out == nil:
		f = badRequest("the Upgrade header is malformed")
	case x.out.Context().Err() != nil:
		f = &failure{statusClientLeft, "client_left", "the client left before the reply"}
	case errors.Is(err, errSilent):
		f = &failure{http.StatusGatewayTimeout, "upstream_timeout", fmt.Sprintf("the upstream %s sent no reply within limits.reply_timeout", x.out.URL.Host)}
	default:
		f = &failure{http.StatusBadGateway, "upstream_unreachable",
			fmt.Sprintf("Pleat got no reply from the upstream %s (%v). Check that it is running, and that --upstream is the base URL that the client had before.", x.out.URL.Host, err)}
	}
	x.record.Status, x.record.Error = f.status, f.message
	return f
}

func (f *failure) response(r *http.Request, d history.Dialect) *http.Response {
	if d == "" && r.Header.Get("Anthropic-Version") != "" {
		d = history.Messages
	}
	resp := jsonResponse(r, f.status, cmp.Or(d, history.Chat).ErrorBody(f.status, f.code, f.message))
	if f.status == http.StatusServiceUnavailable {
		resp.Header.Set("Retry-After", "1")
	}
	return resp
}

// writeUnreachable answers a request to which the upstream gave no reply.
func (x *exchange) writeUnreachable(w http.ResponseWriter, r *http.Request, err error) {
	resp := x.unreachable(err).response(r, x.endpoint.Dialect)
	defer func() { _ = resp.Body.Close() }()
	maps.Copy(w.Header(), resp.Header)
	x.setReplyHeaders(w.Header())
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // the client may have left
}

func jsonResponse(r *http.Request, status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)), Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {"application/json"}, "Content-Length": {strconv.Itoa(len(body))}},
		Body:   io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: r,
	}
}

// refuseUnread drops the rest of a request's body before an answer. A client
// that is still writing would otherwise see a broken connection, not the answer.
func (x *exchange) refuseUnread(err error) error {
	r := x.out
	if r.Body == nil {
		return err
	}
	if most := 2 * x.config.Limits.BodyBytes; r.ContentLength <= most && r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, most)
	}
	_ = r.Body.Close()
	return err
}

// explainNotFound says what to do when a 404 looks like the fault of a base URL.
// It replaces the reply only if that cannot be the API's own answer about a model.
func (x *exchange) explainNotFound(resp *http.Response) error {
	path := x.out.URL.Path
	doubled := strings.Contains(path, "/v1/v1/")
	switch {
	case !x.routed || x.endpoint.Dialect == "" || resp.StatusCode != http.StatusNotFound:
		return nil
	case doubled:
		x.record.Error = "the upstream answered 404 to a path with /v1 twice: take one /v1 off the client's base URL"
	case versions(path) == 0 && deployment(path) == "":
		x.record.Error = "the upstream answered 404 to a path with no /v1: add /v1 to the client's base URL or to Pleat's upstream"
	default:
		return nil
	}
	if !doubled && strings.Contains(resp.Header.Get("Content-Type"), "json") {
		resp.Header.Set("X-Pleat-Hint", x.record.Error)
		return nil
	}
	_ = resp.Body.Close()
	return &failure{http.StatusNotFound, "wrong_base_url", x.record.Error}
}
