package proxy_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

const (
	controlKey   = "sk-the-callers-key"
	controlLimit = 4000
)

// controlShort is under the trigger of controlLimit, and controlLong over the limit.
func controlShort() *fake.Conversation { return fake.ChatHistory(1, controlLimit/2) }
func controlLong() *fake.Conversation  { return fake.ChatHistory(1, controlLimit*2) }

// controlList collects values from many goroutines.
type controlList[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *controlList[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, v)
}

func (l *controlList[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

type controlLog struct{ controlList[string] }

func (l *controlLog) Write(line []byte) (int, error) { l.add(string(line)); return len(line), nil }
func (l *controlLog) String() string                 { return strings.Join(l.all(), "") }

// controlDirect is a transport without sockets, which synctest can see through.
type controlDirect struct{ http.Handler }

func (d controlDirect) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

// A controlRig is a client, a proxy and a provider. Set its fields, then start it.
type controlRig struct {
	*testing.T
	dialect    fake.Dialect
	provider   *fake.Provider
	compactors map[string]compaction.Compactor
	hooks      compaction.Hooks
	direct     bool // use no sockets

	proxy  *proxy.Proxy
	client fake.Client
	log    controlLog
}

func controlEach(t *testing.T, test func(*controlRig)) {
	for _, d := range fake.Dialects {
		t.Run(string(d), func(t *testing.T) { test(&controlRig{T: t, dialect: d, provider: &fake.Provider{}}) })
	}
}

// controlEachBubble runs test on a fake clock.
func controlEachBubble(t *testing.T, test func(*controlRig)) {
	controlEach(t, func(r *controlRig) {
		synctest.Test(r.T, func(t *testing.T) {
			r.T, r.direct = t, true
			test(r)
		})
	})
}

func (r *controlRig) serve(h http.Handler) string {
	server := httptest.NewServer(h)
	r.Cleanup(server.Close)
	return server.URL
}

// start runs a proxy whose default policy has the given settings, in flow style.
func (r *controlRig) start(settings string, args ...any) {
	r.Helper()
	options := proxy.Options{Hooks: r.hooks, Log: zerolog.New(&r.log)}
	upstream := "http://127.0.0.1:1"
	if r.direct {
		options.Transport = controlDirect{r.provider}
	} else {
		upstream = r.serve(r.provider)
	}
	yaml := "policies: {default: {" + fmt.Sprintf(settings, args...) + "}}"
	var err error
	options.Config, err = policy.Parse("test.yaml", []byte(yaml), policy.Options{Upstream: upstream, Limit: controlLimit, Compactors: r.compactors})
	if err != nil {
		r.Fatal(err)
	}
	if r.proxy, err = proxy.New(options); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() {
		if err := r.proxy.Close(); err != nil {
			r.Error(err)
		}
	})
	r.client = fake.Client{URL: upstream, Dialect: r.dialect, Key: controlKey}
	if r.direct {
		r.client.HTTP = &http.Client{Transport: controlDirect{r.proxy}}
	} else {
		r.client.URL = r.serve(r.proxy)
	}
}

// send makes a request that must succeed, with headers as name and value in
// turn. It returns what the provider got, and the reply's headers.
func (r *controlRig) send(conv *fake.Conversation, headers ...string) (*fake.Call, http.Header) {
	r.Helper()
	client := r.client
	client.Header = http.Header{}
	for pair := range slices.Chunk(headers, 2) {
		client.Header.Set(pair[0], pair[1])
	}
	_, header, err := client.Send(r.Context(), conv)
	if err != nil {
		r.Fatal(err)
	}
	r.proxy.Wait()
	return r.provider.Last(), header
}

// sendUnchanged makes a request that must arrive byte for byte.
func (r *controlRig) sendUnchanged(conv *fake.Conversation, headers ...string) http.Header {
	r.Helper()
	call, header := r.send(conv, headers...)
	if !bytes.Equal(call.Body, conv.Body(r.dialect)) {
		r.Errorf("the request was changed; reply headers: %v", header)
	}
	return header
}

// sendFolded makes a request that must arrive within the limit and with the given text.
func (r *controlRig) sendFolded(conv *fake.Conversation, text string, headers ...string) http.Header {
	r.Helper()
	call, header := r.send(conv, headers...)
	if !call.Contains(text) || call.Tokens > controlLimit || len(call.Messages) >= len(conv.Messages) {
		r.Errorf("%d of %d messages arrived, in %d tokens; has %q: %t\n%s", len(call.Messages), len(conv.Messages), call.Tokens, text, call.Contains(text), &r.log)
	}
	return header
}

type controlResult struct {
	compaction.Event
	Request json.RawMessage `json:"request"`
}

// tryCompact calls POST /pleat/compact. A refusal is a *fake.StatusError.
func (r *controlRig) tryCompact(conv *fake.Conversation, instructions, model string) (result controlResult, err error) {
	body, err := json.Marshal(struct {
		Path         string          `json:"path"`
		Request      json.RawMessage `json:"request"`
		Instructions string          `json:"instructions,omitempty"`
		Model        string          `json:"model,omitempty"`
	}{r.dialect.Path(), conv.Body(r.dialect), instructions, model})
	if err != nil {
		return result, err
	}
	resp, err := r.client.Post(r.Context(), "/pleat/compact", body)
	if err != nil {
		return result, err
	}
	defer func() { _ = resp.Body.Close() }()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return result, err
	}
	if resp.StatusCode != http.StatusOK {
		return result, &fake.StatusError{Status: resp.StatusCode, Body: string(body)}
	}
	return result, json.Unmarshal(body, &result)
}

