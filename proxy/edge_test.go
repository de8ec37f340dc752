package proxy_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/proxy"
)

var oddSeeds = flag.Int("odd-seeds", 4, "how many odd histories to generate in each dialect")

func rawBody(d fake.Dialect, messages []string) []byte {
	list := `"max_tokens":16,"messages"`
	if d == fake.Responses {
		list = `"input"`
	}
	return fmt.Appendf(nil, `{"model":"fake-model",%s:[%s]}`, list, strings.Join(messages, ","))
}

func rawMessage(role, text string) string { return fmt.Sprintf(`{"role":%q,"content":%q}`, role, text) }

// oddShapes are runs of messages in which TEXT stands for some text, and ID for a number of the run's own.
var oddShapes = map[fake.Dialect][]string{
	fake.Chat: {
		`{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"run","arguments":"{}"}},{"id":"b","type":"function","function":{"name":"run","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"b","content":TEXT},{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":TEXT},{"type":"text","text":TEXT}]}`,
		`{"role":"assistant","content":null,"function_call":{"name":"run","arguments":"{}"}},{"role":"function","name":"run","content":TEXT}`,
		`{"role":"assistant","content":TEXT,"reasoning_content":TEXT},{"role":"user","content":[{"type":"text","text":TEXT}]}`,
		`{"role":"developer","content":TEXT}`,
	},
	fake.Messages: {
		`{"role":"assistant","content":[{"type":"tool_use","id":"tID","name":"run","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"tID","content":TEXT},{"type":"text","text":TEXT}]}`,
		`{"role":"assistant","content":[{"type":"tool_use","id":"tID","name":"run","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"tID","content":[{"type":"text","text":TEXT},{"type":"text","text":TEXT}]}]}`,
		`{"role":"assistant","content":[{"type":"server_tool_use","id":"sID","name":"web_search","input":{}}]},
		{"role":"assistant","content":[{"type":"web_search_tool_result","tool_use_id":"sID","content":[]},{"type":"text","text":TEXT}]},{"role":"user","content":TEXT}`,
	},
	fake.Responses: {
		`{"type":"reasoning","id":"rs_ID","summary":[]},{"type":"function_call","id":"fc_ID","call_id":"aID","name":"run","arguments":"{}"},
		{"type":"function_call","id":"fd_ID","call_id":"bID","name":"run","arguments":"{}"},
		{"type":"function_call_output","call_id":"aID","output":TEXT},{"type":"function_call_output","call_id":"bID","output":TEXT}`,
		`{"type":"custom_tool_call","call_id":"cID","name":"run","input":"ls"},{"type":"custom_tool_call_output","call_id":"cID","output":TEXT}`,
		`{"type":"web_search_call","id":"ws_ID","status":"completed"},{"role":"assistant","content":TEXT},{"role":"user","content":TEXT}`,
		`{"type":"compaction","id":"cmp_ID","encrypted_content":"c2VhbGVk"}`,
		`{"role":"developer","content":TEXT}`,
	},
}

var plainShapes = []string{`{"role":"assistant","content":TEXT},{"role":"user","content":TEXT}`, `{"role":"assistant","content":TEXT}`, `{"role":"user","content":TEXT}`}

// brokenShapes parse, but a provider may refuse them.
var brokenShapes = []string{
	`{"role":"system","content":TEXT}`, `{"role":"user","content":""}`, `{"role":"user","content":[ ]}`, `{"role":"user"}`, `{"role":"user","content":{"a":TEXT}}`,
	`{"role":"assistant","content":null}`, `{"role":"narrator","content":TEXT}`, `{}`, `null`, `7`, `TEXT`, `{"type":"novelty","note":TEXT}`,
	`{"role":"tool","tool_call_id":"a","content":TEXT}`, `{"type":"function_call_output","call_id":"lost","output":TEXT}`,
	`{"role":"user","content":[{"type":"tool_result","tool_use_id":"lost","content":TEXT}]}`, `{"type":"reasoning","summary":[]}`,
	`{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"x"}]}`,
	`{"role":"assistant","content":[{"type":"tool_use","id":"open","name":"run","input":{}}]}`,
}

