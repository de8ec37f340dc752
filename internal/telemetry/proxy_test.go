package telemetry_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

// A rig is a proxy in front of a fake provider. Read its log and metrics after stop.
type rig struct {
	url      string
	upstream *httptest.Server
	proxy    *proxy.Proxy
	metrics  *telemetry.Metrics
	log      bytes.Buffer
	stop     func()
}

func newRig(t *testing.T, provider *fake.Provider) *rig {
	t.Helper()
	r := &rig{upstream: httptest.NewServer(provider), metrics: telemetry.NewMetrics()}
	t.Cleanup(r.upstream.Close)
	config, err := policy.Load("", policy.Options{Upstream: r.upstream.URL, Limit: 4000})
	if err != nil {
		t.Fatal(err)
	}
	r.proxy, err = proxy.New(proxy.Options{Config: config, Log: zerolog.New(zerolog.SyncWriter(&r.log)), Observers: []telemetry.Observer{r.metrics}})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(r.proxy)
	r.url = server.URL
	r.stop = func() {
		server.Close() // It waits for handlers, and so for their events.
		r.proxy.Wait()
	}
	t.Cleanup(func() {
		r.stop()
		if err := r.proxy.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// converse sends every turn of conv, and returns the replies' headers.
func (r *rig) converse(t *testing.T, client fake.Client, conv *fake.Conversation) []http.Header {
	t.Helper()
	client.URL = r.url
	var headers []http.Header
	for turn := range conv.Turns() {
		_, header, err := client.Send(t.Context(), turn)
		if err != nil {
			t.Fatal(err)
		}
		headers = append(headers, header)
		r.proxy.Wait()
	}
	return headers
}

// post sends one body and returns the reply's status.
func (r *rig) post(t *testing.T, client fake.Client, path string, body []byte) int {
	t.Helper()
	client.URL = r.url
	resp, err := client.Post(t.Context(), path, body)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode
}

// sum adds up the samples whose line starts with prefix.
func (r *rig) sum(t *testing.T, prefix string) int {
	t.Helper()
	total := 0.0
	for _, line := range ownLines(scrape(t, r.metrics)) {
		if strings.HasPrefix(line, prefix) {
			v, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			if err != nil {
				t.Fatal(err)
			}
			total += v
		}
	}
	return int(total)
}

func TestMetricsAndLogAgreeWithTheTraffic(t *testing.T) {
	for _, dialect := range fake.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			provider := new(fake.Provider)
			r := newRig(t, provider)
			replies := r.converse(t, fake.Client{Dialect: dialect}, fake.ChatHistory(1, 10_000))
			r.stop()

			var before, after, folded, summarized int
			boundaries := map[string]bool{}
			for _, h := range replies {
				b, _ := strconv.Atoi(h.Get("X-Pleat-Tokens-Before"))
				a, _ := strconv.Atoi(h.Get("X-Pleat-Tokens-After"))
				before, after = before+b, after+a
				if id := h.Get("X-Pleat-Boundary"); id != "" {
					boundaries[id] = true
					folded++
				}
			}
			for _, call := range provider.Calls() {
				if call.Summary {
					summarized += call.Tokens
				}
			}
			for prefix, want := range map[string]int{
				`pleat_requests_total{code="200",dialect="` + string(dialect): len(replies),
				`pleat_tokens_total{route="default",stage="before"}`:          before,
				`pleat_tokens_total{route="default",stage="after"}`:           after,
				`pleat_upstream_tokens_total{kind="cache_read"`:               provider.Stats().Cached,
				`pleat_summary_tokens_total{kind="input"`:                     summarized,
				`pleat_compactions_total{result="success"`:                    len(boundaries),
				`pleat_compaction_duration_seconds_count`:                     len(boundaries),
				`pleat_cache_hits_total`:                                      folded - len(boundaries),
			} {
				if got := r.sum(t, prefix); got != want || want == 0 {
					t.Errorf("%s is %d, want %d and not 0", prefix, got, want)
				}
			}
			for message, want := range map[string]int{"request": len(replies), "fold": len(boundaries)} {
				if got := strings.Count(r.log.String(), `"message":"`+message+`"`); got != want {
					t.Errorf("%d %s lines, want %d", got, message, want)
				}
			}
		})
	}
}