func (r *controlRig) compact(conv *fake.Conversation, instructions, model string) controlResult {
	r.Helper()
	result, err := r.tryCompact(conv, instructions, model)
	if err != nil {
		r.Fatal(err)
	}
	r.proxy.Wait()
	return result
}

func controlSummaries(p *fake.Provider) []*fake.Call {
	return slices.DeleteFunc(p.Calls(), func(c *fake.Call) bool { return !c.Summary })
}

func (r *controlRig) lastSummary() *fake.Call {
	r.Helper()
	calls := controlSummaries(r.provider)
	if len(calls) == 0 {
		r.Fatalf("no summary was asked for\n%s", &r.log)
	}
	return calls[len(calls)-1]
}

func (r *controlRig) wantSummaries(n int) {
	r.Helper()
	if got := r.provider.Stats().Summaries; got != n {
		r.Errorf("%d summary calls, want %d", got, n)
	}
}

func (r *controlRig) wantInOrder(call *fake.Call, texts ...string) {
	r.Helper()
	rest := string(call.Body)
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			r.Fatalf("%q is missing from %q, or out of order", text, texts)
		}
	}
}

// A controlCall is one request to a hook or a webhook.
type controlCall struct {
	header http.Header
	body   []byte
}

// service starts a server that records its calls and gives each the same answer.
func (r *controlRig) service(status int, answer string) (url string, calls *controlList[controlCall]) {
	calls = &controlList[controlCall]{}
	return r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.wantNoCredential(req.Header, body)
		calls.add(controlCall{req.Header, body})
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	})), calls
}

func (r *controlRig) wantNoCredential(header http.Header, body []byte) {
	if strings.Contains(fmt.Sprint(header)+string(body), controlKey) {
		r.Errorf("the caller's credential got out: %v", header)
	}
}

// controlOnly decodes the one call that a service must have had.
func controlOnly[T any](r *controlRig, list *controlList[controlCall]) (v T, header http.Header) {
	r.Helper()
	calls := list.all()
	if len(calls) != 1 {
		r.Fatalf("%d calls with a %T, want 1", len(calls), v)
	}
	if err := json.Unmarshal(calls[0].body, &v); err != nil {
		r.Fatal(err)
	}
	return v, calls[0].header
}

