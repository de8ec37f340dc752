package proxy_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

func TestASummaryCallHasTheCallersDialectAndCredentialAndNothingElseOfItsRequest(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{}
		r := newRig(t, provider, 2000, "")
		c := talkOf(2400)
		c.System, c.Tools, c.Stream, c.MaxTokens = "Answer as a pirate.", []fake.Tool{{Name: "plunder"}}, true, 777
		client := r.client(d)
		client.Key, client.Header = "callers-key", http.Header{"Idempotency-Key": {"once"}, "Openai-Project": {"mine"}}
		resp, err := client.Post(t.Context(), d.Path()+"?beta=true", append([]byte(`{"temperature":0.25,"top_p":0.5,`), c.Body(d)[1:]...))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = resp.Body.Close() }()
		if _, err := fake.ReadReply(d, resp); err != nil || !provider.Last().Contains(fake.SummaryMark) {
			t.Fatalf("no summary was used: %v", err)
		}
		for _, call := range summaryCalls(provider) {
			for _, word := range []string{"pirate", "plunder", `"tools"`, "temperature", "top_p", `"stream":true`, ":777"} {
				if bytes.Contains(call.Body, []byte(word)) {
					t.Errorf("the call has the client's %s", word)
				}
			}
			for _, name := range []string{"Authorization", "X-Api-Key", "Anthropic-Version", "Openai-Project"} {
				if call.Header.Get(name) != provider.Last().Header.Get(name) {
					t.Errorf("%s is %q", name, call.Header.Get(name))
				}
			}
			if call.URL != d.Path()+"?beta=true" || call.Model != "fake-model" || call.Header.Get("Idempotency-Key") != "" {
				t.Errorf("asked %s at %s with %v", call.Model, call.URL, call.Header)
			}
		}
	})
}

// summarizeEveryTurn leaves a summary of an unchanged history to the cache alone.
const summarizeEveryTurn = "policies: {default: {trigger: always, steps: [summarize]}}"

func TestAReplyThatIsNoSummaryIsNeverUsedOrCached(t *testing.T) {
	for name, bad := range map[string]fake.Reply{
		"rate limit":  {Status: http.StatusTooManyRequests, Body: `{"error":{"message":"JUNK"}}`},
		"empty":       {Text: " \n"},
		"cut off":     {Text: "JUNK", Truncated: true},
		"tool call":   {Text: "JUNK", Calls: []fake.ToolCall{{Name: "f", Arguments: "{}"}}},
		"tool markup": {Text: "JUNK\n<tool_call>{\"name\":\"f\"}</tool_call>"},
		"web page":    {Status: http.StatusOK, Body: "<html>JUNK</html>"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachDialectsBubble(t, func(t *testing.T, d fake.Dialect) {
				var healed atomic.Bool
				provider := &fake.Provider{Summary: func(*fake.Call) fake.Reply {
					if healed.Load() {
						return fake.Reply{Text: "the notes"}
					}
					return bad
				}}
				b := newBench(t, provider, 4000, summarizeEveryTurn)
				c := talkOf(2000)
				if header := b.pass(d, "k", c); header.Get("X-Pleat-Degraded") != "summarize_failed" || provider.Last().Contains("JUNK") {
					t.Errorf("headers %v after sending %.300s", header, provider.Last().Body)
				}
				healed.Store(true)
				time.Sleep(time.Minute)
				b.pass(d, "k", c)
				calls := summaryCalls(provider)
				if len(calls) != 2 || !bytes.Equal(calls[0].Body, calls[1].Body) || !provider.Last().Contains("the notes") {
					t.Errorf("the same summary was not asked for again: %d calls", len(calls))
				}
			})
		})
	}
}

func TestFailedSummariesBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fake.Provider{Summary: func(*fake.Call) fake.Reply { return fake.Reply{Status: http.StatusTooManyRequests} }}
		b := newBench(t, provider, 4000, summarizeEveryTurn)
		var askedAt []int
		for second := range 16 {
			if b.pass(fake.Chat, "k", talkOf(2000)); provider.Stats().Summaries > len(askedAt) {
				askedAt = append(askedAt, second)
			}
			time.Sleep(time.Second)
		}
		if got := fmt.Sprint(askedAt); got != "[0 1 3 7 15]" {
			t.Errorf("asked at seconds %s", got)
		}
	})
}

