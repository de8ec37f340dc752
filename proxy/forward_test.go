package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/proxy"
)

func TestAShortRequestAndItsReplyPassByteForByte(t *testing.T) {
	const query = "?b=2&a=%zz;c&a=+%20"
	const answer = "{ \"odd\" : \"\xff\\ud83d\" }\r\n"
	body := "{ \"messages\" :[ {\"role\":\"user\",\"content\":\"\xff\\ud83d<>&\"}],\n\"input\":\"x\",\"seed\":9007199254740993,\"model\":\"m\",\"top_p\":1.0}\n"
	sent := []string{
		"Authorization", "Bearer k", "X-Twice", "1", "X-Twice", "2", "Accept-Encoding", "br", "Content-Length", fmt.Sprint(len(body)),
		"X-Forwarded-For", "192.0.2.1", "Forwarded", "for=192.0.2.1", "Traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
	}
	answered := []string{"Set-Cookie", "a=1", "Set-Cookie", "b=2", "Date", "Thu, 01 Jan 2026 00:00:00 GMT", "Content-Length", fmt.Sprint(len(answer))}
	upstream := tapFunc(func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), headerOf(answered))
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, answer)
	})
	r := newRig(t, upstream, 1000, "")
	for path, read := range map[string]bool{chatPath: true, "/v1/messages": true, "/v1/responses": true, "/v1/files/a%2Fb": false} {
		got := r.raw("POST "+path+query, body, append([]string{"X-Pleat-Instructions", "for Pleat alone"}, sent...)...)
		want := tapped{"POST", strings.TrimPrefix(r.upstream, "http://"), path + query, body, headerOf(sent)}
		if !reflect.DeepEqual(upstream.last(), want) {
			t.Errorf("the upstream got\n%q, want\n%q", upstream.last(), want)
		}
		if before := got.header.Get("X-Pleat-Tokens-Before"); (before != "") != read || before != got.header.Get("X-Pleat-Tokens-After") {
			t.Errorf("%s: headers %v", path, got.header)
		}
		got.header.Del("X-Pleat-Tokens-Before")
		got.header.Del("X-Pleat-Tokens-After")
		if want := (wireReply{http.StatusOK, headerOf(answered), answer, nil}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the client got\n%+v, want\n%+v", path, got, want)
		}
	}
}

func TestEachEventArrivesBeforeTheNextIsWritten(t *testing.T) {
	events := []string{firstEvent, ": ping\n\n", "data: half an ev", "ent\r\n\r\n", "data: [DONE]\n\n"}
	arrived := make(chan struct{}, len(events))
	r := newRig(t, tapFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			flush(w, event)
			select {
			case <-arrived:
			case <-r.Context().Done():
			}
		}
	}), 0, "")
	got := r.dial().request("POST "+chatPath, helloBody).reply(func(body io.Reader) {
		for _, event := range events {
			wantNext(t, body, event)
			arrived <- struct{}{}
		}
	})
	if got.body != "" || got.err != nil {
		t.Errorf("the stream ended with %q, %v", got.body, got.err)
	}
}

func TestAClientThatLeavesCancelsTheUpstream(t *testing.T) {
	for name, opening := range map[string]string{"before the reply": "", "in the stream": firstEvent} {
		t.Run(name, func(t *testing.T) {
			begun, cancelled := make(chan struct{}), make(chan struct{})
			r := newRig(t, tapFunc(func(w http.ResponseWriter, r *http.Request) {
				if opening != "" {
					flush(w, opening)
				}
				close(begun)
				<-r.Context().Done()
				close(cancelled)
			}), 0, "")
			client := r.dial().request("POST "+chatPath, helloBody)
			if <-begun; opening != "" {
				wantNext(t, client.replies, "HTTP/1.1 200")
			}
			_ = client.Close()
			<-cancelled
		})
	}
}

func TestACutReplyLooksCutAndIsLogged(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		var log logBuffer
		r := newRig(t, &fake.Provider{Reply: func(*fake.Call) fake.Reply { return fake.Reply{Text: "half of it", Cut: true} }}, 0, "", logTo(&log))
		c := opening("Hello.")
		c.Stream = true
		got := r.raw("POST "+d.Path(), string(c.Body(d)), "Api-Key", "k", "Anthropic-Version", "2023-06-01")
		if !errors.Is(got.err, io.ErrUnexpectedEOF) || !strings.Contains(got.body, "half") || !strings.Contains(log.String(), "broke off") {
			t.Errorf("read %q, %v; logged %s", got.body, got.err, &log)
		}
	})
}

func TestAnEventOfTwoMegabytesPasses(t *testing.T) {
	stream := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", 2<<20) + "\"}}]}\n\ndata: [DONE]\n\n"
	r := newRig(t, answering(http.StatusOK, stream, "Content-Type", "text/event-stream"), 0, "")
	if got := r.raw("POST "+chatPath, helloBody); got.body != stream || got.err != nil {
		t.Errorf("got %d of %d bytes, %v", len(got.body), len(stream), got.err)
	}
}