type controlCompactor func(compaction.Input) ([]json.RawMessage, error)

func (f controlCompactor) Compact(_ context.Context, in compaction.Input) ([]json.RawMessage, error) {
	return f(in)
}

func TestManualFoldIsCommittedAndUsedByLaterRequests(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.start("auto: false")
		conv := controlShort()
		got := r.compact(conv, "Mind the gap.", "")
		r.wantInOrder(r.lastSummary(), "Mind the gap.")
		if got.ID == "" || !strings.Contains(got.Summary, fake.SummaryMark) || got.Usage.InputTokens == 0 || got.Usage.OutputTokens == 0 ||
			got.TokensAfter >= got.TokensBefore || got.MessagesAfter >= got.MessagesBefore || !slices.Contains(got.Preserved, got.MessagesBefore-1) {
			r.Errorf("result = %+v", got.Event)
		}
		if r.provider.Last() != nil {
			r.Error("the main model was called")
		}
		if call, _ := r.send(conv); !bytes.Equal(call.Body, got.Request) {
			r.Errorf("forwarded %s\nreturned  %s", call.Body, got.Request)
		}
		conv.Add(fake.Assistant("Done."), fake.User("Thanks."))
		if id := r.sendFolded(conv, fake.SummaryMark).Get("X-Pleat-Boundary"); id != got.ID {
			r.Errorf("boundary = %q, want %q", id, got.ID)
		}
		r.wantSummaries(1)

		r.client.Key = "another-caller"
		r.sendUnchanged(conv)
	})
}

func TestSummaryModelIsTheCallsElseThePolicysElseTheRequests(t *testing.T) {
	for _, tt := range []struct{ policy, call string }{{"policys", "calls"}, {"policys", ""}, {"", ""}} {
		want := cmp.Or(tt.call, tt.policy, "requests")
		t.Run(want, func(t *testing.T) {
			controlEach(t, func(r *controlRig) {
				r.start("steps: [{summarize: {model: %q}}]", tt.policy)
				conv := controlShort()
				conv.Model = "requests"
				r.compact(conv, "", tt.call)
				r.sendFolded(conv, fake.SummaryMark)
				if summary, main := r.lastSummary().Model, r.provider.Last().Model; summary != want || main != "requests" {
					r.Errorf("summary model %q, main model %q", summary, main)
				}
			})
		})
	}
}

// overlap starts a manual fold for each of the instructions while the first one's summary is held.
func (r *controlRig) overlap(instructions ...string) []controlResult {
	release := make(chan struct{})
	r.provider.Summary = func(*fake.Call) fake.Reply {
		return fake.Reply{Text: fmt.Sprint("Summary number ", r.provider.Stats().Summaries), Wait: release}
	}
	r.start("auto: false")
	results := make([]controlResult, len(instructions))
	var callers sync.WaitGroup
	for i := range instructions {
		callers.Go(func() {
			var err error
			if results[i], err = r.tryCompact(controlShort(), instructions[i], ""); err != nil {
				r.Error(err)
			}
		})
		synctest.Wait()
	}
	r.wantSummaries(1)
	close(release)
	callers.Wait()
	return results
}

func TestConcurrentManualFoldsShareOneResult(t *testing.T) {
	controlEachBubble(t, func(r *controlRig) {
		results := r.overlap("Same.", "Same.", "Same.")
		r.wantSummaries(1)
		for _, got := range results {
			if got.ID != results[0].ID || !strings.Contains(got.Summary, "Summary number 1") {
				r.Errorf("got %+v, the first caller got %s", got.Event, results[0].ID)
			}
		}
	})
}

func TestManualFoldWithOtherInstructionsRunsAfterTheFirst(t *testing.T) {
	controlEachBubble(t, func(r *controlRig) {
		results := r.overlap("Mind the cats.", "Mind the dogs.")
		r.wantSummaries(2)
		r.wantInOrder(r.lastSummary(), "Mind the dogs.")
		if id := r.sendFolded(controlShort(), "Summary number 2").Get("X-Pleat-Boundary"); id != results[1].ID || id == results[0].ID {
			r.Errorf("boundary %q is in force; the callers got %q and %q", id, results[0].ID, results[1].ID)
		}
	})
}

