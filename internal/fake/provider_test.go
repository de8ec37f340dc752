package fake_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, p *fake.Provider, d fake.Dialect) fake.Client {
	t.Helper()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	return fake.Client{URL: server.URL, Dialect: d, HTTP: server.Client()}
}

func eachDialect(t *testing.T, test func(*testing.T, fake.Dialect)) {
	t.Helper()
	for _, d := range fake.Dialects {
		t.Run(string(d), func(t *testing.T) { test(t, d) })
	}
}

func send(t *testing.T, client fake.Client, conv *fake.Conversation) fake.Message {
	t.Helper()
	m, _, err := client.Send(t.Context(), conv)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestConversationsAndRepliesSurviveTheWire(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint("stream=", stream), func(t *testing.T) {
				script := fake.Reply{Text: "Two calls follow. ", Thinking: "Hmm, well.", Calls: []fake.ToolCall{
					{ID: "a", Name: "bash", Arguments: `{"command":"ls -l"}`},
					{ID: "b", Name: "bash", Arguments: `{}`, Custom: d != fake.Messages},
				}}
				p := &fake.Provider{Reply: func(*fake.Call) fake.Reply { return script }}
				client := serve(t, p, d)
				conv := fake.AgentHistory(1, 2000)
				conv.Model, conv.MaxTokens, conv.Stream = "m", 99, stream
				conv.Messages[0].Images = []string{fake.PNG(8, 8)}

				got := send(t, client, conv)
				want := fake.Assistant(script.Text, script.Calls...)
				want.Thinking, want.Signature = script.Thinking, got.Signature
				if !reflect.DeepEqual(got, want) || got.Signature == "" {
					t.Fatalf("reply = %+v, want %+v with a signature", got, want)
				}

				conv.Add(got, fake.Result("b", "second"), fake.Result("a", "first"), fake.User("Go on."))
				send(t, client, conv)
				if decoded := p.Last().Conversation; !reflect.DeepEqual(decoded, *conv) {
					t.Errorf("decoded %+v\nwant %+v", decoded, *conv)
				}
			})
		}
	})
}

func TestGeneratedHistoriesAreValidAtEveryTurn(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		for seed := range uint64(3) {
			for _, generate := range []func(uint64, int) *fake.Conversation{fake.ChatHistory, fake.AgentHistory} {
				p := &fake.Provider{Alternate: true}
				client := serve(t, p, d)
				conv := generate(seed, 4000)
				for turn := range conv.Turns() {
					send(t, client, turn)
				}
				if last := p.Last(); last.Tokens < 4000 || last.Tokens > 8000 || len(last.Messages) != len(conv.Messages) {
					t.Errorf("seed %d: the last turn has %d tokens and %d of %d messages", seed, last.Tokens, len(last.Messages), len(conv.Messages))
				}
				if !reflect.DeepEqual(generate(seed, 6000).Messages[:len(conv.Messages)], conv.Messages) {
					t.Errorf("seed %d: a larger history does not extend the smaller", seed)
				}
			}
		}
	})
}

func TestPromptCacheHoldsPrefixesPerCredential(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		p := &fake.Provider{}
		client, conv := serve(t, p, d), fake.ChatHistory(1, 500)
		send(t, client, conv)
		first := p.Last()

		conv.Add(fake.Assistant("Done."), fake.User("More."))
		_, reply := post(t, client, d.Path(), string(conv.Body(d)))
		if got := p.Last().Cached; first.Cached != 0 || got != first.Tokens || !strings.Contains(reply, fmt.Sprint(`_tokens":`, got)) {
			t.Errorf("cached %d and then %d, want 0 and %d, in %s", first.Cached, got, first.Tokens, reply)
		}

		conv.Messages[0].Text += "!"
		send(t, client, conv)
		if got := p.Last().Cached; got == 0 || got > 30 {
			t.Errorf("after an edit, cached %d, want the system prompt only", got)
		}

		client.Key = "another"
		send(t, client, conv)
		if got := p.Last().Cached; got != 0 {
			t.Errorf("under another key, cached %d", got)
		}
	})
}

