package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

// reporting lists a model with its window, as vLLM does.
func reporting(model string, window int, next http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", next)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"data":[{"id":%q,"max_model_len":%d}]}`, model, window)
	})
	return mux
}

// task is talkOf with a history of its own.
func task(name string, tokens int) *fake.Conversation {
	c := talkOf(tokens)
	c.Messages[0].Text = name
	return c
}

// wantWindow checks that a history just under a size goes whole, and that one just over it is folded unrefused.
func wantWindow(b *bench, provider *fake.Provider, key string, like fake.Conversation, size int) {
	b.t.Helper()
	refusals := provider.Stats().Overflows
	for tokens, folded := range map[int]bool{size * 8 / 10: false, size * 12 / 10: true} {
		like.Messages = task(fmt.Sprint(time.Now(), tokens), tokens).Messages
		if header := b.pass(fake.Chat, key, &like); (header.Get("X-Pleat-Boundary") != "") != folded || provider.Stats().Overflows != refusals {
			b.t.Errorf("%d tokens against %d: %v with %+v", tokens, size, header, provider.Stats())
		}
	}
}

func TestTheWindowComesFromTheConfigElseTheServerElseTheTable(t *testing.T) {
	for name, c := range map[string]struct {
		config           string
		reported, window int
	}{
		"table":                {"", 0, 8192},
		"server over table":    {"", 2000, 2000},
		"config over server":   {"models: {gpt-4: {window: 4000}}", 2000, 4000},
		"limit under a window": {"policies: {default: {limit: 2000}}", 4000, 2000},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := &fake.Provider{}
				wantWindow(newBench(t, reporting("gpt-4", c.reported, provider), 0, c.config), provider, "k", fake.Conversation{Model: "gpt-4"}, c.window)
			})
		})
	}
}

func TestARefusalOutranksTheServerForOneTenantUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fake.Provider{Window: 2000}
		b := newBench(t, reporting("fake-model", 4000, provider), 0, "")
		if header := b.pass(fake.Chat, "small plan", talkOf(3000)); header.Get("X-Pleat-Degraded") != "refused_for_length" {
			t.Fatal(header)
		}
		b.Wait()
		provider.Window = 0
		wantWindow(b, provider, "small plan", fake.Conversation{}, 2000)
		wantWindow(b, provider, "large plan", fake.Conversation{}, 4000)
		time.Sleep(61 * time.Minute)
		wantWindow(b, provider, "small plan", fake.Conversation{}, 4000)
	})
}

func TestTheOutputCapGetsRoomOnlyWhereItCounts(t *testing.T) {
	for _, c := range []struct {
		model     string
		cap, room int
	}{{"local", 2000, 2000}, {"local", 4000, 4000}, {"gemini-2.5-pro", 2000, 4000}} {
		provider := &fake.Provider{}
		wantWindow(newBench(t, provider, 0, `models: {"*": {window: 4000}}`), provider, "k", fake.Conversation{Model: c.model, MaxTokens: c.cap}, c.room)
	}
}

func tokensAfter(t *testing.T, header http.Header) int {
	t.Helper()
	n, err := strconv.Atoi(header.Get("X-Pleat-Tokens-After"))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestTheProvidersCountCalibratesTheNext(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Window: 4000, Scale: 1.6}
		b := newBench(t, provider, 4000, "")
		c := talkOf(1200)
		c.Stream = d != fake.Chat // whose streams have no usage unless it is asked for
		b.pass(d, "k", c)
		for range 3 {
			smallTalk(c, 3)
			said := tokensAfter(t, b.pass(d, "k", c))
			if sent := provider.Last().Tokens; said < sent*95/100 || said > sent*105/100 || provider.Stats().Overflows != 0 {
				t.Errorf("counted %d for %d, with %+v", said, sent, provider.Stats())
			}
		}
	})
}

func TestACountThatSuggestsTruncationIsNotLearnt(t *testing.T) {
	// The server keeps 1,200 tokens of any prompt, and says nothing.
	truncating := &fake.Provider{Reply: func(c *fake.Call) fake.Reply {
		return fake.Reply{Status: http.StatusOK, Body: fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":1}}`, min(c.Tokens, 1200))}
	}}
	b := newBench(t, truncating, 0, "")
	c := talkOf(1000)
	for range 8 {
		said := tokensAfter(t, b.pass(fake.Chat, "k", c))
		if sent := truncating.Last().Tokens; said < sent*9/10 {
			t.Fatalf("counted %d for %d", said, sent)
		}
		smallTalk(c, 1)
	}
}

// refusing has the provider's refusals rewritten, summary calls aside.
func refusing(provider *fake.Provider, rewrite func(w http.ResponseWriter, body string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Pleat-Purpose") != "" {
			provider.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		if provider.ServeHTTP(reply, r); reply.Code != http.StatusOK {
			rewrite(w, strings.TrimSpace(reply.Body.String()))
			return
		}
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		_, _ = reply.Body.WriteTo(w)
	})
}