func TestFailedManualFoldIsAnErrorAndStoresNothing(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		var healthy atomic.Bool
		r.provider.Summary = func(*fake.Call) fake.Reply {
			return fake.Reply{Text: "Recovered.", Truncated: !healthy.Load()}
		}
		after, calls := r.service(http.StatusOK, "")
		r.start("auto: false, steps: [summarize, sliding], hooks: {post_compact: [{url: %q}]}", after)
		_, err := r.tryCompact(controlLong(), "", "")
		if refusal, ok := errors.AsType[*fake.StatusError](err); !ok || refusal.Status < 500 {
			r.Fatalf("error = %v", err)
		}
		if id := r.sendUnchanged(controlLong()).Get("X-Pleat-Boundary"); id != "" {
			r.Errorf("boundary %q was stored", id)
		}
		if event, _ := controlOnly[compaction.Event](r, calls); event.Result != compaction.Failed || event.ID != "" {
			r.Errorf("event = %+v", event)
		}

		healthy.Store(true)
		r.compact(controlLong(), "", "")
		r.sendFolded(controlLong(), "Recovered.")
	})
}

func TestAutoFalseNeitherFoldsNorRetries(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.provider.Window = controlLimit * 3
		r.start("auto: false")
		r.sendUnchanged(controlLong())
		_, _, err := r.client.Send(r.Context(), fake.ChatHistory(1, controlLimit*4))
		if stats := r.provider.Stats(); err == nil || stats.Overflows != 1 || stats.Calls != 2 || stats.Summaries != 0 {
			r.Errorf("error %v, provider saw %+v", err, stats)
		}
	})
}

func TestCompactNowFoldsAShortHistoryWithItsInstructions(t *testing.T) {
	for _, auto := range []bool{true, false} {
		controlEach(t, func(r *controlRig) {
			r.start("auto: %t", auto)
			r.sendUnchanged(controlShort())
			now := r.sendFolded(controlShort(), fake.SummaryMark, "X-Pleat-Compact", "now", "X-Pleat-Instructions", "Mind the gap.")
			r.wantInOrder(r.lastSummary(), "Mind the gap.")
			for name := range r.provider.Last().Header {
				if strings.HasPrefix(name, "X-Pleat-") {
					r.Errorf("%s was forwarded", name)
				}
			}
			later := r.sendFolded(controlShort(), fake.SummaryMark)
			if id := now.Get("X-Pleat-Boundary"); id == "" || id != later.Get("X-Pleat-Boundary") {
				r.Errorf("headers were %v, then %v", now, later)
			}
		})
	}
}

func TestCompactOffPassesOneRequestThrough(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.start("")
		r.sendUnchanged(controlLong(), "X-Pleat-Compact", "off")
		r.wantSummaries(0)
		r.sendFolded(controlLong(), fake.SummaryMark)
		r.sendUnchanged(controlLong(), "X-Pleat-Compact", "off")
	})
}

func TestUnknownCompactHeaderIsRefused(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.start("")
		r.client.Header = http.Header{"X-Pleat-Compact": {"of"}}
		_, _, err := r.client.Send(r.Context(), controlShort())
		if refusal, ok := errors.AsType[*fake.StatusError](err); !ok || refusal.Status != http.StatusBadRequest || r.provider.Last() != nil {
			r.Errorf("error = %v", err)
		}
	})
}