func TestARequestGoesWithoutItsSummaryAfterTheWait(t *testing.T) {
	for config, wait := range map[string]time.Duration{"": time.Minute, "policies: {default: {steps: [{summarize: {wait: 5s}}]}}": 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			provider := &fake.Provider{Window: 2000, Summary: func(*fake.Call) fake.Reply { return fake.Reply{Wait: make(chan struct{})} }}
			b := newBench(t, provider, 2000, config)
			c := talkOf(1400)
			for range 2 { // which leaves a draft under way: the wait covers that and the fold after it
				smallTalk(c, 1)
				b.pass(fake.Chat, "k", c)
			}
			if synctest.Wait(); provider.Stats().Summaries == 0 {
				t.Fatal("no draft was started")
			}
			smallTalk(c, 5)
			start := time.Now()
			header := b.pass(fake.Chat, "k", c)
			if time.Since(start) != wait || !strings.Contains(header.Get("X-Pleat-Degraded"), "summarize_failed") {
				t.Errorf("waited %v of %v, and got %v", time.Since(start), wait, header)
			}
		})
	}
}

// startWithSummariesElsewhere returns the provider that is to write summaries.
func (s *scenario) startWithSummariesElsewhere() *fake.Provider {
	other := &fake.Provider{Summary: func(*fake.Call) fake.Reply { return fake.Reply{Text: "Written elsewhere."} }}
	s.start(`steps: [{summarize: {model: small, upstream: "%s/v1", api_key: operators-key}}]`, serve(s, other))
	return other
}

func TestSummaryUpstreamGetsItsOwnKeyInChatCompletions(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		other := s.startWithSummariesElsewhere()
		s.sendUnchanged(shortChat())
		s.sendFolded(longChat(), "Written elsewhere.", "Cookie", callersKey)
		s.wantSummaries(0)
		for _, call := range other.Calls() {
			s.wantNoCredential(call.Header, call.Body)
			if !call.Summary || call.URL != "/v1/chat/completions" || call.Model != "small" || call.Header.Get("Authorization") != "Bearer operators-key" {
				s.Errorf("%s for %s with headers %v", call.URL, call.Model, call.Header)
			}
		}
		for _, call := range s.provider.Calls() {
			if strings.Contains(fmt.Sprint(call.Header), "operators-key") {
				s.Error("the summary key went to the main upstream")
			}
		}
	})
}

func TestSummaryKeyAloneReplacesTheCallersOnTheSameUpstream(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.start("steps: [{summarize: {api_key: operators-key}}]")
		s.sendUnchanged(shortChat())
		s.sendFolded(longChat(), fake.SummaryMark)
		call := s.lastSummary()
		s.wantNoCredential(call.Header, call.Body)
		if call.Dialect != s.dialect || !strings.Contains(fmt.Sprint(call.Header), "operators-key") {
			s.Errorf("%s with headers %v", call.URL, call.Header)
		}
	})
}

func TestSummaryKeyIsSpentOnlyOnAcceptedCallers(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.provider.Reply = func(c *fake.Call) fake.Reply {
			if strings.Contains(fmt.Sprint(c.Header), "stranger") {
				return fake.Reply{Status: http.StatusUnauthorized, Body: "{}"}
			}
			return fake.Reply{Text: "Hello."}
		}
		other := s.startWithSummariesElsewhere()
		s.sendFolded(longChat(), fake.SummaryMark)
		if model := s.lastSummary().Model; model != "fake-model" {
			s.Errorf("the main upstream was asked for the other's model %q", model)
		}

		s.provider.Summary = s.provider.Reply
		s.client.Key = "stranger"
		for turn := range longChat().Turns() {
			if _, _, err := s.client.Send(s.Context(), turn); err == nil {
				s.Fatal("the stranger was served")
			}
		}
		if _, err := s.tryCompact(longChat(), "", ""); err == nil {
			s.Error("the stranger got a summary")
		}
		s.rig.Wait()
		if n := len(other.Calls()); n != 0 {
			s.Errorf("the summary key was spent %d times", n)
		}
	})
}