func TestARefusalForLengthIsCuredUnseen(t *testing.T) {
	openings := map[fake.Dialect]string{
		fake.Chat:      ": keep-alive\n\ndata: {\"choices\":[{\"delta\":{\"role\":\"assistant\",\"content\":\"\"}}]}\n\n",
		fake.Messages:  "event: ping\ndata: {\"type\":\"ping\"}\n\nevent: error\n",
		fake.Responses: "event: response.created\ndata: {\"type\":\"response.created\",\"response\":{\"error\":null,\"output\":[]}}\n\nevent: error\n",
	}
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		for name, rewrite := range map[string]func(http.ResponseWriter, string){
			"plain": func(w http.ResponseWriter, body string) { http.Error(w, body, http.StatusBadRequest) },
			"compressed, as a 500": func(w http.ResponseWriter, body string) {
				w.Header().Set("Content-Encoding", "gzip")
				w.WriteHeader(http.StatusInternalServerError)
				_, _ = io.WriteString(w, compressed("gzip", body))
			},
			"in a stream": func(w http.ResponseWriter, body string) {
				w.Header().Set("Content-Type", "text/event-stream")
				flush(w, openings[d])
				flush(w, "data: "+body+"\n\n")
			},
		} {
			for _, noNumbers := range []bool{false, true} {
				provider := &fake.Provider{Window: 2000, NoNumbers: noNumbers}
				r := newRig(t, refusing(provider, rewrite), 0, "")
				c := talkOf(3000)
				c.Stream = true
				_, header := r.send(d, c)
				cured := provider.Stats().Calls
				if !strings.Contains(header.Get("X-Pleat-Degraded"), "refused_for_length") || cured > 3 {
					t.Errorf("%s, no numbers %v: %v after %d calls", name, noNumbers, header, cured)
				}
				smallTalk(c, 1)
				if r.send(d, c); provider.Stats().Calls != cured+1 {
					t.Errorf("%s, no numbers %v: the next turn was refused too", name, noNumbers)
				}
			}
		}
	})
}

func TestARefusalThatNoFoldCuresIsPassedOnAndCostsTheConversationNothing(t *testing.T) {
	const refusal = `{"error":{"message":"Your input exceeds the context window of this model.","code":"context_length_exceeded"}}`
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		var healed atomic.Bool
		provider := &fake.Provider{Reply: func(*fake.Call) fake.Reply {
			if healed.Load() {
				return fake.Reply{Text: "ok"}
			}
			return fake.Reply{Status: http.StatusBadRequest, Body: refusal}
		}}
		b := newBench(t, provider, 0, "policies: {default: {steps: [{sliding: {keep: 1000}}]}}")
		c := talkOf(20_000)
		if got := b.send(d, "k", c); got.status != http.StatusBadRequest || got.body != refusal {
			t.Errorf("got %+v", got)
		}
		calls := provider.Calls()
		if len(calls) < 3 || len(calls) > 5 {
			t.Errorf("%d calls", len(calls))
		}
		for i := 2; i < len(calls); i++ {
			if calls[i].Tokens > calls[i-1].Tokens/3 && calls[i].Tokens > 500 { // the anchors stay
				t.Errorf("retry %d has %d tokens after %d", i, calls[i].Tokens, calls[i-1].Tokens)
			}
		}
		healed.Store(true)
		smallTalk(c, 1)
		if b.pass(d, "k", c); string(provider.Last().Body) != string(c.Body(d)) {
			t.Errorf("the next turn went with %d of %d messages", len(provider.Last().Messages), len(c.Messages))
		}
	})
}

func TestARequestIsRetriedFourTimesAtMost(t *testing.T) {
	provider := &fake.Provider{Reply: func(c *fake.Call) fake.Reply { // always just too long
		return fake.Reply{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"error":{"message":"prompt is too long: %d tokens > %d maximum"}}`, c.Tokens, c.Tokens-1)}
	}}
	got := newBench(t, provider, 0, "policies: {default: {trigger: 0.99, target: 0.98, steps: [{sliding: {keep: 1000}}]}}").send(fake.Chat, "k", talkOf(80_000))
	if last := provider.Last(); provider.Stats().Calls != 5 || last.Tokens < 500 || got.body != provider.Reply(last).Body {
		t.Errorf("got %s after %d calls", got.body, provider.Stats().Calls)
	}
}

func TestARefusalAfterOutputIsNotRetried(t *testing.T) {
	stream := firstEvent + `data: {"error":{"message":"too long","code":"context_length_exceeded"}}` + "\n\n"
	upstream := answering(http.StatusOK, stream, "Content-Type", "text/event-stream")
	if got := newBench(t, upstream, 0, "").send(fake.Chat, "k", talkOf(2000)); got.body != stream || upstream.count() != 1 {
		t.Errorf("got %+v after %d calls", got, upstream.count())
	}
}

func TestErrorsThatOnlyLookLikeLengthArePassedOnUnretried(t *testing.T) {
	for message, status := range map[string]int{
		"Request too large on tokens per min (TPM): Limit 1000, Requested 2100. The input or output tokens must be reduced.": http.StatusTooManyRequests,
		"Request exceeds the maximum allowed number of bytes.":                                                               http.StatusRequestEntityTooLarge,
		"max_tokens is too large: 9000. This model supports at most 4096 completion tokens, whereas you provided 9000.":      http.StatusBadRequest,
		"This model's maximum context length is 8192 tokens. However, you requested 11100 tokens " +
			"(2100 in the messages, 9000 in the completion). Please reduce the length of the messages or completion.": http.StatusBadRequest,
		"Invalid 'tools[0].function.name': string too long. Expected a string with maximum length 64.": http.StatusBadRequest,
	} {
		body := fmt.Sprintf(`{"error":{"message":%q}}`, message)
		upstream := answering(status, body, "Retry-After", "7")
		c := talkOf(2000)
		c.MaxTokens = 9000
		got := newBench(t, upstream, 0, "").send(fake.Chat, "k", c)
		if got.status != status || got.body != body || got.header.Get("Retry-After") != "7" || upstream.count() != 1 {
			t.Errorf("%s: got %+v after %d calls", message, got, upstream.count())
		}
	}
}