func TestTriggerAlwaysFoldsEveryRequest(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.start("trigger: always, recall: false, steps: [{sliding: {keep: 2}}]")
		conv := &fake.Conversation{Messages: []fake.Message{fake.User("Count.")}}
		for i := range 4 { // far under the limit, but each answer is longer than a digest
			conv.Add(fake.Assistant(strings.Repeat("word ", 400)), fake.User(fmt.Sprintf("Go on from %d.", i)))
		}
		for turn := range conv.Turns() {
			call, _ := r.send(turn)
			last := turn.Messages[len(turn.Messages)-1].Text
			if len(call.Messages) > 3 || !call.Contains(turn.Messages[0].Text) || !call.Contains(last) {
				r.Errorf("%d of %d messages arrived, want the task and the last two", len(call.Messages), len(turn.Messages))
			}
		}
	})
}

func TestShadowReportsButChangesAndCallsNothing(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		url, calls := r.service(http.StatusOK, "{}")
		r.start("shadow: true, steps: [{webhook: {url: %[1]q}}, summarize], hooks: {pre_compact: [{url: %[1]q}], post_compact: [{url: %[1]q}]}", url)
		var header http.Header
		for turn := range controlLong().Turns() {
			header = r.sendUnchanged(turn)
		}
		var before, after int
		_, err := fmt.Sscan(header.Get("X-Pleat-Tokens-Before")+" "+header.Get("X-Pleat-Tokens-After"), &before, &after)
		if err != nil || before <= controlLimit || after > controlLimit {
			r.Errorf("headers = %v", header)
		}
		r.wantSummaries(0)
		if n := len(calls.all()); n != 0 {
			r.Errorf("%d call-outs", n)
		}
	})
}

func TestHooksAdviseAFoldAndHearItsResult(t *testing.T) {
	for trigger, fold := range map[string]func(*controlRig) (id string){
		"auto": func(r *controlRig) string {
			return r.sendFolded(controlLong(), fake.SummaryMark, "X-Pleat-Instructions", "From the call.").Get("X-Pleat-Boundary")
		},
		"manual": func(r *controlRig) string {
			result := r.compact(controlLong(), "From the call.", "")
			if result.Checkpoint != "commit-7" {
				r.Errorf("checkpoint = %q", result.Checkpoint)
			}
			return result.ID
		},
	} {
		t.Run(trigger, func(t *testing.T) {
			controlEach(t, func(r *controlRig) {
				first, proposals := r.service(http.StatusOK, `{"instructions": "From hook one.", "checkpoint": "commit-7"}`)
				broken, _ := r.service(http.StatusInternalServerError, `{"instructions": "From a broken hook."}`)
				second, _ := r.service(http.StatusOK, `{"instructions": "From hook two."}`)
				after, events := r.service(http.StatusNoContent, "")
				r.start(`steps: [{summarize: {instructions: From the policy.}}], hooks: {`+
					`pre_compact: [{url: %q, headers: {Authorization: own}}, {url: %[2]q}, {url: %q}], post_compact: [{url: %[2]q}, {url: %[4]q}]}`,
					first, broken, second, after)
				id := fold(r)

				r.wantInOrder(r.lastSummary(), "From the policy.", "From hook one.", "From hook two.", "From the call.")
				if r.lastSummary().Contains("From a broken hook.") || strings.Count(r.log.String(), "status 500") != 2 {
					r.Errorf("the broken hook was not skipped and logged twice:\n%s", &r.log)
				}
				proposal, header := controlOnly[compaction.Proposal](r, proposals)
				if proposal.Trigger != trigger || proposal.Route != "default" || proposal.Model != "fake-model" ||
					proposal.Tokens <= controlLimit || header.Get("Authorization") != "own" {
					r.Errorf("proposal: %s %s %s %d, headers %v", proposal.Trigger, proposal.Route, proposal.Model, proposal.Tokens, header)
				}
				event, _ := controlOnly[compaction.Event](r, events)
				if event.ID != id || event.Result != compaction.Success || event.Trigger != trigger || event.Checkpoint != "commit-7" || event.Usage.InputTokens == 0 {
					r.Errorf("event = %+v, boundary %s", event, id)
				}
				if gone := event.MessagesBefore - event.MessagesAfter; len(proposal.Messages) < gone {
					r.Errorf("the hook saw %d messages, but %d were folded", len(proposal.Messages), gone)
				}
				sent := controlLong().Body(r.dialect)
				for _, m := range proposal.Messages {
					if !bytes.Contains(sent, m) {
						r.Errorf("the client never sent %s", m)
					}
				}
			})
		})
	}
}