func oddHistory(rng *rand.Rand, d fake.Dialect, limit int, broken bool) (runs []string) {
	shapes := slices.Concat(oddShapes[d], oddShapes[d], plainShapes)
	if broken {
		shapes = append(shapes, brokenShapes...)
	}
	for id := range 30 {
		run := strings.ReplaceAll(shapes[rng.IntN(len(shapes))], "ID", fmt.Sprint(id))
		if id == 0 && rng.IntN(3) > 0 {
			run = `{"role":"user","content":TEXT}`
		}
		for strings.Contains(run, "TEXT") {
			size := rng.IntN(limit / 12)
			// What is never cut stays small, so that every request can fit.
			if id > 8 && rng.IntN(12) == 0 && strings.Count(run, `"role"`) != 1 {
				size = rng.IntN(limit * 2)
			}
			run = strings.Replace(run, "TEXT", fmt.Sprintf(`"%sWhich was order_%d?"`, filler(size), rng.IntN(50)), 1)
		}
		runs = append(runs, run)
	}
	return runs
}

type failOnWrite struct{ t *testing.T }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("logged %s", line)
	return len(line), nil
}

func TestOddHistoriesFitAndAreNoLessValid(t *testing.T) {
	const limit = 3000
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		for seed := range *oddSeeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				provider := &fake.Provider{Unbound: true}
				r := newRig(t, provider, limit, withSteps(stepLists[seed/2%len(stepLists)]), func(o *proxy.Options) {
					o.Log = zerolog.New(failOnWrite{t}).Level(zerolog.ErrorLevel) // as a panic in the background is
				})
				runs := oddHistory(rand.New(rand.NewPCG(uint64(seed), 3)), d, limit, seed%2 == 1)
				boundary, before, appendOnly := "", []byte(nil), true
				for n := 1; n <= len(runs); n++ {
					body := rawBody(d, runs[:n])
					direct, err := fake.Client{URL: r.upstream, Dialect: d}.Post(t.Context(), d.Path(), body)
					if err != nil {
						t.Fatal(err)
					}
					_ = direct.Body.Close()
					status, header, reply := r.post(d, body)
					if status >= 500 || direct.StatusCode == http.StatusOK && status != http.StatusOK {
						t.Fatalf("after %d runs: %d %s", n, status, reply)
					}
					if status != http.StatusOK {
						continue
					}
					// The model is unlisted, so its own count may differ a little from Pleat's.
					got := provider.Last()
					if counted, _ := strconv.Atoi(header.Get("X-Pleat-Tokens-After")); counted > limit || got.Tokens > limit*21/20 {
						t.Fatalf("after %d runs: %d tokens were sent, counted as %d", n, got.Tokens, counted)
					}
					if id := header.Get("X-Pleat-Boundary"); id != boundary {
						// After a dropped group, a second user message takes the place of the first.
						boundary, appendOnly = id, !strings.Contains(header.Get("X-Pleat-Degraded"), "newest_dropped")
					} else if appendOnly && !bytes.HasPrefix(got.Body, before) {
						t.Fatalf("after %d runs: the view is not the last one plus new messages", n)
					}
					before = bytes.TrimSuffix(got.Body, []byte("]}"))
				}
			})
		}
	})
}

func TestAUserMessageAfterADroppedGroupIsKept(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{}
		r := newRig(t, provider, 2000, "")
		c := opening("Write it all out.")
		c.Add(fake.Assistant("", fake.ToolCall{ID: "c1", Name: "write", Arguments: fmt.Sprintf(`{"text":%q}`, filler(4000))}), fake.Result("c1", "done"))
		r.send(d, c)
		c.Add(fake.User("Stop, and undo that."))
		if r.send(d, c); !provider.Last().Contains("Stop, and undo that.") {
			t.Error("the latest user message was lost")
		}
	})
}