func TestACompressedErrorReplyPassesAsItIs(t *testing.T) {
	body := compressed("gzip", `{"error":{"message":"Unknown parameter: 'x'."}}`)
	upstream := answering(http.StatusBadRequest, body, "Content-Encoding", "gzip")
	got := newRig(t, upstream, 0, "").raw("POST "+chatPath, helloBody, "Accept-Encoding", "gzip")
	if got.status != http.StatusBadRequest || got.body != body || got.header.Get("Content-Encoding") != "gzip" || upstream.count() != 1 {
		t.Errorf("got %+v after %d calls", got, upstream.count())
	}
}

func TestAzureDeploymentsAreFoldedByTheirName(t *testing.T) {
	const target = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
	provider := &fake.Provider{Window: 2000}
	azure := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { // it needs no model in the body
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte(`"model"`)) {
			body = bytes.Replace(body, []byte("{"), []byte(`{"model":"mine",`), 1)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		provider.ServeHTTP(w, r)
	})
	r := newRig(t, azure, 0, "models: {mine: {window: 2000}}")
	body := strings.Replace(string(talkOf(3000).Body(fake.Chat)), `"model":"fake-model"`, `"user":"me"`, 1)
	got := r.raw("POST "+target, body, "Api-Key", "azure-key")
	if stats := provider.Stats(); got.status != http.StatusOK || stats.Overflows != 0 || !provider.Last().Contains(fake.SummaryMark) {
		t.Fatalf("got %+v with %+v", got, stats)
	}
	for _, call := range provider.Calls() {
		if call.URL != "/v1"+target || call.Header.Get("Api-Key") != "azure-key" {
			t.Errorf("a call went to %s with %v", call.URL, call.Header)
		}
	}
}

func TestCompressedBodiesAreUntouchedWhenShortAndFoldedWhenLong(t *testing.T) {
	for _, encoding := range []string{"gzip", "zstd"} {
		t.Run(encoding, func(t *testing.T) {
			provider := &fake.Provider{Window: 2000}
			upstream := &tap{next: provider}
			r := newRig(t, upstream, 2000, "")
			headers := []string{"Api-Key", "k", "Content-Encoding", encoding, "Content-Digest", "sha-256=:x:"}

			short := compressed(encoding, helloBody)
			got := r.raw("POST "+chatPath, short, headers...)
			if sent := upstream.last(); sent.body != short || sent.header.Get("Content-Encoding") != encoding || got.header.Get("X-Pleat-Tokens-Before") == "" {
				t.Errorf("sent %q, got %v", sent, got.header)
			}
			got = r.raw("POST "+chatPath, compressed(encoding, string(talkOf(3000).Body(fake.Chat))), headers...)
			if got.status != http.StatusOK || !provider.Last().Contains(fake.SummaryMark) {
				t.Fatalf("got %+v", got)
			}
			for _, call := range provider.Calls()[1:] {
				if call.Header.Get("Content-Encoding")+call.Header.Get("Content-Digest") != "" {
					t.Errorf("a new body went with the headers of the old: %v", call.Header)
				}
			}
		})
	}
}

func TestWhatCannotBeFoldedPassesUntouchedAndSaysWhy(t *testing.T) {
	upstream := &tap{}
	r := newRig(t, upstream, 500, "")
	long := func(d fake.Dialect, field string) string { return "{" + field + string(talkOf(1000).Body(d)[1:]) }
	chat := long(fake.Chat, "")
	withItem := func(item string) string {
		return fmt.Sprintf(`{"model":"m","input":[{"role":"user","content":"a"},{"role":"assistant","content":%q},{"role":"user","content":"b"},%s]}`, filler(1000), item)
	}
	for _, c := range []struct {
		bypass, path, body string
		headers            []string
	}{
		{"invalid_json", chatPath, chat[:len(chat)-1], nil},
		{"invalid_json", chatPath, "", nil},
		{"no_history", chatPath, `{"model":"m","prompt":"hello"}`, nil},
		{"encoding", chatPath, chat, []string{"Content-Encoding", "br"}},
		{"encoding", chatPath, chat, []string{"Content-Encoding", "zstd"}},
		{"encoding", chatPath, compressed("gzip", chat)[:100], []string{"Content-Encoding", "gzip"}},
		{"signed_body", chatPath, chat, []string{"Authorization", "AWS4-HMAC-SHA256 Credential=x"}},
		{"previous_response_id", "/v1/responses", long(fake.Responses, `"previous_response_id":"resp_1",`), nil},
		{"conversation", "/v1/responses", long(fake.Responses, `"conversation":{"id":"conv_1"},`), nil},
		{"item_reference", "/v1/responses", withItem(`{"type":"item_reference","id":"msg_1"}`), nil},
		{"thread", "/v1/messages", long(fake.Messages, `"thread":{"type":"continue"},`), nil},
		{"provider_compaction", "/v1/responses", withItem(`{"type":"compaction_trigger"}`), nil},
		{"", "/v1/responses/compact", long(fake.Responses, ""), nil},
	} {
		before := upstream.count()
		got := r.raw("POST "+c.path, c.body, c.headers...)
		if got.status != http.StatusOK || got.header.Get("X-Pleat-Bypass") != c.bypass || upstream.count() != before+1 || upstream.last().body != c.body {
			t.Errorf("%s %v: got %+v, and sent %.100q", c.bypass, c.headers, got, upstream.last().body)
		}
	}
}

