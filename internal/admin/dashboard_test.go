package admin

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/reply"
	"github.com/pleat/pleat/internal/telemetry"
)

// markup is message text that would run if a page took it for HTML.
const markup = `<img id="injected" src="x" onerror="document.title='ran'"></pre><script>document.title='ran'</script>`

func request(conversation string, before, after int, boundary string) *telemetry.Request {
	return &telemetry.Request{
		Route: "support", Dialect: history.Chat, Path: "/v1/chat/completions", Model: "gpt-5", Status: http.StatusOK,
		Conversation: conversation, TokensBefore: before, TokensAfter: after, Limit: 8000, Boundary: boundary,
		Usage: reply.Usage{Input: after, CacheRead: after / 2},
	}
}

// foldOf returns a fold whose summary and messages all read text.
func foldOf(conversation, id, text string) *telemetry.Fold {
	return &telemetry.Fold{
		Event: compaction.Event{
			ID: id, Result: compaction.Success, Trigger: "auto", Route: "support", Model: "gpt-5", Conversation: conversation,
			Steps: []string{"summarize"}, TokensBefore: 7000, TokensAfter: 3000, MessagesBefore: 40, MessagesAfter: 10, Summary: text,
			Runs: []compaction.Run{
				{From: 0, To: 2, Fate: compaction.Kept, Why: "head", Tokens: 500},
				{From: 2, To: 32, Fate: compaction.Folded, Why: "summarised", Tokens: 4000},
				{From: 32, To: 33, Fate: compaction.Kept, Why: "recent", Tokens: 100},
				{From: 33, To: 34, Fate: compaction.Pruned, Why: "old tool result", Tokens: 900},
				{From: 34, To: 40, Fate: compaction.Kept, Why: "recent", Tokens: 1500},
			},
		},
		Excerpt: func(int) (history.Role, string) { return history.User, text },
	}
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text returns the words of a page.
func text(t *testing.T, a *Admin, path string) string {
	t.Helper()
	body := get(t, a, path).Body.String()
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(body, " "))), " ")
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%.3000s", want, got)
		}
	}
}

func TestEmptyStateSaysHowToConnect(t *testing.T) {
	for _, base := range []string{"http://127.0.0.1:8484", "http://127.0.0.1:8484/v1"} {
		wantText(t, text(t, newAdmin(t, Options{BaseURL: base}), "/"),
			"OPENAI_BASE_URL=http://127.0.0.1:8484/v1 ", "ANTHROPIC_BASE_URL=http://127.0.0.1:8484 ")
	}
}

func TestOverviewTotalsEachRoute(t *testing.T) {
	a := newAdmin(t, Options{})
	a.Request(request("c1", 5000, 5000, ""))
	a.Fold(foldOf("c1", "b1", ""))
	troubled := request("c1", 7000, 3000, "b1")
	troubled.Stalled, troubled.Degraded = true, "summary failed"
	a.Request(troubled)
	a.Request(&telemetry.Request{Route: "support", Status: http.StatusBadRequest, Bypass: "not JSON"})
	shadow := request("c2", 9000, 2000, "")
	shadow.Route, shadow.Shadow, shadow.Usage = "trial", true, reply.Usage{}
	a.Request(shadow)
	a.StoreError("get")
	wantText(t, text(t, a, "/"),
		"Tokens sent 17k 19% fewer than 21k received; shadow would save 7k", "1 request not priced", "1 store operation failed",
		"support 3 12k 8k 50% −$0.0005 1 1 1 1 1",
		"trial shadow would save 7k 1 9k 9k – – 0 0 0 0 0",
		"c1 gpt-5 support 2 7k 3k 38% 1 −$0.0005")
}

func TestConversationShowsTurnsAndFates(t *testing.T) {
	a := newAdmin(t, Options{})
	a.Request(request("c1", 5000, 5000, ""))
	a.Fold(foldOf("c1", "b1", ""))
	a.Request(request("c1", 7000, 3000, "b1"))
	a.Request(request("c1", 7500, 3500, "b1"))
	wantText(t, text(t, a, "/?conversation=c1"),
		"Limit 8,000", "Turn 2: 7,000 received, 3,000 sent (folded) Turn 3: 7,500 received, 3,500 sent 1 ",
		"7,000 → 3,000 tokens, 40 → 10 messages",
		"kept head 1–2 2 500 kept recent 33, 35–40 7 1,600 pruned old tool result 34 1 900 folded summarised 3–32 30 4,000")
	wantStatus(t, a, http.StatusNotFound, []string{"/?conversation=c2"})
}

