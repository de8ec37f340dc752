package proxy_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/proxy"
)

var stepLists = []string{
	"[prune_tool_results, summarize]",
	"[prune_tool_results: {keep_recent: 1, max_size: 500}]",
	"[sliding: {keep: 6}]",
	"[summarize: {include_files: true}, sliding]",
}

// awkwardHistory generates a valid history with all that makes cutting hard:
// parallel calls, repeated ids, images, huge messages and wide characters.
func awkwardHistory(rng *rand.Rand, d fake.Dialect, limit int) *fake.Conversation {
	text := func(tokens int) string {
		words := []string{"the", "build", "src/app/main.go", "naïve", "日本語", "🙂", "order_48213", `"quoted"`, "<b>", "\n", "why?"}
		var b strings.Builder
		for range tokens/2 + 1 {
			b.WriteString(words[rng.IntN(len(words))] + " ")
		}
		return fmt.Sprint(b.String(), rng.Uint32())
	}
	size := func() int {
		if rng.IntN(14) == 0 {
			return rng.IntN(limit * 2)
		}
		return rng.IntN(limit / 25)
	}
	c := &fake.Conversation{System: text(rng.IntN(limit / 8)), Tools: []fake.Tool{{Name: "run"}}, Stream: rng.IntN(2) == 0}
	c.Add(fake.User(text(40)))
	for round := range 25 + rng.IntN(15) {
		if rng.IntN(3) == 0 {
			user := fake.User(text(size()))
			if rng.IntN(5) == 0 {
				user.Images = []string{fake.PNG(64, 64)}
			}
			c.Add(fake.Assistant(text(size())), user)
			continue
		}
		calls := make([]fake.ToolCall, 1+rng.IntN(3))
		for i := range calls {
			calls[i] = fake.ToolCall{ID: fmt.Sprint("call_", i), Name: "run", Arguments: fmt.Sprintf(`{"path":"dir/f%d.go"}`, round)}
			if d != fake.Chat {
				calls[i].ID += fmt.Sprint("_", round)
			}
		}
		c.Add(fake.Assistant("", calls...))
		for _, call := range calls {
			c.Add(fake.Result(call.ID, text(size())))
		}
	}
	return c
}

func TestEveryViewIsValidFitsAndKeepsItsAnchors(t *testing.T) {
	const limit = 4000
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		for seed := range 8 {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				provider := &fake.Provider{Window: limit, Alternate: true}
				if seed == 4 {
					provider.Summary = func(*fake.Call) fake.Reply { return fake.Reply{Status: http.StatusInternalServerError} }
				}
				r := newRig(t, provider, limit, withSteps(stepLists[seed%len(stepLists)]))
				var before *fake.Call
				boundary, folds := "", 0
				for turn := range awkwardHistory(rand.New(rand.NewPCG(uint64(seed), 1)), d, limit).Turns() {
					_, header := r.send(d, turn)
					got := provider.Last()
					checkAnchors(t, turn, got, header)
					if id := header.Get("X-Pleat-Boundary"); id != boundary {
						boundary, folds = id, folds+1
					} else if before != nil && !reflect.DeepEqual(got.Messages[:len(before.Messages)], before.Messages) {
						t.Fatalf("turn with %d messages is not the last one plus new messages", len(turn.Messages))
					}
					if boundary == "" && !bytes.Equal(got.Body, turn.Body(d)) {
						t.Fatal("a request without a boundary was changed")
					}
					before = got
				}
				if stats := provider.Stats(); stats.Invalid > 0 || stats.Overflows > 0 || folds < 2 {
					t.Errorf("%+v after %d folds", stats, folds)
				}
			})
		}
	})
}

func checkAnchors(t *testing.T, sent *fake.Conversation, got *fake.Call, header http.Header) {
	t.Helper()
	if got.System != sent.System {
		t.Fatal("the system prompt changed")
	}
	const surelyFits = 1500 // bytes
	anchors := []fake.Message{sent.Messages[0]}
	for i := len(sent.Messages) - 1; len(anchors) == 1; i-- {
		if sent.Messages[i].Role == fake.RoleUser {
			anchors = append(anchors, sent.Messages[i])
		}
	}
	if !strings.Contains(header.Get("X-Pleat-Degraded"), "_") {
		anchors = append(anchors, sent.Messages[len(sent.Messages)-1])
	}
	for _, m := range anchors {
		if len(m.Text) < surelyFits && !got.Contains(m.Text) {
			t.Fatalf("turn with %d messages lost %s message %.60q (degraded: %s)", len(sent.Messages), m.Role, m.Text, header.Get("X-Pleat-Degraded"))
		}
	}
}

// A proxy that restarts before every turn has nothing in memory, so this holds
// all the caches to the bytes of the cold path.
func TestWarmAndColdProxiesSendTheSameBytes(t *testing.T) {
	const limit = 4000
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		store := filepath.Join(t.TempDir(), "pleat.db")
		provider := &fake.Provider{Window: limit}
		warm := newRig(t, provider, limit, "", func(o *proxy.Options) { o.Store = store })
		cold := &rig{t: t, options: warm.options}
		compared := 0
		for turn := range awkwardHistory(rand.New(rand.NewPCG(7, 2)), d, limit).Turns() {
			_, first := warm.send(d, turn)
			want := provider.Last().Body
			cold.start()
			_, second := cold.send(d, turn)
			cold.stop()
			// Either may be the one to adopt a draft.
			if id := first.Get("X-Pleat-Boundary"); id != "" && id == second.Get("X-Pleat-Boundary") {
				if compared++; !bytes.Equal(provider.Last().Body, want) {
					t.Fatalf("turn with %d messages differs", len(turn.Messages))
				}
			}
		}
		if compared < 15 {
			t.Errorf("the two shared a boundary on only %d turns", compared)
		}
	})
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		var runs [2][][]byte
		for i := range runs {
			provider := &fake.Provider{Summary: func(c *fake.Call) fake.Reply { return fake.Reply{Text: fmt.Sprint("notes ", len(c.Body))} }}
			r := newRig(t, provider, 5000, "")
			for turn := range fake.AgentHistory(3, 16_000).Turns() {
				r.send(d, turn)
				runs[i] = append(runs[i], provider.Last().Body)
			}
		}
		if last := runs[0][len(runs[0])-1]; !reflect.DeepEqual(runs[0], runs[1]) || !bytes.Contains(last, []byte("notes ")) {
			t.Error("two proxies sent different bytes, or did not fold")
		}
	})
}