func TestPreCompactRunsAtTheDraftAndPostCompactAtItsAdoption(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		var proposals atomic.Int32
		var events controlList[compaction.Event]
		r.hooks.PreCompact = func(context.Context, compaction.Proposal) (compaction.Advice, error) {
			proposals.Add(1)
			return compaction.Advice{Checkpoint: "kept"}, nil
		}
		r.hooks.PostCompact = func(_ context.Context, e compaction.Event) error { events.add(e); return nil }
		r.start("")
		for turn := range controlLong().Turns() {
			drafted := proposals.Load() > 0
			_, header := r.send(turn)
			id, got := header.Get("X-Pleat-Boundary"), events.all()
			if id == "" && len(got) == 0 {
				continue
			}
			if !drafted || proposals.Load() != 1 || len(got) != 1 || got[0].ID != id || got[0].Checkpoint != "kept" {
				r.Errorf("drafted earlier: %t; %d proposals; boundary %q; events %+v", drafted, proposals.Load(), id, got)
			}
			return
		}
		r.Error("nothing was folded")
	})
}

func TestSlowHookIsLoggedAndSkipped(t *testing.T) {
	controlEachBubble(t, func(r *controlRig) {
		stuck := make(chan struct{})
		defer close(stuck)
		r.hooks.PreCompact = func(context.Context, compaction.Proposal) (compaction.Advice, error) {
			<-stuck // It even ignores its context.
			return compaction.Advice{Checkpoint: "late"}, nil
		}
		r.start("")
		start := time.Now()
		result, err := r.tryCompact(controlShort(), "", "")
		if waited := time.Since(start); err != nil || result.Checkpoint != "" || waited != compaction.HookTimeout {
			r.Errorf("after %v: checkpoint %q, error %v", waited, result.Checkpoint, err)
		}
		if !strings.Contains(r.log.String(), "hook") {
			r.Errorf("log:\n%s", &r.log)
		}
	})
}

const controlReplacement = `{"role":"user","content":"The story so far."}`

func TestWebhookReplacesTheHistoryOnce(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		url, calls := r.service(http.StatusOK, `{"messages": [`+controlReplacement+`]}`)
		r.start("steps: [{webhook: {url: %q, headers: {X-Key: own}}}]", url)
		conv := controlLong()
		r.sendFolded(conv, "The story so far.")
		if call := r.provider.Last(); call.System != conv.System || !call.Contains(conv.Messages[len(conv.Messages)-1].Text) {
			r.Error("the system prompt or the newest message was lost")
		}
		conv.Add(fake.Assistant("Done."), fake.User("Thanks."))
		r.sendFolded(conv, "The story so far.")

		in, header := controlOnly[compaction.Input](r, calls)
		if string(in.Dialect) != string(r.dialect) || in.TargetTokens <= 0 || in.TargetTokens >= controlLimit ||
			len(in.Messages) != len(conv.Messages)-4 || header.Get("X-Key") != "own" {
			r.Errorf("%d of %d messages in %s with target %d, headers %v", len(in.Messages), len(conv.Messages), in.Dialect, in.TargetTokens, header)
		}
	})
}

func TestFailedWebhookGivesWayToTheNextStep(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		url, _ := r.service(http.StatusBadGateway, "")
		r.start(`steps: [{webhook: {url: "%s?key=hunter2"}}, summarize]`, url)
		header := r.sendFolded(controlLong(), fake.SummaryMark)
		if log := r.log.String(); header.Get("X-Pleat-Degraded") == "" || !strings.Contains(log, "status 502") || strings.Contains(log, "hunter2") {
			r.Errorf("headers %v, log:\n%s", header, log)
		}
	})
}