func TestTheLatestUserMessageReturnsWhenAPassingOneIsStripped(t *testing.T) {
	provider := &fake.Provider{}
	r := newRig(t, provider, 3000, "")
	c, request := opening("Help me."), filler(100)+"Rename the module. "+filler(100)
	c.Add(fake.Assistant("With what?"), fake.User(request))
	for i := range 20 {
		id := fmt.Sprint("c", i)
		c.Add(fake.Assistant("", fake.ToolCall{ID: id, Name: "run", Arguments: "{}"}), fake.Result(id, filler(200)))
	}
	reminded := *c
	reminded.Messages = append(slices.Clip(c.Messages), fake.User("Reminder: 3 steps are left."))
	r.send(fake.Chat, &reminded)
	if r.send(fake.Chat, c); !provider.Last().Contains(request) {
		t.Error("the latest user message was lost")
	}
}

// countFolds plays turns, and counts the boundaries that they took.
func countFolds(t *testing.T, r *rig, turns int, next func(turn int) []string) int {
	t.Helper()
	boundaries := map[string]bool{}
	for turn := range turns {
		status, header, reply := r.post(fake.Chat, rawBody(fake.Chat, next(turn)))
		if status != http.StatusOK {
			t.Fatalf("turn %d: %d %s", turn, status, reply)
		}
		boundaries[header.Get("X-Pleat-Boundary")] = true
	}
	delete(boundaries, "")
	return len(boundaries)
}

func TestAPrefillOnEveryTurnDoesNotFoldEveryTurn(t *testing.T) {
	provider := &fake.Provider{}
	var messages []string
	folds := countFolds(t, newRig(t, provider, 3000, ""), 40, func(turn int) []string {
		messages = append(messages, rawMessage("user", fmt.Sprint(filler(60), turn)), rawMessage("assistant", "Answer: "+filler(60)))
		return append(slices.Clone(messages[:len(messages)-1]), rawMessage("assistant", "Answer:"))
	})
	if folds == 0 || folds > 4 || !bytes.HasSuffix(provider.Last().Body, []byte(`"Answer:"}]}`)) {
		t.Errorf("%d folds in 40 turns, or the prefill was lost", folds)
	}
}

func TestAManualFoldTakesALastReplyAsWhole(t *testing.T) {
	r := newRig(t, &fake.Provider{}, 3000, "")
	c := opening("Begin.")
	smallTalk(c, 5)
	c.Add(fake.Assistant("Done."))
	client := r.client(fake.Chat)
	client.Header = http.Header{"X-Pleat-Compact": {"now"}}
	_, first, err := client.Send(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	_, again := r.send(fake.Chat, c)
	c.Add(fake.User("Go on."))
	_, next := r.send(fake.Chat, c)
	if id := first.Get("X-Pleat-Boundary"); id == "" || id != again.Get("X-Pleat-Boundary") || id != next.Get("X-Pleat-Boundary") {
		t.Error("later requests do not use the boundary")
	}
}

func TestSystemMessagesThatPileUpDoNotFoldEveryTurn(t *testing.T) {
	messages := []string{rawMessage("user", "Begin.")}
	addRound := func(int) []string {
		messages = append(messages, rawMessage("assistant", filler(100)), rawMessage("user", "Go on."), rawMessage("system", "Keep to the plan."))
		return messages
	}
	for i := range 220 {
		addRound(i)
	}
	if folds := countFolds(t, newRig(t, &fake.Provider{}, 3000, ""), 80, addRound); folds > 16 {
		t.Errorf("%d folds in 80 turns", folds)
	}
}

func TestTextIsNotCutWhenMediaIsWhatDoesNotFit(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{}
		r := newRig(t, provider, 2000, "")
		task, output := fake.User("Compare these. "+filler(100)), "Listing: "+filler(100)
		task.Images = slices.Repeat([]string{fake.PNG(1024, 1024)}, 6)
		c := &fake.Conversation{Messages: []fake.Message{task}}
		c.Add(fake.Assistant("", fake.ToolCall{ID: "c1", Name: "run", Arguments: "{}"}), fake.Result("c1", output))
		r.send(d, c)
		if got := provider.Last(); !got.Contains(task.Text) || !got.Contains(output) || len(got.Messages[0].Images) > 0 {
			t.Errorf("sent %.600s", got.Body)
		}
	})
}