func TestAWebSocketForResponsesIsToldToUseHTTP(t *testing.T) {
	upstream := &tap{}
	got := newRig(t, upstream, 0, "").raw("GET /v1/responses", "", "Connection", "Upgrade", "Upgrade", "WebSocket")
	if wantFailure(t, fake.Responses, got, http.StatusUpgradeRequired, "websocket_not_supported"); upstream.count() != 0 {
		t.Error("the upstream was called")
	}
}

func TestOtherUpgradesAreTunnelled(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+r.Header.Get("Upgrade")+"\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	}), 0, "")
	client := r.dial().request("GET /v1/realtime", "", "Connection", "Upgrade", "Upgrade", "websocket")
	if got := client.reply(nil); got.status != http.StatusSwitchingProtocols {
		t.Fatalf("got %+v", got)
	}
	for _, frame := range []string{"\x81\x00", "and another"} {
		client.write(frame)
		wantNext(t, client.replies, frame)
	}
}

func TestAnOfferOfCleartextHTTP2IsDeclined(t *testing.T) {
	upstream := &tap{}
	server := httptest.NewUnstartedServer(upstream)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	r := newRig(t, upstream, 0, "", func(o *proxy.Options) {
		o.Config, o.Transport = configFor(t, server.URL, 0, ""), server.Client().Transport
	})
	for _, path := range []string{chatPath, "/v1/embeddings"} {
		got := r.raw("POST "+path, helloBody, "Connection", "Upgrade, HTTP2-Settings", "Upgrade", "h2c", "HTTP2-Settings", "AAEAAEAAAAIAAAAB")
		if got.status != http.StatusOK || upstream.last().uri != path {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestCountTokensIsAnsweredForTheView(t *testing.T) {
	provider := &fake.Provider{Window: 2000}
	r := newRig(t, provider, 2000, "")
	c := talkOf(3000)
	got := r.raw("POST /v1/messages/count_tokens", string(c.Body(fake.Messages)), "X-Api-Key", "test-key", "Anthropic-Version", "2023-06-01")
	r.send(fake.Messages, c)
	if want := fmt.Sprintf(`{"input_tokens":%d}`, provider.Last().Tokens); strings.TrimSpace(got.body) != want {
		t.Errorf("counted %s, and then sent %s", got.body, want)
	}
	if calls := summaryCalls(provider); len(calls) == 0 || calls[0].URL != "/v1/messages" {
		t.Error("no summary was asked of /v1/messages")
	}
}

func TestPleatsOwnErrorsHaveTheCallersShape(t *testing.T) {
	hangUp := tapFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r := newRig(t, hangUp, 100, "routes: [{name: one, match: {model: fake-model}}]")
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		line, c := "POST "+d.Path(), opening("Hello.")
		got := r.raw(line, string(c.Body(d)))
		if wantFailure(t, d, got, http.StatusBadGateway, "upstream_unreachable"); got.header.Get("X-Pleat-Tokens-Before") == "" {
			t.Errorf("no count in %v", got.header)
		}
		wantFailure(t, d, r.raw(line, string(c.Body(d)), "X-Pleat-Compact", "maybe"), http.StatusBadRequest, "invalid_request")
		c.System = filler(500)
		wantFailure(t, d, r.raw(line, string(c.Body(d))), http.StatusBadRequest, "context_length_exceeded")
		c.Model = "another"
		wantFailure(t, d, r.raw(line, string(c.Body(d))), http.StatusNotFound, "no_route")
	})
	wantFailure(t, fake.Messages, r.raw("GET /v1/models", "", "Anthropic-Version", "2023-06-01"), http.StatusBadGateway, "upstream_unreachable")
}

func TestANotFoundFromAWrongBaseURLIsExplained(t *testing.T) {
	const missingModel = `{"error":{"message":"no such model"}}`
	r := newRig(t, answering(http.StatusNotFound, missingModel, "Content-Type", "application/json"), 0, "")
	wantFailure(t, fake.Chat, r.raw("POST /v1"+chatPath, helloBody), http.StatusNotFound, "wrong_base_url")
	if got := r.raw("POST "+chatPath, helloBody); got.body != missingModel || got.header.Get("X-Pleat-Hint") != "" {
		t.Errorf("with the right path, got %+v", got)
	}
	r.Reload(configFor(t, r.upstream, 0, ""))
	if got := r.raw("POST /chat/completions", helloBody); got.body != missingModel || !strings.Contains(got.header.Get("X-Pleat-Hint"), "add /v1") {
		t.Errorf("with no /v1, got %+v", got)
	}
}