func TestGoCompactorIsUsedByName(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.compactors = map[string]compaction.Compactor{"story": controlCompactor(func(compaction.Input) ([]json.RawMessage, error) {
			return []json.RawMessage{[]byte(controlReplacement)}, nil
		})}
		r.start("steps: [story]")
		conv := fake.AgentHistory(1, controlLimit*2)
		if steps := r.compact(conv, "", "").Steps; !slices.Equal(steps, []string{"story"}) {
			r.Errorf("steps = %q", steps)
		}
		r.sendFolded(conv, "The story so far.")
	})
}

func TestBadCompactorResultKeepsTheHistory(t *testing.T) {
	user := json.RawMessage(controlReplacement)
	returns := func(pick func(in []json.RawMessage) []json.RawMessage) controlCompactor {
		return func(in compaction.Input) ([]json.RawMessage, error) { return pick(in.Messages), nil }
	}
	for name, compactor := range map[string]controlCompactor{
		"error":    func(compaction.Input) ([]json.RawMessage, error) { return []json.RawMessage{user}, errors.New("no") },
		"panic":    func(compaction.Input) ([]json.RawMessage, error) { panic("no") },
		"nothing":  returns(func([]json.RawMessage) []json.RawMessage { return nil }),
		"not JSON": returns(func([]json.RawMessage) []json.RawMessage { return []json.RawMessage{user[:20]} }),
		"two in one": returns(func([]json.RawMessage) []json.RawMessage {
			return []json.RawMessage{slices.Concat(user, []byte(","), user)}
		}),
		"no role":   returns(func([]json.RawMessage) []json.RawMessage { return []json.RawMessage{user, []byte(`{}`)} }),
		"longer":    returns(func(in []json.RawMessage) []json.RawMessage { return slices.Concat(in, []json.RawMessage{user}) }),
		"no result": returns(func(in []json.RawMessage) []json.RawMessage { return in[:2] }),
		"no call":   returns(func(in []json.RawMessage) []json.RawMessage { return []json.RawMessage{user, in[2]} }),
	} {
		t.Run(name, func(t *testing.T) {
			controlEach(t, func(r *controlRig) {
				r.compactors = map[string]compaction.Compactor{"bad": compactor}
				r.start("steps: [bad]")
				conv := &fake.Conversation{Tools: []fake.Tool{{Name: "read"}}, Messages: []fake.Message{fake.User("Read them all.")}}
				for _, id := range []string{"a", "b", "c"} {
					conv.Add(fake.Assistant("", fake.ToolCall{ID: id, Name: "read", Arguments: "{}"}), fake.Result(id, strings.Repeat("word ", 200)))
				}
				if result, err := r.tryCompact(conv, "", ""); err == nil {
					r.Errorf("accepted: %s", result.Request)
				}
				r.sendUnchanged(conv, "X-Pleat-Compact", "now")
			})
		})
	}
}

func TestCompactorThatShortensNothingGivesWayToTheNextStep(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.compactors = map[string]compaction.Compactor{"idle": controlCompactor(func(in compaction.Input) ([]json.RawMessage, error) {
			return in.Messages, nil
		})}
		r.start("steps: [idle, summarize]")
		if steps := r.compact(controlLong(), "", "").Steps; !slices.Equal(steps, []string{"summarize"}) {
			r.Errorf("steps = %q", steps)
		}
	})
}