func TestAServerCallStaysUntilItsResultComes(t *testing.T) {
	provider := &fake.Provider{}
	r := newRig(t, provider, 3000, "")
	messages := []string{rawMessage("user", "Begin.")}
	for range 10 {
		messages = append(messages, rawMessage("assistant", filler(100)), rawMessage("user", filler(100)))
	}
	open := `{"type":"server_tool_use","id":"script","name":"code_execution","input":{}},`
	for i := range 8 { // the script calls the client's tools
		messages = append(messages,
			fmt.Sprintf(`{"role":"assistant","content":[%s{"type":"tool_use","id":"t%d","name":"run","input":{}}]}`, open, i),
			fmt.Sprintf(`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t%d","content":%q}]}`, i, filler(200)))
		open = ""
	}
	_, header, _ := r.post(fake.Messages, rawBody(fake.Messages, messages))
	if header.Get("X-Pleat-Boundary") == "" || !bytes.Contains(provider.Last().Body, []byte("server_tool_use")) {
		t.Error("nothing was folded, or the open call was")
	}
}

func TestUnknownItemsBeforeOutputsDoNotJoinTheGroups(t *testing.T) {
	provider := &fake.Provider{}
	messages := []string{rawMessage("user", "Begin.")}
	for i := range 30 {
		messages = append(messages, `{"type":"novelty"}`,
			fmt.Sprintf(`{"type":"message","id":"msg_%d","role":"assistant","content":"Answer %d. %s"}`, i, i, filler(200)), rawMessage("user", "Go on."))
	}
	newRig(t, provider, 3000, "").post(fake.Responses, rawBody(fake.Responses, messages))
	if !bytes.Contains(provider.Last().Body, []byte("msg_29")) {
		t.Error("the newest output was lost")
	}
}

func TestAQuoteTakesOnlyTheRoomThatIsLeft(t *testing.T) {
	const limit = 4000
	provider := &fake.Provider{}
	r := newRig(t, provider, limit, "")
	c := opening("Plan the trip.")
	for i := range 12 {
		c.Add(fake.Assistant(fmt.Sprintf("The ferry to Tallinn leaves from pier %d. %s", i, filler(60))), fake.User("Noted."))
	}
	smallTalk(c, 60)
	_, first := r.send(fake.Chat, c)
	c.Add(fake.Assistant(filler(limit-provider.Last().Tokens-150)), fake.User("Which pier does the ferry to Tallinn leave from?"))
	_, second := r.send(fake.Chat, c)
	if id := first.Get("X-Pleat-Boundary"); id == "" || id != second.Get("X-Pleat-Boundary") {
		t.Error("a quote forced a fold")
	}
}

func BenchmarkColdFoldOfManyCommands(b *testing.B) {
	messages := []string{rawMessage("user", "Fix the build.")}
	for i := range 10_000 {
		messages = append(messages, rawMessage("assistant", fmt.Sprintf("```sh\ncat f%d\n```", i)), rawMessage("user", fmt.Sprint(filler(150), i)))
	}
	r := newRig(b, &fake.Provider{NoRecord: true}, 32_000, withSteps(stepLists[1]))
	for b.Loop() {
		r.restart()
		if status, _, reply := r.post(fake.Chat, rawBody(fake.Chat, messages)); status != http.StatusOK {
			b.Fatal(reply)
		}
	}
}
