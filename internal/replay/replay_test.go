package replay_test

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/replay"
	"github.com/pleat/pleat/internal/transcript"
	"github.com/pleat/pleat/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const limit = 6000

func prepare(t testing.TB, c *fake.Conversation, d fake.Dialect, model string) *replay.Conversation {
	t.Helper()
	saved, err := transcript.Read("saved", bytes.NewReader(c.Body(d)), "")
	if err != nil {
		t.Fatal(err)
	}
	conversation, err := replay.NewConversation("saved", saved, model)
	if err != nil {
		t.Fatal(err)
	}
	return conversation
}

// options has the policies in yaml, or the built-in ones if that is empty.
func options(t testing.TB, yaml string, limit int) replay.Options {
	t.Helper()
	config, err := replay.LoadConfig("", policy.Options{Limit: limit})
	if yaml != "" {
		config, err = policy.Parse("test.yaml", []byte(yaml), policy.Options{Limit: limit})
	}
	if err != nil {
		t.Fatal(err)
	}
	return replay.Options{Config: config}
}

func compare(t testing.TB, c *replay.Conversation, o replay.Options) *replay.Report {
	t.Helper()
	report, err := replay.Compare(t.Context(), c, o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantText(t *testing.T, r *replay.Report, want string) {
	t.Helper()
	if !strings.Contains(r.String(), want) {
		t.Errorf("the report lacks %q:\n%s", want, r)
	}
}

func TestEveryPolicyFoldsToTheLimitInEveryDialect(t *testing.T) {
	history := fake.AgentHistory(1, 4*limit)
	history.Stream = true
	turns := len(slices.Collect(history.Turns()))
	for _, d := range fake.Dialects {
		t.Run(string(d), func(t *testing.T) {
			c, o := prepare(t, history, d, "gpt-4o"), options(t, "", limit)
			var steps atomic.Int64
			o.Progress = func() { steps.Add(1) }
			r := compare(t, c, o)
			if r.Turns != turns || int(steps.Load()) != o.Steps(c) {
				t.Errorf("%d turns in %d steps, want %d in %d", r.Turns, steps.Load(), turns, o.Steps(c))
			}
			if none := r.Results[0]; none.PeakTokens < 4*limit || none.Folds+none.ValuesLost != 0 {
				t.Errorf("without compaction: %+v", none)
			}
			for _, p := range r.Results[1:] {
				if p.Limit != limit || p.PeakTokens > limit || p.Folds == 0 || len(p.Sent) != turns || p.CachedShare >= r.Results[0].CachedShare {
					t.Errorf("%+v", p)
				}
				if summarizes := p.Policy != "no-summary"; summarizes != (p.SummaryDollars > 0) || summarizes && p.Fallbacks > 0 {
					t.Errorf("summaries: %+v", p)
				}
			}
			wantText(t, r, "Summaries are placeholders of up to")
			wantText(t, r, "Cheapest: ")
			if again := compare(t, c, o); !reflect.DeepEqual(r, again) {
				t.Errorf("a second run differs:\n%s\n%s", r, again)
			}
		})
	}
}

func TestCostHasCacheWritesReadsAndOutput(t *testing.T) {
	c := &fake.Conversation{System: "Be brief."}
	c.Add(fake.User(strings.Repeat("one ", 3000)), fake.Assistant(strings.Repeat("two ", 1000)), fake.User("Go on."))
	none := compare(t, prepare(t, c, fake.Messages, "claude-sonnet-4-5"), options(t, "", 0)).Results[0]
	model, _ := models.Lookup("claude-sonnet-4-5")
	first, second := float64(none.Sent[0]), float64(none.Sent[1])
	// The answer is all but a few of the tokens that the second turn adds.
	want := (second*model.Price.CacheWrite + first*model.Price.CacheRead + (second-first)*model.Price.Output) / 1e6
	if none.CachedTokens != none.Sent[0] || math.Abs(none.Dollars/want-1) > 0.01 {
		t.Errorf("got %+v, want $%f", none, want)
	}
}

func TestShortPromptsAreNotCached(t *testing.T) {
	if none := compare(t, prepare(t, fake.ChatHistory(1, 600), fake.Chat, "gpt-4o"), options(t, "", 0)).Results[0]; none.CachedTokens != 0 {
		t.Errorf("got %+v", none)
	}
}

func TestAValueIsLostOnlyIfReusedAfterItLeftThePrompt(t *testing.T) {
	c := &fake.Conversation{}
	c.Add(fake.User("Fix ticket BILL-2291."), fake.Assistant("Where?"), fake.User("In src/tax_rates.py, not src/other_file.py."))
	for range 8 {
		c.Add(fake.Assistant(strings.Repeat("thinking aloud ", 100)), fake.User("Go on."))
	}
	c.Add(fake.Assistant("BILL-2291 is fixed in src/tax_rates.py, with the new test_rates_2026."))
	drop := `policies: {default: {trigger: always, recall: false, steps: [webhook: {url: "%s"}]}}`
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"messages":[{"role":"user","content":"Fix ticket BILL-2291."}]}`)
	}))
	defer webhook.Close()
	r := compare(t, prepare(t, c, fake.Chat, "gpt-4o"), options(t, fmt.Sprintf(drop, webhook.URL), limit))
	if lost := r.Results[1].ValuesLost; r.ValuesReused < 2 || lost == 0 || lost >= r.ValuesReused {
		t.Errorf("%d of %d values lost, want the path but not the ticket", lost, r.ValuesReused)
	}
}

func TestSaysWhatTheFiguresMean(t *testing.T) {
	long, short := fake.ChatHistory(1, limit*11/10), fake.ChatHistory(1, limit/3)
	pasted := &fake.Conversation{System: strings.Repeat("rule ", 2*limit), Messages: short.Messages}
	for want, c := range map[string]struct {
		history       *fake.Conversation
		model, config string
		limit         int
	}{
		"Compaction would cost more than it saves under default": {long, "claude-sonnet-4-5", "", limit},
		"never reaches the limit":                                {short, "gpt-4o", "", limit},
		"window is unknown":                                      {long, "my-model", "", 0},
		"prices are unknown":                                     {long, "my-model", "", limit},
		"outgrows the model's 4,000 tokens":                      {long, "my-model", "models: {my-model: {window: 4000}}", 0},
		"no policy can fold":                                     {long, "gpt-4o", "policies: {default: {auto: false}}", limit},
		"the steps are not enough":                               {long, "gpt-4o", "policies: {default: {steps: []}}", limit},
		"cannot be made to fit":                                  {pasted, "gpt-4o", "", limit},
		`"red\x1b[31m"`:                                          {short, "red\x1b[31m", "", limit},
	} {
		t.Run(want, func(t *testing.T) {
			wantText(t, compare(t, prepare(t, c.history, fake.Chat, c.model), options(t, c.config, c.limit)), want)
		})
	}
}

func TestShadowPoliciesFoldAndHooksAreNotCalled(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a hook was called") }))
	defer hook.Close()
	config := fmt.Sprintf(`policies: {default: {shadow: true, hooks: {pre_compact: [url: %q], post_compact: [url: %[1]q]}}}`, hook.URL)
	r := compare(t, prepare(t, fake.ChatHistory(1, 2*limit), fake.Chat, "gpt-4o"), options(t, config, limit))
	if p := r.Results[1]; p.PeakTokens > limit {
		t.Errorf("got %+v", p)
	}
}

func TestPlaceholdersAreAsLongAsThePolicyAsks(t *testing.T) {
	o := options(t, "policies: {default: {steps: [summarize: {max_tokens: 300}]}}", limit)
	wantText(t, compare(t, prepare(t, fake.ChatHistory(1, 2*limit), fake.Chat, "gpt-4o"), o), "placeholders of up to 160 tokens")
}

func TestAStepWithItsOwnUpstreamStaysOffline(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the upstream was called") }))
	defer upstream.Close()
	config := fmt.Sprintf(`policies: {default: {steps: [summarize]}, mini: {steps: [summarize: {model: gpt-4o-mini, upstream: %q}]}}`, upstream.URL)
	r := compare(t, prepare(t, fake.ChatHistory(1, 2*limit), fake.Chat, "gpt-4o"), options(t, config, limit))
	if own, mini := r.Results[1].SummaryDollars, r.Results[2].SummaryDollars; mini == 0 || mini > own/10 {
		t.Errorf("summaries cost $%f from the small model, and $%f from the large", mini, own)
	}
}

func withUpstream(t *testing.T, provider *fake.Provider, path string) replay.Options {
	t.Helper()
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	o := options(t, "policies: {default: {steps: [summarize]}}", limit)
	var err error
	if o.Upstream, err = url.Parse(server.URL + path); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestARealUpstreamGetsOnlySummaryCalls(t *testing.T) {
	for d, path := range map[fake.Dialect]string{fake.Chat: "/v1", fake.Messages: "", fake.Responses: "/v1/"} {
		provider := &fake.Provider{}
		o := withUpstream(t, provider, path)
		o.Header = http.Header{"X-Api-Key": {"key"}, "Anthropic-Version": {"2023-06-01"}}
		r := compare(t, prepare(t, fake.AgentHistory(1, 2*limit), d, "gpt-4o"), o)
		stats, p := provider.Stats(), r.Results[1]
		if stats.Calls != 0 || stats.Summaries == 0 || stats.Summaries != p.SummaryCalls || p.SummaryDollars == 0 || provider.Calls()[0].URL != d.Path() {
			t.Errorf("%s: the provider saw %+v, and the report has %+v", d, stats, p)
		}
		wantText(t, r, "written by the real model")
	}
}

func TestAFailedRealSummaryStopsTheReplay(t *testing.T) {
	_, err := replay.Compare(t.Context(), prepare(t, fake.ChatHistory(1, 2*limit), fake.Chat, "gpt-4o"), withUpstream(t, &fake.Provider{}, ""))
	if err == nil || !strings.Contains(err.Error(), "HTTP 401") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkCompare(b *testing.B) {
	history := fake.AgentHistory(1, 200_000)
	o := options(b, "", 32_000)
	for b.Loop() {
		compare(b, prepare(b, history, fake.Chat, "gpt-4o"), o)
	}
}