func TestMessagesCachesNothingWithoutAMark(t *testing.T) {
	p := &fake.Provider{}
	for range 2 {
		wantVerdict(t, p, fake.Messages, `{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"Hi."}]}`, "")
	}
	if got := p.Stats().Cached; got != 0 {
		t.Errorf("cached %d tokens", got)
	}
}

func TestCountTokensIgnoresTheWindow(t *testing.T) {
	p := &fake.Provider{Window: 10}
	_, reply := post(t, serve(t, p, fake.Messages), "/v1/messages/count_tokens", string(fake.ChatHistory(1, 100).Body(fake.Messages)))
	if call := p.Last(); call.Tokens < 100 || reply != fmt.Sprintf(`{"input_tokens":%d}`, call.Tokens) {
		t.Errorf("reply = %s for %d tokens", reply, call.Tokens)
	}
}

func TestPurposesAreToldApart(t *testing.T) {
	p := &fake.Provider{NoRecord: true}
	client, conv := serve(t, p, fake.Chat), fake.ChatHistory(1, 0)
	client.Header = http.Header{"X-Pleat-Purpose": {"summary"}}
	if got := send(t, client, conv).Text; !strings.HasPrefix(got, fake.SummaryMark) {
		t.Errorf("summary = %q", got)
	}
	client.Header.Set("X-Pleat-Purpose", "discovery")
	if status, _ := post(t, client, fake.Chat.Path(), "{}"); status != http.StatusNotFound {
		t.Errorf("discovery got %d", status)
	}
	if got := p.Stats(); got != (fake.Stats{Summaries: 1}) || len(p.Calls()) != 0 {
		t.Errorf("stats = %+v with %d records, want one summary and no record", got, len(p.Calls()))
	}
}

func scripted(r fake.Reply) *fake.Provider {
	return &fake.Provider{Reply: func(*fake.Call) fake.Reply { return r }}
}

func TestScriptedFailures(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		conv := fake.ChatHistory(1, 0)
		conv.Stream = true

		limited := fake.Reply{Status: http.StatusTooManyRequests, Body: "slow down", Header: http.Header{"Retry-After": {"1"}}}
		_, header, err := serve(t, scripted(limited), d).Send(t.Context(), conv)
		if e, ok := errors.AsType[*fake.StatusError](err); !ok || e.Status != limited.Status || e.Body != limited.Body || header.Get("Retry-After") != "1" {
			t.Errorf("raw reply: %v with %v", err, header)
		}

		if _, _, err := serve(t, scripted(fake.Reply{Text: "Hi.", Cut: true}), d).Send(t.Context(), conv); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut stream: %v", err)
		}

		_, reply := post(t, serve(t, scripted(fake.Reply{Text: "Hi", Truncated: true}), d), d.Path(), string(conv.Body(d)))
		want := map[fake.Dialect]string{fake.Chat: `"length"`, fake.Messages: `"max_tokens"`, fake.Responses: "response.incomplete"}[d]
		if !strings.Contains(reply, want) {
			t.Errorf("truncated reply lacks %s: %s", want, reply)
		}
	})
}

func TestRepliesWaitAsScripted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conv := fake.ChatHistory(1, 0)
		conv.Stream = true
		run := func(r fake.Reply) (string, time.Duration) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			req := httptest.NewRequestWithContext(ctx, http.MethodPost, fake.Chat.Path(), strings.NewReader(string(conv.Body(fake.Chat))))
			req.Header.Set("Api-Key", "key")
			w, start := httptest.NewRecorder(), time.Now()
			scripted(r).ServeHTTP(w, req)
			return w.Body.String(), time.Since(start)
		}

		body, took := run(fake.Reply{Text: "One two three.", Delay: time.Second})
		if gaps := strings.Count(body, "data: ") - 1; took != time.Duration(gaps)*time.Second {
			t.Errorf("%d gaps took %v", gaps, took)
		}
		if body, took := run(fake.Reply{Text: "Never.", Wait: make(chan struct{})}); body != "" || took != time.Hour {
			t.Errorf("a blocked reply sent %q and ended after %v", body, took)
		}
	})
}
