package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/pleat/pleat/internal/fake"
)

// limit is small, so that a short and cheap conversation folds several times.
const limit = 6000

var limitFlag = "--limit=" + strconv.Itoa(limit)

// mostTokensPerTurn is more than the turns of [newHistory] add on average.
const mostTokensPerTurn = 800

// answer is what the provider says to every turn, one word to an event.
var answer = strings.TrimSpace(strings.Repeat("word ", answerWords))

const answerWords = 20

var summary = strings.Repeat("The work went on. ", 40)

func newProvider() *fake.Provider {
	return &fake.Provider{
		// Pleat only estimates how the provider counts. A history left unfolded is far past this.
		Window:   limit * 11 / 10,
		NoRecord: true,
		Reply:    func(*fake.Call) fake.Reply { return fake.Reply{Text: answer} },
	}
}

// checkProvider prints what the provider saw, and fails if it refused anything.
func checkProvider(p *fake.Provider) error {
	stats := p.Stats()
	figure("provider", "%d turns, %d summary calls, %d invalid, %d too long, cached share %.3f",
		stats.Calls, stats.Summaries, stats.Invalid, stats.Overflows, cachedShare(stats))
	return check(stats.Invalid+stats.Overflows == 0, "the provider refused %d requests", stats.Invalid+stats.Overflows)
}

func cachedShare(s fake.Stats) float64 { return float64(s.Cached) / float64(max(s.Tokens, 1)) }

// caller returns the client of user id. Users differ in key and dialect.
func (r *rig) caller(url string, id int) fake.Client {
	return fake.Client{URL: url, Dialect: fake.Dialects[id%len(fake.Dialects)], Key: "key-" + strconv.Itoa(id), HTTP: r.client}
}

// newHistory returns a streamed conversation of about so many tokens: an
// agent's for three seeds in four, and otherwise a chat.
func newHistory(seed, tokens int) *fake.Conversation {
	generate := fake.AgentHistory
	if seed%4 == 3 {
		generate = fake.ChatHistory
	}
	c := generate(uint64(seed), tokens)
	c.Stream = true
	return c
}

// ask sends one turn, and fails unless the whole answer comes back.
func ask(ctx context.Context, client fake.Client, turn *fake.Conversation) (http.Header, error) {
	reply, header, err := client.Send(ctx, turn)
	if err == nil && reply.Text != answer {
		err = errors.New("the answer was changed on its way")
	}
	return header, err
}

// A tally counts requests from many goroutines. Read it once they are done.
type tally struct {
	mu           sync.Mutex
	sent, failed int
	first        error
}

func (t *tally) add(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent++
	if err != nil {
		t.failed++
		t.first = cmp.Or(t.first, err)
	}
}

// check prints the counts, and fails if a request did.
func (t *tally) check() error {
	figure("requests", "%d sent, %d failed", t.sent, t.failed)
	if t.failed > 0 {
		return fmt.Errorf("%d requests failed, the first with: %w", t.failed, t.first)
	}
	return nil
}