func TestMiddlewareFoldsInProcess(t *testing.T) {
	for name, connect := range map[string]func(r *controlRig, next http.Handler){
		"Wrap": func(r *controlRig, next http.Handler) { r.client.URL = r.serve(r.proxy.Wrap(next)) },
		"RoundTripper": func(r *controlRig, next http.Handler) {
			r.client.URL = r.serve(next)
			r.client.HTTP = &http.Client{Transport: r.proxy.RoundTripper(http.DefaultTransport)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			controlEach(t, func(r *controlRig) {
				r.start("")
				configured := r.provider
				r.provider = &fake.Provider{}
				connect(r, r.provider)
				r.sendUnchanged(controlShort())
				conv := controlLong()
				conv.Stream = true
				if r.sendFolded(conv, fake.SummaryMark).Get("X-Pleat-Boundary") == "" {
					r.Error("the reply names no boundary")
				}
				other := fake.ChatHistory(2, controlLimit/2)
				if id := r.compact(other, "", "").ID; id != r.sendFolded(other, fake.SummaryMark).Get("X-Pleat-Boundary") {
					r.Errorf("manual fold %s is not in force", id)
				}
				if n := len(configured.Calls()); n != 0 {
					r.Errorf("%d calls went to the config's upstream, not the request's", n)
				}
			})
		})
	}
}

// startWithSummariesElsewhere returns the provider that is to write summaries.
func (r *controlRig) startWithSummariesElsewhere() *fake.Provider {
	other := &fake.Provider{Summary: func(*fake.Call) fake.Reply { return fake.Reply{Text: "Written elsewhere."} }}
	r.start(`steps: [{summarize: {model: small, upstream: "%s/v1", api_key: operators-key}}]`, r.serve(other))
	return other
}

func TestSummaryUpstreamGetsItsOwnKeyInChatCompletions(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		other := r.startWithSummariesElsewhere()
		r.sendUnchanged(controlShort())
		r.sendFolded(controlLong(), "Written elsewhere.", "Cookie", controlKey)
		r.wantSummaries(0)
		for _, call := range other.Calls() {
			r.wantNoCredential(call.Header, call.Body)
			if !call.Summary || call.URL != "/v1/chat/completions" || call.Model != "small" || call.Header.Get("Authorization") != "Bearer operators-key" {
				r.Errorf("%s for %s with headers %v", call.URL, call.Model, call.Header)
			}
		}
		for _, call := range r.provider.Calls() {
			if strings.Contains(fmt.Sprint(call.Header), "operators-key") {
				r.Error("the summary key went to the main upstream")
			}
		}
	})
}

func TestSummaryKeyAloneReplacesTheCallersOnTheSameUpstream(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.start("steps: [{summarize: {api_key: operators-key}}]")
		r.sendUnchanged(controlShort())
		r.sendFolded(controlLong(), fake.SummaryMark)
		call := r.lastSummary()
		r.wantNoCredential(call.Header, call.Body)
		if call.Dialect != r.dialect || !strings.Contains(fmt.Sprint(call.Header), "operators-key") {
			r.Errorf("%s with headers %v", call.URL, call.Header)
		}
	})
}

func TestSummaryKeyIsSpentOnlyOnAcceptedCallers(t *testing.T) {
	controlEach(t, func(r *controlRig) {
		r.provider.Reply = func(c *fake.Call) fake.Reply {
			if strings.Contains(fmt.Sprint(c.Header), "stranger") {
				return fake.Reply{Status: http.StatusUnauthorized, Body: "{}"}
			}
			return fake.Reply{Text: "Hello."}
		}
		other := r.startWithSummariesElsewhere()
		r.sendFolded(controlLong(), fake.SummaryMark)
		if model := r.lastSummary().Model; model != "fake-model" {
			r.Errorf("the main upstream was asked for the other's model %q", model)
		}

		r.provider.Summary = r.provider.Reply
		r.client.Key = "stranger"
		for turn := range controlLong().Turns() {
			if _, _, err := r.client.Send(r.Context(), turn); err == nil {
				r.Fatal("the stranger was served")
			}
		}
		if _, err := r.tryCompact(controlLong(), "", ""); err == nil {
			r.Error("the stranger got a summary")
		}
		r.proxy.Wait()
		if n := len(other.Calls()); n != 0 {
			r.Errorf("the summary key was spent %d times", n)
		}
	})
}
