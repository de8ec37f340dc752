// Package fake is a strict LLM provider for tests, and a client to go with it.
//
// A [Provider] speaks Chat Completions, Messages and Responses, and refuses what
// the strictest real providers refuse. It shares no parsing code with the proxy,
// so a fault in one cannot hide in the other. A typical test:
//
//	provider := &fake.Provider{Window: 8000}
//	upstream := httptest.NewServer(provider)
//	client := fake.Client{URL: startProxy(upstream.URL), Dialect: fake.Messages}
//	for turn := range fake.AgentHistory(1, 40_000).Turns() {
//		reply, header, err := client.Send(ctx, turn)
//		...
//	}
//	calls, stats := provider.Calls(), provider.Stats()
package fake

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// SummaryMark opens the text of the default reply to a summary call.
const SummaryMark = "FAKE-SUMMARY"

// A Provider is an [http.Handler] that serves any POST whose path ends in
// /chat/completions, /messages, /messages/count_tokens or /responses. Anything
// else, and any request marked "X-Pleat-Purpose: discovery", gets 404 and is
// not recorded.
//
// The zero value is ready to use. Set the fields before the first request.
type Provider struct {
	// Window is the most prompt tokens accepted. Zero means any number.
	Window int
	// NoNumbers leaves the counts out of a refusal for length.
	NoNumbers bool
	// Scale is the number of this provider's tokens per o200k token. Zero means 1.
	Scale float64
	// Alternate demands the role order of the strictest chat templates: no
	// system message in mid-history; user and assistant in turn from a user
	// message on, not counting calls and results; no assistant message last.
	Alternate bool
	// Think adds signed thinking to each reply that has none, summaries aside.
	Think bool
	// Unbound acts as the models that do not bind thinking to its prefix.
	// Signatures go unchecked, but with Think an open tool loop in Messages
	// must keep the thinking of its latest call.
	Unbound bool
	// NoRecord keeps only [Provider.Stats], for load tests.
	NoRecord bool

	// Reply scripts the answer to each accepted call, and Summary to each one
	// marked "X-Pleat-Purpose: summary". They run concurrently, may block, and
	// must not modify the call. If nil, the answer is a short text, which for
	// a summary starts with [SummaryMark].
	Reply, Summary func(*Call) Reply

	mu    sync.Mutex
	calls []*Call
	stats Stats
	cache promptCache
	seq   int
}

// A Reply is a scripted answer. The zero value is an empty model output.
type Reply struct {
	Text      string // streamed one word to an event
	Thinking  string // signed by the provider
	Calls     []ToolCall
	Truncated bool // the output stopped at its token cap

	Wait  <-chan struct{} // if not nil, nothing is sent until it is closed or the caller leaves
	Delay time.Duration   // the pause between a stream's events
	Cut   bool            // the connection breaks before a stream's last event

	Header http.Header // added to the reply's headers
	Status int         // if not zero, the reply is this status and Body, as they are
	Body   string
}

// A Call is the record of one request.
type Call struct {
	Conversation // as decoded; it may be partial if the call was refused

	Dialect     Dialect
	URL         string // path and query
	Header      http.Header
	Body        []byte
	Summary     bool // marked "X-Pleat-Purpose: summary"
	CountTokens bool // sent to /messages/count_tokens
	Stateful    bool // part of the history is said to be on the server, so its structure is not checked

	Tokens int // the prompt's size, scaled
	Cached int // how many of them the prompt cache held

	Refusal Refusal // empty if the call was accepted
	Reason  string  // the refusal's message

	cacheable   int  // how many messages the prompt cache may store; -1 for not even the system prompt
	streamUsage bool // Chat's stream_options.include_usage
}

// Contains reports whether s is in the system prompt or in any message's text.
func (c *Call) Contains(s string) bool {
	return strings.Contains(c.System, s) ||
		slices.ContainsFunc(c.Messages, func(m Message) bool { return strings.Contains(m.Text, s) })
}

// A Refusal is the kind of fault for which a call was refused.
type Refusal string

// The refusals. Unauthorized has status 401, the others 400.
const (
	Unauthorized Refusal = "unauthorized"
	Invalid      Refusal = "invalid"
	BadSignature Refusal = "bad signature"
	Overflow     Refusal = "overflow"
)

// Stats are a provider's running totals.
type Stats struct {
	Calls     int // requests other than summary calls, refused or not
	Summaries int // summary calls, refused or not
	Invalid   int // refusals of either for anything but length
	Overflows int // refusals of either for length
	Tokens    int // prompt tokens of accepted calls, without summaries and count_tokens
	Cached    int // how many of those the prompt cache held
}

// Calls returns every call so far, summary calls included, in order of arrival.
// A call is recorded before it is answered.
func (p *Provider) Calls() []*Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Last returns the newest call that is not a summary call, or nil.
func (p *Provider) Last() *Call {
	for _, call := range slices.Backward(p.Calls()) {
		if !call.Summary {
			return call
		}
	}
	return nil
}