func failSummaries(*fake.Call) fake.Reply {
	return fake.Reply{Status: http.StatusBadRequest, Body: `{"error":{"message":"cannot summarise SECRET-echo"}}`}
}

func TestFallbacksBypassesAndRetriesAreNotSilent(t *testing.T) {
	client := fake.Client{Dialect: fake.Chat}
	for name, c := range map[string]struct {
		provider *fake.Provider
		body     []byte
		metric   string
		field    string
	}{
		"stall":    {&fake.Provider{}, fake.ChatHistory(1, 6000).Body(fake.Chat), "pleat_stalls_total", `"stalled":true`},
		"fallback": {&fake.Provider{Summary: failSummaries}, fake.ChatHistory(1, 6000).Body(fake.Chat), "pleat_fallbacks_total", `"degraded":"`},
		"retry":    {&fake.Provider{Window: 2000}, fake.ChatHistory(1, 2400).Body(fake.Chat), "pleat_retries_total", `"retries":1`},
		"bypass":   {&fake.Provider{}, []byte(`{"messages": [`), "pleat_bypasses_total", `"bypass":"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.provider)
			r.post(t, client, fake.Chat.Path(), c.body)
			r.stop()
			if got := r.sum(t, c.metric); got != 1 || !strings.Contains(r.log.String(), c.field) {
				t.Errorf("%s is %d, want 1, and %s in the log:\n%s", c.metric, got, c.field, &r.log)
			}
		})
	}
}

func TestClientsCannotAddSeries(t *testing.T) {
	series := func(rounds int) int {
		r := newRig(t, new(fake.Provider))
		for i := range rounds {
			word := fmt.Sprint("x", i)
			conv := fake.ChatHistory(1, 50)
			conv.Model = word
			client := fake.Client{Dialect: fake.Chat, Key: word}
			r.post(t, client, "/"+word+fake.Chat.Path(), conv.Body(fake.Chat))
			r.post(t, client, "/"+word, nil)
			r.post(t, client, fake.Chat.Path(), []byte(`{"`+word+`": ?}`))
			for _, name := range []string{"Content-Encoding", "Content-Type", "X-Pleat-Compact"} {
				client.Header = http.Header{name: {word}}
				r.post(t, client, fake.Chat.Path(), conv.Body(fake.Chat))
			}
		}
		r.stop()
		return len(ownLines(scrape(t, r.metrics)))
	}
	if few, many := series(1), series(20); few != many {
		t.Errorf("%d series grew to %d", few, many)
	}
}

type span struct{ Name, TraceID, SpanID, ParentSpanID string }

func decodeSpans(t *testing.T, exports []string) []span {
	t.Helper()
	var spans []span
	for _, body := range exports {
		var export struct {
			ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
		}
		if err := json.Unmarshal([]byte(body), &export); err != nil {
			t.Fatal(err)
		}
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				spans = append(spans, scope.Spans...)
			}
		}
	}
	return spans
}

const (
	traceID     = "0123456789abcdef0123456789abcdef"
	callerSpan  = "00000000000000aa"
	traceparent = "00-" + traceID + "-" + callerSpan + "-01"
)

func TestSpansJoinTheCallersTraceAndReachTheUpstream(t *testing.T) {
	stop := collect(t, "OTEL_EXPORTER_OTLP_PROTOCOL=http/json")
	provider := new(fake.Provider)
	r := newRig(t, provider)
	r.post(t, fake.Client{Dialect: fake.Chat, Header: http.Header{"Traceparent": {traceparent}}}, fake.Chat.Path(), fake.ChatHistory(1, 5000).Body(fake.Chat))
	r.stop()

	spans := decodeSpans(t, stop())
	names := map[string]string{callerSpan: "caller"}
	for _, s := range spans {
		names[strings.ToLower(s.SpanID)] = s.Name
	}
	parents := map[string]string{}
	for _, s := range spans {
		parents[s.Name] = names[strings.ToLower(s.ParentSpanID)]
		if !strings.EqualFold(s.TraceID, traceID) {
			t.Errorf("%s is in trace %s", s.Name, s.TraceID)
		}
	}
	if got, want := fmt.Sprint(parents), "map[pleat.fold:pleat.request pleat.request:caller pleat.summary:pleat.fold]"; got != want {
		t.Errorf("parents = %s, want %s", got, want)
	}
	for _, call := range provider.Calls() {
		want := "pleat.request"
		if call.Summary {
			want = "pleat.summary"
		}
		parent, _ := strings.CutPrefix(call.Header.Get("Traceparent"), "00-"+traceID+"-")
		if got := names[strings.TrimSuffix(parent, "-01")]; got != want {
			t.Errorf("the upstream's parent span is %q (%s), want %s", got, parent, want)
		}
	}
}

func TestTraceparentPassesThroughWhenTracingIsOff(t *testing.T) {
	provider := new(fake.Provider)
	newRig(t, provider).converse(t, fake.Client{Dialect: fake.Chat, Header: http.Header{"Traceparent": {traceparent}}}, fake.ChatHistory(1, 50))
	if got := provider.Last().Header.Get("Traceparent"); got != traceparent {
		t.Errorf("the upstream got %q", got)
	}
}

func TestCredentialsAndMessagesStayOutOfTelemetry(t *testing.T) {
	stop := collect(t)
	conv := fake.ChatHistory(1, 5000)
	conv.System = "SECRET-system"
	for i := range conv.Messages {
		conv.Messages[i].Text = "SECRET-text " + conv.Messages[i].Text
	}
	header := http.Header{}
	for _, name := range []string{"Api-Key", "X-Goog-Api-Key", "Cookie", "X-Custom-Auth", "Proxy-Authorization", "X-Pleat-Instructions"} {
		header.Set(name, "SECRET-header")
	}
	outputs := map[string]string{}
	for _, summary := range []func(*fake.Call) fake.Reply{
		func(*fake.Call) fake.Reply { return fake.Reply{Text: "SECRET-summary"} },
		failSummaries,
	} {
		r := newRig(t, &fake.Provider{Summary: summary})
		for _, d := range fake.Dialects {
			client, path := fake.Client{Dialect: d, Key: "SECRET-key", Header: header}, d.Path()+"?key=SECRET-query"
			if status := r.post(t, client, path, conv.Body(d)); status != http.StatusOK {
				t.Errorf("%s: status %d", d, status)
			}
			r.post(t, client, path, []byte(`{"SECRET-name": SECRET-syntax}`))
			r.post(t, client, "/pleat/compact?key=SECRET-query", fmt.Appendf(nil, `{"path": %q, "request": %s, "instructions": "SECRET-wish"}`, path, conv.Body(d)))
		}
		// Go's own transport errors quote the URL, query included.
		r.upstream.Close()
		client := fake.Client{Dialect: fake.Chat, Key: "SECRET-other"}
		if status := r.post(t, client, fake.Chat.Path()+"?key=SECRET-query", conv.Body(fake.Chat)); status != http.StatusBadGateway {
			t.Errorf("with the upstream gone: status %d", status)
		}
		r.stop()
		outputs["log"] += r.log.String()
		outputs["metrics"] += scrape(t, r.metrics)
	}
	outputs["spans"] = strings.Join(stop(), "")
	for name, out := range outputs {
		if !strings.Contains(out, "summar") {
			t.Errorf("no summary call shows in the %s", name)
		}
		if i := strings.Index(out, "SECRET"); i >= 0 {
			t.Errorf("leak in the %s: %q", name, out[max(i-200, 0):min(i+40, len(out))])
		}
	}
}