func TestChartPlacesTurnsLimitAndFolds(t *testing.T) {
	got := newChart(&conversation{
		headline: headline{Latest: turn{Limit: 8000}},
		Turns:    []turn{{Number: 1, Received: 5000, Sent: 5000}, {Number: 2, Received: 7000, Sent: 3000, Limit: 8000, Adopted: "b"}},
		Folds:    []*fold{{Number: 4, ID: "b"}},
	})
	for _, c := range [][2]string{
		{fmt.Sprint(got.Rows[len(got.Rows)-1]), "{0.00% 10k}"},
		{got.Received, "M0.00 50.00V50.00H50.00V30.00H100.00"},
		{got.Sent, "M0.00 50.00V50.00H50.00V70.00H100.00"},
		{got.Limit, "M50.00 20.00V20.00H100.00"},
		{fmt.Sprint(got.Marks), "[{50.00% 2 4}]"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestContentIsHiddenUnlessAskedFor(t *testing.T) {
	a, f := newAdmin(t, Options{}), foldOf("c1", "b1", "private words")
	f.Excerpt = func(int) (history.Role, string) {
		t.Error("a message was read")
		return history.User, ""
	}
	a.Fold(f)
	if got := text(t, a, "/?conversation=c1"); strings.Contains(got, "private") || !strings.Contains(got, "--show-content") {
		t.Errorf("want a hint and no content, got:\n%s", got)
	}

	a = newAdmin(t, Options{ShowContent: true})
	a.Fold(foldOf("c1", "b1", markup))
	wantText(t, text(t, a, "/?conversation=c1"), "Summary "+markup, "34 user "+markup, "summarised (the first 25)")
}

func TestAnUnchangedPageIsNotRenderedAgain(t *testing.T) {
	a := newAdmin(t, Options{})
	condition := "If-None-Match: " + get(t, a, "/").Header().Get("ETag")
	wantStatus(t, a, http.StatusNotModified, []string{"/"}, condition)
	a.Request(request("c1", 100, 100, ""))
	wantStatus(t, a, http.StatusOK, []string{"/"}, condition)
}

func TestOldConversationsAndTurnsAreForgottenButCounted(t *testing.T) {
	a := newAdmin(t, Options{})
	for i := range maxConversations + 10 {
		a.Request(request(fmt.Sprintf("c%d.", i), 100, 100, ""))
	}
	wantText(t, text(t, a, "/?page=nonsense"), "in 1,010 requests", "Last seen c1009.", "Page 1 of 40 Older")
	if got := text(t, a, "/?page=99999"); !strings.HasSuffix(got, "Newer Page 40 of 40") || !strings.Contains(got, "c10.") || strings.Contains(got, "c9.") {
		t.Errorf("the last page is:\n%s", got)
	}

	for i := range maxTurns + 5 {
		a.Fold(foldOf("long", fmt.Sprint("b", i), ""))
		a.Request(request("long", 100, 100, ""))
	}
	got := text(t, a, "/?conversation=long")
	wantText(t, got, "Turn 6:", "Turn 505:", "Fold 486 ", "Fold 505 ")
	if strings.Contains(got, "Turn 5:") || strings.Contains(got, "Fold 485 ") {
		t.Error("the oldest turns or folds were kept")
	}
}

func TestLargeFoldsStayWithinTheByteBudget(t *testing.T) {
	l, long := newLedger(true), strings.Repeat("word ", 1<<20)
	for i := range maxConversations {
		l.Fold(foldOf(fmt.Sprint("c", i), "b1", long))
		l.Fold(foldOf(fmt.Sprint("c", i), "b2", long))
	}
	held := 0
	for _, c := range l.conversations.Values() {
		held += c.size()
	}
	if held != l.bytes || held > maxBytes || held < maxBytes/2 || l.conversation("c0") != nil || l.conversation("c999") == nil {
		t.Errorf("%d conversations hold %d bytes, counted as %d", l.conversations.Len(), held, l.bytes)
	}
}

func TestPagesRenderWhileTrafficArrives(t *testing.T) {
	a := newAdmin(t, Options{ShowContent: true})
	a.Request(request("c1", 100, 100, ""))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 10 {
				a.Fold(foldOf("c1", fmt.Sprint("b", i), "words"))
				a.Request(request("c1", 7000, 3000, fmt.Sprint("b", i)))
				wantStatus(t, a, http.StatusOK, []string{"/", "/?conversation=c1"})
			}
		})
	}
	wg.Wait()
	wantText(t, text(t, a, "/"), "Folds 40 in 41 requests")
}

func TestFiguresAreWrittenBriefly(t *testing.T) {
	for _, c := range [][2]string{
		{short(0), "0"}, {short(999), "999"}, {short(12_345), "12.3k"}, {short(456_789), "457k"}, {short(999_999), "1M"},
		{dollars(0), "$0.00"}, {dollars(0.0123), "$0.0123"}, {dollars(1234.5), "$1,234.50"},
		{netCost(cost{Priced: 1, Input: 1, Summaries: 2, Without: 2.5}), "+$0.50"},
		{netCost(cost{Priced: 1, Input: 1, Without: 1}), "$0.00"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

// BenchmarkDashboard runs on 1,000 conversations of 60 turns and 3 folds, and
// one of the greatest length kept.
func BenchmarkDashboard(b *testing.B) {
	a := newAdmin(b, Options{})
	converse := func(id string, turns int) {
		for i := range turns {
			boundary := fmt.Sprint("b", i/20)
			if i%20 == 0 {
				a.Fold(foldOf(id, boundary, ""))
			}
			a.Request(request(id, 7000+200*i, 3000+200*(i%20), boundary))
		}
	}
	for i := range maxConversations {
		converse(fmt.Sprint("c", i), 60)
	}
	converse("long", maxTurns)
	wantAll := "Recent conversations <small>1,000"
	if !strings.Contains(get(b, a, "/").Body.String(), wantAll) {
		b.Fatal("some conversations were dropped")
	}
	for name, path := range map[string]string{"overview": "/", "conversation": "/?conversation=long"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				get(b, a, path)
			}
		})
	}
	b.Run("request", func(b *testing.B) {
		r := request("c999", 7000, 3000, "b2")
		for b.Loop() {
			a.Request(r)
		}
	})
}

// BenchmarkMemory reports the heap that a ledger holds when offered far more than it keeps.
func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	long := strings.Repeat("word ", 10_000)
	for b.Loop() {
		before, l := heap(), newLedger(true)
		for i := range 2 * maxConversations {
			id := fmt.Sprint("c", i)
			l.Fold(foldOf(id, "b", long))
			for range 100 {
				l.Request(request(id, 7000, 3000, "b"))
			}
		}
		b.ReportMetric(heap()-before, "MiB")
		runtime.KeepAlive(l)
	}
}
