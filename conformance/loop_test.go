//go:build conformance

package conformance

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

const (
	prompt    = "Read the handbook page by page."
	lastWords = "That was the whole handbook."
)

// A toolLoop plays a model that has its client read a handbook, one or two pages
// a round, and then checks what reached the provider. Page n opens with "Page n,".
type toolLoop struct {
	dialect fake.Dialect
	limit   int
	pages   int
	read    func(page int) fake.ToolCall

	provider *fake.Provider
	mu       sync.Mutex
	asked    int     // the last page asked for
	rounds   []round // the requests of the loop, without an agent's side requests
}

type round struct {
	*fake.Call
	page int // the newest page that the request should hold
}

// start starts the provider and Pleat in front of it, and returns Pleat's URL.
func (l *toolLoop) start(t *testing.T) string {
	t.Helper()
	// The window has a tenth to spare, since Pleat's count is an estimate of the provider's.
	l.provider = &fake.Provider{Window: l.limit * 11 / 10, Think: l.dialect != fake.Chat, Reply: l.reply}
	upstream := httptest.NewServer(l.provider)
	t.Cleanup(upstream.Close)
	return startPleat(t, upstream.URL, "--limit", strconv.Itoa(l.limit))
}

func (l *toolLoop) reply(call *fake.Call) fake.Reply {
	if len(call.Tools) == 0 {
		return fake.Reply{Text: "Handbook"} // An agent wants a title for its session.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rounds = append(l.rounds, round{call, l.asked})
	if l.asked >= l.pages {
		return fake.Reply{Text: lastWords}
	}
	l.asked++
	if len(l.rounds)%3 != 0 {
		return fake.Reply{Calls: []fake.ToolCall{l.read(l.asked)}}
	}
	l.asked++
	return fake.Reply{Text: "I will read two at once.", Calls: []fake.ToolCall{l.read(l.asked - 1), l.read(l.asked)}}
}

// check takes what the client printed.
func (l *toolLoop) check(t *testing.T, output string) {
	t.Helper()
	if !strings.Contains(output, lastWords) {
		t.Errorf("the client did not print the model's last words:\n%s", tail([]byte(output)))
	}
	for _, call := range l.provider.Calls() {
		if call.Refusal != "" {
			t.Errorf("refused as %s: %s", call.Refusal, call.Reason)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	var folds, largest int
	var summarized, thought bool
	for i, r := range l.rounds {
		switch {
		case r.Dialect != l.dialect || !r.Stream || r.Stateful:
			t.Fatalf("round %d: dialect %s, stream %v, history on the server %v", i, r.Dialect, r.Stream, r.Stateful)
		case !r.Contains(prompt):
			t.Fatalf("round %d lacks the task", i)
		case i > 0 && !r.Contains(fmt.Sprintf("Page %d,", r.page)):
			t.Fatalf("round %d lacks page %d; it ends with %+v", i, r.page, r.Messages[len(r.Messages)-1])
		case i > 0 && r.Tokens < l.rounds[i-1].Tokens:
			folds++
		}
		largest = max(largest, r.Tokens)
		summarized = summarized || r.Contains(fake.SummaryMark)
		thought = thought || slices.ContainsFunc(r.Messages, func(m fake.Message) bool { return m.Thinking != "" })
	}
	if folds < 2 || !summarized {
		t.Errorf("%d folds, summary shown: %v; want at least 2 and a summary", folds, summarized)
	}
	if l.provider.Think && !thought {
		t.Error("the model never got its thinking back")
	}
	stats := l.provider.Stats()
	t.Logf("%d rounds, %d folds, %d summary calls, largest prompt %d of %d, %d%% cached",
		len(l.rounds), folds, stats.Summaries, largest, l.limit, 100*stats.Cached/max(1, stats.Tokens))
}
