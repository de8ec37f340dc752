package admin

import (
	"flag"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

var screenshot = flag.String("screenshot", "", "save a picture of a conversation's page to this PNG `file`")

// observe sends every turn of conv through a real proxy to a fresh fake provider, and tells a.
func observe(t *testing.T, a *Admin, limit int, client fake.Client, conv *fake.Conversation) *fake.Provider {
	t.Helper()
	provider := new(fake.Provider)
	upstream := httptest.NewServer(provider)
	defer upstream.Close()
	config, err := policy.Load("", policy.Options{Upstream: upstream.URL, Limit: limit})
	if err != nil {
		t.Fatal(err)
	}
	p, err := proxy.New(proxy.Options{Config: config, Observers: []telemetry.Observer{a}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	}()
	// A turn's event comes after its reply, so the next turn waits for the handler.
	served := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { served <- struct{}{} }()
		p.ServeHTTP(w, r)
	}))
	defer server.Close()
	client.URL = server.URL
	for turn := range conv.Turns() {
		if _, _, err := client.Send(t.Context(), turn); err != nil {
			t.Fatal(err)
		}
		<-served
		p.Wait()
	}
	return provider
}

func overviewOf(a *Admin) *overview { return a.SummaryObserver.(*ledger).overview(1) }

func TestCostWithoutPleatMatchesARunWithoutFolds(t *testing.T) {
	for dialect, model := range map[fake.Dialect]string{fake.Chat: "gpt-5", fake.Messages: "claude-sonnet-4-5", fake.Responses: "gpt-5"} {
		conv := fake.AgentHistory(2, 20_000)
		conv.Model = model
		folded, whole := newAdmin(t, Options{}), newAdmin(t, Options{})
		stats := observe(t, folded, 9000, fake.Client{Dialect: dialect}, conv).Stats()
		observe(t, whole, 0, fake.Client{Dialect: dialect}, conv)

		got, paid := overviewOf(folded).All, overviewOf(whole).All
		if got.Folds == 0 || paid.Folds != 0 || got.Input != stats.Tokens || got.Cached != stats.Cached {
			t.Errorf("%s: totals %+v and %+v; the provider counted %+v", dialect, got, paid, stats)
		}
		ratio := got.Cost.Without / paid.Cost.With()
		t.Logf("%s: the estimate is %.3f of the cost", dialect, ratio)
		if !(math.Abs(ratio-1) < 0.1) {
			t.Errorf("%s: estimated $%.4f without Pleat, but that run cost $%.4f", dialect, got.Cost.Without, paid.Cost.With())
		}
	}
}

func TestRealFoldsAccountForEveryMessage(t *testing.T) {
	for _, show := range []bool{false, true} {
		a, conv := newAdmin(t, Options{ShowContent: show}), fake.ChatHistory(1, 8000)
		conv.Messages[0].Text = "my private task"
		observe(t, a, 4000, fake.Client{Dialect: fake.Chat}, conv)
		o := overviewOf(a)
		if o.Count != 1 || o.Conversations[0].Totals.Folds == 0 {
			t.Fatalf("want one conversation with folds, got %+v", o.Conversations)
		}
		c := a.SummaryObserver.(*ledger).conversation(o.Conversations[0].ID)
		for _, f := range c.Folds {
			messages := 0
			for _, outcome := range f.Outcomes {
				messages += outcome.Messages
			}
			if messages != f.MessagesBefore {
				t.Errorf("fold %d accounts for %d of %d messages", f.Number, messages, f.MessagesBefore)
			}
		}
		if marks := newChart(c).Marks; len(marks) != len(c.Folds) || marks[0].Fold != 1 {
			t.Errorf("%d folds are marked as %v", len(c.Folds), marks)
		}
		page := text(t, a, "/?conversation="+c.ID)
		for _, content := range []string{"my private task", fake.SummaryMark} {
			if strings.Contains(page, content) != show {
				t.Errorf("with ShowContent %v, %q is shown: %v", show, content, !show)
			}
		}
	}
}

func TestScreenshot(t *testing.T) {
	if *screenshot == "" {
		t.Skip("no -screenshot file")
	}
	b, a, conv := newBrowser(t), newAdmin(t, Options{}), fake.AgentHistory(1, 130_000)
	conv.Model = "gpt-5"
	observe(t, a, 50_000, fake.Client{Dialect: fake.Chat}, conv)
	server := httptest.NewServer(a)
	defer server.Close()
	b.setColorScheme("light")
	b.do(chromedp.EmulateViewport(1200, 934), chromedp.Navigate(server.URL+"?conversation="+overviewOf(a).Conversations[0].ID))
	b.untilText("Fold 1")
	png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(*screenshot, png, 0o600); err != nil {
		t.Fatal(err)
	}
}