// Stats returns the totals so far.
func (p *Provider) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	purpose := r.Header.Get("X-Pleat-Purpose")
	path, counting := strings.CutSuffix(r.URL.Path, "/count_tokens")
	i := slices.IndexFunc(Dialects, func(d Dialect) bool { return strings.HasSuffix(path, codecs[d].suffix()) })
	if i < 0 || counting && Dialects[i] != Messages || r.Method != http.MethodPost || purpose == "discovery" {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	call := &Call{
		Dialect: Dialects[i], URL: r.URL.RequestURI(), Header: r.Header.Clone(), Body: body,
		Summary: purpose == "summary", CountTokens: counting,
	}
	prefixes := p.judge(call)
	id := p.record(call, prefixes)

	switch {
	case call.Refusal == Unauthorized:
		writeJSON(w, http.StatusUnauthorized, codecs[call.Dialect].refusal(call.Refusal, call.Reason))
	case call.Refusal != "":
		writeJSON(w, http.StatusBadRequest, codecs[call.Dialect].refusal(call.Refusal, call.Reason))
	case counting:
		writeJSON(w, http.StatusOK, map[string]int{"input_tokens": call.Tokens})
	default:
		p.answer(r.Context(), w, call, id)
	}
}

// judge decodes and measures call, and sets its Refusal if it breaks a rule.
func (p *Provider) judge(call *Call) []prefix {
	refuse := func(r Refusal, reason string) []prefix {
		call.Refusal, call.Reason = r, reason
		return nil
	}
	codec := codecs[call.Dialect]
	if credential(call.Header) == "" {
		return refuse(Unauthorized, "No API key was provided.")
	}
	if err := codec.decode(call); err != nil {
		return refuse(Invalid, err.Error())
	}
	prefixes := p.measure(call)
	call.Tokens = prefixes[len(prefixes)-1].tokens
	if err := p.checkStructure(call); err != nil {
		return refuse(Invalid, err.Error())
	}
	if err := p.checkSignatures(call); err != nil {
		return refuse(BadSignature, err.Error())
	}
	if p.Window > 0 && call.Tokens > p.Window && !call.CountTokens {
		return refuse(Overflow, codec.overflow(call.Tokens, p.Window, !p.NoNumbers))
	}
	return prefixes
}

// record counts call, sets its Cached and returns an id for its reply.
func (p *Provider) record(call *Call, prefixes []prefix) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if call.Summary {
		p.stats.Summaries++
	} else {
		p.stats.Calls++
	}
	switch {
	case call.Refusal == Overflow:
		p.stats.Overflows++
	case call.Refusal != "":
		p.stats.Invalid++
	case !call.Summary && !call.CountTokens:
		call.Cached = p.cache.use(prefixes[:call.cacheable+1])
		p.stats.Tokens += call.Tokens
		p.stats.Cached += call.Cached
	}
	if !p.NoRecord {
		p.calls = append(p.calls, call)
	}
	p.seq++
	return fmt.Sprintf("fake%06d", p.seq)
}

func (p *Provider) script(call *Call) Reply {
	switch {
	case call.Summary && p.Summary != nil:
		return p.Summary(call)
	case call.Summary:
		// The digest tells summaries apart, and the same input always gets the same one.
		digest := sha256.Sum256(call.Body)
		return Reply{Text: fmt.Sprintf("%s %x: the user set a task, and the assistant has been working through it step by step.", SummaryMark, digest[:4])}
	case p.Reply != nil:
		return p.Reply(call)
	default:
		return Reply{Text: "Understood. I will carry on from here."}
	}
}

func (p *Provider) answer(ctx context.Context, w http.ResponseWriter, call *Call, id string) {
	reply := p.script(call)
	if reply.Wait != nil && !await(ctx, reply.Wait) {
		return
	}
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body)
		return
	}

	a := &answer{Message: Assistant(reply.Text, slices.Clone(reply.Calls)...), call: call, id: id, truncated: reply.Truncated}
	for i := range a.Calls {
		if a.Calls[i].ID == "" {
			a.Calls[i].ID = fmt.Sprintf("call_%s_%d", id, i)
		}
	}
	a.Thinking = reply.Thinking
	if a.Thinking == "" && p.Think && !call.Summary {
		a.Thinking = "Let me work out what " + id + " should say."
	}
	if a.Thinking != "" {
		a.Signature = sign(&call.Conversation, a.Thinking)
	}
	a.outputTokens = p.scale(messageTokens(a.Message))

	if call.Stream {
		stream(ctx, w, codecs[call.Dialect].events(a), reply)
	} else {
		writeJSON(w, http.StatusOK, codecs[call.Dialect].reply(a))
	}
}

func (p *Provider) scale(tokens int) int {
	if p.Scale == 0 {
		return tokens
	}
	return int(math.Round(float64(tokens) * p.Scale))
}

func stream(ctx context.Context, w http.ResponseWriter, events []event, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	flusher := http.NewResponseController(w)
	for i, e := range events {
		if i > 0 && reply.Delay > 0 && !await(ctx, time.After(reply.Delay)) {
			return
		}
		if reply.Cut && i == len(events)-1 {
			panic(http.ErrAbortHandler)
		}
		if e.name != "" {
			_, _ = fmt.Fprintf(w, "event: %s\n", e.name)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", e.data)
		if flusher.Flush() != nil {
			return
		}
	}
}

// await reports whether ready fired before ctx ended.
func await[T any](ctx context.Context, ready <-chan T) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
		return false
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(marshal(v))
}

func credential(h http.Header) string {
	if key, ok := strings.CutPrefix(h.Get("Authorization"), "Bearer "); ok {
		return key
	}
	return h.Get("X-Api-Key") + h.Get("Api-Key")
}
