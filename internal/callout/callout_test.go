package callout_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.uber.org/goleak"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/callout"
)

func TestMain(m *testing.M) {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	goleak.VerifyTestMain(m)
}

// endpointAt puts a secret in every part of the URL that can hold one.
func endpointAt(server *httptest.Server) callout.Endpoint {
	scheme, host, _ := strings.Cut(server.URL, "://")
	return callout.Endpoint{
		URL:    &url.URL{Scheme: scheme, User: url.UserPassword("secret", "secret"), Host: host, Path: "/secret", RawQuery: "key=secret"},
		Header: http.Header{"X-Key": {"secret"}},
	}
}

func serve(t *testing.T, h http.HandlerFunc) callout.Endpoint {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return endpointAt(server)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestWebhookSendsTheHistoryWithItsHeadersAndTrace(t *testing.T) {
	const trace = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if want := `{"dialect":"chat","messages":[{"content":"<a>","n":1.0}],"target_tokens":9}` + "\n"; string(body) != want {
			t.Errorf("body = %s", body)
		}
		if r.Method != http.MethodPost || r.Header.Get("X-Key") != "secret" || r.Header.Get("Traceparent") != trace {
			t.Errorf("%s with headers %v", r.Method, r.Header)
		}
		_, _ = io.WriteString(w, `{"messages": [{"n": 2.0}], "other": true}`)
	})
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": trace})
	in := compaction.Input{Dialect: history.Chat, Messages: []json.RawMessage{[]byte(`{"content":"<a>","n":1.0}`)}, TargetTokens: 9}
	out, err := callout.Webhook{Endpoint: e, Timeout: time.Minute}.Compact(ctx, in)
	if err != nil || len(out) != 1 || string(out[0]) != `{"n": 2.0}` {
		t.Errorf("Compact = %s, %v", out, err)
	}
}

func TestFailuresNameTheirCauseAndLeakNothing(t *testing.T) {
	down := httptest.NewServer(nil)
	down.Close()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	for want, e := range map[string]callout.Endpoint{
		"dial tcp":              endpointAt(down),
		"certificate":           endpointAt(untrusted),
		"status 500":            serve(t, answer(500, "secret")),
		`is not {"messages"`:    serve(t, answer(200, `{"messages": "secret"}`)),
		`not {"messages": [...`: serve(t, answer(200, `{}`)),
		"the reply is over":     serve(t, answer(200, strings.Repeat("secret", 1<<18))),
		"redirects are not followed": serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/secret" {
				t.Error("followed a redirect")
			}
			http.Redirect(w, r, "/secret/elsewhere", http.StatusTemporaryRedirect)
		}),
		"no complete HTTP reply": serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "secret\r\n\r\n")
			_ = conn.Close()
		}),
	} {
		_, err := callout.Webhook{Endpoint: e, Timeout: time.Minute}.Compact(t.Context(), compaction.Input{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("error = %v, want %q and no secret", err, want)
		}
	}
}

func TestSlowWebhookTimesOut(t *testing.T) {
	e := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	_, err := callout.Webhook{Endpoint: e, Timeout: 10 * time.Millisecond}.Compact(t.Context(), compaction.Input{})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error = %v", err)
	}
}

func TestPreCompactTakesOnlySoundAdvice(t *testing.T) {
	for _, tt := range []struct {
		reply string
		want  compaction.Advice
		fails bool
	}{
		{reply: ""},
		{reply: `{"instructions": "a", "checkpoint": "b"}`, want: compaction.Advice{Instructions: "a", Checkpoint: "b"}},
		{reply: `{"instructions": "a", "checkpoint": 1}`, fails: true},
		{reply: `{"checkpoint": "` + strings.Repeat("x", 5000) + `"}`, fails: true},
		{reply: `{"instructions": "` + strings.Repeat("x", 70000) + `"}`, fails: true},
	} {
		got, err := serve(t, answer(200, tt.reply)).PreCompact(t.Context(), compaction.Proposal{})
		if got != tt.want || (err != nil) != tt.fails {
			t.Errorf("%.50s: advice %+v, error %v", tt.reply, got, err)
		}
	}
}

func TestPostCompactHeedsOnlyTheStatus(t *testing.T) {
	if err := serve(t, answer(200, "thanks")).PostCompact(t.Context(), compaction.Event{}); err != nil {
		t.Error(err)
	}
	if err := serve(t, answer(401, "")).PostCompact(t.Context(), compaction.Event{}); err == nil {
		t.Error("a 401 passed")
	}
}
